//! Which earlier steps each step must follow, from the bytes that they touch.
//!
//! The result orders exactly the steps that conflict or were told to follow each other, and what
//! follows from that. Where many follow the same many, they meet in a join, so that the edges do
//! not grow with the product.

mod graph;
#[cfg(test)]
mod tests;
mod users;

use std::ops::Range;

use rustc_hash::FxHashMap;

pub(super) use self::graph::Vertex;
use self::graph::{Graph, Id};
use self::users::Accessors;
use super::script::Script;
use super::{After, Placed};
use crate::sched::hazards::Access;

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
    /// Where its touches end, and for a step what it was told to follow.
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
        let mut users: Vec<_> = self.cuts.into_iter().map(Accessors::new).collect();
        let (mut graph, mut told, mut first) = (Graph::default(), Told::default(), 0);
        for (end, after) in self.items {
            let touches = &self.touches[std::mem::replace(&mut first, end)..end];
            let mut waits = Vec::from_iter(after.and_then(|after| told.next(after, &mut graph)));
            for (memory, range, writes) in touches {
                users[*memory].find((range, *writes), &mut graph, &mut waits);
            }
            let item = graph.item(waits);
            for (memory, range, writes) in touches {
                users[*memory].note((range, *writes), item);
            }
            told.steps.extend(after.map(|_| item));
        }
        drop((users, self.touches));
        graph.finish()
    }
}

/// The order that the steps were told to keep.
#[derive(Default)]
struct Told {
    /// The node of each step so far.
    steps: Vec<Id>,
    /// The joins of the recordings within the recording that have been followed.
    nested: FxHashMap<Range<usize>, Option<Id>>,
    /// What all steps before some end must follow. Each entry includes those before it.
    in_force: Vec<(usize, Option<Id>)>,
}

impl Told {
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
