//! Loom's mutex, with a `try_lock` that never blocks.
//!
//! Loom blocks a thread that is about to try a mutex if another takes that first. It would so report
//! deadlocks wherever a lock is tried against the order.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LockResult, TryLockResult};

pub use loom::sync::MutexGuard;

/// Sets whether loom tries other orders from here on, and returns whether it did.
pub fn set_exploring(explores: bool) -> bool {
    thread_local! {
        // Loom runs all of a model's threads on one of the system's.
        static EXPLORES: Cell<bool> = const { Cell::new(false) };
    }
    let explored = EXPLORES.replace(explores);
    match (explored, explores) {
        (false, true) => loom::explore(),
        (true, false) => loom::stop_exploring(),
        _ => {}
    }
    explored
}

#[derive(Debug, Default)]
pub struct Mutex<T>(loom::sync::Mutex<T>);

impl<T> Mutex<T> {
    pub fn new(value: T) -> Self {
        Self(loom::sync::Mutex::new(value))
    }

    pub fn lock(&self) -> LockResult<MutexGuard<'_, T>> {
        self.0.lock()
    }

    pub fn try_lock(&self) -> TryLockResult<MutexGuard<'_, T>> {
        // Other threads get their turn at this store, and not within the attempt.
        loom::sync::atomic::AtomicBool::new(false).store(true, Relaxed);
        let was_exploring = set_exploring(false);
        let result = self.0.try_lock();
        set_exploring(was_exploring);
        result
    }
}
