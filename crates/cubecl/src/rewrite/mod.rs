//! Rewrites the Vulkan shader that `cubecl-spirv` makes to a kernel.
//!
//! The shader is one function. It reads the addresses of its buffers from a struct of push constants,
//! and its scalars and lengths from one more buffer, which CubeCL calls the *info*. The kernel has a
//! parameter for each instead. Its function keeps the shader's ids, while types, constants and
//! variables are copied when an instruction needs them.

mod functions;
mod globals;
mod inputs;
mod preamble;
mod writer;

use std::collections::{HashMap, HashSet};

use async_ze::{Error, ErrorKind, Result};
use cubecl_spirv::SpirvKernel;
use rspirv::dr::{Instruction, Module, Operand};
use rspirv::spirv::{BuiltIn, MemorySemantics, Op, Scope, Word};

use self::inputs::Place;
use self::writer::Writer;

/// Something that the shader reads from its launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Source {
    Buffer(usize),
    /// A field of the info, and an index into it.
    Info(usize, usize),
    /// The info's last field, which has the shapes and strides of tensors and no fixed length.
    Shapes,
}

/// A number of the info that the kernel works out by itself.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Derived {
    /// The elements of a buffer, which only a checked kernel knows.
    Length {
        buffer: usize,
        stride: usize,
    },
    /// A built-in, and its axis if it has any.
    BuiltIn(BuiltIn, Option<u32>),
    GroupItems,
}

/// What the kernel is to look like from outside.
pub(crate) struct Interface {
    pub name: String,
    pub group: Option<[u32; 3]>,
    /// Its first parameters, with their names. Whatever else it reads comes after them.
    pub parameters: Vec<(Source, String)>,
    pub derived: HashMap<Source, Derived>,
}

pub(crate) struct Parameter {
    pub source: Source,
    /// The bytes of the number that it is, or of each in its buffer.
    pub size: usize,
    id: Word,
    ty: Word,
}

pub(crate) struct Rewritten {
    pub code: Vec<u8>,
    pub parameters: Vec<Parameter>,
}

struct Rewriter<'a> {
    shader: &'a Module,
    buffers: usize,
    interface: Interface,
    /// The shader's instructions, by their results.
    definitions: HashMap<Word, &'a Instruction>,
    /// The shader's types, constants and variables.
    global_ids: HashSet<Word>,
    /// The kernel's id for each type, constant and variable that has been copied.
    copies: HashMap<Word, Word>,
    /// The shader's pointers to what is no longer in memory.
    places: HashMap<Word, Place>,
    /// The types of the push constants: a pointer to each buffer, and then one to the info.
    addresses: &'a [Operand],
    parameters: Vec<Parameter>,
    uses_planes: bool,
    out: Writer,
}

pub(crate) fn to_kernel(compiled: &SpirvKernel, interface: Interface) -> Result<Rewritten> {
    let shader = compiled
        .module
        .as_deref()
        .expect("it has just been compiled");
    let [function] = &shader.functions[..] else {
        return Err(unsupported("a function that is not inlined"));
    };
    let definitions = shader
        .all_inst_iter()
        .filter_map(|each| Some((each.result_id?, each)));
    let definitions: HashMap<_, _> = definitions.collect();
    let mut rewriter = Rewriter {
        shader,
        buffers: compiled.bindings.len(),
        interface,
        out: Writer::after(definitions.keys().copied().max().unwrap_or(0)),
        definitions,
        global_ids: shader
            .types_global_values
            .iter()
            .filter_map(|each| each.result_id)
            .collect(),
        copies: HashMap::new(),
        places: HashMap::new(),
        addresses: &[],
        parameters: Vec::new(),
        uses_planes: false,
    };
    rewriter.declare_inputs()?;
    for block in &function.blocks {
        rewriter.out.code.extend(block.label.clone());
        for instruction in &block.instructions {
            rewriter.instruction(instruction)?;
        }
    }
    Ok(rewriter.finish())
}

