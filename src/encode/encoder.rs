//! The encoder, through which a command appends itself to an immediate or a recorded list.

use std::cmp::Reverse;
use std::sync::Arc;

use level_zero_sys::ze_event_handle_t;

use super::faults::Faults;
use super::group_counts::GroupCounts;
use super::kernel_cache::KernelCache;
use super::ring::CROWDED;
use crate::device::DeviceInner;
use crate::error::Result;
use crate::info::QueueGroup;
use crate::sched::{Dependency, InFlight, Timeline};
use crate::ze::{self, Address, Order};

/// A command list, immediate or recorded, with all that encoding keeps between its commands.
pub(crate) struct ListWriter {
    pub list: ze::List,
    pub kernels: KernelCache,
    pub faults: Faults,
    pub group_counts: Option<GroupCounts>,
    /// What must be kept until the device is past the commands.
    pub in_flight: InFlight,
    /// The events that the next append waits for.
    waits: Vec<ze_event_handle_t>,
    in_order: bool,
    /// Whether a copy or fill must leave its event to a barrier (C45: the event of a small transfer
    /// may be signalled early).
    miscounts_transfers: bool,
}

impl ListWriter {
    /// For the immediate list of the queue that has `timeline`.
    pub fn immediate(
        list: ze::List,
        timeline: &Arc<Timeline>,
        device: &ze::Device,
        engines: &QueueGroup,
    ) -> Self {
        Self {
            kernels: KernelCache::of_queue(timeline),
            miscounts_transfers: (device.intel).is_some_and(|gpu| gpu.miscounts_transfers(engines)),
            ..Self::recorded(list, device.keeps_order)
        }
    }

    /// For a regular list, which keeps what its commands hold until this is dropped.
    pub fn recorded(list: ze::List, in_order: bool) -> Self {
        Self {
            list,
            kernels: KernelCache::of_recording(),
            faults: Faults::default(),
            group_counts: None,
            in_flight: InFlight::default(),
            waits: Vec::new(),
            in_order,
            miscounts_transfers: false,
        }
    }

    /// Starts a command. `previous` is the queue of an immediate list, and the position before the
    /// command's.
    ///
    /// # Safety
    ///
    /// The list is of `device`. The events that the encoder is given, and what it keeps in flight,
    /// stay alive until the device is past every run of the command.
    #[inline(always)]
    pub unsafe fn encoder<'a>(
        &'a mut self,
        device: &'a Arc<DeviceInner>,
        previous: Option<(&'a Timeline, u64)>,
    ) -> Encoder<'a> {
        self.waits.clear();
        Encoder {
            device,
            writer: self,
            signal: Default::default(),
            signal_after: Default::default(),
            previous,
            appends: 0,
        }
    }
}

/// Encodes one command. Its first append waits, and its last signals.
pub(crate) struct Encoder<'a> {
    pub device: &'a Arc<DeviceInner>,
    writer: &'a mut ListWriter,
    /// The event that the last append signals. It is null for none, and once that is made.
    signal: ze_event_handle_t,
    /// The event that a barrier signals after the rest of the command, or null.
    signal_after: ze_event_handle_t,
    previous: Option<(&'a Timeline, u64)>,
    appends: u32,
}

