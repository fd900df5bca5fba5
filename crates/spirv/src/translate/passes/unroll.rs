//! Unrolls loops whose number of iterations is a constant.
//!
//! That gives private arrays constant indices, so that they can be promoted, and on a CPU it puts
//! the iterations into one loop over work-items, with their sums in registers.
//!
//! The iterations are peeled off in front of the loop, which `simplify` then finds unreachable. So
//! the count only decides whether that pays, and the result never depends on it.

use std::collections::{HashMap, HashSet};

use super::cost::cost;
use super::duplicate::Duplicates;
use crate::error::Result;
use crate::limits::Budget;
use crate::translate::ir::{
    Area, BlockId, Edge, Exit, Function, Graph, Loop, Loops, Op, Scope, Tree, Unroll, Value,
    evaluate,
};

/// How large a loop may be if it is to be unrolled.
#[derive(Clone, Copy)]
struct Threshold {
    iterations: usize,
    /// The cost of all iterations together.
    cost: usize,
}

const PLAIN: Threshold = Threshold {
    iterations: 32,
    cost: 768,
};
const INDEXING_A_PRIVATE_ARRAY: Threshold = Threshold {
    iterations: 64,
    cost: 2048,
};
const REQUESTED: Threshold = Threshold {
    iterations: 1024,
    cost: 16384,
};

/// The instructions and blocks that unrolling may add to one kernel.
pub(super) const ALLOWANCE: usize = 1 << 16;
/// The most values that the condition of a loop may depend on.
const LARGEST_COUNTER: usize = 32;

/// Unrolls one level of each nest of loops, the innermost first. Returns whether there was any.
pub(super) fn unroll_loops(
    function: &mut Function,
    allowance: &mut usize,
    budget: &Budget,
) -> Result<bool> {
    let graph = Graph::of(function);
    let dominators = Tree::of(&graph, budget)?;
    let loops = Loops::of(&graph, &dominators, budget)?;
    if loops.all.is_empty() {
        return Ok(false);
    }
    let mut duplicates = Duplicates::new(function);
    let mut has_inner_loop = vec![false; loops.all.len()];
    let mut has_changed = vec![false; loops.all.len()];
    for (index, cycle) in loops.all.iter().enumerate().rev() {
        let mut outside = graph.predecessors[cycle.header].clone();
        outside.retain(|&from| !cycle.contains(from));
        if let (false, &[before], &[latch]) = (has_changed[index], &outside[..], &cycle.latches[..])
        {
            let candidate = Candidate {
                function,
                duplicates: &duplicates,
                cycle,
                before,
                latch,
            };
            let size = candidate.size();
            budget.spend(4 * size)?;
            let most = candidate
                .most_iterations(has_inner_loop[index])
                .min((*allowance / size).saturating_sub(1));
            if let Some(count) = candidate.count(&dominators, most, budget)? {
                *allowance -= count * size;
                budget.spend(16 * count * size)?;
                peel(function, &mut duplicates, cycle, before, count);
                has_changed[index] = true;
            }
        }
        if let Some(parent) = cycle.parent {
            has_inner_loop[parent] = true;
            has_changed[parent] |= has_changed[index];
        }
    }
    if !has_changed.contains(&true) {
        return Ok(false);
    }
    duplicates.repair(function, budget)?;
    Ok(true)
}

/// Puts `count` copies of the loop's body in front of it.
fn peel(
    function: &mut Function,
    duplicates: &mut Duplicates,
    cycle: &Loop,
    before: BlockId,
    count: usize,
) {
    let mut previous = before..before + 1;
    for _ in 0..count {
        let copy = duplicates.copy(function, &cycle.blocks);
        function.blocks[copy].unroll = Unroll::Unspecified;
        let edges = function.blocks[previous]
            .iter_mut()
            .flat_map(|b| &mut b.edges);
        for edge in edges.filter(|edge| edge.target == cycle.header) {
            edge.target = copy;
        }
        previous = copy..function.blocks.len();
    }
}

/// A loop with one edge into it and one edge back.
struct Candidate<'a> {
    function: &'a Function,
    duplicates: &'a Duplicates,
    cycle: &'a Loop,
    before: BlockId,
    latch: BlockId,
}

