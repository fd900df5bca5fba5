//! What the reactor does for a timeline that has work in flight.

use super::Timeline;
use crate::error::Error;
use crate::sched::{LONGEST_SLEEP, Source};
use crate::sync::{AcqRel, Nanos, Relaxed, Release, SeqCst, fence};

impl Timeline {
    /// Has the reactor look no later than `deadline`.
    pub fn look_by(&self, deadline: Nanos) {
        self.due.fetch_min(deadline, AcqRel);
        self.reactor.wake_by(deadline);
    }

    fn leaves_to_blocker(&self, position: u64) -> bool {
        (self.blocking.get()).is_some_and(|blocking| blocking.covers(position))
    }

    /// Returns whether the reactor may stop watching: all has passed, and nothing was submitted
    /// since its last look. Waiting for that look spares a stream of short commands from waking the
    /// reactor for each.
    fn rest(&self) -> bool {
        let submitted = self.submitted();
        if self.seen.swap(submitted, Relaxed) != submitted || self.passed() < submitted {
            return false;
        }
        self.watched.store(false, Release);
        fence(SeqCst);
        self.submitted() == submitted || self.watched.swap(true, AcqRel)
    }
}

impl Source for Timeline {
    fn tend(&self, now: Nanos) -> Option<Nanos> {
        let due = self.due.load(Relaxed);
        if now < due {
            return Some(due);
        }
        let latest = now + LONGEST_SLEEP;
        // This acquires the registration of the waiter that lowered `due`.
        self.due.swap(latest, AcqRel);
        self.health.failpoints.pass("reactor");
        let retired = self.retire();
        if retired.is_partial {
            // The other sources are tended before the rest is copied.
            self.due.store(now, Relaxed);
            return Some(now);
        }
        if !retired.woke {
            self.pending_at.store(now, Relaxed);
        }
        if self.passed() < self.submitted() {
            self.health.probe(now);
        }
        if self.is_lost() || self.rest() {
            return None;
        }
        let next = match self.passed.first() {
            Some((target, plan)) if plan.spins(now) => {
                self.passed.release_up_to(target).wake();
                // The task may have lost interest, and others may be waiting behind it.
                plan.after_spinning()
            }
            Some((target, plan))
                if !retired.woke && plan.backs_off(now) && self.leaves_to_blocker(target) =>
            {
                latest
            }
            Some((_, plan)) => plan.next_look(now),
            None => latest,
        };
        Some(self.due.fetch_min(next, AcqRel).min(next))
    }

    fn fail(&self, cause: &Error) {
        self.lose(cause);
    }
}
