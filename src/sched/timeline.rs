//! How far one queue has got.
//!
//! Commands take consecutive positions, counted from 1. A position is *submitted* once the driver
//! has it, *passed* once the device is past it, and *complete* once the host stages up to it have
//! ended too. The queue is in order, so one signalled event shows that all before it have passed.
//! A position that never reaches the driver is skipped only after all before it have passed.

use std::collections::{BTreeSet, VecDeque};
use std::sync::{Arc, Weak};

use smallvec::SmallVec;

use super::event_pool::{EventId, EventPool, EventRef};
use super::health::{Health, STRIKES};
use super::policy::{History, LONGEST_SLEEP, WaitPlan};
use super::progress::{Progress, Wakeups};
use super::reactor::{Reactor, Source};
use super::scratch::Scratch;
use super::ticket::{Ticket, TicketCounter};
use crate::error::{Error, ErrorKind, Result};
use crate::log::log;
use crate::panics::contain;
use crate::sync::{
    AcqRel, Acquire, AtomicBool, AtomicU32, AtomicU64, Mutex, MutexGuard, Nanos, NoUserCode,
    Relaxed, Release, SeqCst, fence,
};
use crate::ze::Event;

/// The most positions in flight. A driver blocks the appending thread at about a thousand.
pub(crate) const WINDOW: u64 = if cfg!(loom) { 2 } else { 256 };
/// Set in a window entry whose position has [`InFlight`].
const HAS_RESOURCES: u32 = 1 << 31;

/// The most bytes that one retire hook copies on the host.
pub(crate) const MOST_PER_HOOK: usize = 64 << 10;
/// The most bytes that the retire hooks of one poll, or of one look of the reactor, copy.
const MOST_PER_POLL: usize = 4 * MOST_PER_HOOK;

type RetireHook = Box<dyn FnOnce(&Event) + Send + Sync>;

/// What a position holds on to while it is in flight. If the context is lost meanwhile, it leaks.
#[derive(Default)]
pub(crate) struct InFlight {
    /// The events that the command waits for on the device.
    pub pins: SmallVec<[EventRef; 1]>,
    /// Run when the device is past, before anyone can know. They must be brief and not user code.
    pub hooks: Vec<RetireHook>,
    /// How many bytes the retire hooks copy, up to [`MOST_PER_HOOK`].
    pub copied: usize,
    /// Whether the command may print, which takes a synchronize of its own event (C37).
    pub prints: bool,
}

impl InFlight {
    #[inline]
    pub fn take(&mut self) -> Option<Self> {
        let is_empty = self.pins.is_empty() && self.hooks.is_empty() && !self.prints;
        (!is_empty).then(|| std::mem::take(self))
    }

    pub fn on_retire(&mut self, hook: impl FnOnce(&Event) + Send + Sync + 'static) {
        self.hooks.push(Box::new(hook));
    }
}

/// The state of the retiring role, which one thread holds at a time (C4).
struct Retirer {
    /// `None` once the queue is closed or lost.
    events: Option<Arc<EventPool>>,
    strikes: u32,
}

/// What came of an attempt to retire.
#[derive(Clone, Copy, Default)]
pub(crate) struct Retired {
    woke: bool,
    /// How many bytes the retire hooks copied.
    pub copied: usize,
    /// Whether the device is further, and only the bound on copying kept `passed` back.
    pub is_partial: bool,
}

pub(crate) struct Timeline {
    /// Moved by the holder of the turn.
    pub(super) submitted: Progress,
    /// Moved under `retirer`.
    pub(super) passed: Progress<WaitPlan>,
    /// The position before the oldest unfinished host stage. Moved under `stages`.
    pub(super) settled: Progress,
    stages: Mutex<BTreeSet<u64>>,
    /// The slot of each position in flight, at the position modulo `WINDOW`.
    window: Box<[AtomicU32]>,
    /// The `HAS_RESOURCES` positions with their in-flight resources, oldest first.
    in_flight: Mutex<VecDeque<(u64, InFlight)>>,
    events: Weak<EventPool>,
    retirer: Mutex<Retirer>,
    /// Set under `retirer`. `passed` never moves afterwards.
    lost: AtomicBool,
    health: Arc<Health>,
    reactor: Arc<Reactor>,
    /// Whether the reactor has this timeline among its sources.
    watched: AtomicBool,
    /// When the reactor must look next. Waiters lower it; the reactor resets it before it looks.
    due: AtomicU64,
    /// `submitted` at the reactor's last look.
    seen: AtomicU64,
    /// The last time that the reactor looked and had nobody to wake.
    pub(super) pending_at: AtomicU64,
    pub(super) history: Mutex<History>,
    /// The sum of the work up to the position that was last awaited.
    pub(super) awaited_work: AtomicU32,
    /// The furthest position that a user has waited for. Only a hint.
    awaited: AtomicU64,
    pub scratch: Scratch,
}

