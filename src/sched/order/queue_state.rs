//! What a queue's lock covers, beside the hazards that the queue has leased.

use std::sync::Arc;

use crate::sched::{Outcome, TicketCounter, Timeline};

/// The most commands that share an outcome while they wait for their turn. It bounds the search
/// for one command's failure.
const MOST_WAITING: u32 = 64;

/// The place of an enqueue among all of its queue, including those that were refused.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Serial {
    /// The last position that had been handed out.
    pub position: u64,
    /// How many enqueues had been refused. It is zero for the command that has the position.
    pub refusals: u64,
}

pub(crate) struct QueueState {
    pub tickets: TicketCounter,
    pub refusals: u64,
    /// The wrapping sum of the duration keys of all the queue's commands.
    pub duration_keys: u32,
    /// The outcome that the latest commands share.
    outcome: Arc<Outcome>,
    /// How many of the commands that share `outcome` had to wait for their turn. Those may fail
    /// after later commands have begun to share it.
    waiting: u32,
}

impl QueueState {
    pub fn new(timeline: &Arc<Timeline>, tickets: TicketCounter) -> Self {
        Self {
            tickets,
            refusals: 0,
            duration_keys: 0,
            outcome: Outcome::on(timeline, false),
            waiting: 0,
        }
    }

    /// The serial of the latest enqueue.
    pub fn serial(&self) -> Serial {
        Serial {
            position: self.tickets.issued(),
            refusals: self.refusals,
        }
    }

    /// The outcome for the next command.
    #[inline]
    pub fn share_outcome(&mut self, timeline: &Arc<Timeline>, has_turn: bool) -> Arc<Outcome> {
        if self.outcome.has_failure() || self.waiting == MOST_WAITING {
            (self.outcome, self.waiting) = (Outcome::on(timeline, false), 0);
        }
        self.waiting += u32::from(!has_turn);
        self.outcome.clone()
    }
}
