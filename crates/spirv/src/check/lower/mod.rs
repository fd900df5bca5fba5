//! Reads a kernel into the checker's own form, inlining every call.
//!
//! This is the list of what a checked kernel may do: an instruction that no file here lowers is
//! refused, and so is one whose operands have the wrong types. Decorations that promise something,
//! such as `Restrict`, `NoSignedWrap` or a fast-math mode, are never read, and undefined values
//! become zeros.

mod arithmetic;
mod atomic;
mod composite;
mod control;
mod copy;
mod extended;
mod group;
mod image;
mod imports;
mod memory;
mod program;
mod values;

use std::collections::HashMap;
use std::rc::Rc;

use spirv::Op as Spv;

pub(super) use self::program::{Program, ProgramVariable};
use self::values::{Leaf, Operand};
use super::fault::Line;
use super::ir::{
    Edge, Exit, Flow, Function, Kind, Object, ObjectId, Op, Origin, OriginId, Sampler, Ty, Value,
};
use crate::binary::{Id, Instruction};
use crate::error::{Result, invalid, unsupported};
use crate::limits::Budget;
use crate::link::Symbol;
use crate::read::Declarations;
use crate::{Kernel, ParameterKind};

/// The values of a result: one for each scalar or vector in it, and two for each pointer.
type Parts = Vec<Value>;

struct Lowerer<'a> {
    program: &'a Program<'a>,
    budget: &'a Budget,
    f: Function,
    /// The function being inlined: its module, its number, and its results so far.
    module_index: usize,
    module: &'a Declarations,
    frame: u32,
    results: HashMap<Id, Operand>,
    line: Option<Line>,
    /// The calls that have been begun, and how many of them are open.
    frames: u32,
    depth: usize,
    constant_depth: usize,
    constants: HashMap<Symbol, Operand>,
    objects: HashMap<Symbol, ObjectId>,
    leaves: HashMap<Symbol, Rc<[Leaf]>>,
}

pub(super) fn lower(
    program: &Program<'_>,
    (module, id): Symbol,
    kernel: &Kernel,
    budget: &Budget,
) -> Result<Function> {
    let mut lowerer = Lowerer::new(program, kernel.required_group_size, budget);
    lowerer.enter(module);
    // The entry block stays open for constants, which every later block may use.
    let start = lowerer.f.add_block();
    lowerer.f.end(Exit::Jump, vec![Edge::to(start)]);
    lowerer.f.at = start;
    let arguments = lowerer.arguments(id, kernel)?;
    lowerer.inline((module, id), arguments, &[])?;
    verify_dominance(&lowerer.f, budget)?;
    Ok(lowerer.f)
}

/// Every proof relies on a value being defined on each path to its uses.
fn verify_dominance(function: &Function, budget: &Budget) -> Result<()> {
    let (flow, mut homes) = (Flow::of(function, budget)?, function.homes());
    // The name of a private variable is a constant, but counts as defined where that is first cleared.
    for (index, inst) in function.insts.iter().enumerate().rev() {
        if inst.op == Op::Clear {
            homes[inst.args[0].index()] = homes[index];
        }
    }
    for &block in &flow.graph.order {
        let mut homes = function
            .uses(block)
            .filter_map(|value| homes[value.index()]);
        if !homes.all(|home| flow.tree.dominates(home, block)) {
            return Err(invalid!("a value is used where it may not be defined"));
        }
    }
    Ok(())
}

impl<'a> Lowerer<'a> {
    fn new(program: &'a Program<'a>, group_size: Option<[u32; 3]>, budget: &'a Budget) -> Self {
        Self {
            program,
            budget,
            f: Function::new(group_size),
            module_index: 0,
            module: program.modules[0],
            frame: 0,
            results: HashMap::new(),
            line: None,
            frames: 1,
            depth: 0,
            constant_depth: 0,
            constants: HashMap::new(),
            objects: HashMap::new(),
            leaves: HashMap::new(),
        }
    }

    fn enter(&mut self, module: usize) {
        (self.module_index, self.module) = (module, self.program.modules[module]);
    }

    /// The place that the lowering has reached.
    fn origin(&mut self) -> OriginId {
        let last = &self.f.origins[self.f.origins.len() - 1];
        if (&last.line, last.frame) != (&self.line, self.frame) {
            self.f.origins.push(Origin {
                line: self.line.clone(),
                frame: self.frame,
            });
        }
        self.f.origins.len() as OriginId - 1
    }

