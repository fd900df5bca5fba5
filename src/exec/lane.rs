//! A queue as the runtime holds it.

use std::fmt::Display;
use std::ops::Deref;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::Poll;

use level_zero_sys::{ze_command_list_handle_t, ze_event_handle_t};

use super::census::{self, Head};
use super::enqueue::Ledger;
use super::failures::Failures;
use super::feeder::Job;
use super::load::{Bounds, Load};
use super::ring::Ring;
use super::trace::{Trace, Track};
use super::{Domain, Hub, KernelCache, Labels, Use, threads, unique_id};
use crate::error::{Error, Result};
use crate::info::QueueGroup;
use crate::sched::backlog::Backlog;
use crate::sched::hazards::Hazards;
use crate::sched::lease::{Holder, Shelf};
use crate::sched::mark::{Decider, Latch, Mark};
use crate::sched::slots::Taker;
use crate::sched::timeline::{Cargo, Timeline};
use crate::sched::turnstile::Turnstile;
use crate::sync::Mutex;
use crate::ze;

pub(crate) struct LaneOptions {
    pub device: Arc<ze::Device>,
    pub engines: QueueGroup,
    /// Whether closed lists, which are on the compute ordinal, can be appended to it (C17).
    pub replays: bool,
    pub profiling: bool,
    pub bounds: Bounds,
    pub label: Option<Arc<str>>,
    pub is_internal: bool,
}

impl LaneOptions {
    /// For a queue of the runtime's own, whose users bound it.
    pub fn internal(device: &Arc<ze::Device>, ordinal: u32, profiling: bool) -> Self {
        let bounds = Bounds {
            commands: usize::MAX,
            bytes: usize::MAX,
        };
        let engines = device.info.queue_groups[ordinal as usize];
        Self {
            device: device.clone(),
            engines,
            replays: true,
            profiling,
            bounds,
            label: None,
            is_internal: true,
        }
    }
}

/// What only the holder of the turn may touch.
pub(super) struct Seat {
    pub list: ze::List,
    pub kernels: KernelCache,
    pub slots: Taker,
    /// For the append that is under way, and empty otherwise.
    pub cargo: Cargo,
    pub waits: Vec<ze_event_handle_t>,
    /// What an append holds that failed after the driver had taken part of it.
    pub unfinished: Option<Cargo>,
    /// On a profiling queue, the command of the last append.
    pub last_timed: Option<Mark>,
}

pub(crate) struct Lane {
    pub timeline: Arc<Timeline>,
    pub options: LaneOptions,
    raw_list: ze_command_list_handle_t,
    /// Whether other code has the list too, and so may append to it between this queue's commands.
    is_shared: AtomicBool,
    /// Whether a copy or fill must leave its event to a barrier (C45).
    pub(super) miscounts_transfers: bool,
    pub(super) ring: Option<Arc<Ring>>,
    pub(super) hub: &'static Hub,
    pub(super) shelf: Holder<Hazards, Ledger>,
    /// `None` once the queue is closed.
    pub(super) seat: Turnstile<Option<Seat>>,
    pub(super) backlog: Backlog<Job>,
    pub(super) load: Load,
    pub(super) failures: Failures,
    pub(super) track: Track,
    pub(super) trace: Option<&'static Trace>,
    pub(super) head: Mutex<Option<Head>>,
}

impl Lane {
    /// `list` is called once nothing can fail any more.
    pub fn open(
        domain: &Domain,
        list: impl FnOnce() -> ze::List,
        mut options: LaneOptions,
    ) -> Result<OpenLane> {
        let trace = Trace::get()?;
        options.profiling |= trace.is_some();
        let slots = Taker::new();
        let (timeline, tickets) =
            Timeline::new(slots.slots(), domain.health.clone(), threads::reactor()?)?;
        let list = list();
        let lane = Arc::new(Self {
            track: Track {
                device: options.device.id,
                queue: unique_id(),
            },
            trace,
            head: Mutex::default(),
            raw_list: list.raw(),
            is_shared: AtomicBool::new(false),
            miscounts_transfers: (options.device.intel)
                .is_some_and(|gpu| gpu.miscounts_transfers(&options.engines)),
            ring: Ring::of(&options.device, &options.engines),
            hub: domain.hub,
            shelf: Shelf::new(Ledger::new(&timeline, tickets)),
            seat: Turnstile::new(
                timeline.clone(),
                Some(Seat {
                    list,
                    kernels: KernelCache::of_queue(&timeline),
                    slots,
                    cargo: Cargo::default(),
                    waits: Vec::new(),
                    unfinished: None,
                    last_timed: None,
                }),
            ),
            backlog: Backlog::new(),
            load: Load::new(options.bounds),
            failures: Failures::default(),
            options,
            timeline,
        });
        census::enrol(&lane);
        trace.iter().for_each(|trace| trace.introduce(&lane));
        Ok(OpenLane(lane))
    }

