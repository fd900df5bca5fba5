//! Events (C4: one thread at a time may query, synchronize or reset one).

use std::sync::Arc;

use level_zero_sys::*;

use super::call::fetch;
use super::{Context, Device, Owned};
use crate::error::{Error, ErrorKind, Result};

/// What the host can learn from an event.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Visibility {
    /// Nothing: the event only orders the commands of one list.
    Device,
    Host,
    /// Also when its command ran.
    Timestamps,
}

pub(crate) struct Event {
    handle: Owned<ze_event_handle_t>,
    /// On a profiling queue of Intel's driver, the event with timestamps that the command itself
    /// signals. A barrier then signals the outer event, which is the one that is polled (C47: a
    /// query of an event with timestamps can block).
    timer: Option<Box<Event>>,
}

impl From<Owned<ze_event_handle_t>> for Event {
    fn from(handle: Owned<ze_event_handle_t>) -> Self {
        Self {
            handle,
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

    /// Creates `count` events for a queue of `device`.
    pub fn for_queue(
        context: &Arc<Context>,
        device: &Device,
        count: u32,
        profiling: bool,
    ) -> Result<Vec<Self>> {
        if !profiling {
            return Self::pool(context, count, Visibility::Host);
        }
        let timers = Self::pool(context, count, Visibility::Timestamps)?;
        if device.intel.is_none() {
            return Ok(timers);
        }
        let mut events = Self::pool(context, count, Visibility::Host)?;
        for (event, timer) in events.iter_mut().zip(timers) {
            event.timer = Some(Box::new(timer));
        }
        Ok(events)
    }

    /// The event that the command itself signals: the timer if there is one, and otherwise this.
    pub fn of_command(&self) -> &Self {
        self.timer.as_deref().unwrap_or(self)
    }

    pub fn raw(&self) -> ze_event_handle_t {
        self.handle.raw
    }

    /// Whether the event is signalled.
    ///
    /// # Safety
    ///
    /// No other thread queries, synchronizes or resets the event meanwhile.
    #[inline]
    pub unsafe fn query(&self) -> Result<bool> {
        // SAFETY: the event is live, and the caller vouches for the rest.
        unsafe { self.handle.table.zeEventQueryStatus(self.raw()) }.ready()
    }

    /// Like a query followed by a [`synchronize`](Self::synchronize). This never blocks (C47: a
    /// query of a pending event with timestamps may).
    ///
    /// # Safety
    ///
    /// As for [`query`](Self::query).
    #[inline]
    pub unsafe fn try_synchronize(&self) -> Result<bool> {
        // SAFETY: the event is live, and the caller vouches for the rest.
        unsafe { self.handle.table.zeEventHostSynchronize(self.raw(), 0) }.ready()
    }

    /// Makes the results of a command visible, once its event is known to be signalled (C7: a query
    /// flushes no cache).
    ///
    /// # Safety
    ///
    /// As for [`query`](Self::query).
    #[inline]
    pub unsafe fn synchronize(&self) -> Result<()> {
        // SAFETY: the caller's promise.
        if unsafe { self.try_synchronize() }? {
            return Ok(());
        }
        let cause = "zeEventHostSynchronize found a signalled event pending";
        Err(Error::new(ErrorKind::Driver, cause))
    }

    /// Makes the event unsignalled.
    ///
    /// # Safety
    ///
    /// As for [`query`](Self::query), and no command is yet to signal the event or to wait for it.
    #[inline(always)]
    pub unsafe fn reset(&self) -> Result<()> {
        // SAFETY: the event is live, and the caller vouches for the rest.
        let reset = |event: &Self| unsafe { event.handle.table.zeEventHostReset(event.raw()) }.ok();
        self.timer.as_deref().map_or(Ok(()), reset)?;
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
