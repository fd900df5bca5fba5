//! Waiting for a sync point: the path from `poll` to a wake-up.
//!
//! A wait follows its sync point through the timeline's counters, and is registered with one at a
//! time. Some thread moves each counter and wakes the waiters, except for `passed`, which moves only
//! when somebody retires. So for that one the task spins or the reactor looks, as the [`WaitPlan`] says.

use std::cell::RefCell;
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};

use super::{Counter, SyncPoint};
use crate::sched::{DurationKey, SPIN, Sample, Timeline, WaitPlan, WaiterKey};
use crate::sync::{Nanos, Relaxed, now};

/// The most boxes that a thread keeps for its next waits.
const MOST_SPARE: usize = 256;

thread_local! {
    /// The boxes of waits that have ended on this thread, so that a warm wait allocates nothing.
    #[expect(clippy::vec_box, reason = "it is the boxes that are kept")]
    static SPARE: RefCell<Vec<Box<Pending>>> = const { RefCell::new(Vec::new()) };
}

/// How far a sync point has to get.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Goal {
    /// The driver has the command, or the command was skipped.
    Submitted,
    /// The device is past the command, or is lost after the command was submitted.
    Passed,
    /// The host stages have ended too, or the context is lost.
    Complete,
    /// The same, for a user's task, which yields where a task of the runtime's would spin. It has
    /// the sum of the queue's duration keys up to the sync point, if that is known.
    Awaited(Option<u32>),
}

/// A wait for the device that is under way.
struct DeviceWait {
    plan: WaitPlan,
    duration_key: DurationKey,
    start: Nanos,
    /// When the task last found the device still at work.
    pending_at: Nanos,
}

/// Resolves when a sync point has got far enough, whether or not it has failed.
pub(crate) struct Wait {
    point: SyncPoint,
    goal: Goal,
    /// This is boxed to keep waits small, since most are never polled or end at their first poll.
    pending: Option<Box<Pending>>,
}

#[derive(Default)]
struct Pending {
    registration: Option<(Counter, WaiterKey)>,
    on_device: Option<DeviceWait>,
}

impl Pending {
    #[inline(never)]
    fn boxed(self) -> Box<Self> {
        let spare = SPARE.try_with(|spare| spare.borrow_mut().pop());
        let mut boxed = spare.ok().flatten().unwrap_or_default();
        *boxed = self;
        boxed
    }

    fn recycle(self: Box<Self>) {
        _ = SPARE.try_with(|spare| {
            let mut spare = spare.borrow_mut();
            if spare.len() < MOST_SPARE {
                spare.push(self);
            }
        });
    }
}

impl SyncPoint {
    /// Waits until a device can wait for this, or it has failed.
    pub fn submitted(&self) -> Wait {
        Wait::new(self.clone(), Goal::Submitted)
    }

    /// Waits until this and all that it is ordered after have left the devices or are lost.
    pub fn passed(&self) -> Wait {
        Wait::new(self.clone(), Goal::Passed)
    }

    /// Waits until this would resolve a user's future.
    pub fn complete(&self) -> Wait {
        Wait::new(self.clone(), Goal::Complete)
    }

    /// A user's wait for completion. `duration_keys` is the sum of the queue's keys up to this.
    pub fn awaited(self, duration_keys: Option<u32>) -> Wait {
        Wait::new(self, Goal::Awaited(duration_keys))
    }
}

impl Wait {
    fn new(point: SyncPoint, goal: Goal) -> Self {
        Self {
            point,
            goal,
            pending: None,
        }
    }

    pub fn point(&self) -> &SyncPoint {
        &self.point
    }

    /// Takes out what the last poll has left, whose registration is cancelled.
    fn cancel(&mut self) -> Option<Box<Pending>> {
        let mut pending = self.pending.take()?;
        if let Some((counter, key)) = pending.registration.take() {
            self.point.progress(counter).cancel(key);
        }
        Some(pending)
    }

    #[inline(never)]
    fn poll_again(&mut self, waker: &Waker) -> Poll<()> {
        let mut pending = self.cancel().expect("an earlier poll has left it");
        let result = self.advance(&mut pending, waker);
        match result {
            Poll::Pending => self.pending = Some(pending),
            Poll::Ready(()) => pending.recycle(),
        }
        result
    }

    #[inline(never)]
    fn give_up(&mut self) {
        self.cancel().into_iter().for_each(Pending::recycle);
    }

    fn advance(&self, pending: &mut Pending, waker: &Waker) -> Poll<()> {
        let (point, goal) = (&self.point, self.goal);
        let Some(timeline) = point.timeline() else {
            return self.reach(Counter::Passed, pending, waker, || false);
        };
        // Order must hold across a lost context too, so only completion gives up before submission.
        let gave_up = || matches!(goal, Goal::Complete | Goal::Awaited(_)) && timeline.is_lost();
        ready!(self.reach(Counter::Submitted, pending, waker, gave_up));
        if goal == Goal::Submitted {
            return Poll::Ready(());
        }
        ready!(self.pass(timeline, pending, waker));
        match (goal, pending.on_device.take()) {
            (Goal::Awaited(_), Some(wait)) => wait.conclude(timeline),
            (Goal::Awaited(Some(keys)), None) => timeline.awaited_keys.store(keys, Relaxed),
            _ => {}
        }
        if goal == Goal::Passed || !point.has_passed() {
            return Poll::Ready(());
        }
        self.reach(Counter::Settled, pending, waker, || false)
    }

