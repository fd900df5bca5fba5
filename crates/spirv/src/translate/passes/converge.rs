//! Decides which work-items of a sub-group take part in a non-uniform instruction together.
//!
//! Both engines follow one rule. Each place where work-items wait for their sub-group has a *level*.
//! Once all of a sub-group wait or have ended, those at the lowest level go on: they are the active
//! ones. The result is what running in lock step would give, because
//!
//! 1. a block's level is above those of all blocks that lead to it, but for the edges back of loops;
//! 2. the blocks after a loop are above all of the loop;
//! 3. a loop that work-items may take differently ends in a wait, so that none starts the next
//!    iteration before the others have finished this one.

use super::divergence::divergent_blocks;
use crate::error::Result;
use crate::limits::Budget;
use crate::translate::ir::{
    BlockId, ENTRY, Edge, Exit, Function, Graph, Loop, Loops, Scope, Tree, Value,
};

fn waits_for_the_active(function: &Function, block: BlockId) -> bool {
    function.blocks[block].exit == Exit::Barrier(Scope::Active)
}

/// Adds the waits of rule 3. Returns whether a part of a sub-group may reach a non-uniform
/// instruction without the rest.
pub(in crate::translate) fn close_loops(function: &mut Function, budget: &Budget) -> Result<bool> {
    if !(0..function.blocks.len()).any(|block| waits_for_the_active(function, block)) {
        return Ok(false);
    }
    let graph = Graph::of(function);
    let mut needs_rule = divergent_blocks(function, &graph, budget)?;
    for (block, needs) in needs_rule.iter_mut().enumerate() {
        *needs &= waits_for_the_active(function, block);
    }
    for cycle in Loops::of(&graph, &Tree::of(&graph, budget)?, budget)?.all {
        if cycle.blocks.iter().any(|&block| needs_rule[block]) {
            close(function, &cycle, budget)?;
        }
    }
    Ok(needs_rule.contains(&true))
}

/// Leads all edges back through one wait.
fn close(function: &mut Function, cycle: &Loop, budget: &Budget) -> Result<()> {
    let (wait, back) = (function.add_block(), function.add_block());
    // The schedule expects no parameters on a block with one way in.
    let args: Vec<Value> = if let [latch] = cycle.latches[..] {
        let mut edges = function.blocks[latch].edges.iter_mut();
        let edge = edges.find(|edge| edge.target == cycle.header);
        edge.map(|edge| std::mem::take(&mut edge.args))
            .unwrap_or_default()
    } else {
        let params = function.blocks[cycle.header].params.clone().into_iter();
        params
            .map(|param| function.add_param(wait, function[param].ty))
            .collect()
    };
    for &latch in &cycle.latches {
        let edges = &mut function.blocks[latch].edges;
        budget.spend(edges.len())?;
        for edge in edges.iter_mut().filter(|edge| edge.target == cycle.header) {
            edge.target = wait;
        }
    }
    let block = &mut function.blocks[wait];
    (block.exit, block.edges) = (Exit::Barrier(Scope::Active), vec![Edge::to(back)]);
    let (block, target) = (&mut function.blocks[back], cycle.header);
    (block.exit, block.edges) = (Exit::Jump, vec![Edge { target, args }]);
    Ok(())
}

/// The level of each block, by rules 1 and 2. The entry has 0.
pub(in crate::translate) fn levels(function: &Function, budget: &Budget) -> Result<Vec<usize>> {
    let graph = Graph::of(function);
    if !graph
        .order
        .iter()
        .any(|&block| waits_for_the_active(function, block))
    {
        return Ok(graph.rank);
    }
    let mut successors = function.successors();
    for cycle in Loops::of(&graph, &Tree::of(&graph, budget)?, budget)?.all {
        // An order in which a latch leads to each block after the loop has those come later.
        let edges = cycle.blocks.iter().flat_map(|&b| &function.blocks[b].edges);
        let exits = edges
            .map(|edge| edge.target)
            .filter(|&b| !cycle.contains(b));
        successors[cycle.latches[0]].extend(exits);
    }
    Ok(Graph::search(ENTRY, &successors).rank)
}
