//! One closed list of a segment: recording it, and changing it in place.
//!
//! A chain is an in-order list without events. Branches are ordered by inner events, which have to
//! be reset between runs (C18: inner events keep their state). The list resets them itself, so that
//! a replay costs the host nothing for each step. It does so at its end, or at its start if their
//! timestamps are to be read afterwards.
//!
//! A list keeps none of its launches' buffers alive. The hazards name each of its runs, as they do a
//! launch on a queue, and a list that names a dropped buffer is changed before it runs again.

use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use level_zero_sys::*;
use smallvec::SmallVec;

use super::script::{HeldVersion, Script, fixed_buffers};
use super::step::in_step;
use crate::command::{KeptLaunch, LaunchSettings};
use crate::device::{DeviceInner, PooledBlock};
use crate::encode::{Encoder, Faults, GroupCounts, ListWriter};
use crate::error::{Error, Result};
use crate::info::Feature;
use crate::log::log;
use crate::queue::Command;
use crate::ze::{self, ListKind, Memory, Order, Visibility};

/// How many bytes a join fills. It is a fill because a barrier would hold up all later commands.
const JOIN_BYTES: usize = 4;

/// A command of a closed list.
#[derive(PartialEq)]
pub(super) struct ListEntry {
    /// `None` for a join, which does nothing and stands for all that it waits for.
    pub step: Option<usize>,
    /// The earlier entries that it waits for, in order.
    pub waits: Vec<usize>,
}

/// What all closed lists of one segment have in common.
pub(super) struct ListLayout {
    pub entries: Vec<ListEntry>,
    /// The recording's steps among the entries, in order.
    pub steps: Vec<usize>,
    /// Set once a mutable list has refused one of the kernels, so that plain lists are recorded.
    refuses_mutable: AtomicBool,
}

impl ListLayout {
    pub fn new(entries: Vec<ListEntry>) -> Self {
        Self {
            steps: entries.iter().filter_map(|entry| entry.step).collect(),
            entries,
            refuses_mutable: AtomicBool::new(false),
        }
    }
}

enum HeldStep {
    /// A launch that can change, with its name in the list and what is set in it.
    Changeable(u64, LaunchSettings),
    Launch,
    /// Any other command, with its [`fixed_buffers`].
    Other(Vec<(u64, usize)>),
}

/// A closed list. It is dropped only on the pool, and only while it is idle.
pub(crate) struct ClosedList {
    device: Arc<DeviceInner>,
    kind: ListKind,
    pub writer: ManuallyDrop<ListWriter>,
    /// For each entry, its event if it has one. A timed list has them all, with timestamps.
    pub events: Arc<[Option<ze::Event>]>,
    pub timed: bool,
    /// What the list holds for each step.
    steps: Vec<HeldStep>,
    /// The [`Script::scratch_id`] and the [`Script::fixed`] of every version that the list can hold.
    scratch_id: u64,
    pub(super) fixed: u64,
    pub(super) held: HeldVersion,
    /// The commands that are not launches, which the list keeps alive but for their parameters.
    pub(super) commands: Vec<Arc<dyn Command>>,
    /// The memory that the joins fill, if there are any.
    scratch: Option<PooledBlock>,
    /// Whether a change has failed, after which the list is of no use (C39: it may be partly changed).
    pub is_spoilt: bool,
}

/// The changes that launches are recorded to allow.
fn changeable(device: &DeviceInner) -> ze_mutable_command_exp_flags_t {
    let offset = if device.info().supports(Feature::GlobalOffset) {
        ZE_MUTABLE_COMMAND_EXP_FLAG_GLOBAL_OFFSET
    } else {
        0
    };
    let wanted = ZE_MUTABLE_COMMAND_EXP_FLAG_KERNEL_ARGUMENTS
        | ZE_MUTABLE_COMMAND_EXP_FLAG_GROUP_COUNT
        | ZE_MUTABLE_COMMAND_EXP_FLAG_GROUP_SIZE;
    device.ze.mutable & (wanted | offset)
}

/// Whether a mutable list has refused a kernel that needs implicit arguments, as one with calls that
/// are not inlined does. A plain list takes such a kernel (C39: only mutable lists refuse it).
fn is_refused_as_mutable(error: &Error) -> bool {
    error.driver_code() == Some(ZE_RESULT_ERROR_INVALID_KERNEL_ATTRIBUTE_VALUE.0)
}

