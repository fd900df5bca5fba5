//! The clock and the reactor's bell, for a model.

use std::cell::Cell;

use loom::sync::{Condvar, Mutex};

use crate::sched::{LONGEST_SLEEP, SPIN};
use crate::sync::Nanos;

thread_local! {
    // Loom runs all of a model's threads on one of the system's.
    static CLOCK: Cell<Nanos> = const { Cell::new(0) };
}

pub fn reset_clock() {
    CLOCK.set(0);
}

pub fn skip(time: Nanos) {
    CLOCK.set(CLOCK.get() + time);
}

/// Each reading is so much later that no spin goes round twice.
pub fn now() -> Nanos {
    CLOCK.set(CLOCK.get() + 2 * SPIN);
    CLOCK.get()
}

/// As with `event-listener`, a ring that nobody listens for is lost.
#[derive(Default)]
pub struct Parker {
    is_listening: Mutex<bool>,
    rung: Condvar,
}

impl Parker {
    pub fn ring(&self) {
        *self.is_listening.lock().unwrap() = false;
        self.rung.notify_one();
    }

    /// A sleep within the policy's cap passes at once. A longer one ends only by a ring, so that
    /// oversleeping shows as a deadlock.
    pub fn sleep_after(&self, work: impl FnOnce() -> Option<Nanos>) {
        *self.is_listening.lock().unwrap() = true;
        if let Some(until) = work().filter(|until| *until <= CLOCK.get() + LONGEST_SLEEP) {
            CLOCK.set(CLOCK.get().max(until));
            return loom::thread::yield_now();
        }
        let mut is_listening = self.is_listening.lock().unwrap();
        while *is_listening {
            is_listening = self.rung.wait(is_listening).unwrap();
        }
    }
}