fn unsupported(what: impl std::fmt::Display) -> Error {
    Error::new(
        ErrorKind::Unsupported,
        format_args!("async-ze does not support {what}"),
    )
}

/// The id that an instruction has as an operand.
fn id_at(instruction: &Instruction, index: usize) -> Word {
    instruction.operands[index].unwrap_id_ref()
}

impl<'a> Rewriter<'a> {
    fn instruction(&mut self, instruction: &'a Instruction) -> Result<()> {
        let op = instruction.class.opcode;
        let is_of_plane = instruction.class.opname.starts_with("GroupNonUniform");
        self.uses_planes |= is_of_plane;
        let value = match op {
            // A kernel's control flow need not be structured.
            Op::SelectionMerge | Op::LoopMerge | Op::Line | Op::NoLine => return Ok(()),
            Op::AccessChain | Op::InBoundsAccessChain => self.access_chain(instruction)?,
            Op::Load if self.places.contains_key(&id_at(instruction, 0)) => {
                self.load_input(instruction)?
            }
            Op::ExtInst => self.extended(instruction)?,
            Op::Dot | Op::SDot | Op::UDot => {
                let (x, y) = (
                    self.copy(id_at(instruction, 0))?,
                    self.copy(id_at(instruction, 1))?,
                );
                Some(self.dot(self.type_of(id_at(instruction, 0)), x, y)?)
            }
            _ if is_of_plane && let Some(index) = self.vector_operand(instruction) => {
                Some(self.lane_by_lane(instruction, index)?)
            }
            _ => return self.keep(instruction),
        };
        if let Some(value) = value {
            let (ty, id) = (self.result_type(instruction)?, instruction.result_id);
            let copy = Instruction::new(Op::CopyObject, Some(ty), id, vec![Operand::IdRef(value)]);
            self.out.code.push(copy);
        }
        Ok(())
    }

    /// Copies an instruction that kernels have too.
    fn keep(&mut self, instruction: &Instruction) -> Result<()> {
        let op = match instruction.class.opcode {
            // In Rust, and on CubeCL's other back ends, a NaN differs from everything.
            Op::FOrdNotEqual => Op::FUnordNotEqual,
            op => op,
        };
        let ty = instruction
            .result_type
            .map(|ty| self.copy(ty))
            .transpose()?;
        let operands = self.operands(&instruction.operands)?;
        self.out
            .code
            .push(Instruction::new(op, ty, instruction.result_id, operands));
        Ok(())
    }

    fn operands(&mut self, operands: &[Operand]) -> Result<Vec<Operand>> {
        let operand = |operand: &Operand| match *operand {
            Operand::IdRef(id) => self.copy(id).map(Operand::IdRef),
            Operand::IdScope(id) => {
                self.uses_planes |= self.constant(id) == Some(Scope::Subgroup as u32);
                self.copy(id).map(Operand::IdScope)
            }
            Operand::IdMemorySemantics(id) => {
                let bits = self
                    .constant(id)
                    .ok_or_else(|| unsupported("a computed memory order"))?;
                Ok(Operand::IdMemorySemantics(
                    self.out.word(kernel_semantics(bits).bits()),
                ))
            }
            _ => Ok(operand.clone()),
        };
        operands.iter().map(operand).collect()
    }

    fn result_type(&mut self, instruction: &Instruction) -> Result<Word> {
        self.copy(instruction.result_type.expect("it has a result"))
    }
}

fn kernel_semantics(bits: u32) -> MemorySemantics {
    let mut semantics = MemorySemantics::from_bits_retain(bits);
    if semantics.contains(MemorySemantics::UNIFORM_MEMORY) {
        semantics |= MemorySemantics::CROSS_WORKGROUP_MEMORY;
    }
    semantics
        - MemorySemantics::UNIFORM_MEMORY
        - MemorySemantics::MAKE_AVAILABLE
        - MemorySemantics::MAKE_VISIBLE
}
