//! Lowers a kernel from SPIR-V to the translator's own form, inlining every call.
//!
//! Each file adds the lowering of one family of instructions to [`Lowerer`]. They all follow one
//! convention: `inst.word(0)` is the result type, and the scalars of the result are returned.

mod arithmetic;
mod atomic;
mod ballot;
mod block_io;
mod built_in;
mod composite;
mod constant;
mod control;
mod convert;
mod extended;
mod group;
mod image;
mod intrinsic;
mod mangled;
mod memory;
mod scan;
mod shuffle;
mod values;

use std::collections::HashMap;
use std::rc::Rc;

use spirv::Op as Spv;

pub(super) use self::constant::initialize_globals;
use self::values::{Leaf, Operand};
use super::Dialect;
use super::abi::{ALIGNMENT, BlockLayout, SUB_GROUP_SIZE, SUB_GROUP_SIZES};
use super::ir::{Access, Area, Binary, Builder, ENTRY, Edge, Exit, Function, Op, Ty, Value};
use super::link::{Linked, Symbol};
use crate::binary::{Id, Instruction};
use crate::error::{Result, unsupported};
use crate::limits::Budget;
use crate::read::Declarations;
use crate::{AddressSpace, Kernel, ParameterKind};

/// The scalars of a result.
type Lanes = Vec<Value>;

/// What lowering learns about a kernel, beside its code.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Facts {
    pub local_bytes: u64,
    pub prints: bool,
    /// Whether a helper exchanges values between work-items.
    pub collective: bool,
}

struct Lowerer<'a> {
    linked: &'a Linked<'a>,
    dialect: Dialect,
    budget: &'a Budget,
    b: Builder,
    facts: Facts,
    group_size: Option<[u32; 3]>,
    sub_group_size: u32,
    /// The end of the last local-memory argument.
    local_end: Value,
    /// The function being inlined: its module, and its results so far.
    module_index: usize,
    module: &'a Declarations,
    results: HashMap<Id, Operand>,
    depth: usize,
    constant_depth: usize,
    constants: HashMap<Symbol, Operand>,
    local_variables: HashMap<Symbol, u64>,
    leaves: HashMap<Symbol, Rc<[Leaf]>>,
}

pub(super) fn lower(
    linked: &Linked<'_>,
    (module, id): Symbol,
    kernel: &Kernel,
    layout: &BlockLayout,
    dialect: Dialect,
    budget: &Budget,
) -> Result<(Function, Facts)> {
    let mut lowerer = Lowerer::new(linked, module, dialect, budget);
    lowerer.group_size = kernel.required_group_size;
    if let Some(size) = kernel.required_sub_group_size {
        if !SUB_GROUP_SIZES.contains(&size) {
            return Err(unsupported!(
                "sub-groups have {SUB_GROUP_SIZES:?} work-items, not {size}"
            ));
        }
        lowerer.sub_group_size = size;
    }
    lowerer.count_calls((module, id), 0, &mut HashMap::new())?;
    // The entry block stays open for constants, which every later block may use.
    let start = lowerer.b.function.add_block();
    lowerer.b.end(Exit::Jump, vec![Edge::to(start)]);
    lowerer.b.block = start;
    let arguments = lowerer.arguments(id, kernel, layout)?;
    lowerer.inline((module, id), arguments, &[])?;
    Ok((lowerer.b.function, lowerer.facts))
}

impl<'a> Lowerer<'a> {
    fn new(linked: &'a Linked<'a>, module: usize, dialect: Dialect, budget: &'a Budget) -> Self {
        let mut function = Function::default();
        function.add_block();
        Self {
            linked,
            dialect,
            budget,
            local_end: function.leaf(Op::Address(Area::LocalArguments), Ty::Ptr),
            b: Builder {
                function,
                block: ENTRY,
            },
            facts: Facts::default(),
            group_size: None,
            sub_group_size: SUB_GROUP_SIZE,
            module_index: module,
            module: linked.modules[module],
            results: HashMap::new(),
            depth: 0,
            constant_depth: 0,
            constants: HashMap::new(),
            local_variables: HashMap::new(),
            leaves: HashMap::new(),
        }
    }

