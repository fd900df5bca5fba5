//! Which earlier steps each step must follow, from the bytes that they touch.
//!
//! The result orders exactly the steps that conflict or were told to follow each other, and what
//! follows from that. Where many steps follow the same many steps, a *join* is put between them. The
//! edges then grow with the sum of the two numbers, and not with their product.

mod accessors;
mod graph;
#[cfg(test)]
mod tests;

use std::ops::Range;

use rustc_hash::FxHashMap;

use self::accessors::Accessors;
pub(super) use self::graph::Vertex;
use self::graph::{Graph, Id};
use super::script::Script;
use super::step::{After, Placed};
use crate::sched::Access;

/// One item's touch of some bytes, which are not empty.
pub(super) struct Touched {
    /// An allocation, and a number that tells its replicas apart where that matters.
    pub memory: (u64, u32),
    pub range: Range<usize>,
    pub access: Access,
}

/// Collects *items* in order: the steps, and whatever is to happen between them.
#[derive(Default)]
pub(super) struct Inference<'a> {
    /// The index of each memory in `cuts`.
    memories: FxHashMap<(u64, u32), usize>,
    /// For each memory, the ends of the ranges that are touched.
    cuts: Vec<Vec<usize>>,
    /// The memory, the bytes and whether they are written. Each item has its reads first.
    touches: Vec<(usize, Range<usize>, bool)>,
    /// For each item, the end of its touches in `touches`, and for a step its explicit orders.
    items: Vec<(usize, Option<&'a [After]>)>,
}

impl<'a> Inference<'a> {
    /// The graph of a recording's steps, on whichever devices they run.
    pub fn of_steps(steps: &'a [Placed], script: &Script) -> Vec<Vertex> {
        let mut inference = Self::default();
        for (placed, command) in steps.iter().zip(script.iter()) {
            let touches = command.uses().into_iter().map(|used| Touched {
                memory: (used.allocation.id, 0),
                range: used.range,
                access: used.access,
            });
            inference.add(touches, Some(&placed.after));
        }
        inference.finish()
    }

    /// Adds the next item, which is a step if it has `after`.
    pub fn add(&mut self, touches: impl IntoIterator<Item = Touched>, after: Option<&'a [After]>) {
        let first = self.touches.len();
        for touched in touches {
            let memory = *self.memories.entry(touched.memory).or_insert_with(|| {
                self.cuts.push(Vec::new());
                self.cuts.len() - 1
            });
            self.cuts[memory].extend([touched.range.start, touched.range.end]);
            (self.touches).push((memory, touched.range, touched.access.writes()));
        }
        self.touches[first..].sort_unstable_by_key(|(.., writes)| *writes);
        self.items.push((self.touches.len(), after));
    }

    pub fn finish(self) -> Vec<Vertex> {
        let mut accessors: Vec<_> = self.cuts.into_iter().map(Accessors::new).collect();
        let (mut graph, mut explicit, mut first) = (Graph::default(), ExplicitOrder::default(), 0);
        for (end, after) in self.items {
            let touches = &self.touches[std::mem::replace(&mut first, end)..end];
            let mut waits =
                Vec::from_iter(after.and_then(|after| explicit.next(after, &mut graph)));
            for (memory, range, writes) in touches {
                accessors[*memory].find((range, *writes), &mut graph, &mut waits);
            }
            let item = graph.item(waits);
            for (memory, range, writes) in touches {
                accessors[*memory].note((range, *writes), item);
            }
            explicit.steps.extend(after.map(|_| item));
        }
        drop((accessors, self.touches));
        graph.finish()
    }
}

/// The order that the steps were told to keep.
#[derive(Default)]
struct ExplicitOrder {
    /// The node of each step so far.
    steps: Vec<Id>,
    /// The joins of the recordings within the recording that have been followed.
    nested: FxHashMap<Range<usize>, Option<Id>>,
    /// The orders in force, each as the first step that it no longer binds and the node to follow.
    /// Each entry's node also follows those of the entries before it.
    in_force: Vec<(usize, Option<Id>)>,
}

impl ExplicitOrder {
    /// What the next step must follow, given the orders that begin with it.
    fn next(&mut self, after: &[After], graph: &mut Graph) -> Option<Id> {
        let step = self.steps.len();
        while self.in_force.pop_if(|(end, _)| *end <= step).is_some() {}
        for orders in after.chunk_by(|one, other| one.followers == other.followers) {
            let mut members = Vec::from_iter(self.in_force.last().and_then(|(_, node)| *node));
            for After { steps, .. } in orders {
                members.extend(match &self.steps[steps.clone()] {
                    [only] => Some(*only),
                    several => *(self.nested.entry(steps.clone()))
                        .or_insert_with(|| graph.join(several.to_vec())),
                });
            }
            (self.in_force).push((step + orders[0].followers, graph.join(members)));
        }
        self.in_force.last()?.1
    }
}