impl Timeline {
    pub fn new(
        events: &Arc<EventPool>,
        health: Arc<Health>,
        reactor: Arc<Reactor>,
    ) -> Result<(Arc<Self>, TicketCounter)> {
        let timeline = Arc::new(Self {
            submitted: Progress::new(0),
            passed: Progress::new(0),
            settled: Progress::new(u64::MAX),
            stages: Mutex::default(),
            window: (0..WINDOW).map(|_| AtomicU32::new(0)).collect(),
            in_flight: Mutex::default(),
            events: Arc::downgrade(events),
            retirer: Mutex::new(Retirer {
                events: Some(events.clone()),
                strikes: 0,
            }),
            lost: AtomicBool::new(false),
            health,
            reactor,
            watched: AtomicBool::new(false),
            due: AtomicU64::new(0),
            seen: AtomicU64::new(0),
            pending_at: AtomicU64::new(0),
            history: Mutex::default(),
            awaited_work: AtomicU32::new(0),
            awaited: AtomicU64::new(0),
            scratch: Scratch::default(),
        });
        timeline.health.register(&timeline)?;
        let counter = TicketCounter::new(&timeline);
        Ok((timeline, counter))
    }

    #[inline]
    pub fn submitted(&self) -> u64 {
        self.submitted.get()
    }

    #[inline]
    pub fn passed(&self) -> u64 {
        self.passed.get()
    }

    #[inline]
    pub fn health(&self) -> &Arc<Health> {
        &self.health
    }

    #[inline]
    pub fn is_lost(&self) -> bool {
        self.lost.load(Acquire)
    }

    #[inline]
    fn entry(&self, position: u64) -> &AtomicU32 {
        &self.window[(position % WINDOW) as usize]
    }

    #[inline]
    fn slot_at(&self, position: u64) -> EventId {
        EventId(self.entry(position).load(Acquire) & !HAS_RESOURCES)
    }

    /// Whether `position` fits into the window, if need be after retiring.
    #[inline]
    pub fn has_room(&self, position: u64) -> bool {
        let fits = || position <= self.passed() + WINDOW;
        fits() || {
            self.retire_in_turn();
            fits()
        }
    }

    /// Submits the ticket's next position, which the driver has, and whose slot is occupied.
    #[inline]
    pub fn publish(
        self: &Arc<Self>,
        ticket: &mut Ticket,
        slot: EventId,
        in_flight: Option<InFlight>,
    ) {
        let position = ticket.next();
        let mut entry = slot.0;
        if let Some(in_flight) = in_flight {
            self.hold(position, in_flight);
            entry |= HAS_RESOURCES;
        }
        ticket.spend(self, position);
        self.entry(position).store(entry, Release);
        let wakeups = self.submitted.set(position);
        // The fence in `set` pairs with the one in `rest`.
        if !self.watched.load(Relaxed) && !self.watched.swap(true, AcqRel) {
            self.reactor.watch(self.clone());
        }
        wakeups.wake();
    }

    #[inline(never)]
    fn hold(&self, position: u64, in_flight: InFlight) {
        self.in_flight.lock().push_back((position, in_flight));
    }

    /// Submits and passes the rest of a ticket without the device. All before it must have passed,
    /// unless the timeline is lost.
    pub fn skip(&self, ticket: &mut Ticket) {
        let (first, last) = (ticket.next(), ticket.last());
        let retirer = self.retirer.lock();
        let mut passed = Wakeups::default();
        if !self.is_lost() {
            assert_eq!(self.passed() + 1, first);
            passed = self.passed.set(last);
        }
        ticket.spend(self, last);
        let submitted = self.submitted.set(last);
        drop(retirer);
        passed.wake();
        submitted.wake();
    }

    /// Pins the event of a submitted position, unless the device is past it or lost.
    pub fn pin(&self, position: u64) -> Option<EventRef> {
        if self.passed() >= position || self.is_lost() {
            return None;
        }
        self.events.upgrade()?.pin(self.slot_at(position), position)
    }

