//! Reads that span several runs.
//!
//! A table that is written row by row and read whole after each row has as many runs as rows. If
//! each read visited them all, that would take quadratic time. So a wide read is noted here, once,
//! and the next on its queue visits only the runs that have been written since.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::sched::{Inspection, Place, RangeMap, SyncPoint, Timeline};

/// The wide reads of one allocation, by queue.
#[derive(Default)]
pub(super) struct WideReads(Vec<OfQueue>);

struct OfQueue {
    newest: SyncPoint,
    /// For each byte, the queue's last wide read of it since it was written.
    reads: RangeMap<Option<Read>>,
}

#[derive(Clone)]
struct Read {
    point: SyncPoint,
    /// The place that the read had the bytes brought to, or `None` if their places have changed
    /// since.
    place: Option<Place>,
}

impl WideReads {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The parts of `range` that a read at `place` has to inspect. An earlier command of `queue`
    /// has already followed the writers of the rest, and has had those bytes brought there.
    pub fn unread(
        &mut self,
        range: &Range<usize>,
        place: Place,
        queue: &Arc<Timeline>,
    ) -> SmallVec<[Range<usize>; 2]> {
        self.forget_passed();
        let mut parts = SmallVec::new();
        match self.of(queue) {
            None => parts.push(range.clone()),
            Some(own) => own.reads.visit(range.clone(), |part, read| {
                if read.as_ref().is_none_or(|read| read.place != Some(place)) {
                    parts.push(part);
                }
            }),
        }
        parts
    }

    /// Notes a read by `point`, which is on `queue`, in an allocation of `len` bytes.
    pub fn record(
        &mut self,
        (range, len): (Range<usize>, usize),
        place: Place,
        (queue, point): (&Arc<Timeline>, &SyncPoint),
    ) {
        let read = Some(Read {
            point: point.clone(),
            place: Some(place),
        });
        if let Some(own) = self.of(queue) {
            own.newest.assign(point);
            return *own.reads.unite(range) = read;
        }
        let (newest, mut reads) = (point.clone(), RangeMap::new(len, None));
        *reads.unite(range) = read;
        self.0.push(OfQueue { newest, reads });
    }

    /// Has a writer of `range` on `queue` follow its wide readers.
    #[inline(never)]
    pub fn follow(
        &mut self,
        range: &Range<usize>,
        queue: Option<&Arc<Timeline>>,
        found: &mut Inspection,
    ) {
        self.forget_passed();
        for OfQueue { reads, .. } in &mut self.0 {
            reads.visit(range.clone(), |_, read| {
                (read.iter()).for_each(|read| found.follow(&read.point, false, queue))
            });
        }
    }

    /// Forgets the reads of `range`. Its new writer follows them, so later commands need not.
    #[inline(never)]
    pub fn forget(&mut self, range: &Range<usize>) {
        for OfQueue { reads, .. } in &mut self.0 {
            *reads.unite(range.clone()) = None;
        }
    }

    /// Has the next reads of `range` inspect it again, because its places have changed.
    pub fn forget_places(&mut self, range: &Range<usize>) {
        for OfQueue { reads, .. } in &mut self.0 {
            reads.visit(range.clone(), |_, read| {
                read.iter_mut().for_each(|read| read.place = None)
            });
        }
    }

    fn of(&mut self, queue: &Arc<Timeline>) -> Option<&mut OfQueue> {
        self.0.iter_mut().find(|reads| reads.newest.is_on(queue))
    }

    fn forget_passed(&mut self) {
        self.0.retain(|reads| !reads.newest.has_passed());
    }
}
