//! The reactor's state: which sources are busy, and when it must look at them.
//!
//! The reactor's thread is in `rt`. Whoever needs the reactor sooner first publishes that need and
//! then reads `wakes_at`; the reactor first resets `wakes_at` and then reads the needs. Fences on
//! both sides make one of them see the other, so the reactor never sleeps past a need.

use std::sync::Arc;

use crate::error::Error;
use crate::panics::contain;
use crate::sched::Wakeups;
use crate::sync::{AtomicBool, AtomicU64, Mutex, Nanos, Parker, Relaxed, SeqCst, fence, now};

const NEVER: Nanos = Nanos::MAX;

/// Something that has to be polled while it is busy.
pub(crate) trait Source: Send + Sync {
    /// Does what is due at `now`, and returns when to come back. After `None` the source is watched
    /// no longer.
    fn tend(&self, now: Nanos) -> Option<Nanos>;

    /// Fails all who wait for the source, because tending it has panicked or its context is lost.
    fn fail(&self, _cause: &Error) {}
}

impl Source for Mutex<Wakeups> {
    fn tend(&self, _: Nanos) -> Option<Nanos> {
        let wakeups = std::mem::take(&mut *self.lock());
        wakeups.wake();
        None
    }
}

pub(crate) struct Reactor {
    arrivals: Mutex<Vec<Arc<dyn Source>>>,
    /// When the sleeping reactor wakes by itself. This is `NEVER` while it is parked or tending.
    wakes_at: AtomicU64,
    is_stopped: AtomicBool,
    parker: Parker,
}

impl Reactor {
    pub fn new() -> Self {
        Self {
            arrivals: Mutex::default(),
            wakes_at: AtomicU64::new(NEVER),
            is_stopped: AtomicBool::new(false),
            parker: Parker::default(),
        }
    }

    /// Adds a source. A parked reactor is woken for it, and a sleeping one tends it after that
    /// sleep.
    pub fn watch(&self, source: Arc<dyn Source>) {
        self.arrivals.lock().push(source);
        self.wake_by(NEVER - 1);
    }

    /// Adds a source, and wakes the reactor for it even from a short sleep.
    pub fn watch_at_once(&self, source: Arc<dyn Source>) {
        self.watch(source);
        self.wake_by(0);
    }

    /// Has the reactor call these wakers, for a thread that may not run users' code.
    #[cold]
    pub fn wake_for_others(&self, wakeups: Wakeups) {
        if !wakeups.is_empty() {
            self.watch_at_once(Arc::new(Mutex::new(wakeups)));
        }
    }

    /// Makes sure that the reactor wakes no later than `deadline`.
    pub fn wake_by(&self, deadline: Nanos) {
        fence(SeqCst);
        if self.wakes_at.load(Relaxed) > deadline {
            self.parker.ring();
        }
    }

    /// Has the reactor end after its current or next round.
    pub fn stop(&self) {
        self.is_stopped.store(true, Relaxed);
        fence(SeqCst);
        self.parker.ring();
    }

    /// One round: tends the busy sources and sleeps until one is due, or for good if none is left.
    /// Returns whether to go on.
    pub fn turn(&self, busy: &mut Vec<Arc<dyn Source>>) -> bool {
        self.parker.sleep_after(|| {
            self.wakes_at.store(NEVER, Relaxed);
            fence(SeqCst);
            if self.is_stopped.load(Relaxed) {
                return Some(0);
            }
            busy.append(&mut self.arrivals.lock());
            let (now, mut next) = (now(), NEVER);
            busy.retain(|source| {
                let due = contain(|| source.tend(now)).unwrap_or_else(|panic| {
                    _ = contain(|| source.fail(&panic));
                    None
                });
                due.inspect(|due| next = next.min(*due)).is_some()
            });
            self.wakes_at.store(next, Relaxed);
            (next != NEVER).then_some(next)
        });
        !self.is_stopped.load(Relaxed)
    }
}
