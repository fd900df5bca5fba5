//! What loom lacks of the runtime's primitives: the clocks, the reactor's parker and `OnceLock`.

use std::cell::Cell;

use loom::sync::{Condvar, Mutex};

use crate::sched::{LONGEST_SLEEP, SPIN};
use crate::sync::{Acquire, AtomicBool, AtomicU64, Nanos, Release};

thread_local! {
    // Loom runs all of a model's threads on one of the system's.
    static CLOCK: Cell<Nanos> = const { Cell::new(0) };
}

// The statics of `epoch.rs`, which each execution needs anew.
loom::lazy_static! {
    pub static ref NOW: AtomicU64 = AtomicU64::new(0);
    pub static ref LAST_LIFTING: AtomicU64 = AtomicU64::new(0);
    pub static ref ADVANCING: Mutex<()> = Mutex::new(());
}

/// Starts an execution. The statics are made here, since loom orders their maker before every user.
pub fn reset() {
    CLOCK.set(0);
    _ = (&*NOW, &*LAST_LIFTING, &*ADVANCING);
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

/// A `OnceLock` whose value loom sees published.
pub struct OnceLock<T> {
    is_set: AtomicBool,
    setting: Mutex<()>,
    value: std::sync::OnceLock<T>,
}

impl<T> Default for OnceLock<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> OnceLock<T> {
    pub fn new() -> Self {
        Self {
            is_set: AtomicBool::new(false),
            setting: Mutex::new(()),
            value: std::sync::OnceLock::new(),
        }
    }

    pub fn get(&self) -> Option<&T> {
        self.is_set.load(Acquire).then(|| self.value.get())?
    }

    pub fn get_or_init(&self, make: impl FnOnce() -> T) -> &T {
        let _alone = self.setting.lock().unwrap();
        let value = self.value.get_or_init(make);
        self.is_set.store(true, Release);
        value
    }

    pub fn take(&mut self) -> Option<T> {
        // The caller has the last `Arc`, and loom does not see the order that an `Arc` gives.
        self.is_set.swap(false, Acquire);
        self.value.take()
    }
}
