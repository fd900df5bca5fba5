//! Moves what is the same in every iteration out of its loop.
//!
//! The C compiler can't do so for a loop that a run takes as one, since runs resume in its middle.

use super::cost::{cost, is_cheap};
use crate::error::Result;
use crate::limits::Budget;
use crate::translate::ir::{Exit, Function, Graph, Loop, Loops, Op, Tree, Value};

pub(super) fn hoist_invariants(function: &mut Function, budget: &Budget) -> Result<()> {
    let graph = Graph::of(function);
    let dominators = Tree::of(&graph, budget)?;
    let loops = Loops::of(&graph, &dominators, budget)?;
    let mut homes = function.homes();
    // Inner loops come first, so that what leaves them can go on to leave the outer ones.
    for (index, cycle) in loops.all.iter().enumerate().rev() {
        let before = dominators.parent[cycle.header];
        if function.blocks[before].exit != Exit::Jump || loops.innermost[before] != cycle.parent {
            continue;
        }
        let is_entered_next = function.blocks[before].edges[0].target == cycle.header;
        let loads_may_move = is_entered_next && leaves_memory_alone(function, cycle, budget)?;
        for &id in &cycle.blocks {
            if loops.innermost[id] != Some(index) {
                continue;
            }
            let mut insts = std::mem::take(&mut function.blocks[id].insts);
            budget.spend(4 * insts.len() + cycle.latches.len())?;
            let always_runs = (cycle.latches.iter()).all(|&latch| dominators.dominates(id, latch));
            insts.retain(|&value| {
                let is_worth_moving = match function[value].op {
                    // Only the header is sure to run, so only its addresses are sure to be valid.
                    Op::Load(_) => loads_may_move && id == cycle.header,
                    op => op.is_pure() && (always_runs || is_cheap(function, value)),
                };
                let inside = |arg: Value| homes[arg.index()].is_some_and(|b| cycle.contains(b));
                // A constant offset is free where it is, so its users look through it.
                let base = |&arg: &_| function.split_address(arg).0;
                let mut args = function[value].args.iter();
                if !is_worth_moving || cost(function, value) == 0 || args.any(|a| inside(base(a))) {
                    return true;
                }
                for at in 0..function[value].args.len() {
                    let arg = function[value].args[at];
                    if homes[arg.index()].is_some_and(|home| cycle.contains(home)) {
                        let offset =
                            function.add(Op::Offset, function[arg].ty, function[arg].args.clone());
                        function[value].args[at] = offset;
                        function.blocks[before].insts.push(offset);
                        homes.push(Some(before));
                    }
                }
                function.blocks[before].insts.push(value);
                homes[value.index()] = Some(before);
                false
            });
            function.blocks[id].insts = insts;
        }
    }
    Ok(())
}

fn leaves_memory_alone(function: &Function, cycle: &Loop, budget: &Budget) -> Result<bool> {
    for block in cycle.blocks.iter().map(|&id| &function.blocks[id]) {
        budget.spend(1 + block.insts.len())?;
        if matches!(block.exit, Exit::Barrier(_))
            || block.insts.iter().any(|&v| function[v].op.has_effect())
        {
            return Ok(false);
        }
    }
    Ok(true)
}
