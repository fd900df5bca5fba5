//! How far one queue has got.
//!
//! Commands take consecutive positions, counted from 1. A position is *submitted* once the driver
//! has it, *passed* once the device is past it, and *complete* once the host stages up to it have
//! ended too. The queue is in order, so one signalled event shows that all before it have passed.
//! A position that never reaches the driver is skipped only after all before it have passed.
//!
//! This file submits positions. Its neighbours retire them, and tend the timeline for the reactor.

mod blocker;
mod in_flight;
mod provisional;
mod retire;
mod stage;
mod tend;
mod ticket;

use std::collections::{BTreeSet, VecDeque};
use std::sync::{Arc, Weak};

pub(crate) use self::blocker::Blocker;
use self::blocker::Blocking;
pub(crate) use self::in_flight::{InFlight, MOST_PER_HOOK};
pub(crate) use self::provisional::LateFailures;
use self::retire::Retirer;
pub(crate) use self::ticket::{Ticket, TicketCell, TicketCounter};
use crate::error::{Error, Result};
use crate::sched::{
    DeviceOwned, EventId, EventPool, EventRef, Health, History, Idle, Progress, Reactor, Scratch,
    Wakeups,
};
use crate::sync::{
    AcqRel, Acquire, AtomicBool, AtomicU32, AtomicU64, Mutex, MutexGuard, OnceLock, Relaxed,
    Release,
};

/// The most positions in flight. A driver blocks the appending thread at about a thousand.
pub(crate) const WINDOW: u64 = if cfg!(loom) { 2 } else { 256 };
/// This bit is set in the window for a position that has an [`InFlight`].
const HAS_RESOURCES: u32 = 1 << 31;
/// This bit is set in the window for the last position of a command that can still fail.
const IS_PROVISIONAL: u32 = 1 << 30;
const FLAGS: u32 = HAS_RESOURCES | IS_PROVISIONAL;

pub(crate) struct Timeline {
    /// The last submitted position. Only the command that has the turn moves it.
    pub(super) submitted: Progress,
    /// The last passed position. It moves only while `retirer` is locked.
    pub(super) passed: Progress,
    /// The position before the oldest unfinished host stage. It moves only while `stages` is locked.
    pub(super) settled: Progress,
    /// The positions whose host stages have not ended.
    stages: Mutex<BTreeSet<u64>>,
    /// The event id of each position in flight, at the position modulo `WINDOW`.
    window: Box<[AtomicU32; WINDOW as usize]>,
    /// What the positions in flight hold, oldest first. Most positions hold nothing.
    in_flight: Mutex<VecDeque<(u64, DeviceOwned<InFlight>)>>,
    events: Weak<EventPool>,
    /// Holding this lock is the right to query the events in flight.
    retirer: Mutex<Retirer>,
    /// This is set while `retirer` is locked, and `passed` never moves afterwards.
    lost: AtomicBool,
    health: Arc<Health>,
    reactor: Arc<Reactor>,
    /// This is set if the device is the processor.
    blocking: OnceLock<Blocking>,
    /// Whether the reactor has this timeline among its sources.
    watched: AtomicBool,
    /// When the reactor must look next. Waiters lower it, and the reactor resets it before it looks.
    due: AtomicU64,
    /// The value of `submitted` at the reactor's last look.
    seen: AtomicU64,
    /// The last time that the reactor looked and had nobody to wake.
    pub(super) pending_at: AtomicU64,
    pub(super) history: Mutex<History>,
    /// The sum of the duration keys up to the position that was last awaited.
    pub(super) awaited_keys: AtomicU32,
    /// The furthest position that a user has waited for. It is only a hint.
    awaited: AtomicU64,
    pub scratch: Scratch,
}

