//! What a command appends itself through, to an immediate list or a recorded one alike.

use std::sync::Arc;

use level_zero_sys::ze_event_handle_t;

use super::kernel_cache::KernelCache;
use super::ring::CROWDED;
use crate::device::DeviceInner;
use crate::error::Result;
use crate::sched::timeline::{InFlight, Timeline};
use crate::ze::{self, Order};

/// Encodes one command: its first append waits, and its last signals.
pub(crate) struct Encoder<'a> {
    pub device: &'a Arc<DeviceInner>,
    pub list: &'a mut ze::List,
    pub kernels: &'a mut KernelCache,
    /// What must be kept until the device is past the command. A recorded list keeps it for good.
    pub in_flight: &'a mut InFlight,
    pub in_order: bool,
    /// Emptied by the first append.
    pub waits: &'a mut Vec<ze_event_handle_t>,
    /// Null for none, and once it has been appended.
    pub signal: ze_event_handle_t,
    /// What a barrier signals after the rest of the command, or null.
    pub signal_after: ze_event_handle_t,
    /// Whether a copy or fill must leave its event to a barrier (C45).
    pub miscounts_transfers: bool,
    /// The queue of an immediate list, and the position before this command's.
    pub previous: Option<(&'a Timeline, u64)>,
    /// How many appends of the command the driver has taken.
    pub appends: u32,
}

impl Encoder<'_> {
    /// Makes the command's last append.
    #[inline(always)]
    pub fn append(
        &mut self,
        append: impl FnOnce(&mut ze::List, &mut KernelCache, Order<'_>) -> Result<()>,
    ) -> Result<()> {
        append(
            self.list,
            self.kernels,
            Order {
                waits: self.waits,
                signal: self.signal,
            },
        )?;
        self.appends += 1;
        self.waits.clear();
        self.signal = ze_event_handle_t::default();
        Ok(())
    }

    /// Makes the command's last append, which is a copy or a fill.
    #[inline]
    pub fn transfer(
        &mut self,
        append: impl FnOnce(&mut ze::List, Order<'_>) -> Result<()>,
    ) -> Result<()> {
        if self.miscounts_transfers && self.signal_after.is_null() {
            self.signal_after = std::mem::take(&mut self.signal);
        }
        self.append(|list, _, order| append(list, order))
    }

    /// Makes an append that the command's next one follows.
    pub fn prepend(
        &mut self,
        append: impl FnOnce(&mut ze::List, Order<'_>) -> Result<()>,
    ) -> Result<()> {
        append(
            self.list,
            Order {
                waits: self.waits,
                ..Order::default()
            },
        )?;
        self.appends += 1;
        self.waits.clear();
        self.fence()
    }

    /// Makes an append that takes no events, between barriers that do.
    pub fn bare(&mut self, append: impl FnOnce(&mut ze::List) -> Result<()>) -> Result<()> {
        if !self.waits.is_empty() {
            // SAFETY: whoever made this encoder keeps the events.
            self.prepend(|list, order| unsafe { list.barrier(order) })?;
        }
        // Nothing tells how many appends a library makes, so it is taken to fill the ring.
        self.appends += CROWDED;
        append(self.list)
    }

    /// Puts all that has been appended before all that will be.
    pub fn fence(&mut self) -> Result<()> {
        if !self.in_order {
            // SAFETY: it names nothing.
            unsafe { self.list.barrier(Order::default()) }?;
            self.appends += 1;
        }
        Ok(())
    }

    /// Also waits for the queue's previous command, if that is still pending. This keeps Intel's
    /// driver from doing a small copy on this thread after blocking for that command (C24).
    pub fn after_previous(&mut self) {
        if let Some((timeline, position)) = self.previous.take() {
            self.wait_for(timeline, position);
        }
    }

    /// Also waits for a submitted position of a queue of this context, if that is still pending.
    pub fn wait_for(&mut self, timeline: &Timeline, position: u64) {
        if let Some(pin) = timeline.pin(position) {
            self.waits.push(pin.event().raw());
            self.in_flight.pins.push(pin);
        }
    }

    /// Keeps `value` until the device is past the command.
    pub fn keep(&mut self, value: impl Send + Sync + 'static) {
        self.in_flight.on_retire(|_| drop(value));
    }

    /// Ends the command. One that had nothing to append still waits and signals.
    #[inline]
    pub fn finish(&mut self) -> Result<()> {
        if !(self.signal.is_null() && self.waits.is_empty()) {
            self.append_barrier()?;
        }
        if !self.signal_after.is_null() {
            self.signal = std::mem::take(&mut self.signal_after);
            self.append_barrier()?;
        }
        Ok(())
    }

    #[cold]
    fn append_barrier(&mut self) -> Result<()> {
        // SAFETY: whoever made this encoder keeps the events.
        self.append(|list, _, order| unsafe { list.barrier(order) })
    }

    /// Has the command signal `event`, after its timer if it has one.
    #[inline]
    pub fn signal(&mut self, event: &ze::Event) {
        self.signal = event.of_command().raw();
        if self.signal != event.raw() {
            self.signal_after = event.raw();
        }
    }

    /// Brings the list's counter up to date, which another's copy or fill may have left behind
    /// (C45). A barrier without an event would be skipped, so the command's own event is reset.
    #[cold]
    pub fn recount(&mut self) -> Result<()> {
        // SAFETY: whoever made this encoder keeps the event, and nothing waits for it yet.
        unsafe { self.list.reset_event(self.signal) }?;
        self.appends += 1;
        Ok(())
    }
}
