//! Sends a jump past a branch that it decides, as clang leaves for `&&`, `break`, `continue` and
//! `return`. A proof can then see the condition, and a case that nothing takes goes away.

use super::detach;
use crate::check::ir::{BlockId, Flow, Function, Op};
use crate::error::Result;
use crate::limits::Budget;

/// The most instructions and parameters in a block that is copied.
const COPIED: usize = 24;

/// Returns whether it changed anything. The caller then promotes the variables.
pub(super) fn thread_jumps(function: &mut Function, budget: &Budget) -> Result<bool> {
    let flow = Flow::of(function, budget)?;
    let deciders: Vec<_> = (0..function.blocks.len())
        .map(|id| decider(function, &flow, id))
        .collect();
    let mut decided = Vec::new();
    for &from in flow.graph.order.iter().rev() {
        for (index, edge) in function.blocks[from].edges.iter().enumerate() {
            if deciders[edge.target].is_some_and(|param| function.bits(edge.args[param]).is_some())
            {
                decided.push((from, index, edge.target));
            }
        }
    }
    if decided.is_empty() {
        return Ok(false);
    }
    let mut is_copied = vec![false; function.blocks.len()];
    decided
        .iter()
        .for_each(|&(_, _, target)| is_copied[target] = true);
    detach(function, |home, _| is_copied[home]);
    for (from, index, target) in decided {
        budget.spend(16 * (COPIED + function.blocks[target].edges.len()))?;
        function.blocks[from].edges[index].target = function.copy_blocks(&[target])[0];
        function.limit_size(4)?;
    }
    Ok(true)
}

/// The index of the parameter that alone decides where a small block goes on.
fn decider(function: &Function, flow: &Flow, id: BlockId) -> Option<usize> {
    let block = &function.blocks[id];
    let mut selector = block.selector()?;
    let is_header = flow.graph.predecessors[id]
        .iter()
        .any(|&from| flow.retreats(from, id));
    let can_copy = |&value| function[value].op.is_pure() || function[value].op == Op::Clear;
    if is_header || block.values().count() > COPIED || !block.insts.iter().all(can_copy) {
        return None;
    }
    while block.insts.contains(&selector) {
        let mut args = function[selector]
            .args
            .iter()
            .filter(|&&arg| function.bits(arg).is_none());
        selector = *args.next().filter(|_| args.next().is_none())?;
    }
    block.params.iter().position(|&param| param == selector)
}
