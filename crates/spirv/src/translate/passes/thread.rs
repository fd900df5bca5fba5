//! Jump threading: an edge that decides the branch of the block it enters goes straight on.
//!
//! Clang sends each `break`, `continue` and `return` through the blocks that end the lifetimes of
//! variables, with a number that says where to go afterwards. `&&` and `||` make such branches too.

use std::collections::HashMap;

use super::duplicate::Duplicates;
use crate::error::Result;
use crate::limits::Budget;
use crate::translate::ir::{Block, Edge, Exit, Function, Graph, Value, evaluate};

/// The most instructions, and the most cases, of a block that is copied for each edge.
const LARGEST: usize = 8;

/// Returns whether anything changed.
pub(super) fn thread_jumps(function: &mut Function, budget: &Budget) -> Result<bool> {
    let (graph, incoming) = (Graph::of(function), function.incoming_edges());
    let mut decided = Vec::new();
    for &id in &graph.order {
        let block = &function.blocks[id];
        // Going round the header of a loop would give that a second way in.
        let is_header = |&from: &usize| graph.rank[from] >= graph.rank[id];
        if block.selector().is_none()
            || block.insts.len().max(block.edges.len()) > LARGEST
            || block.insts.iter().any(|&v| function[v].op.has_effect())
            || graph.predecessors[id].iter().any(is_header)
        {
            continue;
        }
        for &(from, index) in &incoming[id] {
            let outcome = outcome(function, block, &function.blocks[from].edges[index]);
            decided.extend(outcome.map(|taken| (from, index, id, taken)));
        }
    }
    if decided.is_empty() {
        return Ok(false);
    }
    let mut duplicates = Duplicates::new(function);
    for (from, index, id, taken) in decided {
        let block = &function.blocks[id];
        budget.spend(16 * (LARGEST + block.params.len() + block.outputs().count()))?;
        let copy = duplicates.copy(function, &[id]);
        function.blocks[from].edges[index].target = copy;
        let copy = &mut function.blocks[copy];
        (copy.exit, copy.edges) = (Exit::Jump, vec![copy.edges.swap_remove(taken)]);
    }
    duplicates.repair(function, budget)?;
    Ok(true)
}

/// The index of the edge by which `block` is left whenever it is entered by `edge`.
fn outcome(function: &Function, block: &Block, edge: &Edge) -> Option<usize> {
    let bound = block.params.iter().zip(&edge.args);
    let mut known: HashMap<Value, u64> = bound
        .filter_map(|(&param, &arg)| Some((param, function.bits(arg)?)))
        .collect();
    for &value in &block.insts {
        let bits = |arg| function.bits(arg).or_else(|| known.get(&arg).copied());
        if let Some(bits) = evaluate(function, value, bits) {
            known.insert(value, bits);
        }
    }
    block.taken(*known.get(&block.selector()?)?)
}
