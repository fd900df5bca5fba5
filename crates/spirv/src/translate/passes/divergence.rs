//! Finds the blocks that some work-items of a sub-group may run while others do not.

use std::collections::HashSet;

use crate::error::Result;
use crate::limits::Budget;
use crate::translate::ir::{Area, BlockId, Function, Graph, Op, Position, Tree};

/// For each block, whether it lies between a branch that can part a sub-group and the block where
/// all paths from that meet. It errs towards saying so.
pub(super) fn divergent_blocks(
    function: &Function,
    graph: &Graph,
    budget: &Budget,
) -> Result<Vec<bool>> {
    let Some(reversed) = graph.reversed(function) else {
        return Ok(vec![true; function.blocks.len()]);
    };
    let post_dominators = Tree::of(&reversed, budget)?;
    let differs = |op: Op| match op {
        Op::Position(position, _) => position != Position::Group,
        Op::Address(area) => matches!(area, Area::Private(_)),
        _ => op.has_effect(),
    };
    let mut varying: Vec<bool> = function.insts.iter().map(|i| differs(i.op)).collect();
    let mut divergent = vec![false; function.blocks.len()];
    let mut is_marked = divergent.clone();
    let mut changed = true;
    while std::mem::take(&mut changed) {
        budget.spend(2 * function.weight())?;
        for &id in &graph.order {
            let block = &function.blocks[id];
            // Work-items that leave a loop at different times take different values with them.
            for &value in &block.insts {
                let mut args = function[value].args.iter();
                varying[value.index()] |= divergent[id] || args.any(|arg| varying[arg.index()]);
            }
            let parts = block.selector().is_some_and(|s| varying[s.index()]);
            for edge in &block.edges {
                for (param, arg) in function.blocks[edge.target].params.iter().zip(&edge.args) {
                    let varies = parts || divergent[id] || varying[arg.index()];
                    changed |= varies && !std::mem::replace(&mut varying[param.index()], true);
                }
            }
            // A branch within a divergent region has its own region within that one.
            if parts && !divergent[id] && !std::mem::replace(&mut is_marked[id], true) {
                let mut seen = HashSet::from([post_dominators.parent[id]]);
                let mut pending: Vec<BlockId> = block.edges.iter().map(|e| e.target).collect();
                while let Some(next) = pending.pop() {
                    budget.spend(16)?;
                    if seen.insert(next) {
                        (divergent[next], changed) = (true, true);
                        pending.extend(function.blocks[next].edges.iter().map(|e| e.target));
                    }
                }
            }
        }
    }
    Ok(divergent)
}
