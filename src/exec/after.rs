//! The events that the commands of one queue handle also depend on.
//!
//! `queue = queue.after(..)` in a loop adds one each time, and any of them may still fail. So that
//! neither the handle nor its commands grow, the older ones are replaced by a mark for them all.

use std::ops::Deref;
use std::sync::Arc;

use smallvec::SmallVec;

use super::Lane;
use crate::sched::causes::Causes;
use crate::sched::mark::{Decider, Latch, Mark};
use crate::sched::poison::Poison;

/// With more marks than this, all but the `NEWEST` are joined.
const MOST: usize = 12;
const NEWEST: usize = 4;

#[derive(Clone, Default)]
pub(crate) struct After(SmallVec<[Mark; 1]>);

impl After {
    /// These and `mark`, for commands on `lane`.
    pub fn and(&self, mark: &Mark, lane: &Arc<Lane>) -> Self {
        let is_implied = |old: &Mark| {
            old.is_spent() || old.is_submitted() && old.failure().is_none() && precedes(old, mark)
        };
        let mut marks: SmallVec<_> = self
            .iter()
            .filter(|old| !is_implied(old))
            .cloned()
            .collect();
        marks.push(mark.clone());
        if marks.len() > MOST {
            let older: Vec<_> = marks.drain(..marks.len() - NEWEST).collect();
            // A command that waits for joined gates still counts as waiting directly for a gate.
            let is_gate = |mark: &Mark| matches!(mark.decision(), Some((Decider::Gate, _)));
            let (gates, others): (Vec<_>, Vec<_>) = older.into_iter().partition(is_gate);
            let joined = [(gates, Decider::Gate), (others, Decider::Runtime)]
                .into_iter()
                .filter(|(older, _)| !older.is_empty())
                .map(|(older, decider)| join(older, decider, &marks, lane));
            marks = joined.chain(marks.iter().cloned()).collect();
        }
        Self(marks)
    }
}

impl Deref for After {
    type Target = [Mark];

    #[inline]
    fn deref(&self) -> &[Mark] {
        &self.0
    }
}

/// Whether `later` is behind `earlier` on one queue.
fn precedes(earlier: &Mark, later: &Mark) -> bool {
    earlier.timeline().is_some_and(|queue| later.is_on(queue))
        && earlier.position() <= later.position()
}

/// A mark that stands for all of `older`, for a command on `lane` that also follows `newer`.
fn join(older: Vec<Mark>, decider: Decider, newer: &[Mark], lane: &Lane) -> Mark {
    let is_ordered =
        |mark: &Mark| mark.is_on(&lane.timeline) || newer.iter().any(|later| precedes(mark, later));
    // Where the order is kept anyway, it is enough to know whether a command has failed.
    let waits: Vec<_> = (older.iter())
        .map(|mark| match is_ordered(mark) {
            true => mark.submitted(),
            false => mark.passed(),
        })
        .collect();
    let latch = Latch::new(decider);
    let joined = latch.mark().clone();
    let decide = async move {
        for wait in waits {
            wait.await;
        }
        let result = older.iter().try_for_each(Mark::result);
        if let Err(error) = &result {
            let mut causes = Causes::default();
            (older.iter()).for_each(|mark| causes.extend(&mark.causes()));
            (latch.mark()).fail_with(error.clone(), Poison::lasting(causes));
        }
        latch.decide(result);
    };
    lane.hub.spawn(decide).detach();
    joined
}
