//! Decides which control flow a run takes as one, and which each work-item takes for itself.
//!
//! A branch on a varying value goes inside the loop over work-items, with everything up to where
//! its paths meet: a region, with one way in and one way out. If that would take in a barrier, the
//! run is split by the branch's outcome instead.

use std::collections::{BTreeSet, HashSet};

use super::pack::Packs;
use super::stride::{self, Class};
use crate::error::Result;
use crate::limits::Budget;
use crate::translate::ir::{BlockId, ENTRY, Exit, Function, Graph, Loops, Op, Tree, Value};

/// The largest stride, in bytes, at which neighbouring work-items share cache lines.
const DENSE_STRIDE: u64 = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Region {
    pub head: BlockId,
    /// The block after it. Only a function that never returns has none.
    pub exit: Option<BlockId>,
}

pub(super) struct Regions {
    pub graph: Graph,
    pub classes: Vec<Class>,
    /// The region that each block lies in, if any.
    pub region: Vec<Option<Region>>,
    dominators: Tree,
    post_dominators: Option<(Graph, Tree)>,
}

impl Regions {
    /// With `whole`, all of the function is one region. It must have no barrier then.
    pub fn find(function: &mut Function, whole: bool, budget: &Budget) -> Result<Self> {
        loop {
            let mut regions = Self::new(function, budget)?;
            if whole {
                regions.region.fill(Some(Region {
                    head: ENTRY,
                    exit: None,
                }));
            }
            let splitting = regions.grow(function, budget)?;
            if splitting.is_empty() {
                return Ok(regions);
            }
            for block in splitting {
                let tail = function.split_block(block, function.blocks[block].insts.len());
                let Exit::Switch(selector, cases) = function.blocks[tail].exit.clone() else {
                    continue;
                };
                let agreed = function.add(Op::Agree, function[selector].ty, vec![selector]);
                function.blocks[tail].insts.push(agreed);
                function.blocks[tail].exit = Exit::Switch(agreed, cases);
            }
        }
    }

    fn new(function: &Function, budget: &Budget) -> Result<Self> {
        let graph = Graph::of(function);
        let post_dominators = match graph.reversed(function) {
            Some(reversed) => Some(Tree::of(&reversed, budget).map(|tree| (reversed, tree))?),
            None => None,
        };
        Ok(Self {
            classes: Vec::new(),
            region: vec![None; function.blocks.len()],
            dominators: Tree::of(&graph, budget)?,
            post_dominators,
            graph,
        })
    }

    /// Forms regions until none is missing, or returns the branches that must split their runs.
    fn grow(&mut self, function: &Function, budget: &Budget) -> Result<Vec<BlockId>> {
        loop {
            self.classify(function, budget)?;
            let (mut changed, mut splitting) = (false, Vec::new());
            for block in self.graph.order.clone() {
                let selector = function.blocks[block].selector();
                if self.region[block].is_some() {
                    continue;
                }
                if selector.is_some_and(|value| self.classes[value.index()].stride() != Some(0)) {
                    match self.enclose(function, block, self.after(block), budget)? {
                        true => changed = true,
                        false => splitting.push(block),
                    }
                } else if let Some(exit) = self.sparse_loop(function, block, budget)? {
                    changed |= self.enclose(function, block, exit, budget)?;
                }
            }
            if !changed || !splitting.is_empty() {
                return Ok(splitting);
            }
        }
    }

    /// The packs of the innermost loops that lie within a region.
    pub fn packs(&self, function: &Function, budget: &Budget) -> Result<Packs> {
        let mut packs = Packs::default();
        let loops = Loops::of(&self.graph, &self.dominators, budget)?;
        for (index, cycle) in loops.all.iter().enumerate() {
            let region = self.region[cycle.header];
            let belongs =
                |&id: &BlockId| self.region[id] == region && loops.innermost[id] == Some(index);
            if region.is_some() && cycle.blocks.iter().all(belongs) {
                packs.add(function, &self.classes, cycle);
            }
        }
        Ok(packs)
    }

    /// Whether the work-items of a run can disagree about running `block`, or how often.
    pub fn is_conditional(&self, block: BlockId) -> bool {
        self.region[block].is_some_and(|region| {
            region.head != block
                || self.graph.predecessors[block]
                    .iter()
                    .any(|&from| self.region[from] == Some(region))
        })
    }

    /// Starts from the hope that nothing varies, and gives up on values until the classes settle.
    fn classify(&mut self, function: &Function, budget: &Budget) -> Result<()> {
        self.classes = function
            .insts
            .iter()
            .map(|inst| stride::of_leaf(inst.op))
            .collect();
        let mut known = vec![false; function.insts.len()];
        let mut changed = true;
        while std::mem::take(&mut changed) {
            budget.spend(2 * function.weight())?;
            let mut raise = |classes: &mut [Class], value: Value, class: Class| {
                let old = std::mem::replace(&mut known[value.index()], true)
                    .then(|| classes[value.index()]);
                classes[value.index()] = old.map_or(class, |old| old.join(class));
                changed |= old != Some(classes[value.index()]);
            };
            for &id in &self.graph.order {
                let (block, conditional) = (&function.blocks[id], self.is_conditional(id));
                for &value in &block.insts {
                    let class = match function[value].op {
                        Op::Load(_) if conditional => Class::Varying,
                        _ => stride::of_instruction(function, &self.classes, value).0,
                    };
                    raise(&mut self.classes, value, class);
                }
                for edge in &block.edges {
                    for (&param, arg) in function.blocks[edge.target].params.iter().zip(&edge.args)
                    {
                        let stride = self.classes[arg.index()]
                            .stride()
                            .filter(|_| self.region[id].is_none());
                        raise(
                            &mut self.classes,
                            param,
                            stride.map_or(Class::Varying, Class::Affine),
                        );
                    }
                }
            }
        }
        Ok(())
    }

