//! How far one queue has got.
//!
//! Commands take consecutive positions, counted from 1. A position is *submitted* once the driver
//! has it, *passed* once the device is past it, and *complete* once the host stages up to it have
//! ended too. The queue is in order, so one signalled event shows that all before it have passed.
//! A position that never reaches the driver is skipped only after all before it have passed.

mod in_flight;
mod retire;
mod stage;
mod tend;
mod ticket;

use std::collections::{BTreeSet, VecDeque};
use std::sync::{Arc, Weak};

pub(crate) use self::in_flight::{InFlight, MOST_PER_HOOK};
use self::retire::Retirer;

pub(crate) use self::ticket::{Ticket, TicketCell, TicketCounter};
use super::health::OnLoss;
use super::{
    EventId, EventPool, EventRef, Health, History, Progress, Reactor, Scratch, WaitPlan, Wakeups,
};
use crate::error::{Error, Result};
use crate::sync::{AcqRel, Acquire, AtomicBool, AtomicU32, AtomicU64, Mutex, Relaxed, Release};

/// The most positions in flight. A driver blocks the appending thread at about a thousand.
pub(crate) const WINDOW: u64 = if cfg!(loom) { 2 } else { 256 };
/// Set in a window entry whose position has [`InFlight`].
const HAS_RESOURCES: u32 = 1 << 31;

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
        timeline
            .health
            .register(Arc::<Self>::downgrade(&timeline))?;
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
    fn abandon(&self) {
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
}

impl OnLoss for Timeline {
    fn on_loss(&self) {
        self.abandon();
    }
}

impl Drop for Timeline {
    fn drop(&mut self) {
        std::mem::forget(self.in_flight.lock().drain(..).collect::<Vec<_>>());
    }
}
