//! Provisional positions, whose commands can still fail after they are submitted.
//!
//! Such a command is *decided* when it is retired, before its position passes. Commands that conflict
//! are decided in the order of their enqueues: on one queue by the order of retiring, and across
//! queues because retiring stops at a command whose dependency has not passed yet.

use std::sync::Arc;

use super::{IS_PROVISIONAL, Timeline};
use crate::sync::Acquire;

/// Decides the provisional commands of one queue.
pub(crate) trait LateFailures: Send + Sync {
    /// Decides, in order, the commands up to the position `last` that are not yet decided. The device
    /// is past them. Each fails if it has faulted, or depends on one that has.
    ///
    /// This stops at a command with a dependency that has yet to be retired, and returns the command's
    /// position and that dependency's timeline.
    fn decide(&self, last: u64) -> Option<(u64, Arc<Timeline>)>;
}

impl Timeline {
    /// Has `late` decide the provisional positions, until the queue is closed or lost.
    pub fn decide_with(&self, late: Arc<dyn LateFailures>) {
        let mut retirer = self.retirer.lock();
        retirer.late = retirer.events.is_some().then_some(late);
    }

    /// Whether the command at a submitted `position` has yet to be decided.
    pub fn is_undecided(&self, position: u64) -> bool {
        // If a later position has taken over the entry, this one has passed.
        self.window_at(position).load(Acquire) & IS_PROVISIONAL != 0
            && self.passed() < position
            && !self.is_lost()
    }
}
