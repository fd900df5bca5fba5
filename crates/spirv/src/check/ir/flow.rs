//! The shape of a function's control flow, and copies of parts of it.

use std::collections::HashMap;

use super::{Block, BlockId, ENTRY, Edge, Exit, Function, Inst, Value};
use crate::error::Result;
use crate::graph::{Graph, Loop, Loops, Tree};
use crate::limits::Budget;

/// The blocks that can be reached, and their dominators.
pub(in crate::check) struct Flow {
    pub graph: Graph,
    pub tree: Tree,
}

impl Flow {
    /// This pays for one pass over the function.
    pub fn of(function: &Function, budget: &Budget) -> Result<Self> {
        budget.spend(function.weight())?;
        let successors = function.blocks.iter().map(|b| b.targets().collect());
        let graph = Graph::search(ENTRY, &successors.collect::<Vec<_>>());
        let tree = Tree::of(&graph, budget)?;
        Ok(Self { graph, tree })
    }

    pub fn loops(&self, budget: &Budget) -> Result<Loops> {
        Loops::of(&self.graph, &self.tree, budget)
    }

    /// Whether an edge leads back. Every cycle has such an edge.
    pub fn retreats(&self, from: BlockId, to: BlockId) -> bool {
        self.graph.rank[from] >= self.graph.rank[to]
    }

    /// The one block outside a loop that leads to it, if there is only one such edge.
    pub fn entrance(&self, cycle: &Loop) -> Option<BlockId> {
        let from = &self.graph.predecessors[cycle.header];
        let outside = from.iter().find(|&&block| !cycle.contains(block));
        outside
            .copied()
            .filter(|_| from.len() == cycle.latches.len() + 1)
    }

    /// Whether each iteration of a loop that is followed by another runs `block`.
    pub fn is_in_every_iteration(&self, cycle: &Loop, block: BlockId) -> bool {
        (cycle.latches.iter()).all(|&latch| self.tree.dominates(block, latch))
    }
}

impl Function {
    /// What the first edge from one block to another passes to the parameter at `index`.
    pub fn passed(&self, from: BlockId, to: BlockId, index: usize) -> Option<Value> {
        let mut edges = self.blocks[from].edges.iter();
        Some(edges.find(|edge| edge.target == to)?.args[index])
    }

    /// Moves the instructions from `index` on, and the exit, to a new block that `block` jumps to.
    pub fn split_block(&mut self, block: BlockId, index: usize) -> BlockId {
        let tail = self.add_block();
        let head = &mut self.blocks[block];
        self.blocks[tail] = Block {
            insts: head.insts.split_off(index),
            exit: std::mem::replace(&mut head.exit, Exit::Jump),
            edges: std::mem::replace(&mut head.edges, vec![Edge::to(tail)]),
            ..Block::default()
        };
        tail
    }

    /// Puts a new block on an edge, and makes it the one that new instructions go to.
    pub fn split_edge(&mut self, from: BlockId, index: usize) -> BlockId {
        self.at = self.add_block();
        let edge = &mut self.blocks[from].edges[index];
        let target = std::mem::replace(&mut edge.target, self.at);
        let onward = Edge::with(target, std::mem::take(&mut edge.args));
        self.end(Exit::Jump, vec![onward]);
        self.at
    }

    /// Copies blocks, and returns the copies in the same order. No other block may use a value that
    /// they define.
    pub fn copy_blocks(&mut self, blocks: &[BlockId]) -> Vec<BlockId> {
        let copies: Vec<_> = blocks.iter().map(|_| self.add_block()).collect();
        let targets: HashMap<_, _> = blocks.iter().zip(&copies).collect();
        let mut values = HashMap::new();
        for &id in blocks {
            for value in self.blocks[id].values().collect::<Vec<_>>() {
                let Inst { op, ty, args } = self[value].clone();
                values.insert(value, self.add(op, ty, args));
            }
        }
        let rename = |value: &mut Value| *value = values.get(value).copied().unwrap_or(*value);
        for (&id, &copy) in blocks.iter().zip(&copies) {
            let mut block = self.blocks[id].clone();
            block.outputs_mut().for_each(rename);
            for value in block.params.iter_mut().chain(&mut block.insts) {
                rename(value);
                self[*value].args.iter_mut().for_each(rename);
            }
            for edge in &mut block.edges {
                edge.target = targets.get(&edge.target).map_or(edge.target, |&&to| to);
            }
            self.blocks[copy] = block;
        }
        copies
    }

    /// Offers each instruction to `expand`, which may append code in its place, branches included,
    /// and then returns the value that stands for it.
    pub fn expand(
        &mut self,
        mut expand: impl FnMut(&mut Self, Value) -> Result<Option<Value>>,
    ) -> Result<()> {
        for id in 0..self.blocks.len() {
            let block = &mut self.blocks[id];
            let insts = std::mem::take(&mut block.insts);
            let (exit, edges) = (block.exit.clone(), std::mem::take(&mut block.edges));
            self.at = id;
            for value in insts {
                if let Some(new) = expand(self, value)? {
                    self.make_copy(value, new);
                    self.limit_size(4)?;
                }
                self.blocks[self.at].insts.push(value);
            }
            self.end(exit, edges);
        }
        Ok(())
    }
}
