//! The parts of the kernel's module, while they are written.

use std::collections::HashMap;

use rspirv::dr::{Instruction, Module, Operand};
use rspirv::spirv::{BuiltIn, CLOp, Decoration, LinkageType, Op, StorageClass, Word};

pub(super) struct Writer {
    pub module: Module,
    /// The blocks of the kernel's function.
    pub code: Vec<Instruction>,
    /// The id of `OpenCL.std`.
    pub library: Word,
    last_id: Word,
    globals: HashMap<(Op, Option<Word>, Vec<Operand>), Word>,
    built_ins: HashMap<BuiltIn, Word>,
    /// The function that tells a checked kernel the size of a buffer, if it is called.
    pub extent: Option<Word>,
}

pub(super) fn ids(ids: &[Word]) -> Vec<Operand> {
    ids.iter().copied().map(Operand::IdRef).collect()
}

/// An instruction without a result.
pub(super) fn statement(op: Op, operands: impl Into<Vec<Operand>>) -> Instruction {
    Instruction::new(op, None, None, operands.into())
}

impl Writer {
    /// A writer whose own ids are above `last_id`.
    pub fn after(last_id: Word) -> Self {
        Self {
            module: Module::new(),
            code: Vec::new(),
            library: last_id + 1,
            last_id: last_id + 1,
            globals: HashMap::new(),
            built_ins: HashMap::new(),
            extent: None,
        }
    }

    pub fn id(&mut self) -> Word {
        self.last_id += 1;
        self.last_id
    }

    /// A type or a constant, which is declared once.
    pub fn global(&mut self, op: Op, ty: Option<Word>, operands: Vec<Operand>) -> Word {
        *self
            .globals
            .entry((op, ty, operands))
            .or_insert_with_key(|(.., operands)| {
                self.last_id += 1;
                let instruction = Instruction::new(op, ty, Some(self.last_id), operands.clone());
                self.module.types_global_values.push(instruction);
                self.last_id
            })
    }

    pub fn integer(&mut self, bits: u32) -> Word {
        self.global(
            Op::TypeInt,
            None,
            [bits, 0].map(Operand::LiteralBit32).into(),
        )
    }

    /// A vector of `element`, or for one lane that itself.
    pub fn vector(&mut self, element: Word, lanes: u32) -> Word {
        match lanes {
            1 => element,
            _ => self.global(
                Op::TypeVector,
                None,
                vec![Operand::IdRef(element), Operand::LiteralBit32(lanes)],
            ),
        }
    }

    pub fn pointer(&mut self, class: StorageClass, pointee: Word) -> Word {
        self.global(
            Op::TypePointer,
            None,
            vec![class.into(), Operand::IdRef(pointee)],
        )
    }

    /// An integer constant of 32 bits.
    pub fn word(&mut self, value: u32) -> Word {
        let ty = self.integer(32);
        self.global(Op::Constant, Some(ty), vec![Operand::LiteralBit32(value)])
    }

    /// An integer constant of 64 bits.
    pub fn long(&mut self, value: u64) -> Word {
        let ty = self.integer(64);
        self.global(Op::Constant, Some(ty), vec![Operand::LiteralBit64(value)])
    }

    pub fn variable(&mut self, class: StorageClass, ty: Word, initial: Option<Word>) -> Word {
        let (pointer, id) = (self.pointer(class, ty), self.id());
        let operands = [class.into()]
            .into_iter()
            .chain(initial.map(Operand::IdRef));
        let variable = Instruction::new(Op::Variable, Some(pointer), Some(id), operands.collect());
        self.module.types_global_values.push(variable);
        id
    }

    pub fn name(&mut self, id: Word, name: &str) {
        let operands = [Operand::IdRef(id), Operand::LiteralString(name.into())];
        self.module.debug_names.push(statement(Op::Name, operands));
    }

    pub fn decorate(&mut self, id: Word, decoration: Decoration, values: &[Operand]) {
        let operands = [&[Operand::IdRef(id), decoration.into()], values].concat();
        self.module
            .annotations
            .push(statement(Op::Decorate, operands));
    }

    pub fn emit_with(&mut self, op: Op, ty: Word, operands: Vec<Operand>) -> Word {
        let id = self.id();
        self.code
            .push(Instruction::new(op, Some(ty), Some(id), operands));
        id
    }

    pub fn emit(&mut self, op: Op, ty: Word, values: &[Word]) -> Word {
        self.emit_with(op, ty, ids(values))
    }

    /// Calls a function of `OpenCL.std`.
    pub fn call(&mut self, function: CLOp, ty: Word, values: &[Word]) -> Word {
        let callee = vec![
            Operand::IdRef(self.library),
            Operand::LiteralExtInstInteger(function as u32),
        ];
        self.emit_with(Op::ExtInst, ty, [callee, ids(values)].concat())
    }

    pub fn extract(&mut self, element: Word, vector: Word, lane: u32) -> Word {
        self.emit_with(
            Op::CompositeExtract,
            element,
            vec![Operand::IdRef(vector), Operand::LiteralBit32(lane)],
        )
    }

    /// A value of type `ty` that has `value` in each of its lanes.
    pub fn splat(&mut self, ty: Word, lanes: u32, value: Word) -> Word {
        match lanes {
            1 => value,
            _ => self.emit(Op::CompositeConstruct, ty, &vec![value; lanes as usize]),
        }
    }

    /// Reads a built-in, or one axis of it, as 32 bits.
    pub fn built_in(&mut self, built_in: BuiltIn, axis: Option<u32>) -> Word {
        let is_narrow = matches!(
            built_in,
            BuiltIn::SubgroupId | BuiltIn::SubgroupLocalInvocationId
        );
        let (word, element) = (
            self.integer(32),
            self.integer(if is_narrow { 32 } else { 64 }),
        );
        let ty = self.vector(element, if axis.is_some() { 3 } else { 1 });
        if !self.built_ins.contains_key(&built_in) {
            let variable = self.variable(StorageClass::Input, ty, None);
            // Intel's compiler knows a built-in by the name that it is imported under.
            let name = Operand::LiteralString(format!("__spirv_BuiltIn{built_in:?}"));
            self.decorate(
                variable,
                Decoration::LinkageAttributes,
                &[name, LinkageType::Import.into()],
            );
            self.decorate(variable, Decoration::Constant, &[]);
            self.decorate(variable, Decoration::BuiltIn, &[built_in.into()]);
            self.built_ins.insert(built_in, variable);
        }
        let whole = self.emit(Op::Load, ty, &[self.built_ins[&built_in]]);
        let value = axis.map_or(whole, |axis| self.extract(element, whole, axis));
        if is_narrow {
            value
        } else {
            self.emit(Op::UConvert, word, &[value])
        }
    }
}