    /// The nearest block that every path from `block` to the end passes through.
    fn after(&self, block: BlockId) -> Option<BlockId> {
        let (reversed, tree) = self.post_dominators.as_ref()?;
        Some(if reversed.contains(block) {
            tree.parent[block]
        } else {
            reversed.order[0]
        })
    }

    /// Makes the smallest region that holds all from `head` to `exit`, unless it has a barrier.
    fn enclose(
        &mut self,
        function: &Function,
        mut head: BlockId,
        mut exit: Option<BlockId>,
        budget: &Budget,
    ) -> Result<bool> {
        let first = head;
        loop {
            head = self.region[head].map_or(head, |region| region.head);
            if let (Some((_, tree)), Some(a), Some(b)) =
                (&self.post_dominators, exit, self.after(head))
            {
                exit = Some(tree.common(a, b, budget)?);
            }
            if let Some(region) = exit.and_then(|exit| self.region[exit].filter(|r| r.head != exit))
            {
                exit = region.exit;
                continue;
            }
            let inside = flood(head, exit, budget, |block| {
                function.blocks[block].edges.iter().map(|e| e.target)
            })?;
            if inside
                .iter()
                .any(|&block| matches!(function.blocks[block].exit, Exit::Barrier(_)))
            {
                return Ok(false);
            }
            if let (false, Some(short)) = (inside.contains(&first), exit) {
                exit = self.after(short).filter(|&further| further != short);
                continue;
            }
            let entries = inside
                .iter()
                .filter(|&&block| block != head)
                .flat_map(|&block| &self.graph.predecessors[block]);
            match entries.into_iter().find(|from| !inside.contains(from)) {
                Some(&outside) => {
                    let above = self.dominators.common(head, outside, budget)?;
                    if above == head {
                        // It is entered again from beyond its exit, so that lies within a loop.
                        exit = exit.and_then(|short| {
                            self.after(short).filter(|&further| further != short)
                        });
                    }
                    head = above;
                }
                None => {
                    inside
                        .iter()
                        .for_each(|&block| self.region[block] = Some(Region { head, exit }));
                    return Ok(true);
                }
            }
        }
    }

    /// If `header` starts a loop whose work-items mostly walk through memory far from each other,
    /// the block after that loop. Such a loop is better run by one work-item at a time.
    fn sparse_loop(
        &self,
        function: &Function,
        header: BlockId,
        budget: &Budget,
    ) -> Result<Option<Option<BlockId>>> {
        let mut body = BTreeSet::new();
        for &latch in &self.graph.predecessors[header] {
            if self.dominators.dominates(header, latch) {
                body.insert(header);
                if latch != header {
                    body.extend(flood(latch, Some(header), budget, |block| {
                        self.graph.predecessors[block].iter().copied()
                    })?);
                }
            }
        }
        let blocks = || body.iter().map(|&block| &function.blocks[block]);
        let defined: HashSet<Value> = blocks()
            .flat_map(|b| b.params.iter().chain(&b.insts))
            .copied()
            .collect();
        budget.spend(8 * defined.len())?;
        let mut balance = 0;
        for inst in blocks()
            .flat_map(|block| &block.insts)
            .map(|&value| &function[value])
        {
            if matches!(inst.op, Op::Load(_) | Op::Store(_)) && defined.contains(&inst.args[0]) {
                balance += match self.classes[inst.args[0].index()]
                    .stride()
                    .map(i64::unsigned_abs)
                {
                    Some(0) => 0,
                    Some(..=DENSE_STRIDE) => 1,
                    _ => -1,
                };
            }
        }
        if balance >= 0 {
            return Ok(None);
        }
        let mut exit = self.after(header);
        while let Some(block) = exit.filter(|block| body.contains(block)) {
            exit = self.after(block);
        }
        Ok(Some(exit))
    }
}

/// The blocks that `next` leads to from `start`, without passing `stop`.
fn flood<I: Iterator<Item = BlockId>>(
    start: BlockId,
    stop: Option<BlockId>,
    budget: &Budget,
    next: impl Fn(BlockId) -> I,
) -> Result<BTreeSet<BlockId>> {
    let mut found = BTreeSet::from([start]);
    let mut pending = vec![start];
    while let Some(block) = pending.pop() {
        for other in next(block) {
            budget.spend(16)?;
            if Some(other) != stop && found.insert(other) {
                pending.push(other);
            }
        }
    }
    Ok(found)
}
