//! Waiting for a sync point: the path from `poll` to a wake-up.
//!
//! A wait follows its sync point through the timeline's counters, one registration at a time. Only the
//! wait for the device has no thread to end it, so there the task spins or the reactor looks, as
//! the [`WaitPlan`] says.

use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};

use super::{Producer, SyncPoint};
use crate::sched::{DurationKey, Key, Progress, SPIN, Sample, Timeline, WaitPlan};
use crate::sync::{Nanos, Relaxed, now};

/// How far a sync point has to get.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Goal {
    /// To the driver, or to being skipped.
    Submitted,
    /// Past the device, or lost after being submitted.
    Passed,
    /// Past its host stages too, or lost anywhere.
    Complete,
    /// The same, for a user's task and not one on the runtime's pool, whose thread may be held
    /// briefly. `work` is the sum of the queue's signatures up to the sync point, if that is known.
    Awaited { work: Option<u32> },
}

#[derive(Clone, Copy)]
enum Registration {
    Decided(Key),
    Submitted(Key),
    Passed(Key),
    Settled(Key),
}

/// A wait for the device that is under way.
struct Watch {
    plan: WaitPlan,
    duration_key: DurationKey,
    start: Nanos,
    pending_at: Nanos,
}

/// Resolves when a sync point has got far enough. Whether it failed is for the sync point to say.
pub(crate) struct Wait {
    point: SyncPoint,
    goal: Goal,
    /// Most waits are never polled or end at their first poll, and stay small without this.
    pending: Option<Box<Pending>>,
}

#[derive(Default)]
struct Pending {
    registration: Option<Registration>,
    watch: Option<Watch>,
}

impl SyncPoint {
    /// Waits until this can be waited for on its device, or has failed.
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

    /// A user's wait for completion. `work` is the sum of the queue's signatures up to this sync point.
    #[inline]
    pub fn awaited(self, work: Option<u32>) -> Wait {
        Wait::new(self, Goal::Awaited { work })
    }
}

impl Wait {
    #[inline]
    fn new(point: SyncPoint, goal: Goal) -> Self {
        Self {
            point,
            goal,
            pending: None,
        }
    }

    #[inline]
    pub fn point(&self) -> &SyncPoint {
        &self.point
    }

    /// Another wait for the same thing.
    pub fn fork(&self) -> Self {
        Self::new(self.point.clone(), self.goal)
    }

    #[inline]
    fn cancel(&mut self) {
        let Some(registration) = self
            .pending
            .as_mut()
            .and_then(|pending| pending.registration.take())
        else {
            return;
        };
        match (&self.point.outcome.producer, registration) {
            (Producer::Host(resolution), Registration::Decided(key)) => resolution.made.cancel(key),
            (Producer::Queue(timeline), Registration::Submitted(key)) => {
                timeline.submitted.cancel(key)
            }
            (Producer::Queue(timeline), Registration::Passed(key)) => timeline.passed.cancel(key),
            (Producer::Queue(timeline), Registration::Settled(key)) => timeline.settled.cancel(key),
            _ => unreachable!("a registration is made with its mark's source"),
        }
    }
}

/// One poll of a [`Wait`].
struct Attempt<'a> {
    position: u64,
    waker: &'a Waker,
    registration: &'a mut Option<Registration>,
}