impl ClosedList {
    /// Records the segment's steps of `script`, which are prepared. This may take long.
    pub(super) async fn record(
        device: &Arc<DeviceInner>,
        layout: &ListLayout,
        script: &Script,
        timed: bool,
    ) -> Result<Self> {
        if changeable(device) != 0 && !layout.refuses_mutable.load(Relaxed) {
            match Self::record_as(device, layout, script, timed, true).await {
                Err(error) if is_refused_as_mutable(&error) => {
                    layout.refuses_mutable.store(true, Relaxed);
                }
                result => return result,
            }
        }
        Self::record_as(device, layout, script, timed, false).await
    }

    async fn record_as(
        device: &Arc<DeviceInner>,
        layout: &ListLayout,
        script: &Script,
        timed: bool,
        mutable: bool,
    ) -> Result<Self> {
        let entries = &layout.entries;
        let is_chain = (entries.iter().enumerate().skip(1))
            .all(|(index, entry)| entry.waits.last() == Some(&(index - 1)));
        let kind = ListKind {
            in_order: is_chain && device.ze.keeps_order,
            mutable,
        };
        let mut signals = vec![timed; entries.len()];
        if !kind.in_order {
            (entries.iter().flat_map(|entry| &entry.waits))
                .for_each(|awaited| signals[*awaited] = true);
        }
        let scratch = match entries.len() - layout.steps.len() {
            0 => None,
            joins => Some(
                device
                    .allocator
                    .take(Memory::Device, joins * JOIN_BYTES, 1)
                    .await?,
            ),
        };
        let faults = match (layout.steps.iter()).any(|step| script.get(*step).is_checked()) {
            true => Faults::for_closed_list(device).await?,
            false => Faults::default(),
        };
        let is_indirect = |step: &&usize| script.get(**step).counter().is_some();
        let group_counts = match layout.steps.iter().filter(is_indirect).count() {
            0 => None,
            launches => Some(GroupCounts::new(device, launches).await?),
        };
        let steps = (layout.steps.first().zip(layout.steps.last()))
            .map_or(0..0, |(first, last)| *first..last + 1);
        let mut events = match signals.iter().filter(|signals| **signals).count() as u32 {
            0 => Vec::new(),
            count => ze::Event::pool(
                &device.context.ze,
                count,
                if timed {
                    Visibility::Timestamps
                } else {
                    Visibility::Device
                },
            )?,
        };
        let mut closed = Self {
            device: device.clone(),
            kind,
            events: signals
                .into_iter()
                .map(|signals| signals.then(|| events.pop()).flatten())
                .collect(),
            writer: ManuallyDrop::new(ListWriter::recorded(device.take_list(kind)?, kind.in_order)),
            timed,
            steps: Vec::with_capacity(layout.steps.len()),
            scratch_id: script.scratch_id(),
            fixed: script.fixed,
            held: HeldVersion::new(steps, script),
            commands: Vec::new(),
            scratch,
            is_spoilt: false,
        };
        closed.writer.faults = faults;
        closed.writer.group_counts = group_counts;
        if timed {
            closed.reset_events()?;
            closed.barrier()?;
        }
        for (index, ListEntry { step, waits }) in entries.iter().enumerate() {
            let waits = if kind.in_order { &[][..] } else { waits };
            match *step {
                Some(step) => closed
                    .append_step(index, waits, (script, step))
                    .map_err(in_step(step, &**script.get(step)))?,
                None => closed.append_join(index, waits)?,
            }
        }
        if !timed && closed.events.iter().any(Option::is_some) {
            closed.barrier()?;
            closed.reset_events()?;
        }
        closed.writer.list.close()?;
        Ok(closed)
    }

    /// Whether the list is timed as asked for, and has the scratch memory of `script`.
    #[inline]
    pub(super) fn is_for(&self, script: &Script, timed: bool) -> bool {
        self.timed == timed && self.scratch_id == script.scratch_id()
    }

    fn reset_events(&mut self) -> Result<()> {
        // SAFETY: the events live as long as the list, and only the list uses them.
        self.events
            .iter()
            .flatten()
            .try_for_each(|event| unsafe { self.writer.list.reset_event(event.raw()) })
    }

    fn barrier(&mut self) -> Result<()> {
        // SAFETY: it names nothing.
        unsafe { self.writer.list.barrier(Order::default()) }
    }

