//! Turns the parts of private variables that are only accessed at constant offsets into variables
//! without an address.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::objects::verify_lifetime;
use super::shadows::verify_separation;
use crate::check::ir::{Access, Action, Function, ObjectId, Op, Part, Ty, Value, Variable};
use crate::error::Result;
use crate::limits::Budget;

/// Some bytes of a variable, which are accessed as a whole or by lanes.
#[derive(Clone, Copy)]
struct Slot {
    variable: Variable,
    start: u64,
}

/// Returns whether it found any slot. The caller then promotes the variables.
pub(super) fn free_slots(function: &mut Function, budget: &Budget) -> Result<bool> {
    budget.spend(2 * function.weight())?;
    let (mut slots, mut cleared) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
    let mut emptied = HashSet::new();
    for (object, accesses) in candidates(function)? {
        verify_separation(function, object, &accesses)?;
        let (objects, bytes) = accesses
            .iter()
            .partition(|&&value| place(function, value).1.part == Part::Object);
        let before = slots.len();
        for cluster in [objects, bytes]
            .into_iter()
            .flat_map(|kind| clusters(function, kind))
            .collect::<Vec<_>>()
        {
            let Some((start, ty)) = common_type(function, &cluster) else {
                continue;
            };
            let variable = function.add_variable(ty);
            cleared.entry(object).or_default().push(variable);
            slots.extend(
                cluster
                    .into_iter()
                    .map(|value| (value, Slot { variable, start })),
            );
        }
        emptied.extend((slots.len() - before == accesses.len()).then_some(object));
    }
    if slots.is_empty() {
        return Ok(false);
    }
    function.expand(|f, value| {
        if f[value].op == Op::Clear {
            for &variable in cleared.get(&f.accessed(value)).into_iter().flatten() {
                budget.spend(16)?;
                let zero = f.zero(f.variables[variable as usize]);
                f.set(variable, zero);
            }
            return Ok(emptied
                .contains(&f.accessed(value))
                .then(|| f.zero(Ty::Void)));
        }
        Ok(slots.get(&value).map(|&slot| access_slot(f, value, slot)))
    })?;
    Ok(true)
}

/// The offset of an access that has a constant one, and the access.
fn place(function: &Function, value: Value) -> (u64, Access) {
    let Op::Memory(access) = function[value].op else {
        unreachable!("only accesses have a place");
    };
    (function.bits(function[value].args[1]).unwrap_or(0), access)
}

/// The accesses of each private variable that nothing else can reach. One that faults is left out,
/// since it touches nothing.
fn candidates(function: &Function) -> Result<BTreeMap<ObjectId, Vec<Value>>> {
    let (mut accesses, mut escapes) = (BTreeMap::<_, Vec<_>>::new(), HashSet::new());
    for value in function.instructions() {
        let inst = &function[value];
        let object = inst.args.first().and_then(|&first| function.object(first));
        let mut harmless = matches!(inst.op, Op::Clear | Op::Address);
        if let (Op::Memory(access), Some(id)) = (inst.op, object) {
            let object = &function.objects[id];
            verify_lifetime(function, id, access)?;
            if let Some(offset) = function.bits(inst.args[1]).filter(|_| object.is_private()) {
                harmless = true;
                let is_inside = offset.saturating_add(access.ty.bytes()) <= object.size;
                if is_inside && offset % access.align == 0 && object.admits(access) {
                    accesses.entry(id).or_default().push(value);
                }
            }
        }
        escapes.extend(
            inst.args[usize::from(harmless)..]
                .iter()
                .filter_map(|&arg| function.object(arg)),
        );
    }
    let passed = function
        .blocks
        .iter()
        .flat_map(|block| &block.edges)
        .flat_map(|edge| &edge.args);
    escapes.extend(passed.filter_map(|&arg| function.object(arg)));
    accesses.retain(|object, _| !escapes.contains(object));
    Ok(accesses)
}

/// Groups accesses so that no two groups share a byte.
fn clusters(function: &Function, mut accesses: Vec<Value>) -> Vec<Vec<Value>> {
    accesses.sort_by_key(|&value| place(function, value).0);
    let (mut clusters, mut end) = (Vec::<Vec<_>>::new(), 0);
    for value in accesses {
        let (offset, access) = place(function, value);
        match clusters.last_mut().filter(|_| offset < end) {
            Some(cluster) => cluster.push(value),
            None => clusters.push(vec![value]),
        }
        end = end.max(offset + access.ty.bytes());
    }
    clusters
}

/// The start and the type of a slot that each access covers whole, or a lane of.
fn common_type(function: &Function, cluster: &[Value]) -> Option<(u64, Ty)> {
    let places = || cluster.iter().map(|&value| place(function, value));
    // Copies move integers, so any other type is the one that the program computes with.
    let (start, widest) =
        places().max_by_key(|(_, access)| (access.ty.bytes(), access.ty.is_float()))?;
    let (size, lane) = (widest.ty.bytes(), widest.ty.element().bytes());
    let fits = |(offset, access): (u64, Access)| match offset.checked_sub(start) {
        Some(0) if access.ty.bytes() == size => true,
        Some(within) => access.ty.bytes() == lane && within % lane == 0 && within < size,
        None => false,
    };
    places().all(fits).then_some((start, widest.ty))
}

fn access_slot(f: &mut Function, value: Value, Slot { variable, start }: Slot) -> Value {
    let ((offset, access), ty) = (place(f, value), f.variables[variable as usize]);
    let lane =
        (access.ty.bytes() < ty.bytes()).then(|| ((offset - start) / access.ty.bytes()) as u8);
    if access.action == Action::Load {
        let whole = f.get(variable);
        let part = lane.map_or(whole, |lane| f.extract(whole, lane));
        return f.bitcast(part, access.ty);
    }
    let stored = f[value].args[2];
    let whole = match lane {
        Some(lane) => {
            let (old, new) = (f.get(variable), f.bitcast(stored, ty.element()));
            f.insert(old, lane, new)
        }
        None => f.bitcast(stored, ty),
    };
    f.set(variable, whole);
    f.zero(Ty::Void)
}
