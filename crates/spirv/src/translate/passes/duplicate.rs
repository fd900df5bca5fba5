//! Copies blocks, and afterwards gives each use of a copied value the copy that ran last.

use std::collections::{HashMap, HashSet};

use crate::error::Result;
use crate::limits::Budget;
use crate::translate::ir::{BlockId, ENTRY, Exit, Function, Graph, Value};

/// The values that have several definitions for now, which breaks SSA form until [`Self::repair`].
pub(super) struct Duplicates {
    /// The block that defines each value that the function had at the start.
    homes: Vec<Option<BlockId>>,
    /// The blocks that use each of those values, apart from its own.
    users: HashMap<Value, Vec<BlockId>>,
    /// The originals that are used beyond the blocks that were copied with them.
    escaping: HashSet<Value>,
    /// What stands for an escaping original at the end of a block.
    latest: HashMap<(BlockId, Value), Value>,
    /// New parameters whose edges have no argument yet, in the order they were added.
    unfilled: Vec<(BlockId, Value)>,
}

impl Duplicates {
    pub fn new(function: &Function) -> Self {
        let (homes, mut users) = (function.homes(), HashMap::<_, Vec<_>>::new());
        for block in 0..function.blocks.len() {
            for value in function.uses(block) {
                if homes[value.index()].is_some_and(|home| home != block) {
                    users.entry(value).or_default().push(block);
                }
            }
        }
        Self {
            homes,
            users,
            escaping: HashSet::new(),
            latest: HashMap::new(),
            unfilled: Vec::new(),
        }
    }

    /// The block that defined `value` at the start. A leaf has none.
    pub fn home(&self, value: Value) -> Option<BlockId> {
        *self.homes.get(value.index())?
    }

    /// Copies `blocks`, which the first dominates and which are in reverse post-order, and returns
    /// the copy of the first. Edges to the first still lead to the original. The copies are the
    /// last blocks of the function, in the same order.
    pub fn copy(&mut self, function: &mut Function, blocks: &[BlockId]) -> BlockId {
        let first = function.blocks.len();
        let new_blocks: HashMap<BlockId, BlockId> = blocks.iter().copied().zip(first..).collect();
        let mut new_values: HashMap<Value, Value> = HashMap::new();
        for &id in blocks {
            let mut block = function.blocks[id].clone();
            for value in block.params.iter_mut().chain(&mut block.insts) {
                let inst = function[*value].clone();
                let args = inst.args.iter().map(|a| *new_values.get(a).unwrap_or(a));
                let copy = function.add(inst.op, inst.ty, args.collect());
                new_values.insert(*value, copy);
                // The users are only searched for the first copy.
                let users = self.users.remove(value).unwrap_or_default();
                if users.iter().any(|user| !new_blocks.contains_key(user)) {
                    self.escaping.insert(*value);
                    self.latest.insert((id, *value), *value);
                }
                if self.escaping.contains(value) {
                    self.latest.insert((new_blocks[&id], *value), copy);
                }
                *value = copy;
            }
            for value in block.outputs_mut() {
                *value = *new_values.get(value).unwrap_or(value);
            }
            for edge in block.edges.iter_mut().filter(|e| e.target != blocks[0]) {
                edge.target = *new_blocks.get(&edge.target).unwrap_or(&edge.target);
            }
            function.blocks.push(block);
        }
        first
    }

    /// Passes each escaping value to its uses through parameters. Most of them are trivial, and
    /// `simplify` removes those.
    pub fn repair(mut self, function: &mut Function, budget: &Budget) -> Result<()> {
        let graph = Graph::of(function);
        for &id in &graph.order {
            for index in 0..function.blocks[id].insts.len() {
                let inst = function.blocks[id].insts[index];
                for at in 0..function[inst].args.len() {
                    function[inst].args[at] = self.read(function, id, function[inst].args[at]);
                }
            }
            let mut edges = std::mem::take(&mut function.blocks[id].edges);
            for arg in edges.iter_mut().flat_map(|edge| &mut edge.args) {
                *arg = self.read(function, id, *arg);
            }
            function.blocks[id].edges = edges;
            if let Exit::Switch(selector, cases) = function.blocks[id].exit.clone() {
                function.blocks[id].exit = Exit::Switch(self.read(function, id, selector), cases);
            }
        }
        let (incoming, mut next) = (function.incoming_edges(), 0);
        while let Some(&(block, original)) = self.unfilled.get(next) {
            next += 1;
            for &(from, edge) in incoming[block].iter().filter(|(b, _)| graph.contains(*b)) {
                budget.spend(64)?;
                let value = self.read(function, from, original);
                function.blocks[from].edges[edge].args.push(value);
            }
        }
        Ok(())
    }

    fn read(&mut self, function: &mut Function, block: BlockId, value: Value) -> Value {
        if !self.escaping.contains(&value) {
            return value;
        }
        *self.latest.entry((block, value)).or_insert_with(|| {
            debug_assert_ne!(block, ENTRY, "every path passes through a definition");
            self.unfilled.push((block, value));
            function.add_param(block, function[value].ty)
        })
    }
}
