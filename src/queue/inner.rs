//! A queue as the runtime holds it.

use std::fmt::Display;
use std::ops::Deref;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::Poll;

use level_zero_sys::{ze_command_list_handle_t, ze_event_handle_t};

use super::enqueue::QueueState;
use super::feeder::Job;
use super::load::{Bounds, Load};
use super::unseen::UnseenFailures;
use crate::device::{ContextInner, PlatformInner};
use crate::diag::{Head, Trace, Track, register_queue, unregister_queue};
use crate::encode::{KernelCache, Ring};
use crate::error::{Error, Result};
use crate::info::QueueGroup;
use crate::memory::{Labels, Use};
use crate::rt::{self, unique_id};
use crate::sched::backlog::Backlog;
use crate::sched::event_pool::EventAllocator;
use crate::sched::hazards::Hazards;
use crate::sched::lease::{Holder, LeaseTable};
use crate::sched::sync_point::{HostSignal, Promise, SyncPoint};
use crate::sched::ticket::TicketCell;
use crate::sched::timeline::{InFlight, Timeline};
use crate::sync::Mutex;
use crate::ze;

pub(crate) struct QueueConfig {
    pub device: Arc<ze::Device>,
    pub engines: QueueGroup,
    /// Whether closed lists, which are on the compute ordinal, can be appended to it (C17).
    pub replays: bool,
    pub profiling: bool,
    pub bounds: Bounds,
    pub label: Option<Arc<str>>,
    pub is_internal: bool,
}

impl QueueConfig {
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
pub(crate) struct ListState {
    pub list: ze::List,
    pub kernels: KernelCache,
    pub events: EventAllocator,
    /// For the append that is under way, and empty otherwise.
    pub in_flight: InFlight,
    pub waits: Vec<ze_event_handle_t>,
    /// What an append holds that failed after the driver had taken part of it.
    pub unfinished: Option<InFlight>,
    /// On a profiling queue, the command of the last append.
    pub last_timed: Option<SyncPoint>,
}

pub(crate) struct QueueInner {
    pub timeline: Arc<Timeline>,
    pub options: QueueConfig,
    raw_list: ze_command_list_handle_t,
    /// Whether other code has the list too, and so may append to it between this queue's commands.
    is_shared: AtomicBool,
    /// Whether a copy or fill must leave its event to a barrier (C45).
    pub miscounts_transfers: bool,
    pub ring: Option<Arc<Ring>>,
    pub platform: &'static PlatformInner,
    pub table: Holder<Hazards, QueueState>,
    /// `None` once the queue is closed.
    pub list_state: TicketCell<Option<ListState>>,
    pub backlog: Backlog<Job>,
    pub load: Load,
    pub failures: UnseenFailures,
    pub track: Track,
    pub trace: Option<&'static Trace>,
    pub head: Mutex<Option<Head>>,
}

impl QueueInner {
    /// `list` is called once nothing can fail any more.
    pub fn open(
        context: &ContextInner,
        list: impl FnOnce() -> ze::List,
        mut options: QueueConfig,
    ) -> Result<OpenQueue> {
        let trace = Trace::get()?;
        options.profiling |= trace.is_some();
        let events = EventAllocator::new();
        let (timeline, tickets) =
            Timeline::new(events.events(), context.health.clone(), rt::reactor()?)?;
        let list = list();
        let queue = Arc::new(Self {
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
            platform: context.platform,
            table: LeaseTable::new(QueueState::new(&timeline, tickets)),
            list_state: TicketCell::new(
                timeline.clone(),
                Some(ListState {
                    list,
                    kernels: KernelCache::of_queue(&timeline),
                    events,
                    in_flight: InFlight::default(),
                    waits: Vec::new(),
                    unfinished: None,
                    last_timed: None,
                }),
            ),
            backlog: Backlog::new(),
            load: Load::new(options.bounds),
            failures: UnseenFailures::default(),
            options,
            timeline,
        });
        register_queue(&queue);
        trace.iter().for_each(|trace| trace.introduce(&queue));
        Ok(OpenQueue(queue))
    }

    /// Notes that other code has the list, and returns its handle.
    pub fn share_list(&self) -> ze_command_list_handle_t {
        self.is_shared.store(true, Relaxed);
        self.raw_list
    }

    /// Whether other code may have left the list's counter behind with a copy or fill (C45).
    #[inline]
    pub fn may_be_miscounted(&self) -> bool {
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
    pub fn lose(&self, panic: &Error) -> Error {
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
                match excess.filter(|_| !timeline.is_lost()) {
                    Some(position) => SyncPoint::at(timeline, position).awaited(None).await,
                    None => return,
                }
            }
        };
        either(eased, self.lost()).await;
    }

    /// Resolves only if the context is lost, as does any wait for a position that is never submitted.
    async fn lost(&self) {
        SyncPoint::at(&self.timeline, u64::MAX).complete().await;
    }

    /// Waits for the last command, and then releases the list and the events.
    async fn close(self: Arc<Self>) {
        let mut ticket = self.table.lock().state.tickets.issue(1);
        let end = ticket.next();
        SyncPoint::at(&self.timeline, end - 1).passed().await;
        unregister_queue(&self);
        let Some(list_state) = self.list_state.with(&mut ticket, Option::take) else {
            return;
        };
        if self.timeline.is_lost() {
            return std::mem::forget(list_state);
        }
        // Another queue may still wait for one of the events, and resets it afterwards. Intel's
        // driver then writes to the list that signalled it, so the list stays until then (C46).
        let (platform, list, unpinned) = (
            self.platform,
            list_state.list,
            Promise::new(HostSignal::Runtime),
        );
        let released = unpinned.point().passed();
        list_state.events.close(move |events| {
            platform.spawn(async { drop((list, events)) }).detach();
            unpinned.resolve(Ok(()));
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

/// The right to enqueue on a queue. Once it is dropped, the queue drains and releases its handles.
pub(crate) struct OpenQueue(Arc<QueueInner>);

impl Deref for OpenQueue {
    type Target = Arc<QueueInner>;

    #[inline]
    fn deref(&self) -> &Arc<QueueInner> {
        &self.0
    }
}

impl Drop for OpenQueue {
    fn drop(&mut self) {
        self.0.platform.spawn(self.0.clone().close()).detach();
    }
}
