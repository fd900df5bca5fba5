//! The index of a module: its types, constants, variables and functions, by id.
//!
//! Reading it checks the environment (C29) and the module's framing. Function bodies are only
//! delimited here.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use spirv::{
    AddressingModel, Capability, ExecutionMode, ExecutionModel, MemoryModel, Op, StorageClass,
};

use super::decorations::Decorations;
use super::types::{Shape, Types};
use crate::binary::{HEADER_WORDS, Id, Instruction};
use crate::error::{Result, invalid, unsupported};
use crate::{Requirements, SpecConstant, limits};

#[derive(Clone, Debug, Default)]
pub(crate) struct Declarations {
    pub words: Vec<u32>,
    pub requirements: Requirements,
    pub spec_constants: Vec<SpecConstant>,
    pub types: Types,
    pub constants: HashMap<Id, Constant>,
    pub variables: BTreeMap<Id, GlobalVariable>,
    pub functions: BTreeMap<Id, Function>,
    pub entry_points: Vec<(String, Id)>,
    pub group_sizes: HashMap<Id, GroupSize>,
    pub sub_group_sizes: HashMap<Id, u32>,
    pub instruction_sets: HashMap<Id, InstructionSet>,
    pub names: HashMap<Id, String>,
    decorations: HashMap<Id, Decorations>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Constant {
    pub ty: Id,
    /// The bits of a scalar, specialised. Any other constant is read from its instruction.
    pub bits: Option<u64>,
    pub position: usize,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct GlobalVariable {
    /// The pointer type, and what it points to.
    pub ty: Id,
    pub pointee: Id,
    pub class: StorageClass,
    pub initializer: Option<Id>,
}

#[derive(Clone, Debug)]
pub(crate) struct Function {
    /// The id and the type of each.
    pub parameters: Vec<(Id, Id)>,
    /// The words from the first label on; empty for an import.
    pub body: Range<usize>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum GroupSize {
    Literal([u32; 3]),
    Constants([Id; 3]),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum InstructionSet {
    OpenCl,
    /// Debug information and the like, which changes no result.
    Ignored,
    Other(String),
}

/// Where the pass over the instructions stands.
struct Reader<'a> {
    module: Declarations,
    specialization: HashMap<u32, u64>,
    words: &'a [u32],
    open_function: Option<(Id, Function)>,
    has_memory_model: bool,
}

impl Declarations {
    pub fn read(words: Vec<u32>, specialization: &[(u32, u64)]) -> Result<Self> {
        let [_, minor, major, _] = words[1].to_le_bytes();
        if major != 1 || minor > 6 {
            return Err(unsupported!(
                "SPIR-V {major}.{minor} is not supported, only 1.0 to 1.6"
            ));
        }
        let mut reader = Reader {
            module: Self::default(),
            specialization: specialization.iter().copied().collect(),
            words: &words,
            open_function: None,
            has_memory_model: false,
        };
        reader.module.requirements.version = (major, minor);
        reader.read_all()?;
        let mut module = reader.module;
        module.spec_constants.sort_by_key(|constant| constant.id);
        module.spec_constants.dedup();
        Ok(Self { words, ..module })
    }

    pub fn decorations(&self, id: Id) -> &Decorations {
        self.decorations.get(&id).unwrap_or(Decorations::NONE)
    }

    pub fn function(&self, id: Id) -> Result<&Function> {
        self.functions
            .get(&id)
            .ok_or_else(|| invalid!("function %{id} is missing; the module may be truncated"))
    }

    pub fn body(&self, function: &Function) -> impl Iterator<Item = Instruction<'_>> {
        let Range {
            start: mut position,
            end,
        } = function.body;
        std::iter::from_fn(move || {
            let inst = Instruction::at(&self.words[..end], position).ok()?;
            position = inst.end();
            Some(inst)
        })
    }

    /// The name of a function or variable, as linkers and hosts know it.
    pub fn name(&self, id: Id) -> Option<&str> {
        match &self.decorations(id).linkage {
            Some((name, _)) => Some(name),
            None => self.names.get(&id).map(String::as_str),
        }
    }

    /// The size and the alignment of a variable of type `pointee`.
    pub fn storage(&self, variable: Id, pointee: Id) -> Result<(u64, u64)> {
        let layout = self.types.get(pointee)?;
        let declared = self.decorations(variable).alignment.map_or(1, u64::from);
        Ok((layout.size, layout.align.max(declared)))
    }

    /// The version of LLVM, if its SPIR-V back end made the module.
    pub fn llvm_backend(&self) -> Option<u16> {
        (self.words[2] >> 16 == 43).then_some(self.words[2] as u16)
    }
}

impl Reader<'_> {
    fn read_all(&mut self) -> Result<()> {
        let mut position = HEADER_WORDS;
        while position < self.words.len() {
            let inst = Instruction::at(self.words, position)?;
            position = inst.end();
            // An instruction that we don't know may still be one that a system's driver does.
            let Ok(op) = inst.op() else { continue };
            check_environment(op, inst)?;
            match self.open_function {
                Some(_) => self.continue_function(op, inst),
                None => self.declare(op, inst),
            }
            .map_err(|error| error.within(inst))?;
        }
        if self.open_function.is_some() {
            return Err(invalid!(
                "the module is truncated: its last function has no end"
            ));
        }
        if !self.has_memory_model {
            return Err(invalid!("the module is truncated: it has no OpMemoryModel"));
        }
        Ok(())
    }

    fn continue_function(&mut self, op: Op, inst: Instruction<'_>) -> Result<()> {
        let Some((id, mut function)) = self.open_function.take() else {
            return Ok(());
        };
        match op {
            Op::Function => return Err(invalid!("the function before it has no end")),
            Op::FunctionParameter => function.parameters.push((inst.word(1)?, inst.word(0)?)),
            Op::Label if function.body.is_empty() => function.body = inst.position..inst.end(),
            Op::FunctionEnd => {
                if !function.body.is_empty() {
                    function.body.end = inst.position;
                }
                return match self.module.functions.insert(id, function) {
                    Some(_) => Err(invalid!("%{id} is declared twice")),
                    None => Ok(()),
                };
            }
            _ => {}
        }
        self.open_function = Some((id, function));
        Ok(())
    }

    fn declare(&mut self, op: Op, inst: Instruction<'_>) -> Result<()> {
        let module = &mut self.module;
        match op {
            Op::Capability => require(&mut module.requirements, inst.word(0)?),
            Op::MemoryModel => self.has_memory_model = true,
            Op::ExtInstImport => {
                module
                    .instruction_sets
                    .insert(inst.word(0)?, instruction_set(inst.string(1)?.0));
            }
            Op::EntryPoint => {
                if module.entry_points.len() == limits::KERNELS {
                    return Err(unsupported!(
                        "there are more than {} kernels",
                        limits::KERNELS
                    ));
                }
                module.entry_points.push((inst.string(2)?.0, inst.word(1)?));
            }
            Op::ExecutionMode | Op::ExecutionModeId => self.execution_mode(inst)?,
            Op::Name => {
                // A name that is too long is only a comment lost.
                if let Ok((name, _)) = inst.string(1) {
                    module.names.insert(inst.word(0)?, name);
                }
            }
            Op::Decorate => module
                .decorations
                .entry(inst.word(0)?)
                .or_default()
                .add(inst)?,
            Op::GroupDecorate => {
                let group = module.decorations(inst.word(0)?).clone();
                for &target in inst.rest(1) {
                    module.decorations.entry(target).or_default().merge(&group);
                }
            }
            Op::Variable => {
                let ty = inst.word(0)?;
                let (class, pointee) = module.types.pointer(ty)?;
                let initializer = inst.operands.get(3).copied();
                let variable = GlobalVariable {
                    ty,
                    pointee,
                    class,
                    initializer,
                };
                module.variables.insert(inst.word(1)?, variable);
            }
            Op::Function => {
                let function = Function {
                    parameters: Vec::new(),
                    body: 0..0,
                };
                self.open_function = Some((inst.word(1)?, function));
            }
            _ if op.is_type() || op == Op::TypeForwardPointer => {
                let packed = module.decorations(inst.word(0)?).packed;
                let constants = &module.constants;
                module
                    .types
                    .declare(inst, packed, |id| constants.get(&id)?.bits)?;
            }
            _ if op.is_constant() || op == Op::Undef => self.constant(op, inst)?,
            _ => {}
        }
        Ok(())
    }

    fn execution_mode(&mut self, inst: Instruction<'_>) -> Result<()> {
        let function = inst.word(0)?;
        let three = || Ok::<_, crate::Error>([inst.word(2)?, inst.word(3)?, inst.word(4)?]);
        match ExecutionMode::from_u32(inst.word(1)?) {
            Some(ExecutionMode::LocalSize) => {
                self.module
                    .group_sizes
                    .insert(function, GroupSize::Literal(three()?));
            }
            Some(ExecutionMode::LocalSizeId) => {
                self.module
                    .group_sizes
                    .insert(function, GroupSize::Constants(three()?));
            }
            Some(ExecutionMode::SubgroupSize) => {
                self.module.sub_group_sizes.insert(function, inst.word(2)?);
            }
            _ => {}
        }
        Ok(())
    }

    fn constant(&mut self, op: Op, inst: Instruction<'_>) -> Result<()> {
        let (ty, id) = (inst.word(0)?, inst.word(1)?);
        let layout = self.module.types.get(ty)?;
        let mut bits = match (op, &layout.shape) {
            (Op::ConstantTrue | Op::SpecConstantTrue, Shape::Bool) => Some(1),
            (Op::ConstantFalse | Op::SpecConstantFalse, Shape::Bool) => Some(0),
            (Op::ConstantNull, Shape::Bool | Shape::Number(_)) => Some(0),
            (Op::Constant | Op::SpecConstant, Shape::Number(_)) => {
                let high = if layout.size == 8 { inst.word(3)? } else { 0 };
                Some(u64::from(high) << 32 | u64::from(inst.word(2)?))
            }
            _ => None,
        };
        if let Some(bits) = &mut bits {
            if let Some(id) = self.module.decorations(id).spec_id {
                self.module.spec_constants.push(SpecConstant {
                    id,
                    size: layout.size as usize,
                });
                *bits = self.specialization.get(&id).copied().unwrap_or(*bits);
            }
            *bits &= u64::MAX >> (64 - 8 * layout.size);
            if matches!(layout.shape, Shape::Bool) {
                *bits = u64::from(*bits != 0);
            }
        }
        self.module.constants.insert(
            id,
            Constant {
                ty,
                bits,
                position: inst.position,
            },
        );
        Ok(())
    }
}

fn check_environment(op: Op, inst: Instruction<'_>) -> Result<()> {
    let shader = match (op, inst.operands) {
        (Op::Capability, &[capability]) => capability == Capability::Shader as u32,
        (Op::EntryPoint, &[model, ..]) => model != ExecutionModel::Kernel as u32,
        (Op::MemoryModel, &[_, memory]) if memory != MemoryModel::OpenCL as u32 => true,
        (Op::MemoryModel, &[addressing, _]) if addressing != AddressingModel::Physical64 as u32 => {
            return Err(invalid!(
                "the module's addressing model is not Physical64: compile it for spirv64"
            ));
        }
        _ => false,
    };
    if shader {
        return Err(invalid!(
            "the module is a Vulkan or OpenGL shader; Level Zero runs only the Kernel execution \
             model, as compiled from OpenCL C or SYCL"
        ));
    }
    Ok(())
}

/// Adds what a capability asks of a device.
pub(crate) fn require(requirements: &mut Requirements, capability: u32) {
    match Capability::from_u32(capability) {
        Some(Capability::Float16) => requirements.fp16 = true,
        Some(Capability::Float64) => requirements.fp64 = true,
        Some(Capability::Int64Atomics) => requirements.int64_atomics = true,
        Some(
            Capability::ImageBasic
            | Capability::ImageReadWrite
            | Capability::LiteralSampler
            | Capability::Sampled1D
            | Capability::Image1D
            | Capability::SampledBuffer
            | Capability::ImageBuffer,
        ) => requirements.images = true,
        _ => {}
    }
}

fn instruction_set(name: String) -> InstructionSet {
    match name.as_str() {
        "OpenCL.std" => InstructionSet::OpenCl,
        "DebugInfo" | "OpenCL.DebugInfo.100" | "SPIRV.debug" => InstructionSet::Ignored,
        _ if name.starts_with("NonSemantic.") => InstructionSet::Ignored,
        _ => InstructionSet::Other(name),
    }
}