    /// Holds back completion from `position` on, which must not have been submitted yet.
    pub fn begin_stage(self: &Arc<Self>, position: u64) -> Stage {
        self.edit_stages(|stages| stages.insert(position));
        Stage {
            timeline: self.clone(),
            position,
        }
    }

    fn edit_stages(&self, edit: impl FnOnce(&mut BTreeSet<u64>) -> bool) {
        let mut stages = self.stages.lock();
        edit(&mut stages);
        let wakeups = self
            .settled
            .set(stages.first().map_or(u64::MAX, |oldest| oldest - 1));
        drop(stages);
        wakeups.wake();
    }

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

    /// Lets go of the events of a queue that will submit no more and has nothing in flight.
    pub fn close(&self) {
        let events = self.retirer.lock().events.take();
        drop(events);
    }

    /// The size of its event pool.
    pub fn events(&self) -> usize {
        self.events.upgrade().map_or(0, |events| events.len())
    }

    /// Whether nothing can be submitted any more.
    pub fn is_closed(&self) -> bool {
        self.events.strong_count() == 0
    }

    /// Loses the context. This queue is lost on return, even if another thread lost it first.
    #[cold]
    pub fn lose(&self, cause: &Error) {
        self.health.lose(cause);
        self.abandon();
    }

    /// Stops tracking the device and wakes everyone. Nothing proves that the device is past what is
    /// in flight or being appended, so the events leak, and the in-flight resources with them.
    pub(super) fn abandon(&self) {
        let mut retirer = self.retirer.lock();
        self.lost.store(true, Release);
        std::mem::forget(retirer.events.take());
        drop(retirer);
        self.submitted.release_up_to(u64::MAX).wake();
        self.passed.release_up_to(u64::MAX).wake();
        self.settled.release_up_to(u64::MAX).wake();
    }

    /// Notes a wait for `position`, and says once whether it comes behind another that is pending.
    #[inline]
    pub(super) fn joins_waiters(&self, position: u64) -> bool {
        let furthest = self.awaited.load(Relaxed);
        if furthest < position {
            self.awaited.store(position, Relaxed);
        }
        self.passed() < furthest && furthest < position
    }

    /// Has the reactor look no later than `deadline`.
    pub(super) fn look_by(&self, deadline: Nanos) {
        self.due.fetch_min(deadline, AcqRel);
        self.reactor.wake_by(deadline);
    }

    /// Leaves the reactor if nothing was submitted since its last look and all has passed. The
    /// pause spares a stream of short commands from waking the reactor for each.
    fn rest(&self) -> bool {
        let submitted = self.submitted();
        if self.seen.swap(submitted, Relaxed) != submitted || self.passed() < submitted {
            return false;
        }
        self.watched.store(false, Release);
        fence(SeqCst);
        self.submitted() == submitted || self.watched.swap(true, AcqRel)
    }
}

impl Source for Timeline {
    fn tend(&self, now: Nanos) -> Option<Nanos> {
        let due = self.due.load(Relaxed);
        if now < due {
            return Some(due);
        }
        let latest = now + LONGEST_SLEEP;
        // Acquires the registration of whoever lowered it.
        self.due.swap(latest, AcqRel);
        self.health.failpoints.pass("reactor");
        let retired = self.retire();
        if retired.is_partial {
            // The other sources are tended before the rest is copied.
            self.due.store(now, Relaxed);
            return Some(now);
        }
        if !retired.woke {
            self.pending_at.store(now, Relaxed);
        }
        if self.passed() < self.submitted() {
            self.health.probe(now);
        }
        if self.is_lost() || self.rest() {
            return None;
        }
        let next = match self.passed.first() {
            Some((target, plan)) if plan.spins(now) => {
                self.passed.release_up_to(target).wake();
                // The task may have lost interest, and others may be waiting behind it.
                plan.after_spinning()
            }
            Some((_, plan)) => plan.next_look(now),
            None => latest,
        };
        Some(self.due.fetch_min(next, AcqRel).min(next))
    }

    fn fail(&self, panic: &Error) {
        self.lose(panic);
    }
}

impl Drop for Timeline {
    fn drop(&mut self) {
        std::mem::forget(self.in_flight.lock().drain(..).collect::<Vec<_>>());
    }
}

/// Work on the host that belongs to a submitted command. It ends when this is dropped.
pub(crate) struct Stage {
    timeline: Arc<Timeline>,
    position: u64,
}

impl Drop for Stage {
    fn drop(&mut self) {
        self.timeline
            .edit_stages(|stages| stages.remove(&self.position));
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
