//! Lets threads sleep until something may have changed.

use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

/// How often a waiter looks again on its own, since the host writes to memory without telling us.
const POLL: Duration = Duration::from_millis(1);

/// Counts notifications, so that one between a thread's last look and its sleep is not lost.
pub struct Signal {
    count: Mutex<u64>,
    changed: Condvar,
}

impl Signal {
    pub const fn new() -> Self {
        Self {
            count: Mutex::new(0),
            changed: Condvar::new(),
        }
    }

    pub fn notify(&self) {
        *self.count.lock() += 1;
        self.changed.notify_all();
    }

    /// The number of notifications so far. Read it before looking at what it announces.
    pub fn count(&self) -> u64 {
        *self.count.lock()
    }

    /// Sleeps until the count is past `seen`, or for `limit` if there is one.
    pub fn sleep(&self, seen: u64, limit: Option<Duration>) {
        let (mut count, unchanged) = (self.count.lock(), |count: &mut u64| *count == seen);
        match limit {
            Some(limit) => drop(self.changed.wait_while_for(&mut count, unchanged, limit)),
            None => self.changed.wait_while(&mut count, unchanged),
        }
    }

    /// Waits until `is_over` holds, and returns false if `timeout` passes first.
    pub fn wait_until(&self, timeout: Option<Duration>, mut is_over: impl FnMut() -> bool) -> bool {
        let start = Instant::now();
        loop {
            let seen = self.count();
            if is_over() {
                return true;
            }
            let left = timeout.map_or(POLL, |timeout| timeout.saturating_sub(start.elapsed()));
            if left.is_zero() {
                return false;
            }
            self.sleep(seen, Some(left.min(POLL)));
        }
    }
}
