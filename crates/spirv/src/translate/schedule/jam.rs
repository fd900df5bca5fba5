//! Unroll and jam: finds the work-items' own loops that several can go through side by side.
//!
//! A sum of floats is a chain in which each step waits for the one before it, and a compiler may not
//! reorder that. The chains of neighbouring work-items are independent, so they fill those waits.

use std::collections::HashSet;

use super::stride::Class;
use super::{Ending, Schedule, Segment};
use crate::translate::ir::{BlockId, Edge, Function, Op, Value};

/// The chains that keep a processor's multipliers busy, and that its registers hold.
const CHAINS: usize = 4;
/// The most instructions in a segment that is jammed. Longer ones have enough to do between the
/// steps of a chain, and their copies would cost the compiler time.
const MOST_INSTRUCTIONS: usize = 256;

#[derive(Debug)]
pub(in crate::translate) struct Jam {
    /// How many work-items go side by side.
    pub items: usize,
    /// The segment's varying values that they all have alike, such as its counters.
    pub shared: HashSet<Value>,
}

impl Jam {
    /// Succeeds if the segment has a loop with few chains, and all work-items take one path through it.
    pub(super) fn find(
        function: &Function,
        schedule: &Schedule,
        segment: &Segment,
    ) -> Option<Self> {
        let mut finder = Finder {
            function,
            schedule,
            segment,
            shared: HashSet::new(),
        };
        let values = finder.values(&segment.blocks).take(MOST_INSTRUCTIONS + 1);
        let is_ordinary = |value: Value| {
            let op = function[value].op;
            !op.has_effect() || matches!(op, Op::Store(access) if !access.volatile)
        };
        let values: Vec<Value> = values.collect();
        if values.len() + segment.blocks.len() > MOST_INSTRUCTIONS
            || !values.iter().copied().all(is_ordinary)
        {
            return None;
        }
        finder.find_shared(&values);
        let parts = |id: BlockId| {
            function.blocks[id]
                .selector()
                .is_some_and(|s| finder.differs(s))
        };
        if finder.inner_blocks().any(parts) {
            return None;
        }
        let chains = finder.loops().map(|blocks| finder.chains(blocks)).max()?;
        let items = CHAINS.checked_div(chains).filter(|&items| items > 1)?;
        Some(Self {
            items,
            shared: finder.shared,
        })
    }
}

struct Finder<'a> {
    function: &'a Function,
    schedule: &'a Schedule,
    segment: &'a Segment,
    shared: HashSet<Value>,
}

impl<'a> Finder<'a> {
    /// The parameters and instructions of `blocks`.
    fn values(&self, blocks: &'a [BlockId]) -> impl Iterator<Item = Value> + use<'a> {
        let function = self.function;
        let blocks = blocks.iter().map(|&id| &function.blocks[id]);
        blocks.flat_map(|block| block.params.iter().chain(&block.insts).copied())
    }

    /// The blocks whose exits each work-item takes for itself.
    fn inner_blocks(&self) -> impl Iterator<Item = BlockId> + use<'a> {
        let Segment { blocks, ending, .. } = self.segment;
        (blocks.iter().copied()).filter(move |&id| *ending != Ending::Exit(id))
    }

    /// The blocks from the header of each loop to its latch.
    fn loops(&self) -> impl Iterator<Item = &'a [BlockId]> {
        let blocks = &self.segment.blocks;
        let position = |id| blocks.iter().position(|&block| block == id);
        self.inner_blocks().flat_map(move |latch| {
            let span = move |edge: &Edge| blocks.get(position(edge.target)?..=position(latch)?);
            let spans = self.function.blocks[latch].edges.iter().filter_map(span);
            spans.filter(|span| !span.is_empty())
        })
    }

    fn packs(&self, header: BlockId) -> &'a [Vec<Value>] {
        let packs = self.schedule.packs.parameters.get(&header);
        packs.map_or(&[], Vec::as_slice)
    }

    fn differs(&self, value: Value) -> bool {
        self.schedule.class(value).stride() != Some(0) && !self.shared.contains(&value)
    }

    /// Starts from the hope that all values are shared, and gives up on those made of any that differ.
    /// That holds as long as no branch parts the work-items.
    fn find_shared(&mut self, values: &[Value]) {
        let (function, schedule) = (self.function, self.schedule);
        let may_be_shared = |value: &Value| {
            schedule.class(*value) == Class::Varying
                && !schedule.storage[value.index()].incoming
                && !function[*value].op.has_effect()
        };
        self.shared = values.iter().copied().filter(may_be_shared).collect();
        let mut sources = Vec::new();
        for &value in values {
            sources.extend(function[value].args.iter().map(|&arg| (value, arg)));
        }
        for id in self.inner_blocks() {
            for edge in &function.blocks[id].edges {
                let params = function.blocks[edge.target].params.iter().copied();
                sources.extend(params.zip(edge.args.iter().copied()));
            }
            // Each work-item has a variable of its own for a whole pack.
            for lane in self.packs(id).iter().flatten() {
                self.shared.remove(lane);
            }
        }
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &(value, source) in &sources {
                changed |= self.differs(source) && self.shared.remove(&value);
            }
        }
    }

    /// The floats and packs that a loop carries round, in parameters or at a fixed place in memory.
    fn chains(&self, blocks: &'a [BlockId]) -> usize {
        let (function, packs) = (self.function, self.packs(blocks[0]));
        let is_float = |value: Value| function[value].ty.is_float() && self.differs(value);
        let params = function.blocks[blocks[0]].params.iter();
        let scalars =
            params.filter(|&&p| is_float(p) && !packs.iter().any(|pack| pack.contains(&p)));
        let in_memory = self.values(blocks).filter(|&value| {
            matches!((function[value].op, &function[value].args[..]), (Op::Store(_), &[place, stored])
                if is_float(stored) && self.values(blocks).all(|inside| inside != place))
        });
        packs.len() + scalars.count() + in_memory.count()
    }
}
