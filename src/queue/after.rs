//! The events that the commands of one queue handle also depend on.
//!
//! `queue = queue.after(..)` in a loop adds one each time, and any of them may still fail. So that
//! neither the handle nor its commands grow, the older ones are replaced by a sync point for them all.

use std::ops::Deref;

use smallvec::SmallVec;

use super::inner::QueueInner;
use crate::sched::{Causes, HostSignal, Poison, Promise, SyncPoint};

/// With more sync points than this, all but the `NEWEST` are joined.
const MOST: usize = 12;
const NEWEST: usize = 4;

#[derive(Clone, Default)]
pub(crate) struct AfterEvents(SmallVec<[SyncPoint; 1]>);

impl AfterEvents {
    /// These sync points and `point`, for a handle of `queue`.
    pub fn and(&self, point: &SyncPoint, queue: &QueueInner) -> Self {
        let is_implied = |old: &SyncPoint| {
            old.is_spent() || old.is_decided() && old.failure().is_none() && precedes(old, point)
        };
        let mut points: SmallVec<_> = self
            .iter()
            .filter(|old| !is_implied(old))
            .cloned()
            .collect();
        points.push(point.clone());
        if points.len() > MOST {
            let older: Vec<_> = points.drain(..points.len() - NEWEST).collect();
            // A command that waits for joined gates still counts as waiting directly for a gate.
            let (gates, others): (Vec<_>, Vec<_>) = older.into_iter().partition(SyncPoint::is_gate);
            let joined = [(gates, HostSignal::Gate), (others, HostSignal::Runtime)]
                .into_iter()
                .filter(|(older, _)| !older.is_empty())
                .map(|(older, signal)| join(older, signal, &points, queue));
            points = joined.chain(points.iter().cloned()).collect();
        }
        Self(points)
    }
}

impl Deref for AfterEvents {
    type Target = [SyncPoint];

    fn deref(&self) -> &[SyncPoint] {
        &self.0
    }
}

/// Whether `later` is behind `earlier` on one queue.
fn precedes(earlier: &SyncPoint, later: &SyncPoint) -> bool {
    earlier.timeline().is_some_and(|queue| later.is_on(queue))
        && earlier.position() <= later.position()
}

/// A sync point that stands for all of `older`, for a command on `queue` that also follows `newer`.
fn join(
    older: Vec<SyncPoint>,
    signal: HostSignal,
    newer: &[SyncPoint],
    queue: &QueueInner,
) -> SyncPoint {
    let is_ordered = |point: &SyncPoint| {
        point.is_on(&queue.list().timeline) || newer.iter().any(|later| precedes(point, later))
    };
    // Where the order is kept anyway, it is enough to know whether a command has failed.
    let waits: Vec<_> = (older.iter())
        .map(|point| match is_ordered(point) {
            true => point.submitted(),
            false => point.passed(),
        })
        .collect();
    let promise = Promise::new(signal);
    let joined = promise.point().clone();
    let resolve = async move {
        for wait in waits {
            wait.await;
        }
        for provisional in older.iter().filter(|point| !point.is_decided()) {
            provisional.passed().await;
        }
        let result = older.iter().try_for_each(SyncPoint::result);
        if let Err(error) = &result {
            let mut causes = Causes::default();
            (older.iter()).for_each(|point| causes.extend(&point.causes()));
            (promise.point()).fail_with(error.clone(), Poison::lasting(causes));
        }
        promise.resolve(result);
    };
    queue.submitter.platform.spawn(resolve).detach();
    joined
}
