//! Events (C4: one thread at a time may poll or reset one).

use std::sync::Arc;

use level_zero_sys::*;

use super::call::fetch;
use super::{Context, Device, Owned};
use crate::error::Result;

/// What the host can learn from an event.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Visibility {
    /// Nothing: the event only orders the commands of one list.
    Device,
    Host,
    /// Also when its command ran.
    Timestamps,
}

/// How an event is polled and recycled.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Ordinary,
    /// An ordinary event of Intel's driver. It is queried before a wait, which otherwise may flush a
    /// cache behind later commands (C7: a wait makes a postponed flush).
    QueriedFirst,
    /// It takes no reset (C9: the next command that signals it gives it a new value).
    CounterBased,
}

pub(crate) struct Event {
    handle: Owned<ze_event_handle_t>,
    kind: Kind,
    /// On a profiling queue of Intel's driver, the event with timestamps that the command itself
    /// signals. A barrier then signals the outer event, which is the one that is polled (C47: a
    /// query of an event with timestamps can block).
    timer: Option<Box<Event>>,
}

impl From<Owned<ze_event_handle_t>> for Event {
    fn from(handle: Owned<ze_event_handle_t>) -> Self {
        Self {
            handle,
            kind: Kind::Ordinary,
            timer: None,
        }
    }
}

impl Event {
    /// Creates `count` events that every device of the context can use (C6: a pool is not empty,
    /// and lists its devices).
    pub fn pool(context: &Arc<Context>, count: u32, visibility: Visibility) -> Result<Vec<Self>> {
        let (flags, signal, wait) = match visibility {
            Visibility::Device => (0, ZE_EVENT_SCOPE_FLAG_DEVICE, ZE_EVENT_SCOPE_FLAG_DEVICE),
            Visibility::Host => (ZE_EVENT_POOL_FLAG_HOST_VISIBLE, ZE_EVENT_SCOPE_FLAG_HOST, 0),
            Visibility::Timestamps => (
                ZE_EVENT_POOL_FLAG_HOST_VISIBLE | ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP,
                ZE_EVENT_SCOPE_FLAG_HOST,
                0,
            ),
        };
        let driver = context.driver;
        let mut devices: Vec<_> = context.devices.iter().map(|device| device.raw).collect();
        let desc = ze_event_pool_desc_t {
            flags,
            count,
            ..Default::default()
        };
        // SAFETY: the context and its devices are live.
        let pool = Arc::new(context.create(|out| unsafe {
            driver.zeEventPoolCreate(
                context.raw,
                &desc,
                devices.len() as u32,
                devices.as_mut_ptr(),
                out,
            )
        })?);
        let create = |index| {
            let desc = ze_event_desc_t {
                index,
                signal,
                wait,
                ..Default::default()
            };
            // SAFETY: no other thread has the pool yet, and the index is new.
            let handle =
                context.create(|out| unsafe { driver.zeEventCreate(pool.raw, &desc, out) })?;
            Ok(handle.within(pool.clone()).into())
        };
        (0..count).map(create).collect()
    }

    /// Creates `count` events for a queue of `device`. A list that `is_shared` may be out of order.
    pub fn for_queue(
        context: &Arc<Context>,
        device: &Device,
        count: u32,
        (profiling, is_shared): (bool, bool),
    ) -> Result<Vec<Self>> {
        let Some(gpu) = device.intel else {
            return match profiling {
                true => Self::pool(context, count, Visibility::Timestamps),
                false => Self::pool(context, count, Visibility::Host),
            };
        };
        let has_counters = context.driver.api_version >= ZE_API_VERSION_1_15
            && context.driver.api.zeEventCounterBasedCreate.is_some();
        if gpu.converts_events() && has_counters && !(profiling || is_shared) {
            let create = |_| Self::counter_based(context, device);
            return (0..count).map(create).collect();
        }
        let mut timers = match profiling {
            true => Self::pool(context, count, Visibility::Timestamps)?,
            false => Vec::new(),
        };
        let mut events = Self::pool(context, count, Visibility::Host)?;
        for event in &mut events {
            (event.kind, event.timer) = (Kind::QueriedFirst, timers.pop().map(Box::new));
        }
        Ok(events)
    }