    fn arguments(&mut self, id: Id, kernel: &Kernel) -> Result<Vec<Parts>> {
        let declared = self.module.function(id)?.parameters.iter();
        let mut arguments = Vec::new();
        for (index, (&(id, ty), parameter)) in declared.zip(&kernel.parameters).enumerate() {
            let name = (parameter.name.as_deref())
                .map_or_else(|| format!("argument {index}"), program::printable);
            let kind = match parameter.kind {
                ParameterKind::Pointer { space, .. } => Kind::Parameter(index, space),
                ParameterKind::Image(image) => Kind::Image(index, image),
                ParameterKind::Sampler => Kind::Sampler(Sampler::Parameter(index)),
                ParameterKind::Value(_) => {
                    arguments.push(self.value_argument(index, name, id, ty)?);
                    continue;
                }
            };
            let object = self.f.add_object(Object {
                parameter: Some(index),
                ..Object::new(kind, name)
            });
            let mut parts = vec![self.f.name(object), self.f.zero(Ty::U64)];
            parts.truncate(self.leaves(ty)?.len());
            arguments.push(parts);
        }
        Ok(arguments)
    }

    /// The parts of an argument that is passed by value. A struct is a private copy of its bytes.
    fn value_argument(&mut self, index: usize, name: String, id: Id, ty: Id) -> Result<Parts> {
        let Ok((_, pointee)) = self.module.types.pointer(ty) else {
            if self.module.types.get(ty)?.holds_pointer {
                return Err(unsupported!("{name} holds a pointer that comes as data"));
            }
            let leaves = self.leaves(ty)?;
            if leaves.iter().any(|leaf| !matches!(leaf.ty, Ty::Number(..))) {
                return Err(unsupported!("{name} holds something other than numbers"));
            }
            let each = |leaf: &Leaf| self.f.leaf(Op::Argument(index, leaf.offset), leaf.ty);
            return Ok(leaves.iter().map(each).collect());
        };
        let copy = self.private(id, pointee)?;
        let last = self.f.objects.len() - 1;
        let object = &mut self.f.objects[last];
        (object.name, object.parameter) = (name, Some(index));
        let align = self.module.types.get(pointee)?.align;
        for leaf in self.pieces(pointee, false)? {
            let value = self.f.leaf(Op::Argument(index, leaf.offset), leaf.ty);
            self.store_leaf(copy, leaf, value, align, false);
        }
        Ok(copy.into())
    }

    /// Lowers an instruction that does not end a block.
    fn instruction(&mut self, op: Spv, inst: Instruction<'_>) -> Result<()> {
        match op {
            Spv::Nop | Spv::NoLine | Spv::SelectionMerge | Spv::LoopMerge | Spv::Phi => {}
            Spv::LifetimeStop | Spv::AssumeTrueKHR => {}
            Spv::Line => {
                let file = self.program.files.get(&(self.module_index, inst.word(0)?));
                if let (Some(file), number @ 1..) = (file.cloned(), inst.word(1)?) {
                    self.line = Some(Line { file, number });
                }
            }
            Spv::LifetimeStart => self.begin_lifetime(inst.word(0)?)?,
            Spv::Store => self.store_instruction(inst)?,
            Spv::CopyMemory | Spv::CopyMemorySized => self.copy_instruction(op, inst)?,
            Spv::AtomicStore | Spv::AtomicFlagClear => self.atomic_store(op, inst)?,
            Spv::MemoryBarrier | Spv::ControlBarrier => self.barrier(op, inst)?,
            Spv::GroupWaitEvents => {
                let origin = self.origin();
                self.f.barrier(true, origin);
            }
            Spv::SubgroupBlockWriteINTEL => self.block_write(inst.word(0)?, inst.word(1)?)?,
            Spv::ImageWrite | Spv::SubgroupImageBlockWriteINTEL => self.write_image(op, inst)?,
            _ => {
                let parts = self.result(op, inst)?;
                let mut operand = self.typed(inst.word(0)?, parts)?;
                if matches!(op, Spv::Bitcast | Spv::PtrCastToGeneric) {
                    operand.uncast = self.operand(inst.word(2)?)?.uncast;
                }
                self.results.insert(inst.word(1)?, operand);
            }
        }
        Ok(())
    }

    fn result(&mut self, op: Spv, inst: Instruction<'_>) -> Result<Parts> {
        match op {
            Spv::FunctionCall => return self.call(inst),
            Spv::ExtInst => return self.extended(inst),
            Spv::AsmCallINTEL => return Err(unsupported!("it has inline assembly")),
            _ => {}
        }
        let families = [Self::memory, Self::atomic, Self::group, Self::image];
        let mut outcomes = families.iter().map(|family| family(self, op, inst));
        match outcomes.find_map(Result::transpose) {
            Some(parts) => parts,
            None => self.pure(op, inst),
        }
    }

    /// Lowers an instruction that a constant can be made with too.
    fn pure(&mut self, op: Spv, inst: Instruction<'_>) -> Result<Parts> {
        let families = [Self::address, Self::composite, Self::arithmetic];
        let mut outcomes = families.iter().map(|family| family(self, op, inst));
        (outcomes.find_map(Result::transpose))
            .unwrap_or_else(|| Err(unsupported!("Op{op:?} can't be checked")))
    }
}
