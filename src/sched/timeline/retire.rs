//! Retiring: noticing how far the device has got, and releasing what those positions held.

use std::sync::Arc;

use super::{FLAGS, HAS_RESOURCES, IS_PROVISIONAL, LateFailures, MOST_PER_HOOK, Timeline};
use crate::error::Result;
use crate::log::log;
use crate::panics::contain;
use crate::sched::{DeviceOwned, EventPool, Idle, STRIKES, Wakeups};
use crate::sync::{MutexGuard, NoUserCode, Relaxed};
use crate::ze::Event;

/// The most bytes that the retire hooks of one poll, or of one look of the reactor, copy.
const MOST_PER_POLL: usize = 4 * MOST_PER_HOOK;
/// The most times that one poll moves on to another queue that has to be retired first.
const MOST_DETOURS: usize = 64;

/// What the one thread that is retiring has to itself.
#[derive(Default)]
pub(super) struct Retirer {
    /// This is `None` once the queue is closed or lost.
    pub events: Option<DeviceOwned<Arc<EventPool>>>,
    /// This is `None` once the queue is closed or lost.
    pub late: Option<Arc<dyn LateFailures>>,
    /// The queue that has to be retired before the next position can be decided.
    awaited: Option<Arc<Timeline>>,
    /// How many attempts to retire have failed in a row.
    strikes: u32,
}

/// What came of an attempt to retire.
#[derive(Clone, Copy, Default)]
pub(crate) struct Retired {
    /// Whether any waiter was woken.
    pub(super) woke: bool,
    /// How many bytes the retire hooks copied.
    pub copied: usize,
    /// Whether the device is further than `passed`, which only the bound on copying or a dependency
    /// on another queue kept back.
    pub is_partial: bool,
}

impl Timeline {
    /// Moves `passed` towards where the device has got, unless another thread is doing just that.
    pub fn retire(&self) -> Retired {
        self.retire_as(self.retirer.try_lock(), MOST_PER_POLL, Wakeups::wake)
    }

    /// Like [`retire`](Self::retire), for a command that has the turn. The wakers are left to the
    /// reactor, and so little is copied that an enqueue can do this several times.
    #[cold]
    pub fn retire_in_turn(&self) -> Retired {
        let hand_over = |wakeups| self.reactor.wake_for_others(wakeups);
        self.retire_as(self.retirer.try_lock(), MOST_PER_HOOK, hand_over)
    }

    /// Moves `passed` as far as the device has got, if need be after waiting for another thread.
    pub fn catch_up(&self) {
        self.retire_as(Some(self.retirer.lock()), usize::MAX, Wakeups::wake);
    }

    #[inline]
    fn retire_as(
        &self,
        retirer: Option<MutexGuard<'_, Retirer>>,
        most_copied: usize,
        wake: impl Fn(Wakeups) + Copy,
    ) -> Retired {
        let mut awaited = None;
        let retired = self.retire_alone(retirer, most_copied, wake, &mut awaited);
        match awaited {
            None => retired,
            Some(first) => self.retire_after(first, retired, most_copied, &wake),
        }
    }

    /// Retires the queue that this one is stopped by, and those that stop that one, and then goes on
    /// with this one. Only one of them is locked at a time.
    #[cold]
    fn retire_after(
        &self,
        first: Arc<Self>,
        mut total: Retired,
        most_copied: usize,
        wake: &dyn Fn(Wakeups),
    ) -> Retired {
        let mut retire = |timeline: &Self| {
            let (retirer, mut awaited) = (timeline.retirer.try_lock(), None);
            let allowance = most_copied - total.copied;
            let retired = timeline.retire_alone(retirer, allowance, wake, &mut awaited);
            total.copied += retired.copied;
            total.woke |= retired.woke;
            awaited
        };
        let mut next = Some(first);
        for _ in 0..MOST_DETOURS {
            let Some(timeline) = next else { break };
            next = retire(&timeline);
        }
        retire(self);
        total
    }