    /// Notes that other code has the list, and returns its handle.
    pub fn share_list(&self) -> ze_command_list_handle_t {
        self.is_shared.store(true, Relaxed);
        self.raw_list
    }

    /// Whether other code may have left the list's counter behind with a copy or fill (C45).
    #[inline]
    pub(super) fn may_be_miscounted(&self) -> bool {
        self.miscounts_transfers && self.is_shared.load(Relaxed)
    }

    /// How errors name a command of this queue.
    #[cold]
    pub fn name(&self, command: &dyn Display, uses: &[Use<'_>]) -> String {
        let queue = self
            .options
            .label
            .as_ref()
            .map(|label| format!(" on queue {label:?}"));
        format!("{command}{}{}", Labels(uses), queue.unwrap_or_default())
    }

    /// Loses the context because of a panic of the runtime's own, and returns the error of that loss.
    #[cold]
    pub(super) fn lose(&self, panic: &Error) -> Error {
        self.timeline.lose(panic);
        let loss = self.timeline.health().check();
        loss.err().unwrap_or_else(|| panic.clone())
    }

    #[inline(always)]
    pub fn failpoint(&self, name: &'static str) {
        self.timeline.health().failpoints.pass(name);
    }

    /// Waits until the backlog is at most half full and there is little scratch memory, or until
    /// the context is lost.
    pub async fn ready(&self) {
        let timeline = &self.timeline;
        let eased = async {
            loop {
                self.load.light().await;
                let excess = (timeline.scratch).excess(timeline.passed(), self.load.most_scratch());
                match excess.filter(|_| !timeline.is_abandoned()) {
                    Some(position) => Mark::at(timeline, position).awaited(None).await,
                    None => return,
                }
            }
        };
        either(eased, self.lost()).await;
    }

    /// Resolves only if the context is lost, as does any wait for a position that is never submitted.
    async fn lost(&self) {
        Mark::at(&self.timeline, u64::MAX).complete().await;
    }

    /// Waits for the last command, and then releases the list and the events.
    async fn close(self: Arc<Self>) {
        let mut ticket = self.shelf.lock().state.tickets.issue(1);
        let end = ticket.next();
        Mark::at(&self.timeline, end - 1).passed().await;
        census::strike(&self);
        let Some(seat) = self.seat.with(&mut ticket, Option::take) else {
            return;
        };
        if self.timeline.is_abandoned() {
            return std::mem::forget(seat);
        }
        // Another queue may still wait for one of the events, and resets it afterwards. Intel's
        // driver then writes to the list that signalled it, so the list stays until then (C46).
        let (hub, list, unpinned) = (self.hub, seat.list, Latch::new(Decider::Runtime));
        let released = unpinned.mark().passed();
        seat.slots.close(move |events| {
            hub.spawn(async { drop((list, events)) }).detach();
            unpinned.decide(Ok(()));
        });
        self.timeline.close();
        // This task lasts as long, so that `raw::released` waits. A lost context leaks its pins.
        either(released, self.lost()).await;
    }
}

/// Waits for one of two futures. The second is not polled if the first is ready.
async fn either(first: impl Future<Output = ()>, second: impl Future<Output = ()>) {
    let (mut first, mut second) = (pin!(first), pin!(second));
    std::future::poll_fn(|context| match first.as_mut().poll(context) {
        Poll::Pending => second.as_mut().poll(context),
        ready => ready,
    })
    .await;
}

/// The right to enqueue on a lane. Once it is dropped, the lane drains and releases its handles.
pub(crate) struct OpenLane(Arc<Lane>);

impl Deref for OpenLane {
    type Target = Arc<Lane>;

    #[inline]
    fn deref(&self) -> &Arc<Lane> {
        &self.0
    }
}

impl Drop for OpenLane {
    fn drop(&mut self) {
        self.0.hub.spawn(self.0.clone().close()).detach();
    }
}
