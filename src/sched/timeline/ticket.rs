//! Who may use a queue's list: the holder of the first position that is not yet submitted.
//!
//! An enqueue draws a [`Ticket`] for its positions under the queue's lock. The turn passes when
//! those positions are submitted, so one thread at a time has the list (C4: appends must not
//! overlap), and no lock is held across an append.

use std::sync::Arc;

use super::Timeline;
use crate::sync::UnsafeCell;

/// The right to submit a run of positions. A ticket that is dropped before it is used up stops its
/// queue.
#[derive(Debug)]
pub(crate) struct Ticket {
    /// The address of the timeline that the positions are on.
    timeline: usize,
    next: u64,
    last: u64,
}

impl Ticket {
    pub fn next(&self) -> u64 {
        self.next
    }

    pub fn last(&self) -> u64 {
        self.last
    }

    pub fn is_used_up(&self) -> bool {
        self.next > self.last
    }

    /// Whether the ticket has the turn: every position before its next one is submitted.
    pub fn is_up(&self, timeline: &Timeline) -> bool {
        self.timeline == std::ptr::from_ref(timeline).addr()
            && self.next <= self.last
            && timeline.submitted() + 1 == self.next
    }

    /// Gives up the positions up to `through`, which the caller goes on to submit.
    pub(super) fn spend(&mut self, timeline: &Timeline, through: u64) {
        assert!(self.is_up(timeline) && (self.next..=self.last).contains(&through));
        self.next = through + 1;
    }
}

/// The one source of a timeline's tickets.
pub(crate) struct TicketCounter {
    timeline: usize,
    issued: u64,
}

impl TicketCounter {
    /// Only [`Timeline::new`] calls this, once.
    pub(super) fn new(timeline: &Arc<Timeline>) -> Self {
        Self {
            timeline: Arc::as_ptr(timeline).addr(),
            issued: 0,
        }
    }

    /// The last position handed out.
    pub fn issued(&self) -> u64 {
        self.issued
    }

    pub fn issue(&mut self, positions: u64) -> Ticket {
        let next = self.issued + 1;
        self.issued += positions;
        Ticket {
            timeline: self.timeline,
            next,
            last: self.issued,
        }
    }
}

/// A value that can be reached only with the ticket whose turn it is.
pub(crate) struct TicketCell<T> {
    timeline: Arc<Timeline>,
    value: UnsafeCell<T>,
}

// SAFETY: `get` lends the value to one thread at a time, as a mutex would.
unsafe impl<T: Send> Sync for TicketCell<T> {}

impl<T> TicketCell<T> {
    pub fn new(timeline: Arc<Timeline>, value: T) -> Self {
        Self {
            timeline,
            value: UnsafeCell::new(value),
        }
    }

    /// The value, for as long as a ticket whose turn it is stays borrowed.
    #[inline(always)]
    pub fn get<'a>(&'a self, ticket: &'a mut Ticket) -> &'a mut T {
        assert!(ticket.is_up(&self.timeline), "the list is used out of turn");
        // SAFETY: each position is on one ticket, and only that ticket can submit it. This one is
        // next and is borrowed exclusively, so the turn stays with it throughout. `is_up` acquired
        // what the previous holder released by submitting.
        unsafe { &mut *self.value.with_mut(|value| value) }
    }
}
