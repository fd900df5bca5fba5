//! A queue's immediate command list, with the timeline and the events that track it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use level_zero_sys::ze_command_list_handle_t;

use super::config::QueueConfig;
use crate::encode::{ListWriter, Ring};
use crate::error::{Error, Result};
use crate::rt;
use crate::sched::{
    EventAllocator, Health, InFlight, SyncPoint, Ticket, TicketCell, TicketCounter, Timeline,
};
use crate::ze;

/// What only the holder of the turn may touch.
pub(super) struct ListState {
    pub writer: ListWriter,
    pub events: EventAllocator,
    /// What an append holds that failed after the driver had taken a part of it.
    pub unfinished: Option<InFlight>,
    /// On a profiling queue, the command of the last append.
    pub last_timed: Option<SyncPoint>,
}

pub(crate) struct ImmediateList {
    pub timeline: Arc<Timeline>,
    pub config: QueueConfig,
    /// The engine's ring, if an append can block on it.
    pub(super) ring: Option<Arc<Ring>>,
    raw: ze_command_list_handle_t,
    /// Whether other code has the list too, and so may append between the queue's commands.
    is_shared: AtomicBool,
    /// `None` once the queue is closed.
    state: TicketCell<Option<ListState>>,
}

impl ImmediateList {
    /// Also returns the source of the list's tickets. `list` is called once nothing can fail.
    pub(super) fn new(
        health: Arc<Health>,
        config: QueueConfig,
        list: impl FnOnce() -> ze::List,
    ) -> Result<(Self, TicketCounter)> {
        let events = EventAllocator::new();
        let (timeline, tickets) = Timeline::new(events.events(), health, rt::reactor()?)?;
        // Without the thread, the reactor polls.
        if config.device.prefers_blocking()
            && let Ok(blocker) = rt::blocker()
        {
            // SAFETY: only the processor prefers that.
            unsafe { timeline.block_with(blocker) };
        }
        let list = list();
        let raw = list.raw();
        let state = ListState {
            writer: ListWriter::immediate(list, &timeline, &config.device, &config.engines),
            events,
            unfinished: None,
            last_timed: None,
        };
        let this = Self {
            ring: Ring::of(&config.device, &config.engines),
            raw,
            is_shared: AtomicBool::new(false),
            state: TicketCell::new(timeline.clone(), Some(state)),
            timeline,
            config,
        };
        Ok((this, tickets))
    }

    /// The list's state, for a ticket whose turn it is.
    #[inline(always)]
    pub(super) fn state<'a>(&'a self, ticket: &'a mut Ticket) -> &'a mut ListState {
        (self.state.get(ticket).as_mut()).expect("a queue is closed after its last command")
    }

    /// Takes the state out for good, with the queue's last ticket.
    pub(super) fn take_state(&self, ticket: &mut Ticket) -> Option<ListState> {
        self.state.get(ticket).take()
    }

    /// Notes that other code has the list, and returns its handle.
    pub fn share(&self) -> ze_command_list_handle_t {
        self.is_shared.store(true, Relaxed);
        self.raw
    }

    pub(super) fn is_shared(&self) -> bool {
        self.is_shared.load(Relaxed)
    }

    /// Whether the device can wait for `point` once that is submitted. It can within its context.
    pub(super) fn can_wait_for(&self, point: &SyncPoint) -> bool {
        (point.timeline()).is_some_and(|other| Arc::ptr_eq(other.health(), self.timeline.health()))
    }

    /// Whether the rest of the wait for `point` can be left to the device.
    pub(super) fn has_reached(&self, point: &SyncPoint) -> bool {
        match self.can_wait_for(point) {
            true => point.is_submitted(),
            false => point.has_passed(),
        }
    }

    /// Loses the context because of a panic of the runtime's own, and returns the error of that loss.
    #[cold]
    pub(super) fn lose(&self, panic: &Error) -> Error {
        self.timeline.lose(panic);
        let loss = self.timeline.health().check();
        loss.err().unwrap_or_else(|| panic.clone())
    }

    #[inline(always)]
    pub(super) fn failpoint(&self, name: &'static str) {
        self.timeline.health().failpoints.pass(name);
    }
}