    /// Retires only this queue. If another has to be retired first, that becomes `awaited`.
    #[inline(always)]
    fn retire_alone(
        &self,
        retirer: Option<MutexGuard<'_, Retirer>>,
        most_copied: usize,
        wake: impl FnOnce(Wakeups),
        awaited: &mut Option<Arc<Self>>,
    ) -> Retired {
        let Some(mut retirer) = retirer else {
            return Retired::default();
        };
        let (retired, wakeups) = match contain(|| self.advance(&mut retirer, most_copied)) {
            Ok(Ok(advanced)) => {
                retirer.strikes = 0;
                if advanced.0.is_partial {
                    *awaited = retirer.awaited.take();
                }
                drop(retirer);
                advanced
            }
            Ok(Err(_)) if retirer.strikes + 1 < STRIKES && !self.health.is_lost() => {
                retirer.strikes += 1;
                return Retired::default();
            }
            // A panic leaves some position half retired, so the lock is kept until all has stopped.
            Ok(Err(cause)) | Err(cause) => {
                self.health.lose(&cause);
                (Retired::default(), self.stop(retirer))
            }
        };
        let woke = !wakeups.is_empty();
        wake(wakeups);
        Retired { woke, ..retired }
    }

    #[inline(always)]
    fn advance(&self, retirer: &mut Retirer, most_copied: usize) -> Result<(Retired, Wakeups)> {
        let Some(events) = &retirer.events else {
            return Ok(Default::default());
        };
        self.health.check()?;
        let event = |position| events.event(self.event_id(position));
        let (old, mut retired) = (self.passed(), Retired::default());
        // SAFETY: only the retirer polls the event of a position in flight. Nobody resets that
        // event, because the position's own reference is released only below.
        let poll = |position| unsafe { event(position).poll() };
        let mut new = last_signalled(old, self.submitted(), poll)?;
        if new == old {
            return Ok(Default::default());
        }
        let mut late = retirer.late.as_ref();
        for position in old + 1..new + 1 {
            let flags = self.window_at(position).load(Relaxed) & FLAGS;
            if flags == 0 {
                continue;
            }
            if flags & IS_PROVISIONAL != 0
                && let Some((stop, other)) = late.take().and_then(|late| late.decide(new))
            {
                (new, retired.is_partial, retirer.awaited) = (stop - 1, true, Some(other));
            }
            if position > new {
                break;
            }
            if flags & HAS_RESOURCES == 0 {
                continue;
            }
            let allowance = most_copied - retired.copied;
            // SAFETY: as above, and the device is past the position.
            let Some(copied) = (unsafe { self.run_hooks(position, event(position), allowance) })
            else {
                (new, retired.is_partial) = (position - 1, true);
                break;
            };
            retired.copied += copied;
        }
        // SAFETY: each position has one reference, and is retired once.
        unsafe {
            EventPool::release(
                events,
                (old + 1..=new).map(|position| self.event_id(position)),
            )
        };
        self.health.failpoints.pass("retire");
        Ok((retired, self.passed.set(new)))
    }

    /// Runs a position's hooks and drops what it holds, unless that would copy more than
    /// `most_copied` bytes. Returns how many it copied.
    ///
    /// # Safety
    ///
    /// `event` is the position's, is signalled, and no other thread polls or resets it.
    #[inline(never)]
    unsafe fn run_hooks(&self, position: u64, event: &Event, most_copied: usize) -> Option<usize> {
        let mut all = self.in_flight.lock();
        let oldest = all.front().map(|(position, _)| *position);
        assert_eq!(oldest, Some(position), "positions retire in order");
        let (_, in_flight) = all.pop_front_if(|(_, in_flight)| in_flight.copied <= most_copied)?;
        drop(all);
        let mut in_flight = in_flight.release(Some(Idle(())))?;
        if in_flight.prints
            // SAFETY: the caller's promise.
            && let Err(error) = unsafe { event.of_command().poll() }
        {
            log!(warn, "a kernel's output may be lost: {error}");
        }
        if !in_flight.hooks.is_empty() {
            let _under_lock = NoUserCode::enter();
            for hook in in_flight.hooks.drain(..) {
                self.health.failpoints.pass("retire hook");
                hook(event);
            }
        }
        Some(in_flight.copied)
    }
}

/// Finds the last signalled position in `passed..=submitted`. Both ends are tried first, since they
/// are the usual answers.
#[inline(always)]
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