    fn argument(&mut self, offset: u32, ty: Ty) -> Value {
        self.b.function.leaf(Op::Argument(offset), ty)
    }

    fn arguments(&mut self, id: Id, kernel: &Kernel, layout: &BlockLayout) -> Result<Vec<Lanes>> {
        let declared = &self.module.function(id)?.parameters;
        let mut arguments = Vec::new();
        for ((&(id, ty), parameter), slot) in
            declared.iter().zip(&kernel.parameters).zip(layout.slots())
        {
            let offset = slot.offset as u32;
            arguments.push(match parameter.kind {
                ParameterKind::Pointer {
                    space: AddressSpace::Local,
                    ..
                } => {
                    let size = self.argument(offset, Ty::I64);
                    let padded = self.b.immediate(Binary::Add, size, ALIGNMENT as u64 - 1);
                    let padded = self
                        .b
                        .immediate(Binary::And, padded, !(ALIGNMENT as u64 - 1));
                    let start = self.local_end;
                    self.local_end = self.b.index(start, padded, 1);
                    vec![start]
                }
                ParameterKind::Value(_) if self.module.decorations(id).by_value => {
                    let (variable, private) = self.private(id, ty)?;
                    let chunk = Access::aligned(private.align.min(8)).at(private.size).align;
                    for at in (0..private.size).step_by(chunk as usize) {
                        let bits = self.argument(offset + at as u32, Ty::integer(chunk));
                        let pointer = self.b.offset(variable, at);
                        self.b.store(pointer, bits, Access::aligned(chunk));
                    }
                    vec![variable]
                }
                _ => {
                    let leaves = self.leaves(ty)?;
                    leaves
                        .iter()
                        .map(|leaf| self.argument(offset + leaf.offset as u32, leaf.ty))
                        .collect()
                }
            });
        }
        Ok(arguments)
    }

    /// Lowers an instruction that does not end a block.
    fn instruction(&mut self, op: Spv, inst: Instruction<'_>) -> Result<()> {
        match op {
            Spv::Nop | Spv::Line | Spv::NoLine | Spv::LoopMerge | Spv::SelectionMerge => {}
            Spv::LifetimeStart | Spv::LifetimeStop | Spv::AssumeTrueKHR => {}
            Spv::Store => self.store_instruction(inst)?,
            Spv::CopyMemory | Spv::CopyMemorySized => self.copy_instruction(op, inst)?,
            Spv::AtomicStore | Spv::AtomicFlagClear => self.atomic_store(op, inst)?,
            Spv::MemoryBarrier => atomic::fence(&mut self.b),
            Spv::ControlBarrier => self.control_barrier(inst)?,
            Spv::GroupWaitEvents => self.b.barrier(super::ir::Scope::Group),
            Spv::ImageWrite => self.write_image(inst.word(0)?, inst.word(1)?, inst.word(2)?)?,
            Spv::SubgroupBlockWriteINTEL => self.block_write(inst.word(0)?, inst.word(1)?)?,
            Spv::SubgroupImageBlockWriteINTEL => {
                self.image_block_write(inst.word(0)?, inst.word(1)?, inst.word(2)?)?
            }
            _ => {
                let lanes = self.result(op, inst)?;
                let operand = self.typed(inst.word(0)?, lanes)?;
                self.results.insert(inst.word(1)?, operand);
            }
        }
        Ok(())
    }

    fn result(&mut self, op: Spv, inst: Instruction<'_>) -> Result<Lanes> {
        match op {
            Spv::FunctionCall => return self.call(inst),
            Spv::ExtInst => return self.extended(inst),
            _ => {}
        }
        let families = [
            Self::arithmetic,
            Self::comparison,
            Self::memory,
            Self::composite,
            Self::conversion,
            Self::atomic,
            Self::group,
            Self::image,
        ];
        for family in families {
            if let Some(lanes) = family(self, op, inst)? {
                return Ok(lanes);
            }
        }
        Err(unsupported!("this instruction is not supported"))
    }
}
