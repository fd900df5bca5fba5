//! The steps of a recording that run on one device as one closed list, and the few such lists.
//!
//! A list is never submitted or changed while a run of it is in flight (C18: submitting a list may
//! patch it). So a replay takes an idle list when it has the turn. If there is none, it records
//! another while there are few, and otherwise waits.

use std::mem::take;
use std::sync::Arc;

use level_zero_sys::ze_command_list_handle_t;

use super::closed::{ClosedList, ListEntry, ListLayout};
use super::script::Script;
use super::step::in_step;
use super::timing::{append_step, timer};
use crate::device::DeviceInner;
use crate::encode::{Encoder, FaultSlot};
use crate::error::Result;
use crate::info::Feature;
use crate::queue::{SubmitGuard, prepare};
use crate::sched::{DeviceOwned, ListPool, SyncPoint, WINDOW};

/// A segment keeps as many lists as hold about this many steps together, within the range `LISTS`.
/// Short lists end too quickly for two of them to keep a device busy.
const STEPS_AHEAD: usize = 2048;
const LISTS: std::ops::RangeInclusive<usize> = 2..=16;
/// A very short segment keeps more lists, up to this many, so that its replays get as far ahead of
/// the device as single launches do. Each wait for a list wakes two threads, which on a processor
/// take their time from the kernels.
const MOST_LISTS: usize = 64;
/// The most steps that an enqueue changes in a list. More are left to the pool.
const QUICK_CHANGES: usize = 64;

pub(super) struct Segment {
    pub device: Arc<DeviceInner>,
    layout: ListLayout,
    prints: bool,
    /// Whether the device can replay closed lists (C17: that takes an extension or API 1.16).
    /// Otherwise the steps are appended one by one.
    has_lists: bool,
    lists: ListPool<Box<ClosedList>>,
}

impl Segment {
    pub fn new(device: Arc<DeviceInner>, entries: Vec<ListEntry>, prints: bool) -> Self {
        Self {
            has_lists: device.info().supports(Feature::ListReplay),
            device,
            layout: ListLayout::new(entries),
            prints,
            lists: ListPool::new(),
        }
    }

    /// Whether this segment's lists can be changed to serve `other`.
    pub fn is_like(&self, other: &Self) -> bool {
        self.device.id == other.device.id
            && self.prints == other.prints
            && self.layout.entries == other.layout.entries
    }

    /// How many of a queue's positions a replay takes.
    pub fn positions(&self) -> u64 {
        if self.has_lists {
            1 + u64::from(self.prints)
        } else {
            self.layout.steps.len().max(1) as u64
        }
    }

    /// Prepares the steps and records a list, so that the first replay need not.
    pub async fn prepare(&self, script: &Script) -> Result<()> {
        self.prepare_steps(script, &self.layout.steps).await?;
        if self.has_lists {
            self.lists.put(
                Box::new(ClosedList::record(&self.device, &self.layout, script, false).await?),
                None,
            );
        }
        Ok(())
    }

    async fn prepare_steps(&self, script: &Script, steps: &[usize]) -> Result<()> {
        for &step in steps {
            let command = script.lowered(step);
            let command = &**command;
            prepare(command, &self.device, self.device.compute_engines())
                .await
                .map_err(in_step(step, command))?;
            let allocations: Vec<_> = command.uses().iter().map(|used| used.allocation).collect();
            for allocation in allocations {
                allocation
                    .make_resident(&self.device)
                    .await
                    .map_err(in_step(step, command))?;
            }
        }
        Ok(())
    }

    /// An idle list, by preference one that holds `script` already.
    fn take_idle(&self, script: &Script, timed: bool) -> Option<Box<ClosedList>> {
        self.lists.take(|closed| {
            (closed.is_for(script, timed) && closed.fixed == script.fixed)
                .then(|| (!closed.is_spoilt, closed.held.is(script)))
        })
    }

    /// Replays from an enqueue, if an idle list needs little or no change. The steps' times go to
    /// the profile of `timed`.
    ///
    /// # Safety
    ///
    /// All that the steps use is ordered before the guard's command, and outlives it.
    #[inline(always)]
    pub unsafe fn try_replay(
        &self,
        script: &Script,
        guard: &mut SubmitGuard<'_>,
        timed: Option<&SyncPoint>,
    ) -> Result<bool> {
        if self.prints {
            return Ok(false);
        }
        let unchanged = |closed: &ClosedList| {
            let holds = closed.is_for(script, false) && closed.held.is(script) && !closed.is_spoilt;
            holds.then(|| (closed.writer.list.raw(), closed.writer.faults.armed))
        };
        if timed.is_none()
            && let Some((list, record)) =
                self.lists.claim(guard.point(), |closed| unchanged(closed))
        {
            // SAFETY: the list is claimed for this command, which has only one position.
            guard.append_or_unwind(|encoder| unsafe { append_list(encoder, list, record) })?;
            return Ok(true);
        }
        self.try_other_list(script, guard, timed)
    }

    /// Replays an idle list that is timed, has to be changed, or has yet to be retired.
    #[inline(never)]
    fn try_other_list(
        &self,
        script: &Script,
        guard: &mut SubmitGuard<'_>,
        timed: Option<&SyncPoint>,
    ) -> Result<bool> {
        let Some(mut closed) = self.take_idle(script, timed.is_some()) else {
            return Ok(false);
        };
        if closed.held.is(script) && !closed.is_spoilt {
            return self.submit(closed, guard, timed).map(|()| true);
        }
        let is_quick = |step: &usize| {
            let command = script.lowered(*step);
            command.is_quick(&self.device)
                && command
                    .uses()
                    .iter()
                    .all(|used| used.allocation.is_resident(&self.device))
        };
        let mut changed = closed.held.differences(script, QUICK_CHANGES);
        let is_close = changed.len() <= QUICK_CHANGES;
        changed.retain(|step| self.layout.steps.binary_search(step).is_ok());
        match if is_close && changed.iter().all(is_quick) {
            closed.update(&self.layout, script, &changed)
        } else {
            Ok(false)
        } {
            Ok(true) => self.submit(closed, guard, timed).map(|()| true),
            declined => {
                self.lists.put(closed, None);
                declined
            }
        }
    }