    /// Creates an event for the in-order immediate lists of `device`. It is signalled at first.
    fn counter_based(context: &Arc<Context>, device: &Device) -> Result<Self> {
        let desc = ze_event_counter_based_desc_t {
            flags: ZE_EVENT_COUNTER_BASED_FLAG_IMMEDIATE | ZE_EVENT_COUNTER_BASED_FLAG_HOST_VISIBLE,
            signal: ZE_EVENT_SCOPE_FLAG_HOST,
            ..Default::default()
        };
        let (driver, device) = (context.driver, context.member(device));
        // SAFETY: the handles are live, and the descriptor is tagged.
        let handle = context.create(|out| unsafe {
            driver.zeEventCounterBasedCreate(context.raw, device, &desc, out)
        })?;
        Ok(Self {
            kind: Kind::CounterBased,
            ..handle.into()
        })
    }

    /// The event that the command itself signals: the timer if there is one, and otherwise this.
    pub fn of_command(&self) -> &Self {
        self.timer.as_deref().unwrap_or(self)
    }

    pub fn raw(&self) -> ze_event_handle_t {
        self.handle.raw
    }

    /// Returns whether the event is signalled, and if so makes the results and the output of its
    /// command visible (C7: a query alone would not). This never blocks.
    ///
    /// # Safety
    ///
    /// No other thread polls or resets the event meanwhile.
    #[inline(always)]
    pub unsafe fn poll(&self) -> Result<bool> {
        let (table, raw) = (&self.handle.table, self.raw());
        // SAFETY: the event is live, and the caller vouches for the rest.
        unsafe {
            if self.kind == Kind::QueriedFirst && !table.zeEventQueryStatus(raw).ready()? {
                return Ok(false);
            }
            table.zeEventHostSynchronize(raw, 0).ready()
        }
    }

    /// Blocks for up to `nanoseconds`, and returns whether the event is signalled.
    ///
    /// # Safety
    ///
    /// Nobody resets the event meanwhile. If another thread may poll it, it is not a GPU's (C4).
    pub unsafe fn wait(&self, nanoseconds: u64) -> Result<bool> {
        // SAFETY: the event is live, and the caller vouches for the rest.
        unsafe { (self.handle.table).zeEventHostSynchronize(self.raw(), nanoseconds) }.ready()
    }

    /// Makes the event fit for another command.
    ///
    /// # Safety
    ///
    /// As for [`poll`](Self::poll), and no command is yet to signal the event or to wait for it.
    #[inline(always)]
    pub unsafe fn reset(&self) -> Result<()> {
        if self.kind == Kind::CounterBased {
            return Ok(());
        }
        // SAFETY: the event is live, and the caller vouches for the rest.
        let reset = |event: &Self| unsafe { event.handle.table.zeEventHostReset(event.raw()) }.ok();
        if let Some(timer) = &self.timer {
            reset(timer)?;
        }
        reset(self)
    }

    /// The ticks at which the command of a signalled event started and ended (C11: the event's pool
    /// must be made for timestamps).
    ///
    /// # Safety
    ///
    /// The event is signalled, and nobody resets it meanwhile.
    pub unsafe fn timestamps(&self) -> Result<[u64; 2]> {
        let (table, raw) = (&self.handle.table, self.of_command().raw());
        // SAFETY: the event is live, the output is valid, and the caller vouches for the rest.
        let result = fetch(|out| unsafe { table.zeEventQueryKernelTimestamp(raw, out) })?;
        Ok([result.global.kernelStart, result.global.kernelEnd])
    }
}