    fn append_step(
        &mut self,
        index: usize,
        waits: &[usize],
        (script, step): (&Script, usize),
    ) -> Result<()> {
        let (entry, command) = (script.entry(step), script.lowered(step));
        let launch = KeptLaunch::of(&**command);
        let id = (launch.is_some_and(|launch| self.kind.mutable && launch.is_changeable()))
            .then(|| self.writer.list.next_command_id(changeable(&self.device)))
            .transpose()?;
        if launch.is_none() {
            self.commands.push(match &entry.template {
                Some(template) => template.command.clone(),
                None => entry.command.clone(),
            });
        }
        self.writer.faults.tag = step as u32;
        // SAFETY: the step is prepared, and each replay of the list orders and keeps what it uses.
        self.append(index, waits, |encoder| unsafe { command.encode(encoder) })?;
        self.steps.push(match (launch, id) {
            (Some(launch), Some(id)) => {
                let settings = LaunchSettings::of(launch, (&self.device, &mut self.writer.kernels));
                HeldStep::Changeable(id, settings?)
            }
            (Some(_), None) => HeldStep::Launch,
            (None, _) => HeldStep::Other(fixed_buffers(entry)),
        });
        Ok(())
    }

    fn append_join(&mut self, index: usize, waits: &[usize]) -> Result<()> {
        let scratch = self
            .scratch
            .as_ref()
            .expect("a list with joins has memory for them");
        let to = scratch
            .address()
            .plus((index - self.steps.len()) * JOIN_BYTES);
        self.append(index, waits, |encoder| {
            // SAFETY: the bytes are this join's own, and live as long as the list.
            encoder.transfer(|list, order| unsafe { list.fill(to, &[0], JOIN_BYTES, order) })
        })
    }

    fn append(
        &mut self,
        index: usize,
        waits: &[usize],
        encode: impl FnOnce(&mut Encoder<'_>) -> Result<()>,
    ) -> Result<()> {
        // SAFETY: the list is the device's, and the events and the writer live as long as it does.
        let mut encoder = unsafe { self.writer.encoder(&self.device, None) };
        for awaited in waits
            .iter()
            .filter_map(|index| self.events[*index].as_ref())
        {
            encoder.wait_for_event(awaited);
        }
        if let Some(event) = &self.events[index] {
            encoder.signal(event);
        }
        encode(&mut encoder)?;
        encoder.finish()
    }

    /// Makes an idle list hold `script`, if the device allows that (C38: its flags say what can
    /// change). `changed` has all of the
    /// segment's steps that differ, and they are prepared.
    pub(super) fn update(
        &mut self,
        layout: &ListLayout,
        script: &Script,
        changed: &[usize],
    ) -> Result<bool> {
        if self.is_spoilt {
            return Ok(false);
        }
        let lowered: SmallVec<[_; 4]> = changed.iter().map(|step| script.lowered(*step)).collect();
        let (mut changes, mut launches) = (Vec::new(), SmallVec::<[_; 4]>::new());
        let ListWriter {
            kernels, faults, ..
        } = &mut *self.writer;
        for (step, command) in changed.iter().zip(&lowered) {
            let index = layout.steps.partition_point(|other| other < step);
            let (id, old, new) = match (&self.steps[index], KeptLaunch::of(&***command)) {
                (HeldStep::Changeable(id, old), Some(new)) => (id, old, new),
                (HeldStep::Other(old), _) if *old == fixed_buffers(script.entry(*step)) => continue,
                _ => return Ok(false),
            };
            faults.tag = *step as u32;
            let allowed = changeable(&self.device);
            let Some(mut own) = old.changes(new, (&self.device, kernels, faults), allowed)? else {
                return Ok(false);
            };
            changes.extend(own.mutations.drain(..).map(|mutation| (*id, mutation)));
            launches.push((index, new, own));
        }
        if !changes.is_empty() {
            // SAFETY: the list is idle, the ids are its own, and the changes were allowed for them.
            let changed = changes
                .iter()
                .try_for_each(|(id, mutation)| unsafe { self.writer.list.mutate(*id, mutation) });
            if let Err(error) = changed.and_then(|()| self.writer.list.close()) {
                log!(debug, "a list is recorded again: {error}");
                self.is_spoilt = true;
                return Ok(false);
            }
        }
        for (index, new, changes) in launches {
            if let HeldStep::Changeable(_, settings) = &mut self.steps[index] {
                settings.set(new, changes);
            }
        }
        self.held.set(script);
        Ok(true)
    }
}

impl Drop for ClosedList {
    fn drop(&mut self) {
        // SAFETY: the list is idle and not used again. It is emptied before what it keeps is dropped.
        unsafe {
            let writer = ManuallyDrop::take(&mut self.writer);
            self.device.give_list(self.kind, writer.list)
        }
    }
}