impl Timeline {
    /// Makes a timeline, and the one source of its tickets. Fails if the context is lost.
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
            window: Box::new(std::array::from_fn(|_| AtomicU32::new(0))),
            in_flight: Mutex::default(),
            events: Arc::downgrade(events),
            retirer: Mutex::default(),
            lost: AtomicBool::new(false),
            health,
            reactor,
            blocking: OnceLock::new(),
            watched: AtomicBool::new(false),
            due: AtomicU64::new(0),
            seen: AtomicU64::new(0),
            pending_at: AtomicU64::new(0),
            history: Mutex::default(),
            awaited_keys: AtomicU32::new(0),
            awaited: AtomicU64::new(0),
            scratch: Scratch::default(),
        });
        timeline.retirer.lock().events = Some(DeviceOwned::new(events.clone()));
        let source = Arc::downgrade(&timeline);
        timeline.health.register(source, &timeline.reactor)?;
        let counter = TicketCounter::new(&timeline);
        Ok((timeline, counter))
    }

    pub fn submitted(&self) -> u64 {
        self.submitted.get()
    }

    pub fn passed(&self) -> u64 {
        self.passed.get()
    }

    pub fn health(&self) -> &Arc<Health> {
        &self.health
    }

    /// Whether no further position will ever pass. This follows shortly after the context's loss.
    pub fn is_lost(&self) -> bool {
        self.lost.load(Acquire)
    }

    fn window_at(&self, position: u64) -> &AtomicU32 {
        &self.window[(position % WINDOW) as usize]
    }

    fn event_id(&self, position: u64) -> EventId {
        EventId(self.window_at(position).load(Acquire) & !FLAGS)
    }

    /// Whether `position` fits into the window, if need be after retiring.
    pub fn has_room(&self, position: u64) -> bool {
        let fits = || position <= self.passed() + WINDOW;
        fits() || {
            self.retire_in_turn();
            fits()
        }
    }

    /// Has the next position, which is about to be [published](Self::publish), take what is `held`.
    /// Returns whether that is anything.
    #[inline(always)]
    pub fn hold(&self, position: u64, held: &mut InFlight) -> bool {
        !held.is_empty() && {
            self.push_in_flight(position, held);
            true
        }
    }

    #[inline(never)]
    fn push_in_flight(&self, position: u64, held: &mut InFlight) {
        let mut all = self.in_flight.lock();
        all.push_back((position, DeviceOwned::new(std::mem::take(held))));
    }

    /// Submits the ticket's next position, which `has_resources` if it [holds](Self::hold) any. A position that
    /// `is_provisional` is [decided](LateFailures::decide) before it passes.
    ///
    /// # Safety
    ///
    /// The position occupies the event `id` of this timeline's pool, and its reference passes to the
    /// timeline. The driver has the command, and signals the event only once that has ended.
    #[inline]
    pub unsafe fn publish(
        self: &Arc<Self>,
        ticket: &mut Ticket,
        id: EventId,
        has_resources: bool,
        is_provisional: bool,
    ) {
        let (position, EventId(mut bits)) = (ticket.next(), id);
        if is_provisional {
            bits |= IS_PROVISIONAL;
        }
        if has_resources {
            bits |= HAS_RESOURCES;
        }
        ticket.spend(self, position);
        self.window_at(position).store(bits, Release);
        let wakeups = self.submitted.set(position);
        // The fence in `set` pairs with the one in `rest`.
        if !self.watched.load(Relaxed) && !self.watched.swap(true, AcqRel) {
            self.reactor.watch(self.clone());
        }
        wakeups.wake();
    }

    /// Submits and passes the rest of a ticket without the device. All earlier positions must have
    /// passed, unless the context is lost. The positions are then only submitted.
    pub fn skip(&self, ticket: &mut Ticket) {
        // The device may have a part of the command, so its positions must not pass after a loss.
        if self.health.is_lost() {
            self.stop(self.retirer.lock()).wake();
        }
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
        passed.and(submitted).wake();
    }

    /// Returns the event of a submitted position, unless the device is past it or lost.
    pub fn event_ref(&self, position: u64) -> Option<EventRef> {
        if self.passed() >= position || self.is_lost() {
            return None;
        }
        (self.events.upgrade()?).acquire(self.event_id(position), position)
    }

    /// Lets go of the events, for a queue that will submit no more and has nothing in flight.
    pub fn close(&self) {
        let Retirer { events, .. } = std::mem::take(&mut *self.retirer.lock());
        drop(events.and_then(|events| events.release(Some(Idle(())))));
    }

    /// How many events the queue has.
    pub fn events(&self) -> usize {
        self.events.upgrade().map_or(0, |events| events.len())
    }

    /// Whether the queue is closed, and no other queue refers to its events.
    pub fn is_closed(&self) -> bool {
        self.events.strong_count() == 0
    }

    /// Loses the context, and fails this queue's waiters at once. No lock may be held.
    #[cold]
    pub fn lose(&self, cause: &Error) {
        self.health.lose(cause);
        self.stop(self.retirer.lock()).wake();
    }

    /// Stops tracking the device of a lost context, and returns the wakers of all waiters. The
    /// events leak, and so does what is in flight.
    fn stop(&self, mut retirer: MutexGuard<'_, Retirer>) -> Wakeups {
        self.lost.store(true, Release);
        retirer.events = None;
        let late = retirer.late.take();
        drop(retirer);
        drop(late);
        let all = |counter: &Progress| counter.release_up_to(u64::MAX);
        (all(&self.submitted).and(all(&self.passed))).and(all(&self.settled))
    }

    /// Notes a user's wait for `position`. Returns whether that wait is the furthest so far, and
    /// comes behind another that is still pending.
    pub(super) fn joins_waiters(&self, position: u64) -> bool {
        let furthest = self.awaited.load(Relaxed);
        if furthest < position {
            self.awaited.store(position, Relaxed);
        }
        self.passed() < furthest && furthest < position
    }
}
