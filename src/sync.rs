//! The primitives that the runtime is written on. Under `cfg(loom)` they are loom's.

use std::cell::Cell;
pub(crate) use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use std::sync::{PoisonError, TryLockError};

#[cfg(not(loom))]
use std::sync as locks;
#[cfg(not(loom))]
pub(crate) use std::sync::{
    OnceLock,
    atomic::{AtomicBool, AtomicU32, AtomicU64, fence},
};

#[cfg(loom)]
use crate::fakes::locks;
#[cfg(loom)]
pub(crate) use crate::fakes::{
    atomic::{AtomicBool, AtomicU32, AtomicU64},
    sync::{OnceLock, Parker, now},
};
#[cfg(loom)]
pub(crate) use loom::{cell::UnsafeCell, sync::atomic::fence};
#[cfg(not(loom))]
pub(crate) use native::{Parker, UnsafeCell, now};

pub(crate) use locks::MutexGuard;

/// Nanoseconds, as a span or since the process first read the clock.
pub(crate) type Nanos = u64;

#[cfg(all(test, not(loom)))]
thread_local! {
    /// How many locks this thread has taken or tried.
    pub(crate) static LOCKS: Cell<u64> = const { Cell::new(0) };
}

fn count_lock() {
    #[cfg(all(test, not(loom)))]
    LOCKS.set(LOCKS.get() + 1);
}

/// A mutex that ignores panics. No user code runs under the runtime's locks, and a panic of the
/// runtime's own loses the context.
#[derive(Debug, Default)]
pub(crate) struct Mutex<T>(locks::Mutex<T>);

impl<T> Mutex<T> {
    pub fn new(value: T) -> Self {
        Self(locks::Mutex::new(value))
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        count_lock();
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        count_lock();
        match self.0.try_lock() {
            Ok(guard) => Some(guard),
            Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        }
    }
}

thread_local! {
    static BARS_USER_CODE: Cell<bool> = const { Cell::new(false) };
}

/// Until this is dropped, its thread leaves the drops of users' values to another.
pub(crate) struct NoUserCode {
    was_barred: bool,
}

impl NoUserCode {
    pub fn enter() -> Self {
        Self {
            was_barred: BARS_USER_CODE.replace(true),
        }
    }

    pub fn is_entered() -> bool {
        BARS_USER_CODE.get()
    }
}

impl Drop for NoUserCode {
    fn drop(&mut self) {
        BARS_USER_CODE.set(self.was_barred);
    }
}

#[cfg(not(loom))]
mod native {
    use std::sync::LazyLock;
    use std::time::{Duration, Instant};

    use event_listener::Listener;

    use super::Nanos;

    pub fn now() -> Nanos {
        static START: LazyLock<Instant> = LazyLock::new(Instant::now);
        START.elapsed().as_nanos() as Nanos
    }

    /// `UnsafeCell` with loom's interface.
    pub struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

    impl<T> UnsafeCell<T> {
        pub fn new(value: T) -> Self {
            Self(std::cell::UnsafeCell::new(value))
        }

        #[inline(always)]
        pub fn with_mut<R>(&self, access: impl FnOnce(*mut T) -> R) -> R {
            access(self.0.get())
        }
    }

    /// Lets one thread sleep until another rings. A ring is lost unless the sleeper is already
    /// listening.
    #[derive(Default)]
    pub struct Parker(event_listener::Event);

    impl Parker {
        pub fn ring(&self) {
            self.0.notify(1);
        }

        /// Listens, runs `work`, and sleeps until a ring or the time that `work` returns.
        pub fn sleep_after(&self, work: impl FnOnce() -> Option<Nanos>) {
            let event = &self.0;
            event_listener::listener!(event => listener);
            match work() {
                Some(until) => {
                    _ = listener.wait_timeout(Duration::from_nanos(until.saturating_sub(now())))
                }
                None => listener.wait(),
            }
        }
    }
}