    /// Waits for a counter that some thread is going to move, unless the wait `gave_up`.
    fn reach(
        &self,
        counter: Counter,
        pending: &mut Pending,
        waker: &Waker,
        gave_up: impl Fn() -> bool,
    ) -> Poll<()> {
        let is_over = || self.point.has_reached(counter) || gave_up();
        if !is_over() {
            let key = (self.point.progress(counter)).register(self.point.position, waker, None);
            if !is_over() {
                pending.registration = Some((counter, key));
                return Poll::Pending;
            }
            self.point.progress(counter).cancel(key);
        }
        Poll::Ready(())
    }

    /// Waits until the device is past the sync point or lost.
    fn pass(&self, timeline: &Timeline, pending: &mut Pending, waker: &Waker) -> Poll<()> {
        let position = self.point.position;
        let is_over = || timeline.passed() >= position || timeline.is_lost();
        if is_over() {
            return Poll::Ready(());
        }
        let is_new = pending.on_device.is_none() && matches!(self.goal, Goal::Awaited(_));
        if is_new && timeline.joins_waiters(position) {
            // A query that finds work ended costs CUDA 2 µs. Letting the other tasks run first lets
            // one query serve them all.
            return yield_now(waker);
        }
        let retired = timeline.retire();
        // One poll may copy only so much, and a map or `ready` would go on to other sync points.
        let would_go_on = retired.copied > 0 && self.goal == Goal::Awaited(None);
        if would_go_on || retired.is_partial && !is_over() {
            return yield_now(waker);
        }
        if is_over() {
            return Poll::Ready(());
        }
        self.pass_later(timeline, pending, waker)
    }

    /// Spins or sleeps as the wait's plan says, for a device that is still at work.
    #[inline(never)]
    fn pass_later(&self, timeline: &Timeline, pending: &mut Pending, waker: &Waker) -> Poll<()> {
        let position = self.point.position;
        let is_over = || timeline.passed() >= position || timeline.is_lost();
        let mut time = now();
        let wait = match (&mut pending.on_device, self.goal) {
            (Some(wait), _) => wait,
            (none, Goal::Awaited(keys)) => {
                // This wait covers all the commands since the last one.
                let since =
                    |keys: u32| keys.wrapping_sub(timeline.awaited_keys.swap(keys, Relaxed));
                let key = DurationKey(keys.map_or(0, since));
                let plan = timeline.history.lock().plan(key, time);
                none.insert(DeviceWait::new(plan, key, time))
            }
            (none, _) => {
                // Yielding would only move this task between the pool's threads, so it spins.
                let start = time;
                while time < start + SPIN {
                    timeline.retire();
                    if is_over() {
                        return Poll::Ready(());
                    }
                    time = now();
                }
                let plan = WaitPlan::backing_off(time);
                none.insert(DeviceWait::new(plan, DurationKey::default(), start))
            }
        };
        wait.pending_at = time;
        if wait.plan.spins(time) {
            return yield_now(waker);
        }
        let key = timeline.passed.register(position, waker, Some(wait.plan));
        if is_over() {
            timeline.passed.cancel(key);
            return Poll::Ready(());
        }
        pending.registration = Some((Counter::Passed, key));
        timeline.look_by(wait.plan.next_look(time));
        Poll::Pending
    }
}

fn yield_now(waker: &Waker) -> Poll<()> {
    waker.wake_by_ref();
    Poll::Pending
}

impl DeviceWait {
    fn new(plan: WaitPlan, duration_key: DurationKey, start: Nanos) -> Self {
        Self {
            plan,
            duration_key,
            start,
            pending_at: start,
        }
    }

    /// Tells the queue's history how long the wait took.
    fn conclude(self, timeline: &Timeline) {
        let at_most = now().saturating_sub(self.start);
        let pending_at = self.pending_at.max(timeline.pending_at.load(Relaxed));
        let at_least = (pending_at - self.start).min(at_most);
        let sample = Sample { at_least, at_most };
        timeline.history.lock().learn(self.duration_key, sample);
    }
}

impl Future for Wait {
    type Output = ();

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        if self.pending.is_some() {
            return self.poll_again(cx.waker());
        }
        let mut first = Pending::default();
        let result = self.advance(&mut first, cx.waker());
        if result.is_pending() {
            self.pending = Some(first.boxed());
        }
        result
    }
}

/// The clone is another wait for the same thing, which has not been polled.
impl Clone for Wait {
    fn clone(&self) -> Self {
        Self::new(self.point.clone(), self.goal)
    }
}

impl Drop for Wait {
    #[inline]
    fn drop(&mut self) {
        if self.pending.is_some() {
            self.give_up();
        }
    }
}
