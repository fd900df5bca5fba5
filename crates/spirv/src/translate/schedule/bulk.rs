//! Chooses the calls that are made *in bulk*: once for a whole run, from arrays to an array.
//!
//! A bulk call stands between two loops over work-items. So it is vectorised even where those are
//! not, it can branch on all of its arguments at once, and its code is compiled only once.

use super::regions::Regions;
use super::stride::Class;
use crate::translate::ir::{BlockId, Function, Op, Value};

/// The most bulk calls in a kernel. Each can add a segment, and an array for all that lives across it.
const MOST: usize = 64;

fn has_bulk_form(function: &Function, value: Value) -> bool {
    matches!(
        function[value].op,
        Op::Pure("quick_cos" | "quick_pow" | "quick_powr" | "quick_sin")
    )
}

/// Starts a new block at each call that has a bulk form, so that a segment can start there.
pub(super) fn split_at_calls(function: &mut Function) {
    let mut left = MOST;
    for block in 0..function.blocks.len() {
        let insts = function.blocks[block].insts.iter().enumerate();
        let calls = insts.filter(|&(_, &value)| has_bulk_form(function, value));
        let cuts: Vec<usize> = calls.map(|(index, _)| index).take(left).collect();
        left -= cuts.len();
        for &index in cuts.iter().rev() {
            function.split_block(block, index);
        }
    }
}

/// The call that `block` starts with, if every work-item of a run makes it, with arguments of its own.
pub(super) fn call_of(function: &Function, regions: &Regions, block: BlockId) -> Option<Value> {
    let &first = function.blocks[block].insts.first()?;
    let is_bulk = has_bulk_form(function, first)
        && regions.classes[first.index()] == Class::Varying
        && function.blocks[block].params.is_empty()
        && !regions.is_conditional(block);
    is_bulk.then_some(first)
}