impl Attempt<'_> {
    /// Waits for a counter that some thread is going to move, unless `gave_up`.
    #[inline]
    fn reach(
        &mut self,
        counter: &Progress,
        registration: fn(Key) -> Registration,
        gave_up: impl Fn() -> bool,
    ) -> Poll<()> {
        let over = || counter.get() >= self.position || gave_up();
        if over() {
            return Poll::Ready(());
        }
        let key = counter.register(self.position, self.waker, ());
        if over() {
            counter.cancel(key);
            return Poll::Ready(());
        }
        *self.registration = Some(registration(key));
        Poll::Pending
    }

    fn pass(&mut self, timeline: &Timeline, goal: Goal, watch: &mut Option<Watch>) -> Poll<()> {
        let position = self.position;
        let over = || timeline.passed() >= position || timeline.is_lost();
        let look = || {
            over() || {
                timeline.retire();
                over()
            }
        };
        let is_new = watch.is_none() && matches!(goal, Goal::Awaited { .. });
        if is_new && !over() && timeline.joins_waiters(position) {
            // A query that finds work ended costs CUDA 2 µs. Letting the other tasks have their
            // turn first lets one query serve them all.
            self.waker.wake_by_ref();
            return Poll::Pending;
        }
        if !over() {
            let retired = timeline.retire();
            // A poll copies only so much, and one of a map or of `ready` goes on to other sync points.
            let goes_on = retired.copied > 0 && goal == Goal::Awaited { work: None };
            if goes_on || retired.is_partial && !over() {
                self.waker.wake_by_ref();
                return Poll::Pending;
            }
        }
        if over() {
            return Poll::Ready(());
        }
        let mut time = now();
        let watch = match (watch, goal) {
            (Some(watch), _) => watch,
            (watch, Goal::Awaited { work }) => {
                // What this wait covers is all the work since the last one.
                let duration_key = DurationKey(work.map_or(0, |work| {
                    work.wrapping_sub(timeline.awaited_work.swap(work, Relaxed))
                }));
                let plan = timeline.history.lock().plan(duration_key, time);
                watch.insert(Watch {
                    plan,
                    duration_key,
                    start: time,
                    pending_at: time,
                })
            }
            (watch, _) => {
                // Yielding would only move this task between the pool's threads.
                let start = time;
                while time < start + SPIN {
                    if look() {
                        return Poll::Ready(());
                    }
                    time = now();
                }
                let plan = WaitPlan::backing_off(time);
                watch.insert(Watch {
                    plan,
                    duration_key: DurationKey::default(),
                    start,
                    pending_at: time,
                })
            }
        };
        watch.pending_at = time;
        if watch.plan.spins(time) {
            self.waker.wake_by_ref();
            return Poll::Pending;
        }
        let key = timeline.passed.register(position, self.waker, watch.plan);
        if over() {
            timeline.passed.cancel(key);
            return Poll::Ready(());
        }
        *self.registration = Some(Registration::Passed(key));
        timeline.look_by(watch.plan.next_look(time));
        Poll::Pending
    }
}

impl Watch {
    fn conclude(self, timeline: &Timeline) {
        let at_most = now().saturating_sub(self.start);
        let pending_at = self.pending_at.max(timeline.pending_at.load(Relaxed));
        let at_least = (pending_at - self.start).min(at_most);
        timeline
            .history
            .lock()
            .learn(self.duration_key, Sample { at_least, at_most });
    }
}

impl Future for Wait {
    type Output = ();

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        self.cancel();
        let (mut boxed, mut first) = (self.pending.take(), Pending::default());
        let result = self.advance(boxed.as_deref_mut().unwrap_or(&mut first), cx.waker());
        if result.is_pending() {
            self.pending = Some(boxed.unwrap_or_else(|| Box::new(first)));
        }
        result
    }
}

impl Wait {
    fn advance(
        &self,
        Pending {
            registration,
            watch,
        }: &mut Pending,
        waker: &Waker,
    ) -> Poll<()> {
        let Self { point, goal, .. } = self;
        let mut attempt = Attempt {
            position: point.position,
            waker,
            registration,
        };
        let timeline = match &point.outcome.producer {
            Producer::Host(resolution) => {
                return attempt.reach(&resolution.made, Registration::Decided, || false);
            }
            Producer::Queue(timeline) => timeline,
        };
        // Order must hold across a lost context too, so only completion gives up before submission.
        let gave_up =
            || matches!(goal, Goal::Complete | Goal::Awaited { .. }) && timeline.is_lost();
        ready!(attempt.reach(&timeline.submitted, Registration::Submitted, gave_up));
        if *goal == Goal::Submitted {
            return Poll::Ready(());
        }
        ready!(attempt.pass(timeline, *goal, watch));
        if let Goal::Awaited { work } = *goal {
            match watch.take() {
                Some(watch) => watch.conclude(timeline),
                None => work
                    .into_iter()
                    .for_each(|work| timeline.awaited_work.store(work, Relaxed)),
            }
        }
        if *goal == Goal::Passed || !point.has_passed() {
            return Poll::Ready(());
        }
        attempt.reach(&timeline.settled, Registration::Settled, || false)
    }
}

impl Drop for Wait {
    #[inline]
    fn drop(&mut self) {
        self.cancel();
    }
}