impl Candidate<'_> {
    fn instructions(&self) -> impl Iterator<Item = Value> {
        let blocks = self.cycle.blocks.iter();
        blocks.flat_map(|&id| self.function.blocks[id].insts.iter().copied())
    }

    /// What one copy adds to the function's weight.
    fn size(&self) -> usize {
        let blocks = self
            .cycle
            .blocks
            .iter()
            .map(|&id| &self.function.blocks[id]);
        blocks
            .map(|b| 1 + b.params.len() + b.insts.len() + b.edges.len() + b.outputs().count())
            .sum()
    }

    fn most_iterations(&self, has_inner_loop: bool) -> usize {
        let function = self.function;
        let indexes_private = |value: Value| {
            function[value].op == Op::Offset
                && function.bits(function[value].args[1]).is_none()
                && {
                    let (base, _) = function.split_address(function[value].args[0]);
                    matches!(function[base].op, Op::Address(Area::Private(_)))
                }
        };
        let waits = |&id: &BlockId| function.blocks[id].exit == Exit::Barrier(Scope::Group);
        let threshold = match function.blocks[self.cycle.header].unroll {
            Unroll::Never => return 0,
            Unroll::Requested => REQUESTED,
            _ if self.instructions().any(indexes_private) => INDEXING_A_PRIVATE_ARRAY,
            // The iterations of such a loop stay apart however they are written.
            _ if has_inner_loop || self.cycle.blocks.iter().any(waits) => return 1,
            _ => PLAIN,
        };
        let each: usize = self.instructions().map(|value| cost(function, value)).sum();
        (threshold.cost / (each + self.cycle.blocks.len())).clamp(1, threshold.iterations)
    }

    /// How often the header runs, if the edge back is taken at most `most` times.
    fn count(&self, dominators: &Tree, most: usize, budget: &Budget) -> Result<Option<usize>> {
        let is_test = |&&id: &&BlockId| {
            let mut edges = self.function.blocks[id].edges.iter();
            dominators.dominates(id, self.latch) && edges.any(|e| !self.cycle.contains(e.target))
        };
        let header = &self.function.blocks[self.cycle.header];
        if most == 0 {
            return Ok(None);
        }
        for &test in self.cycle.blocks.iter().filter(is_test).take(4) {
            budget.spend(16 * (LARGEST_COUNTER + header.params.len()))?;
            if let Some(counter) = self.counter(test) {
                budget.spend(4 * most * counter.len())?;
                if let Some(count) = self.simulate(test, &counter, most) {
                    return Ok(Some(count));
                }
            }
        }
        Ok(None)
    }

    /// The argument for the header's parameter `index` on the edge from `block`.
    fn argument(&self, block: BlockId, index: usize) -> Option<Value> {
        let mut edges = self.function.blocks[block].edges.iter();
        let edge: &Edge = edges.find(|edge| edge.target == self.cycle.header)?;
        Some(edge.args[index])
    }

    /// The values that decide the branch of `test`, in any iteration. Each parameter of the header
    /// comes with its index, and each instruction comes after its arguments.
    fn counter(&self, test: BlockId) -> Option<Vec<(Value, Option<usize>)>> {
        let function = self.function;
        let params = &function.blocks[self.cycle.header].params;
        let (mut found, mut visited) = (Vec::new(), HashSet::new());
        let mut roots = vec![function.blocks[test].selector()?];
        while let Some(root) = roots.pop() {
            let mut stack = vec![(root, false)];
            while let Some((value, is_ready)) = stack.pop() {
                if is_ready {
                    found.push((value, None));
                } else if function.bits(value).is_none() && visited.insert(value) {
                    let home = self.duplicates.home(value)?;
                    if !self.cycle.contains(home) || visited.len() > LARGEST_COUNTER {
                        return None;
                    }
                    if function[value].op == Op::Parameter {
                        let index = params.iter().position(|&param| param == value)?;
                        found.push((value, Some(index)));
                        roots.push(self.argument(self.latch, index)?);
                    } else {
                        stack.push((value, true));
                        stack.extend(function[value].args.iter().map(|&arg| (arg, false)));
                    }
                }
            }
        }
        Some(found)
    }

    /// Runs the counter until `test` leaves the loop.
    fn simulate(
        &self,
        test: BlockId,
        counter: &[(Value, Option<usize>)],
        most: usize,
    ) -> Option<usize> {
        let (function, block) = (self.function, &self.function.blocks[test]);
        let look_up = |known: &HashMap<Value, u64>, value| {
            function.bits(value).or_else(|| known.get(&value).copied())
        };
        let (mut from, mut previous) = (self.before, HashMap::new());
        for count in 1..=most + 1 {
            let mut known = HashMap::new();
            for &(value, index) in counter {
                let bits = match index {
                    Some(index) => look_up(&previous, self.argument(from, index)?),
                    None => evaluate(function, value, |arg| look_up(&known, arg)),
                };
                known.insert(value, bits?);
            }
            let taken = block.taken(look_up(&known, block.selector()?)?)?;
            if !self.cycle.contains(block.edges[taken].target) {
                return Some(count);
            }
            (from, previous) = (self.latch, known);
        }
        None
    }
}
