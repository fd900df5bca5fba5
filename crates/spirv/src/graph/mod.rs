//! The order of a function's blocks, their dominator trees and their loops, for any form of code.

mod loops;

pub(crate) use self::loops::{Loop, Loops};
use crate::error::Result;
use crate::limits::Budget;

/// An index into a function's blocks.
pub(crate) type BlockId = usize;

/// The block that runs first. No edge leads to it.
pub(crate) const ENTRY: BlockId = 0;

/// The blocks that can be reached from a root, with their edges in both directions.
pub(crate) struct Graph {
    /// Reverse post-order: a block comes after those that dominate it.
    pub order: Vec<BlockId>,
    /// Each block's place in `order`, or `usize::MAX`.
    pub rank: Vec<usize>,
    pub predecessors: Vec<Vec<BlockId>>,
}

impl Graph {
    pub fn search(root: BlockId, successors: &[Vec<BlockId>]) -> Self {
        let mut predecessors = vec![Vec::new(); successors.len()];
        let mut order = Vec::new();
        let mut stack = vec![(root, successors[root].iter().rev())];
        while let Some((block, rest)) = stack.last_mut() {
            let block = *block;
            let Some(&next) = rest.next() else {
                order.push(block);
                stack.pop();
                continue;
            };
            if predecessors[next].is_empty() && next != root {
                stack.push((next, successors[next].iter().rev()));
            }
            predecessors[next].push(block);
        }
        order.reverse();
        let mut rank = vec![usize::MAX; successors.len()];
        for (place, &block) in order.iter().enumerate() {
            rank[block] = place;
        }
        Self {
            order,
            rank,
            predecessors,
        }
    }

    pub fn contains(&self, block: BlockId) -> bool {
        self.rank[block] != usize::MAX
    }
}

/// The dominator tree of a [`Graph`], by the iteration of Cooper, Harvey and Kennedy.
pub(crate) struct Tree {
    /// The root is its own parent, and a block outside the graph has `usize::MAX`.
    pub parent: Vec<BlockId>,
    rank: Vec<usize>,
    /// The numbers that a block and all below it get in a pre-order walk.
    span: Vec<std::ops::Range<usize>>,
}

impl Tree {
    pub fn of(graph: &Graph, budget: &Budget) -> Result<Self> {
        let count = graph.rank.len();
        let (parent, span) = (vec![usize::MAX; count], vec![0..0; count]);
        let mut tree = Self {
            parent,
            rank: graph.rank.clone(),
            span,
        };
        let root = graph.order[0];
        tree.parent[root] = root;
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in &graph.order[1..] {
                let mut common = None;
                for &other in &graph.predecessors[block] {
                    if tree.parent[other] != usize::MAX {
                        common = Some(tree.intersect(common.unwrap_or(other), other, budget)?);
                    }
                }
                let common = common.unwrap_or(root);
                changed |= std::mem::replace(&mut tree.parent[block], common) != common;
            }
        }
        let mut size = vec![1; count];
        for &block in graph.order[1..].iter().rev() {
            size[tree.parent[block]] += size[block];
        }
        let mut next = vec![1; count];
        tree.span[root] = 0..size[root];
        for &block in &graph.order[1..] {
            let start = next[tree.parent[block]];
            next[tree.parent[block]] += size[block];
            next[block] = start + 1;
            tree.span[block] = start..start + size[block];
        }
        Ok(tree)
    }

    pub fn dominates(&self, above: BlockId, below: BlockId) -> bool {
        !self.span[below].is_empty() && self.span[above].contains(&self.span[below].start)
    }

    /// The blocks of the graph, each followed by all that it dominates.
    pub fn pre_order(&self, graph: &Graph) -> Vec<BlockId> {
        let mut order = graph.order.clone();
        for &block in &graph.order {
            order[self.span[block].start] = block;
        }
        order
    }

    /// The nearest block that dominates two blocks of the graph. Only `a` climbs, so a fold over many
    /// blocks walks up the tree once.
    pub fn common(&self, mut a: BlockId, b: BlockId, budget: &Budget) -> Result<BlockId> {
        budget.spend(1)?;
        while !self.dominates(a, b) {
            budget.spend(1)?;
            a = self.parent[a];
        }
        Ok(a)
    }

    /// The same while the tree is being built, and has no spans.
    fn intersect(&self, mut a: BlockId, mut b: BlockId, budget: &Budget) -> Result<BlockId> {
        budget.spend(1)?;
        while a != b {
            budget.spend(1)?;
            let deeper = if self.rank[a] > self.rank[b] {
                &mut a
            } else {
                &mut b
            };
            *deeper = self.parent[*deeper];
        }
        Ok(a)
    }
}
