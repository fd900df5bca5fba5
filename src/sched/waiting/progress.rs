//! A counter that tasks can wait on.
//!
//! Moving the counter costs one fence while nobody waits. The mover stores the value and then reads
//! `wanted`; a waiter stores `wanted` and then reads the value. With a fence between on both sides,
//! at least one sees the other, so no wake-up is lost.

use std::collections::BTreeMap;
use std::task::Waker;

use smallvec::SmallVec;

use crate::error::catch_panic;
use crate::log::log;
use crate::process;
use crate::sched::WaitPlan;
use crate::sync::{Acquire, AtomicU64, Mutex, Relaxed, Release, SeqCst, fence};

/// A counter with waiters.
pub(crate) struct Progress {
    value: AtomicU64,
    /// The lowest target among the waiters. It is written only while `waiters` is locked.
    wanted: AtomicU64,
    waiters: Mutex<Waiters>,
}

#[derive(Default)]
struct Waiters {
    by_target: BTreeMap<WaiterKey, (Waker, Option<WaitPlan>)>,
    registered: u64,
}

/// Names one registration.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct WaiterKey {
    target: u64,
    serial: u64,
}

/// Wakers to call once every lock is released.
#[derive(Default)]
#[must_use]
pub(crate) struct Wakeups(SmallVec<[Waker; 1]>);

impl Wakeups {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn and(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }

    #[inline]
    pub fn wake(self) {
        match self.is_empty() {
            // An empty list has never allocated.
            true => std::mem::forget(self),
            false => self.wake_each(),
        }
    }

    #[inline(never)]
    fn wake_each(self) {
        for waker in self.0 {
            if let Err(error) = catch_panic(|| waker.wake()) {
                log!(error, "a waker {error}");
            }
        }
    }
}

impl Progress {
    pub fn new(value: u64) -> Self {
        Self {
            value: AtomicU64::new(value),
            wanted: AtomicU64::new(u64::MAX),
            waiters: Mutex::default(),
        }
    }

    pub fn get(&self) -> u64 {
        self.value.load(Acquire)
    }

    /// Moves the counter, which only one thread may do at a time. The store is followed by a
    /// `SeqCst` fence, which callers rely on for hand-overs of their own.
    #[inline]
    pub fn set(&self, value: u64) -> Wakeups {
        self.value.store(value, Release);
        fence(SeqCst);
        if self.wanted.load(Relaxed) > value {
            return Wakeups::default();
        }
        self.release_up_to(value)
    }

    /// Takes the wakers of all who wait for `value` or less, whatever the counter says.
    #[inline(never)]
    pub fn release_up_to(&self, value: u64) -> Wakeups {
        let mut wakeups = Wakeups::default();
        self.edit(|waiters| {
            while let Some(first) = waiters.by_target.first_entry()
                && first.key().target <= value
            {
                wakeups.0.push(first.remove().0);
            }
        });
        wakeups
    }

    /// Has `waker` woken when the counter reaches `target`. The caller must look at the counter
    /// again afterwards, and [`cancel`](Self::cancel) the key in the end.
    pub fn register(&self, target: u64, waker: &Waker, plan: Option<WaitPlan>) -> WaiterKey {
        let waker = waker.clone();
        let key = self.edit(|waiters| {
            waiters.registered += 1;
            let key = WaiterKey {
                target,
                serial: waiters.registered,
            };
            waiters.by_target.insert(key, (waker, plan));
            key
        });
        fence(SeqCst);
        key
    }

    pub fn cancel(&self, key: WaiterKey) {
        // The waker is user code, so it is dropped after the lock.
        drop(self.edit(|waiters| waiters.by_target.remove(&key)));
    }

    /// The target and the plan of the waiter that will be woken next.
    pub fn first(&self) -> Option<(u64, WaitPlan)> {
        let waiters = self.waiters.lock();
        let (key, (_, plan)) = waiters.by_target.first_key_value()?;
        Some((key.target, (*plan)?))
    }

    /// Changes the waiters. A forked child leaves them alone, since it may find their lock taken.
    fn edit<R: Default>(&self, change: impl FnOnce(&mut Waiters) -> R) -> R {
        if process::is_forked() {
            return R::default();
        }
        let mut waiters = self.waiters.lock();
        let result = change(&mut waiters);
        let first = waiters.by_target.first_key_value();
        self.wanted
            .store(first.map_or(u64::MAX, |(key, _)| key.target), Relaxed);
        result
    }
}
