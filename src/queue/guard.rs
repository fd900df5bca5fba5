//! What a command can do while it has the turn: wait for what it follows, and append (rule 3).

use std::sync::Arc;

use super::job::Admission;
use super::list::{ImmediateList, ListState};
use crate::device::DeviceInner;
use crate::diag::time_command;
use crate::encode::{Encoder, FaultSlot, Faults, GroupCounts, ListWriter};
use crate::error::{Error, ErrorKind, Result};
use crate::panics::contain;
use crate::sched::{Dependency, DeviceOwned, EventId, InFlight, STRIKES, SyncPoint, WINDOW};
use crate::ze;

/// Where one command is noted if it turns out to be provisional.
pub(super) trait Ledger: Sync {
    /// Notes the command, whose last position is about to be submitted, and takes its dependencies.
    ///
    /// # Safety
    ///
    /// `record` is the command's own, and is valid until that position has passed.
    unsafe fn note(&self, admission: &mut Admission, record: Option<FaultSlot>);
}

/// What a list must have for a step to be appended to it.
#[derive(Clone, Copy)]
pub(crate) struct Needs {
    pub fault_record: bool,
    pub group_counts: bool,
}

/// A command's hold on its queue's list, from its turn until its last position is submitted.
pub(crate) struct SubmitGuard<'a> {
    pub list: &'a ImmediateList,
    pub device: &'a Arc<DeviceInner>,
    pub(super) admission: &'a mut Admission,
    pub(super) ledger: &'a dyn Ledger,
    /// Whether the command follows one that is undecided, or has left its poison to be decided.
    pub(super) is_provisional: bool,
    /// Whether the caller is the feeder, whose appends may block, and not an enqueue.
    pub(super) may_block: bool,
    /// Whether any part of the command has reached a device.
    pub has_started: bool,
}

