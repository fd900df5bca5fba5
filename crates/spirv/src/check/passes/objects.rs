//! Finds the objects that each pointer can point into, and gives each its own copy of an access.
//!
//! The kernel chooses among the copies by the pointer's object. Any other object, as of a pointer
//! that was never written, takes the copy for null. So nothing here is needed for safety but that
//! each copy names one object.

use std::collections::{BTreeSet, HashMap};

use spirv::Op as Spv;

use crate::check::fault::place;
use crate::check::ir::{
    Access, Action, Exit, Function, Inst, Kind, NULL, ObjectId, Op, Part, Ty, Value,
};
use crate::check::lower::ProgramVariable;
use crate::error::{Error, Result, unsupported};
use crate::limits::{self, Budget};

/// What holds pointers: a value, or the memory of an object.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Holder {
    Value(Value),
    Memory(ObjectId),
}

/// The objects that each holder can name. Null is left out.
#[derive(Default)]
struct Targets(HashMap<Holder, BTreeSet<ObjectId>>);

impl Targets {
    fn find(function: &Function, budget: &Budget) -> Result<Self> {
        let moves_object = |&value: &Value| match function[value].op {
            Op::Memory(access) => access.part == Part::Object,
            _ => function[value].ty == Ty::Object,
        };
        let blocks = function.blocks.iter();
        let moves: Vec<_> = blocks
            .flat_map(|block| block.values())
            .filter(moves_object)
            .collect();
        let (sources, mut targets, mut changed) = (function.sources(), Self::default(), true);
        while std::mem::take(&mut changed) {
            for &value in &moves {
                let Inst { op, args, .. } = &function[value];
                let (from, to): (Vec<_>, _) = match op {
                    Op::Memory(access) => {
                        let memory = targets
                            .of(function, Holder::Value(args[0]))
                            .into_iter()
                            .map(Holder::Memory);
                        match access.action {
                            Action::Load => (memory.collect(), vec![Holder::Value(value)]),
                            _ => (vec![Holder::Value(args[2])], memory.collect()),
                        }
                    }
                    _ => {
                        let args = sources.get(&value).unwrap_or(args).iter();
                        (
                            args.copied().map(Holder::Value).collect(),
                            vec![Holder::Value(value)],
                        )
                    }
                };
                let objects: Vec<_> = from
                    .iter()
                    .flat_map(|&holder| targets.of(function, holder))
                    .collect();
                budget.spend(4 * (from.len() + to.len() * objects.len()))?;
                for holder in to {
                    changed |= targets.add(holder, &objects)?;
                }
            }
        }
        Ok(targets)
    }

    fn of(&self, function: &Function, holder: Holder) -> Vec<ObjectId> {
        match holder {
            Holder::Value(value) if let Some(object) = function.object(value) => {
                Vec::from_iter((object != NULL).then_some(object))
            }
            _ => self.0.get(&holder).into_iter().flatten().copied().collect(),
        }
    }

    fn add(&mut self, holder: Holder, objects: &[ObjectId]) -> Result<bool> {
        let known = self.0.entry(holder).or_default();
        let before = known.len();
        known.extend(objects);
        if known.len() > limits::POINTER_OBJECTS {
            let most = limits::POINTER_OBJECTS;
            return Err(unsupported!(
                "a pointer can point into more than {most} objects"
            ));
        }
        Ok(known.len() > before)
    }
}

pub(super) fn separate_objects(function: &mut Function, budget: &Budget) -> Result<()> {
    let targets = Targets::find(function, budget)?;
    function.expand(|f, value| {
        let inst = f[value].clone();
        match open_object(f, &inst) {
            Some(_) => separate(f, inst, &targets, budget).map(Some),
            None => Ok(None),
        }
    })
}

/// The index of an argument that names the object to work on, and is not a constant.
fn open_object(function: &Function, inst: &Inst) -> Option<usize> {
    let args = match inst.op {
        Op::Memory(_) => &inst.args[..1],
        Op::Core(Spv::Select) | Op::COPY => &[],
        _ => &inst.args[..],
    };
    (args.iter()).position(|&arg| function[arg].ty == Ty::Object && function.object(arg).is_none())
}

fn separate(f: &mut Function, inst: Inst, targets: &Targets, budget: &Budget) -> Result<Value> {
    budget.spend(64 + 16 * inst.args.len())?;
    f.limit_size(4)?;
    let Some(index) = open_object(f, &inst) else {
        return Ok(f.emit(inst.op, inst.ty, &inst.args));
    };
    let mut objects = targets.of(f, Holder::Value(inst.args[index]));
    // Only memory has a fault for null. An image, a sampler or a string takes the last one instead.
    let is_memory = matches!(inst.op, Op::Memory(_) | Op::Address | Op::Space);
    objects.extend((is_memory || objects.is_empty()).then_some(NULL));
    let cases = objects[..objects.len() - 1]
        .iter()
        .map(|&object| object as u64);
    let (exit, mut outcome) = (Exit::Switch(inst.args[index], cases.collect()), Ok(()));
    let value = f.choose(exit, objects.len(), inst.ty, |f, case| {
        let mut copy = inst.clone();
        copy.args[index] = f.name(objects[case]);
        match outcome
            .clone()
            .and_then(|()| separate(f, copy, targets, budget))
        {
            Ok(value) => value,
            Err(error) => {
                outcome = Err(error);
                inst.args[index]
            }
        }
    });
    outcome.map(|()| value)
}

/// An error that names the place of an access, if the module has lines.
pub(super) fn refusal(function: &Function, access: Access, reason: String) -> Error {
    unsupported!(
        "{reason}{}",
        place(function.origins[access.origin as usize].line.as_ref())
    )
}

pub(super) fn verify_lifetime(function: &Function, object: ObjectId, access: Access) -> Result<()> {
    let (object, origin) = (
        &function.objects[object],
        &function.origins[access.origin as usize],
    );
    match &object.kind {
        Kind::Private(frames) if !frames.contains(&origin.frame) => {
            let reason = format!("a pointer to {} outlives its function", object.name);
            Err(refusal(function, access, reason))
        }
        _ => Ok(()),
    }
}

/// Refuses what has the wrong object, and aligns each variable for all its accesses.
pub(super) fn verify(function: &mut Function, variables: &[ProgramVariable]) -> Result<()> {
    for value in function.instructions().collect::<Vec<_>>() {
        let inst = &function[value];
        let kind = |index: usize| {
            function
                .object(inst.args[index])
                .map(|id| &function.objects[id].kind)
        };
        match inst.op {
            Op::Memory(access) => {
                let id = function.accessed(value);
                verify_lifetime(function, id, access)?;
                let object = &function.objects[id];
                if matches!(object.kind, Kind::Variable(index, _) if variables[index].holds_address)
                {
                    let reason = format!("the module's variable {} holds a pointer", object.name);
                    return Err(refusal(function, access, reason));
                }
                if !(object.is_buffer() || matches!(object.kind, Kind::Variable(..))) {
                    function.objects[id].align = object.align.max(access.align);
                }
            }
            Op::Image(used) => {
                let is_image = matches!(kind(0), Some(&Kind::Image(_, ty)) if ty == used.image);
                let samples = used.op == Spv::ImageSampleExplicitLod;
                if !is_image || samples && !matches!(kind(1), Some(Kind::Sampler(_))) {
                    return Err(unsupported!(
                        "it uses something else as an image or a sampler"
                    ));
                }
            }
            _ => {}
        }
    }
    Ok(())
}
