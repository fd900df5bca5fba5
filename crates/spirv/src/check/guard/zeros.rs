//! Clears private and local memory, so that a kernel can't read what another has left there.

use std::collections::{BTreeMap, HashSet};

use spirv::{BuiltIn, Op as Spv, StorageClass};

use super::checks::size;
use crate::check::ir::{ENTRY, Edge, Exit, Flow, Function, ObjectId, Op, Ty, Value};
use crate::error::Result;
use crate::limits::Budget;

/// A variable of up to this many elements is cleared without a loop, so that it can stay in registers.
const UNROLLED: u64 = 128;
/// Likewise for the stores that each work-item makes to clear local memory.
const UNROLLED_SHARE: u64 = 4;

/// Drops the clearing of a variable that nothing accesses, or that is cleared again before each access.
pub(super) fn drop_needless_clears(function: &mut Function, budget: &Budget) -> Result<()> {
    let flow = Flow::of(function, budget)?;
    // For each variable, its last clearing before any access, and whether all accesses come after that.
    let mut last = BTreeMap::new();
    let (mut accessed, mut early) = (HashSet::new(), HashSet::new());
    for &block in &flow.graph.order {
        for &value in &function.blocks[block].insts {
            match function[value].op {
                Op::Clear if !accessed.contains(&function.accessed(value)) => {
                    early.insert(value);
                    last.insert(function.accessed(value), (block, value, true));
                }
                Op::Memory(_) => {
                    accessed.insert(function.accessed(value));
                    if let Some((home, _, covers)) = last.get_mut(&function.accessed(value)) {
                        *covers &= flow.tree.dominates(*home, block);
                    }
                }
                _ => {}
            }
        }
    }
    early.retain(|&value| {
        let object = function.accessed(value);
        let (_, kept, covers) = last[&object];
        !accessed.contains(&object) || covers && value != kept
    });
    function
        .blocks
        .iter_mut()
        .for_each(|block| block.insts.retain(|value| !early.contains(value)));
    Ok(())
}

pub(super) fn clear_memory(function: &mut Function) -> Result<()> {
    function.expand(|f, value| {
        Ok((f[value].op == Op::Clear).then(|| clear_private(f, f.accessed(value))))
    })?;
    let is_access = |&value: &Value| matches!(function[value].op, Op::Memory(_));
    let accessed = function
        .instructions()
        .filter(is_access)
        .map(|value| function.accessed(value));
    let mut locals: Vec<_> = accessed
        .filter(|&id| function.objects[id].class() == Some(StorageClass::Workgroup))
        .collect();
    locals.sort_unstable();
    locals.dedup();
    if !locals.is_empty() {
        let body = function.split_block(ENTRY, 0);
        function.at = ENTRY;
        locals
            .into_iter()
            .for_each(|object| clear_local(function, object));
        function.barrier(false, 0);
        function.end(Exit::Jump, vec![Edge::to(body)]);
    }
    Ok(())
}

/// Stores a zero of type `unit` at that index of an object.
fn clear(f: &mut Function, object: ObjectId, unit: Ty, index: Value) {
    let (offset, zero) = (f.immediate(Spv::IMul, index, unit.bytes()), f.zero(unit));
    f.store_trusted(object, offset, zero);
}

fn clear_private(f: &mut Function, object: ObjectId) -> Value {
    let (unit, count) = (
        f.objects[object].unit,
        f.objects[object].size / f.objects[object].unit.bytes(),
    );
    if count <= UNROLLED {
        for index in 0..count {
            let index = f.constant(Ty::U64, index);
            clear(f, object, unit, index);
        }
    } else {
        let bounds = [0, count, 1].map(|number| f.constant(Ty::U64, number));
        f.count(bounds, |f, index| clear(f, object, unit, index));
    }
    f.zero(Ty::Void)
}

/// The group clears the whole words together, and then any bytes that are left.
fn clear_local(f: &mut Function, object: ObjectId) {
    f.objects[object].align = f.objects[object].align.max(4);
    let bytes = size(f, object);
    let (own, items) = (
        f.built_in(BuiltIn::LocalInvocationIndex, 0),
        f.group_items(),
    );
    let (words, tail) = (
        f.immediate(Spv::ShiftRightLogical, bytes, 2),
        f.immediate(Spv::BitwiseAnd, bytes, !3),
    );
    match (f.bits(words), f.bits(items)) {
        (Some(count), Some(items @ 1..)) if count / items <= UNROLLED_SHARE => {
            for first in (0..count).step_by(items as usize) {
                let index = f.immediate(Spv::IAdd, own, first);
                let is_inside = match count - first >= items {
                    true => f.constant(Ty::BOOL, 1),
                    false => f.binary(Spv::ULessThan, index, words),
                };
                f.when(is_inside, |f| clear(f, object, Ty::U32, index));
            }
        }
        _ => f.count([own, words, items], |f, index| {
            clear(f, object, Ty::U32, index)
        }),
    }
    if tail != bytes {
        let start = f.binary(Spv::IAdd, tail, own);
        f.count([start, bytes, items], |f, index| {
            clear(f, object, Ty::U8, index)
        });
    }
}
