//! Retiring: noticing how far the device has got, and releasing what those positions held.

use std::sync::Arc;

use super::{HAS_RESOURCES, MOST_PER_HOOK, Timeline};
use crate::error::{ErrorKind, Result};
use crate::log::log;
use crate::panics::contain;
use crate::sched::{EventPool, STRIKES, Wakeups};
use crate::sync::{MutexGuard, NoUserCode, Relaxed};
use crate::ze::Event;

/// The most bytes that the retire hooks of one poll, or of one look of the reactor, copy.
const MOST_PER_POLL: usize = 4 * MOST_PER_HOOK;

/// The state of the retiring role, which one thread holds at a time (C4).
pub(super) struct Retirer {
    /// `None` once the queue is closed or lost.
    pub events: Option<Arc<EventPool>>,
    pub strikes: u32,
}

/// What came of an attempt to retire.
#[derive(Clone, Copy, Default)]
pub(crate) struct Retired {
    pub(super) woke: bool,
    /// How many bytes the retire hooks copied.
    pub copied: usize,
    /// Whether the device is further, and only the bound on copying kept `passed` back.
    pub is_partial: bool,
}

impl Timeline {
    /// Moves `passed` towards where the device has got, unless another thread is doing just that.
    pub fn retire(&self) -> Retired {
        self.retirer
            .try_lock()
            .map_or_else(Retired::default, |retirer| {
                self.retire_as(retirer, MOST_PER_POLL, Wakeups::wake)
            })
    }

    /// Like [`retire`](Self::retire), for the holder of a ticket. It leaves the wakers to the reactor,
    /// and copies so little that an enqueue can do it several times.
    #[cold]
    pub fn retire_in_turn(&self) -> Retired {
        let hand_over = |wakeups| self.reactor.wake_for_others(wakeups);
        self.retirer
            .try_lock()
            .map_or_else(Retired::default, |retirer| {
                self.retire_as(retirer, MOST_PER_HOOK, hand_over)
            })
    }

    /// Moves `passed` as far as the device has got, if need be after waiting for another thread.
    pub fn catch_up(&self) {
        self.retire_as(self.retirer.lock(), usize::MAX, Wakeups::wake);
    }

    #[inline]
    fn retire_as(
        &self,
        mut retirer: MutexGuard<'_, Retirer>,
        most_copied: usize,
        wake: impl FnOnce(Wakeups),
    ) -> Retired {
        let Some(events) = &retirer.events else {
            return Retired::default();
        };
        match contain(|| self.advance(events, most_copied)) {
            Ok(Ok((retired, wakeups))) => {
                retirer.strikes = 0;
                drop(retirer);
                let woke = !wakeups.is_empty();
                if woke {
                    wake(wakeups);
                }
                return Retired { woke, ..retired };
            }
            Ok(Err(error)) => {
                retirer.strikes += 1;
                let hopeless = retirer.strikes >= STRIKES || error.kind() == ErrorKind::DeviceLost;
                drop(retirer);
                if hopeless {
                    self.health.lose(&error);
                }
            }
            Err(panic) => {
                // Some position is half landed, so nobody may move `passed` again.
                std::mem::forget(retirer.events.take());
                drop(retirer);
                self.lose(&panic);
            }
        }
        Retired::default()
    }

    fn advance(&self, events: &EventPool, most_copied: usize) -> Result<(Retired, Wakeups)> {
        let event = |position| events.event(self.slot_at(position));
        let (old, mut retired) = (self.passed(), Retired::default());
        let mut new = last_signalled(old, self.submitted(), |position| event(position).query())?;
        if new == old {
            return Ok((retired, Wakeups::default()));
        }
        // A query alone neither flushes caches nor checks assertions (C7).
        event(new).synchronize()?;
        for position in old + 1..new + 1 {
            if self.entry(position).load(Relaxed) & HAS_RESOURCES == 0 {
                continue;
            }
            let Some(copied) =
                self.run_hooks(position, event(position), most_copied - retired.copied)
            else {
                (new, retired.is_partial) = (position - 1, true);
                break;
            };
            retired.copied += copied;
        }
        events.unpin((old + 1..=new).map(|position| self.slot_at(position)));
        self.health.failpoints.pass("retire");
        Ok((retired, self.passed.set(new)))
    }

    /// Unloads the in-flight resources of a position whose event is signalled, unless that copies too much.
    /// Returns how much it copied.
    #[inline(never)]
    fn run_hooks(&self, position: u64, event: &Event, most_copied: usize) -> Option<usize> {
        let mut resources = self.in_flight.lock();
        let oldest = resources.front().map(|(position, _)| *position);
        assert_eq!(oldest, Some(position), "cargo lands in order");
        let (_, in_flight) =
            resources.pop_front_if(|(_, in_flight)| in_flight.copied <= most_copied)?;
        drop(resources);
        if in_flight.prints
            && let Err(error) = event.of_command().synchronize()
        {
            log!(warn, "a kernel's output may be lost: {error}");
        }
        let _under_lock = NoUserCode::enter();
        for hook in in_flight.hooks {
            self.health.failpoints.pass("landing");
            hook(event);
        }
        Some(in_flight.copied)
    }
}

/// The last signalled position in `passed..=submitted`. Either end is the usual answer.
#[inline]
fn last_signalled(
    passed: u64,
    submitted: u64,
    signalled: impl Fn(u64) -> Result<bool>,
) -> Result<u64> {
    if submitted <= passed {
        return Ok(passed);
    }
    if signalled(submitted)? {
        return Ok(submitted);
    }
    let (mut done, mut pending, mut probe) = (passed, submitted, passed + 1);
    while probe < pending && probe > done {
        *(if signalled(probe)? {
            &mut done
        } else {
            &mut pending
        }) = probe;
        probe = done.midpoint(pending);
    }
    Ok(done)
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::last_signalled;

    #[test]
    fn the_search_finds_every_boundary_and_asks_only_about_positions_in_flight() {
        for submitted in 5..40 {
            for boundary in 5..=submitted {
                let found = last_signalled(5, submitted, |position| {
                    assert!((6..=submitted).contains(&position));
                    Ok(position <= boundary)
                });
                assert_eq!(found.unwrap(), boundary);
            }
        }
    }
}