impl Encoder<'_> {
    /// How many appends of the command the driver has taken.
    pub fn appends(&self) -> u32 {
        self.appends
    }

    /// What is kept until the device is past the command.
    pub fn in_flight(&mut self) -> &mut InFlight {
        &mut self.writer.in_flight
    }

    pub fn faults(&mut self) -> &mut Faults {
        &mut self.writer.faults
    }

    /// Where the command, which is an indirect launch, is to have its groups.
    pub fn take_group_counts(&mut self) -> Address {
        let counts = self.writer.group_counts.as_mut();
        (counts.expect("a list has group counts before an indirect launch")).take()
    }

    /// What the command's last append takes. [`appended`](Self::appended) must follow its success.
    #[inline(always)]
    pub fn last_append(&mut self) -> (&mut ze::List, &mut KernelCache, &mut Faults, Order<'_>) {
        let (writer, signal) = (&mut *self.writer, self.signal);
        let waits = &writer.waits;
        (
            &mut writer.list,
            &mut writer.kernels,
            &mut writer.faults,
            Order { waits, signal },
        )
    }

    #[inline(always)]
    pub fn appended(&mut self) {
        self.appends += 1;
        self.writer.waits.clear();
        self.signal = ze_event_handle_t::default();
    }

    /// Makes the command's last append.
    #[inline(always)]
    pub fn append(
        &mut self,
        append: impl FnOnce(&mut ze::List, Order<'_>) -> Result<()>,
    ) -> Result<()> {
        let (list, .., order) = self.last_append();
        append(list, order).map(|()| self.appended())
    }

    /// Makes the command's last append, which is a copy or a fill.
    pub fn transfer(
        &mut self,
        append: impl FnOnce(&mut ze::List, Order<'_>) -> Result<()>,
    ) -> Result<()> {
        self.avoid_miscount();
        self.append(append)
    }

    /// Leaves the command's event to a barrier, where a transfer or an indirect launch that signals one
    /// would upset the list's counter (C45).
    pub fn avoid_miscount(&mut self) {
        if self.writer.miscounts_transfers && self.signal_after.is_null() {
            self.signal_after = std::mem::take(&mut self.signal);
        }
    }

    /// Makes an append that is not the command's last. The next one runs after it.
    pub fn prepend(
        &mut self,
        append: impl FnOnce(&mut ze::List, Order<'_>) -> Result<()>,
    ) -> Result<()> {
        self.before_last(|encoder| encoder.append(append))
    }

    /// Has `encode` make what it takes for the last append, though another is to run after it.
    pub fn before_last(&mut self, encode: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let signal = std::mem::take(&mut self.signal);
        let encoded = encode(self);
        self.signal = signal;
        encoded.and_then(|()| self.fence())
    }

    /// Makes an append that takes no events, between barriers that do.
    pub fn bare(&mut self, append: impl FnOnce(&mut ze::List) -> Result<()>) -> Result<()> {
        if !self.writer.waits.is_empty() {
            // SAFETY: whoever made this encoder keeps the events.
            self.prepend(|list, order| unsafe { list.barrier(order) })?;
        }
        // A library may make any number of appends, so it is assumed to fill the engine's ring.
        self.appends += CROWDED;
        append(&mut self.writer.list)
    }

    /// Makes later appends run after all earlier ones.
    pub fn fence(&mut self) -> Result<()> {
        if !self.writer.in_order {
            // SAFETY: the barrier names no event and no memory.
            unsafe { self.writer.list.barrier(Order::default()) }?;
            self.appends += 1;
        }
        Ok(())
    }

    /// Also waits for the queue's previous command, if that is still pending. This keeps a copy
    /// on the device (C24: Intel's driver may block for that command, and then copy on this thread).
    pub fn after_previous(&mut self) {
        if let Some((timeline, position)) = self.previous.take() {
            self.wait_for(timeline, position);
        }
    }

    /// Also waits for a submitted position of a queue of this context, if that is still pending.
    fn wait_for(&mut self, timeline: &Timeline, position: u64) {
        if let Some(event_ref) = timeline.event_ref(position) {
            self.writer.waits.push(event_ref.event().raw());
            self.writer.in_flight.event_refs.push(event_ref);
        }
    }

    /// Also waits for the newest of these dependencies on each queue but `own`.
    #[inline(never)]
    pub fn wait_for_each(&mut self, dependencies: &mut [Dependency], own: &Arc<Timeline>) {
        let queue = |dependency: &Dependency| dependency.point.timeline().map(Arc::as_ptr);
        dependencies.sort_unstable_by_key(|each| (queue(each), Reverse(each.point.position())));
        for on_one_queue in dependencies.chunk_by(|a, b| queue(a) == queue(b)) {
            let newest = &on_one_queue[0].point;
            if let Some(other) = newest.timeline().filter(|other| !Arc::ptr_eq(other, own)) {
                self.wait_for(other, newest.position());
            }
        }
    }

    /// Also waits for an event that an earlier command of the same list signals.
    pub fn wait_for_event(&mut self, event: &ze::Event) {
        self.writer.waits.push(event.raw());
    }

    /// Keeps `value` until the device is past the command.
    pub fn keep(&mut self, value: impl Send + Sync + 'static) {
        self.writer.in_flight.on_retire(|_| drop(value));
    }

    /// Ends the command. One that had nothing to append still waits and signals.
    #[inline(always)]
    pub fn finish(&mut self) -> Result<()> {
        if !(self.signal.is_null() && self.writer.waits.is_empty()) {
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
        self.append(|list, order| unsafe { list.barrier(order) })
    }

    /// Has the command signal `event`, after its timer if it has one.
    pub fn signal(&mut self, event: &ze::Event) {
        self.signal = event.of_command().raw();
        if self.signal != event.raw() {
            self.signal_after = event.raw();
        }
    }

    /// Brings the list's counter up to date, if the list `is_shared` with other code.
    #[inline(always)]
    pub fn recount(&mut self, is_shared: bool) -> Result<()> {
        if !(self.writer.miscounts_transfers && is_shared) {
            return Ok(());
        }
        // Another's copy or fill may have left the list's counter behind (C45: a small transfer
        // shares its value with the next launch). A barrier without an event would be skipped, so
        // the counter is moved by a reset of the command's own event.
        // SAFETY: whoever made this encoder keeps the event, and nothing waits for it yet.
        unsafe { self.writer.list.reset_event(self.signal) }?;
        self.appends += 1;
        Ok(())
    }
}
