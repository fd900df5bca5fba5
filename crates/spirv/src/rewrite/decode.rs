//! Turns a module's words into `rspirv`'s data representation.
//!
//! `rspirv` parses one instruction at a time here, and never a whole module. Its parser panics on
//! some operands of `OpSpecConstantOp` and miscounts others, it takes the literals of extended
//! instructions for ids, and its loader refuses `OpExecutionModeId`.

use std::collections::HashMap;

use rspirv::binary::{Consumer, ParseAction, parse_words};
use rspirv::dr::{self, Block, Function, Instruction, Operand};
use rspirv::grammar::{OPENCL_STD_100_INSTRUCTION_TABLE, OperandKind};
use spirv::Op;

use crate::binary::{self, HEADER_WORDS, Id};
use crate::error::{Result, invalid, unsupported};
use crate::limits::Budget;
use crate::read::{Declarations, InstructionSet};

/// The module, and the type of each value in it.
pub(super) fn decode(
    source: &Declarations,
    budget: &Budget,
) -> Result<(dr::Module, HashMap<Id, Id>)> {
    let mut decoder = Decoder {
        source,
        module: dr::Module::new(),
        open_function: None,
        value_types: HashMap::new(),
    };
    let (words, mut position, mut bound) = (&source.words, HEADER_WORDS, source.words[3]);
    while position < words.len() {
        let raw = binary::Instruction::at(words, position)?;
        position = raw.end();
        budget.spend(64 + 16 * raw.operands.len())?;
        let inst = (raw
            .op()
            .and_then(|op| decoder.instruction(op, raw.operands)))
        .map_err(|error| error.within(raw))?;
        if let Some(id) = inst.result_id {
            bound = bound.max(id.saturating_add(1));
            decoder
                .value_types
                .extend(inst.result_type.map(|ty| (id, ty)));
        }
        decoder.place(inst).map_err(|error| error.within(raw))?;
    }
    decoder.module.header = Some(dr::ModuleHeader {
        version: words[1],
        // The reader and the translator allow for the habits of the compiler that made the module.
        generator: words[2],
        ..dr::ModuleHeader::new(bound)
    });
    Ok((decoder.module, decoder.value_types))
}

struct Decoder<'a> {
    source: &'a Declarations,
    module: dr::Module,
    open_function: Option<Function>,
    value_types: HashMap<Id, Id>,
}

impl Decoder<'_> {
    fn instruction(&self, op: Op, words: &[u32]) -> Result<Instruction> {
        match (op, words) {
            (Op::Constant | Op::SpecConstant, &[ty, id, ref value @ ..]) => Ok(Instruction::new(
                op,
                Some(ty),
                Some(id),
                vec![literal(value)?],
            )),
            // Clang 22 gives some null constants an operand.
            (Op::ConstantNull, &[ty, id, ..]) => parse(op, &[ty, id]),
            (Op::SpecConstantOp, &[ty, id, opcode, ref operands @ ..]) => {
                let inner = Op::from_u32(opcode)
                    .ok_or_else(|| unsupported!("opcode {opcode} is unknown"))?;
                let inner = parse(inner, &[&[ty, id], operands].concat())?;
                if inner.result_type.is_none() {
                    return Err(invalid!("its operation has no value"));
                }
                Ok(into_spec_constant(inner))
            }
            (Op::Switch, &[selector, default, ref cases @ ..]) => {
                self.switch(selector, default, cases)
            }
            (Op::ExtInst, &[_, _, set, number, ..]) => {
                let mut inst = parse(op, words)?;
                if self.source.instruction_sets.get(&set) == Some(&InstructionSet::OpenCl) {
                    mark_literals(&mut inst.operands[2..], number);
                }
                Ok(inst)
            }
            (Op::SourceContinued | Op::SourceExtension | Op::ModuleProcessed, _) => {
                parse_comment(op, words, 0)
            }
            (Op::Name | Op::String, _) => parse_comment(op, words, 1),
            (Op::MemberName, _) => parse_comment(op, words, 2),
            (Op::Source, _) => parse_comment(op, words, 3),
            _ => parse(op, words),
        }
    }

    fn switch(&self, selector: Id, default: Id, cases: &[u32]) -> Result<Instruction> {
        let ty = (self.value_types.get(&selector))
            .ok_or_else(|| invalid!("%{selector} is used before it is defined"))?;
        let width = if self.source.types.get(*ty)?.size == 8 {
            2
        } else {
            1
        };
        let mut operands = vec![Operand::IdRef(selector), Operand::IdRef(default)];
        for case in cases.chunks(width + 1) {
            let label = case
                .get(width)
                .ok_or_else(|| invalid!("a case has no label"))?;
            operands.extend([literal(&case[..width])?, Operand::IdRef(*label)]);
        }
        Ok(Instruction::new(Op::Switch, None, None, operands))
    }

    /// Puts an instruction into its section of the module.
    fn place(&mut self, inst: Instruction) -> Result<()> {
        let (module, op) = (&mut self.module, inst.class.opcode);
        if let Some(function) = &mut self.open_function {
            match (op, function.blocks.last_mut()) {
                (Op::FunctionEnd, _) => {
                    function.end = Some(inst);
                    module.functions.extend(self.open_function.take());
                }
                (Op::Label, _) => function.blocks.push(Block {
                    label: Some(inst),
                    instructions: Vec::new(),
                }),
                (_, Some(block)) => block.instructions.push(inst),
                (Op::FunctionParameter, None) => function.parameters.push(inst),
                (Op::Line | Op::NoLine, None) => {}
                (_, None) => return Err(invalid!("it is in no block")),
            }
            return Ok(());
        }
        match op {
            Op::Function => {
                self.open_function = Some(Function {
                    def: Some(inst),
                    ..Function::new()
                });
            }
            Op::Capability => module.capabilities.push(inst),
            Op::Extension => module.extensions.push(inst),
            Op::ExtInstImport => module.ext_inst_imports.push(inst),
            Op::MemoryModel => module.memory_model = Some(inst),
            Op::EntryPoint => module.entry_points.push(inst),
            Op::ExecutionMode | Op::ExecutionModeId => module.execution_modes.push(inst),
            Op::String | Op::Source | Op::SourceContinued | Op::SourceExtension => {
                module.debug_string_source.push(inst);
            }
            Op::Name | Op::MemberName => module.debug_names.push(inst),
            Op::ModuleProcessed => module.debug_module_processed.push(inst),
            Op::AliasDomainDeclINTEL | Op::AliasScopeDeclINTEL | Op::AliasScopeListDeclINTEL
                if module.types_global_values.is_empty() =>
            {
                module.annotations.push(inst);
            }
            _ if op.is_annotation() => module.annotations.push(inst),
            _ => module.types_global_values.push(inst),
        }
        Ok(())
    }
}