    /// Replays from the feeder.
    ///
    /// # Safety
    ///
    /// As for [`try_replay`](Self::try_replay).
    pub async unsafe fn replay(
        &self,
        script: &Script,
        guard: &mut SubmitGuard<'_>,
        timed: Option<&SyncPoint>,
    ) -> Result<()> {
        if !self.has_lists {
            return self.append_each(script, guard, timed).await;
        }
        guard.room().await?;
        let closed = self.obtain(script, timed.is_some()).await?;
        self.submit(closed, guard, timed)?;
        if self.prints {
            guard.passed(guard.position() - 1).await?;
            guard.flush_output()?;
        }
        Ok(())
    }

    /// An idle list that holds `script`.
    async fn obtain(&self, script: &Script, timed: bool) -> Result<Box<ClosedList>> {
        let steps = self.layout.entries.len();
        let most = ((STEPS_AHEAD / steps).clamp(*LISTS.start(), *LISTS.end()))
            .max((WINDOW as usize / steps).min(MOST_LISTS));
        loop {
            self.device.context.health.check()?;
            if let Some(mut closed) = self.take_idle(script, timed) {
                let mut changed = closed.held.differences(script, usize::MAX);
                changed.retain(|step| self.layout.steps.binary_search(step).is_ok());
                self.prepare_steps(script, &changed).await?;
                if closed.update(&self.layout, script, &changed)? {
                    return Ok(closed);
                }
                break;
            }
            // Lists whose copies and fills have other buffers are kept for those, while there are few.
            let is_other =
                |closed: &ClosedList| closed.is_for(script, timed) && closed.fixed != script.fixed;
            match self.lists.runs(|closed| closed.is_for(script, timed)) {
                (count, Some(oldest)) if count >= most => {
                    if self
                        .lists
                        .take(|closed| is_other(closed).then_some(()))
                        .is_some()
                    {
                        break;
                    }
                    oldest.passed().await;
                }
                _ => break,
            }
        }
        self.record(script, timed).await.map(Box::new)
    }

    pub async fn record(&self, script: &Script, timed: bool) -> Result<ClosedList> {
        self.prepare_steps(script, &self.layout.steps).await?;
        ClosedList::record(&self.device, &self.layout, script, timed).await
    }

    fn submit(
        &self,
        closed: Box<ClosedList>,
        guard: &mut SubmitGuard<'_>,
        timed: Option<&SyncPoint>,
    ) -> Result<()> {
        // A list's fault record is read at the replay's last position.
        let record = closed.writer.faults.armed;
        let run = match record {
            Some(_) => guard.point().clone(),
            None => guard.point().moved_to(guard.position()),
        };
        let result = guard.append(|encoder| {
            if let Some(timed) = timed {
                let (timer, events) = (timer(&self.device, timed), closed.events.clone());
                let steps: Vec<_> = self.layout.entries.iter().map(|entry| entry.step).collect();
                encoder.in_flight().on_retire(move |_| {
                    let entries = steps.into_iter().zip(events.iter().flatten());
                    timer(&mut entries.filter_map(|(step, event)| Some((step?, event))))
                });
            }
            // SAFETY: the list is idle, and is put back with this run.
            unsafe { append_list(encoder, closed.writer.list.raw(), record) }
        });
        // The device may have the list even after a failure, whose position passes like any other.
        self.lists.put(closed, Some(run));
        result
    }

    async fn append_each(
        &self,
        script: &Script,
        guard: &mut SubmitGuard<'_>,
        timed: Option<&SyncPoint>,
    ) -> Result<()> {
        self.prepare_steps(script, &self.layout.steps).await?;
        for &step in &self.layout.steps {
            let command = script.lowered(step);
            guard.room_for(command.needs()).await?;
            // SAFETY: the steps have just been prepared, and the replay orders and keeps what they use.
            unsafe { append_step((step, &**command), guard, timed) }
                .map_err(in_step(step, &**command))?;
        }
        Ok(())
    }
}

/// # Safety
///
/// The closed list was idle, owns `record`, and is kept from other use until this run has passed.
#[inline(always)]
unsafe fn append_list(
    encoder: &mut Encoder<'_>,
    closed: ze_command_list_handle_t,
    record: Option<FaultSlot>,
) -> Result<()> {
    if let Some(record) = record {
        // SAFETY: the caller's promise.
        unsafe { record.clear() };
        encoder.faults().armed = Some(record);
    }
    // SAFETY: the caller's promise.
    encoder.append(|list, order| unsafe { list.replay(closed, order) })
}

impl Drop for Segment {
    fn drop(&mut self) {
        for (mut closed, run) in self.lists.drain() {
            // A list whose run is lost leaks, but its commands need not. The hazards of their
            // allocations name that run, and the list's writer keeps all else that they gave it.
            let (commands, closed) = (take(&mut closed.commands), DeviceOwned::new(closed));
            let release = async move {
                drop(closed.release(SyncPoint::all_passed(run.as_slice()).await));
                drop(commands);
            };
            self.device.platform().spawn(release).detach();
        }
    }
}