impl SubmitGuard<'_> {
    pub fn point(&self) -> &SyncPoint {
        &self.admission.point
    }

    /// The position that the next append takes.
    pub fn position(&self) -> u64 {
        self.admission.ticket.next()
    }

    /// Whether an append can be made now, without blocking.
    pub(super) fn is_clear(&self) -> bool {
        !self.device.ze.driver.may_stall()
            && self.list.timeline.has_room(self.position())
            && self.list.ring.as_ref().is_none_or(|ring| ring.has_room())
    }

    /// Like [`append_or_unwind`](Self::append_or_unwind), for a caller that owns what the device is
    /// given, and so must not unwind. A panic loses the context instead.
    #[inline(always)]
    pub fn append(&mut self, encode: impl FnOnce(&mut Encoder<'_>) -> Result<()>) -> Result<()> {
        contain(|| self.append_or_unwind(encode)).unwrap_or_else(|panic| {
            self.has_started = true;
            Err(self.list.lose(&panic))
        })
    }

    /// Submits the next position with what `encode` appends. The queue must have room for it.
    #[inline(always)]
    pub fn append_or_unwind(
        &mut self,
        encode: impl FnOnce(&mut Encoder<'_>) -> Result<()>,
    ) -> Result<()> {
        let (list, device, position) = (self.list, self.device, self.position());
        let (timeline, admission) = (&list.timeline, &mut *self.admission);
        // An append that blocks holds locks of the driver that other appends need (C48: a full ring
        // blocks the appending thread).
        let stalling = (self.may_block && list.ring.is_some()).then(|| device.ze.driver.stalling());
        let state = list.state(&mut admission.ticket);
        let id = state
            .events
            .take(|count| create_events(list, device, count))?;
        // SAFETY: the event is kept from a reset below, until the device is past this position.
        let mut encoder = unsafe { state.writer.encoder(device, Some((timeline, position - 1))) };
        encoder.signal(state.events.events().event(id));
        if !admission.dependencies.is_empty() {
            encoder.wait_for_each(&mut admission.dependencies, timeline);
        }
        if !device.ze.keeps_order {
            encoder.after_previous();
        }
        if list.config.profiling {
            time_command(
                &admission.point,
                &mut state.last_timed,
                &device.ze,
                encoder.in_flight(),
            );
        }
        // A dependency may have been left out because the context is lost, and not passed.
        let encoded = (timeline.health().check())
            .and_then(|()| encoder.recount(list.is_shared()))
            .and_then(|()| encode(&mut encoder))
            .inspect(|()| list.failpoint("append"))
            .and_then(|()| encoder.finish());
        let appends = encoder.appends();
        self.has_started |= appends > 0;
        if let Some(ring) = &list.ring {
            ring.add(timeline, position, appends);
        }
        drop(stalling);
        if let Err(error) = encoded {
            // SAFETY: the event was taken above, and only an append gives it to the driver.
            unsafe { keep_unfinished(state, id, appends > 0) };
            return Err(error);
        }
        // SAFETY: the event was taken above.
        unsafe { state.events.events().occupy(id, position) };
        let has_resources = timeline.hold(position, &mut state.writer.in_flight);
        let mut is_provisional = false;
        if self.is_provisional || state.writer.faults.armed.is_some() {
            is_provisional = position == admission.point.position();
            if is_provisional {
                let record = state.writer.faults.armed.take();
                // SAFETY: a record is kept for its command until the last position has passed.
                unsafe { self.ledger.note(admission, record) };
            }
        } else if !admission.dependencies.is_empty() {
            admission.dependencies.clear();
        }
        // SAFETY: the position occupies the event, which the encoder's last append signals.
        unsafe { timeline.publish(&mut admission.ticket, id, has_resources, is_provisional) };
        Ok(())
    }

    /// Has the driver print what the finished kernels of closed lists have printed.
    pub fn flush_output(&mut self) -> Result<()> {
        self.writer().list.flush_output()
    }

    /// Whether an enqueue may submit that many positions. An engine's ring is known to have room
    /// only for one.
    pub fn is_clear_for(&self, positions: u64) -> bool {
        let last = self.position() + positions - 1;
        (positions == 1 || self.list.ring.is_none()) && self.list.timeline.has_room(last)
    }

    /// Waits until an append fits into the window and has an event. A full window is left to drain
    /// by half, so that the feeder is woken once for many commands.
    pub async fn room(&mut self) -> Result<()> {
        let (list, device) = (self.list, self.device);
        if !list.timeline.has_room(self.position()) {
            self.passed(self.position() - WINDOW / 2).await?;
        }
        let (ticket, create) = (&mut self.admission.ticket, |count| {
            create_events(list, device, count)
        });
        let reserve = || list.state(ticket).events.reserve(create);
        device.allocator.making_room(reserve).await
    }

    /// Like [`room`](Self::room), and [equips](Self::try_equip) the next step.
    pub async fn room_for(&mut self, needs: Needs) -> Result<()> {
        self.room().await?;
        // SAFETY: there is room, which stays so while the command has the turn.
        while !unsafe { self.try_equip(needs) } {
            if self.writer().faults.has_records() {
                self.writer().group_counts = Some(GroupCounts::new(self.device, 1).await?);
            } else {
                self.writer().faults = Faults::for_queue(self.device).await?;
            }
        }
        Ok(())
    }

    /// Gives the command a fault record and group counts, if its next step `needs` those. Returns `false`
    /// if the queue has yet to allocate them.
    ///
    /// # Safety
    ///
    /// The queue has room for the next position.
    #[inline(always)]
    pub unsafe fn try_equip(&mut self, needs: Needs) -> bool {
        // SAFETY: the caller's promise.
        (!needs.fault_record || unsafe { self.try_fault_record() })
            && (!needs.group_counts || self.writer().group_counts.is_some())
    }

    /// # Safety
    ///
    /// As for [`try_equip`](Self::try_equip).
    #[inline]
    unsafe fn try_fault_record(&mut self) -> bool {
        let (last, timeline) = (self.admission.ticket.last(), &self.list.timeline);
        let faults = &mut self.writer().faults;
        faults.has_records() && {
            // SAFETY: the caller's promise, and the guard has the turn.
            unsafe { faults.begin(timeline, last) };
            true
        }
    }

    #[inline(always)]
    fn writer(&mut self) -> &mut ListWriter {
        &mut self.list.state(&mut self.admission.ticket).writer
    }

    /// Notes a provisional command whose last position is skipped, and returns whether it is one. The
    /// guard must be drained.
    pub(super) fn note_skipped(&mut self) -> bool {
        let record = self.writer().faults.armed.take();
        let has_run = self.list.timeline.passed() + 1 == self.position()
            && self.list.timeline.health().check().is_ok()
            && self.point().failure().is_none();
        let is_provisional = has_run && (self.is_provisional || record.is_some());
        if is_provisional {
            // SAFETY: a record is kept for its command until the last position has passed.
            unsafe { self.ledger.note(self.admission, record) };
        }
        is_provisional
    }

    /// Waits until the device is past `position` of this queue.
    pub async fn passed(&self, position: u64) -> Result<()> {
        let timeline = &self.list.timeline;
        if timeline.passed() < position {
            SyncPoint::at(timeline, position).passed().await;
        }
        timeline.health().check()
    }

    /// Waits until the rest of the wait for each dependency can be left to the device.
    pub(super) async fn meet_dependencies(&self) {
        for Dependency { point, .. } in &self.admission.dependencies {
            match self.list.can_wait_for(point) {
                true => point.submitted().await,
                false => point.passed().await,
            }
        }
    }

    /// Waits until the dependencies and the queue's earlier commands have left the devices, whether
    /// they failed or not.
    pub(super) async fn drain(&self) {
        for Dependency { point, .. } in &self.admission.dependencies {
            point.passed().await;
        }
        self.previous().passed().await;
    }

    /// Waits until all that the command follows is complete, for a command that runs on the host.
    pub async fn settle(&self) -> Result<()> {
        self.drain().await;
        for Dependency { point, .. } in &self.admission.dependencies {
            point.complete().await;
        }
        self.previous().complete().await;
        self.list.timeline.health().check()?;
        (self.admission.dependencies.iter())
            .filter(|dependency| dependency.propagates_failure)
            .try_for_each(|dependency| dependency.point.result().map_err(|error| error.inherited()))
    }

    fn previous(&self) -> SyncPoint {
        SyncPoint::at(&self.list.timeline, self.position() - 1)
    }

    /// Whether `error` is only a lack of memory for a kernel, a list or the like, so that the
    /// command can be tried again.
    #[cold]
    pub(super) fn may_retry(&self, error: &Error) -> bool {
        error.kind() == ErrorKind::OutOfMemory && !self.has_started && !ze::is_from_append(error)
    }

    /// Puts an event behind the part of a failed append that the driver has, if there is such a
    /// part. Without one, nothing would ever show that the device is past it.
    pub(super) fn seal_unfinished(&mut self) {
        let Some(resources) = self.take_unfinished() else {
            return;
        };
        // These leak unless an append succeeds.
        let mut resources = DeviceOwned::new(resources);
        for strikes in 1.. {
            let seal = SyncPoint::at(&self.list.timeline, self.position());
            let Err(error) = self.append(|encoder| encoder.fence()) else {
                let release =
                    async { drop(resources.release(SyncPoint::all_passed(&[seal]).await)) };
                return self.device.platform().spawn(release).detach();
            };
            if let Some(more) = self.take_unfinished() {
                resources.event_refs.extend(more.event_refs);
            }
            if strikes == STRIKES {
                return self.list.timeline.health().lose(&error);
            }
        }
    }

    fn take_unfinished(&mut self) -> Option<InFlight> {
        let ticket = Some(&mut self.admission.ticket).filter(|ticket| !ticket.is_used_up())?;
        self.list.state(ticket).unfinished.take()
    }
}

/// Clears up after an append that failed. If the driver has taken a part of it, that part may name
/// the event and the resources, so they are kept.
///
/// # Safety
///
/// The append took `id` from the events of `state`. Unless `is_partial`, the driver has none of it.
#[cold]
unsafe fn keep_unfinished(state: &mut ListState, id: EventId, is_partial: bool) {
    let resources = std::mem::take(&mut state.writer.in_flight);
    if !is_partial {
        // SAFETY: the caller's promise.
        return unsafe { state.events.put_back(id) };
    }
    let resources = state.unfinished.insert(resources);
    // SAFETY: the caller's promise. `seal_unfinished` keeps the reference until the device is past it.
    resources
        .event_refs
        .push(unsafe { state.events.set_aside(id) });
}

#[cold]
fn create_events(list: &ImmediateList, device: &DeviceInner, count: u32) -> Result<Vec<ze::Event>> {
    let kind = (list.config.profiling, list.is_shared());
    ze::Event::for_queue(&device.context.ze, &device.ze, count, kind)
}