/// The `OpSpecConstantOp` that does the work of an ordinary instruction.
pub(super) fn into_spec_constant(inst: Instruction) -> Instruction {
    let mut operands = inst.operands;
    operands.insert(0, Operand::LiteralSpecConstantOpInteger(inst.class.opcode));
    Instruction::new(
        Op::SpecConstantOp,
        inst.result_type,
        inst.result_id,
        operands,
    )
}

fn literal(words: &[u32]) -> Result<Operand> {
    match *words {
        [word] => Ok(Operand::LiteralBit32(word)),
        [low, high] => Ok(Operand::LiteralBit64(
            u64::from(high) << 32 | u64::from(low),
        )),
        _ => Err(invalid!("a number must have one or two words")),
    }
}

/// Marks those arguments of an `OpenCL.std` instruction that are not ids, such as a vector's length.
fn mark_literals(arguments: &mut [Operand], number: u32) {
    let grammar = OPENCL_STD_100_INSTRUCTION_TABLE.lookup_opcode(number);
    let expected = grammar.map_or(&[][..], |grammar| grammar.operands);
    for (argument, expected) in arguments.iter_mut().zip(expected) {
        if let (Operand::IdRef(word), false) = (&*argument, expected.kind == OperandKind::IdRef) {
            *argument = Operand::LiteralBit32(*word);
        }
    }
}

/// Parses a debug instruction whose text starts at word `start`. A file's name or content need not
/// be UTF-8, and is then reduced to ASCII.
fn parse_comment(op: Op, words: &[u32], start: usize) -> Result<Instruction> {
    parse(op, words).or_else(|_| {
        let mut words = words.to_vec();
        for word in words.iter_mut().skip(start) {
            let ascii = |byte: u8| if byte.is_ascii() { byte } else { b'?' };
            *word = u32::from_le_bytes(word.to_le_bytes().map(ascii));
        }
        parse(op, &words)
    })
}

/// Parses one instruction whose operands don't depend on the rest of the module.
fn parse(op: Op, operands: &[u32]) -> Result<Instruction> {
    if matches!(
        op,
        Op::Constant | Op::SpecConstant | Op::SpecConstantOp | Op::Switch
    ) {
        return Err(invalid!("Op{op:?} is malformed or out of place"));
    }
    let first = (operands.len() as u32 + 1) << 16 | op as u32;
    let words = [&[spirv::MAGIC_NUMBER, 0, 0, 0, 0, first], operands].concat();
    let mut parsed = Parsed(None);
    match (parse_words(words, &mut parsed), parsed.0) {
        (Ok(()), Some(inst)) => Ok(inst),
        _ => Err(unsupported!(
            "its operands are not those of SPIR-V's grammar"
        )),
    }
}

/// Receives the one instruction.
struct Parsed(Option<Instruction>);

impl Consumer for Parsed {
    fn initialize(&mut self) -> ParseAction {
        ParseAction::Continue
    }

    fn finalize(&mut self) -> ParseAction {
        ParseAction::Continue
    }

    fn consume_header(&mut self, _: dr::ModuleHeader) -> ParseAction {
        ParseAction::Continue
    }

    fn consume_instruction(&mut self, inst: Instruction) -> ParseAction {
        self.0 = Some(inst);
        ParseAction::Continue
    }
}
