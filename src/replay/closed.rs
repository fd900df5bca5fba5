//! One closed list of a segment: recording it, and changing it in place.
//!
//! A chain is an in-order list without events. Branches are ordered by inner events, which the list
//! resets itself, so that a replay costs the host nothing per step (C18): at its end, or at its
//! start if their timestamps are to be read afterwards.

use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use level_zero_sys::*;

use super::in_step;
use super::script::Script;
use super::segment::Segment;
use crate::error::{Error, Result};
use crate::exec::{Encoder, KernelCache, Site};
use crate::info::Feature;
use crate::sched::timeline::Cargo;
use crate::ze::{self, ListKind, Order, Visibility};

/// It is dropped only on the pool, and only while idle.
pub(crate) struct Closed {
    site: Arc<Site>,
    kind: ListKind,
    pub list: ManuallyDrop<ze::List>,
    kernels: KernelCache,
    /// For each step, its event if it has one. A timed list has them all, with timestamps.
    pub events: Arc<[Option<ze::Event>]>,
    pub timed: bool,
    /// For each step, its name in the list if it is a launch that can be changed.
    ids: Vec<Option<u64>>,
    /// The version that it holds, and so keeps alive.
    pub(super) script: Script,
    /// Whether a change failed part of the way (C39).
    pub is_spoilt: bool,
}

/// The changes that launches are recorded to allow.
fn changeable(site: &Site) -> ze_mutable_command_exp_flags_t {
    let offset = if site.info().supports(Feature::GlobalOffset) {
        ZE_MUTABLE_COMMAND_EXP_FLAG_GLOBAL_OFFSET
    } else {
        0
    };
    let wanted = ZE_MUTABLE_COMMAND_EXP_FLAG_KERNEL_ARGUMENTS
        | ZE_MUTABLE_COMMAND_EXP_FLAG_GROUP_COUNT
        | ZE_MUTABLE_COMMAND_EXP_FLAG_GROUP_SIZE;
    site.device.mutable & (wanted | offset)
}

/// Whether a mutable list has refused a kernel that needs implicit arguments, as one with calls that
/// are not inlined does. A plain list takes it (C39).
fn is_refused_as_mutable(error: &Error) -> bool {
    error.driver_code() == Some(ZE_RESULT_ERROR_INVALID_KERNEL_ATTRIBUTE_VALUE.0)
}

impl Closed {
    /// Records the segment's steps of `script`, which are prepared. This may take long.
    pub(super) fn record(segment: &Segment, script: &Script, timed: bool) -> Result<Self> {
        if changeable(&segment.site) != 0 && !segment.refuses_mutable.load(Relaxed) {
            match Self::record_as(segment, script, timed, true) {
                Err(error) if is_refused_as_mutable(&error) => {
                    segment.refuses_mutable.store(true, Relaxed);
                }
                result => return result,
            }
        }
        Self::record_as(segment, script, timed, false)
    }

    fn record_as(segment: &Segment, script: &Script, timed: bool, mutable: bool) -> Result<Self> {
        let site = &segment.site;
        let is_chain = segment
            .waits
            .iter()
            .enumerate()
            .skip(1)
            .all(|(index, waits)| waits.last() == Some(&(index - 1)));
        let kind = ListKind {
            in_order: is_chain && site.device.keeps_order,
            mutable,
        };
        let mut signals = vec![timed; segment.steps.len()];
        if !kind.in_order {
            segment
                .waits
                .iter()
                .flatten()
                .for_each(|awaited| signals[*awaited] = true);
        }
        let mut events = match signals.iter().filter(|signals| **signals).count() as u32 {
            0 => Vec::new(),
            count => ze::Event::pool(
                &site.domain.context,
                count,
                if timed {
                    Visibility::Timestamps
                } else {
                    Visibility::Device
                },
            )?,
        };
        let mut closed = Self {
            site: site.clone(),
            kind,
            events: signals
                .into_iter()
                .map(|signals| signals.then(|| events.pop()).flatten())
                .collect(),
            list: ManuallyDrop::new(site.take_list(kind)?),
            kernels: KernelCache::of_recording(),
            timed,
            ids: Vec::with_capacity(segment.steps.len()),
            script: script.clone(),
            is_spoilt: false,
        };
        if timed {
            closed.reset_events()?;
            closed.barrier()?;
        }
        for (index, step) in segment.steps.iter().enumerate() {
            let waits = if kind.in_order {
                &[][..]
            } else {
                &segment.waits[index]
            };
            closed
                .append(index, *step, waits)
                .map_err(in_step(*step, &**script.get(*step)))?;
        }
        if !timed && closed.events.iter().any(Option::is_some) {
            closed.barrier()?;
            closed.reset_events()?;
        }
        closed.list.close()?;
        Ok(closed)
    }

    fn reset_events(&mut self) -> Result<()> {
        // SAFETY: the events live as long as the list, and only the list uses them.
        self.events
            .iter()
            .flatten()
            .try_for_each(|event| unsafe { self.list.reset_event(event.raw()) })
    }

    fn barrier(&mut self) -> Result<()> {
        // SAFETY: it names nothing.
        unsafe { self.list.barrier(Order::default()) }
    }

    fn append(&mut self, index: usize, step: usize, waits: &[usize]) -> Result<()> {
        let command = self.script.get(step);
        let is_changeable =
            self.kind.mutable && command.as_launch().is_some_and(|launch| !launch.is_empty());
        self.ids.push(
            is_changeable
                .then(|| self.list.next_command_id(changeable(&self.site)))
                .transpose()?,
        );
        let event = |index: &usize| self.events[*index].as_ref().map(ze::Event::raw);
        let mut encoder = Encoder {
            site: &self.site,
            list: &mut self.list,
            kernels: &mut self.kernels,
            // The script keeps all that a command would put here.
            cargo: &mut Cargo::default(),
            in_order: self.kind.in_order,
            waits: &mut waits.iter().filter_map(event).collect(),
            signal: event(&index).unwrap_or_default(),
            signal_after: Default::default(),
            miscounts_transfers: false,
            previous: None,
            appends: 0,
        };
        command.encode(&mut encoder)?;
        encoder.finish()
    }

    /// Makes an idle list hold `script`, whose steps are prepared, if the device allows that (C38).
    pub(super) fn update(&mut self, segment: &Segment, script: &Script) -> Result<bool> {
        if self.is_spoilt {
            return Ok(false);
        }
        if self.script.is(script) {
            return Ok(true);
        }
        let mut changes = Vec::new();
        for step in script.differences(&self.script) {
            let Ok(index) = segment.steps.binary_search(&step) else {
                continue;
            };
            let (Some(id), Some(new), Some(old)) = (
                self.ids[index],
                script.get(step).as_launch(),
                self.script.get(step).as_launch(),
            ) else {
                return Ok(false);
            };
            match new.mutations(old, (&self.site, &mut self.kernels), changeable(&self.site))? {
                Some(mutations) => {
                    changes.extend(mutations.into_iter().map(|mutation| (id, mutation)))
                }
                None => return Ok(false),
            }
        }
        if !changes.is_empty() {
            // SAFETY: the list is idle, the ids are its own, and the changes were allowed for them.
            let changed = changes
                .iter()
                .try_for_each(|(id, mutation)| unsafe { self.list.mutate(*id, mutation) });
            if let Err(error) = changed.and_then(|()| self.list.close()) {
                tracing::debug!("a list is recorded again: {error}");
                self.is_spoilt = true;
                return Ok(false);
            }
        }
        self.script = script.clone();
        Ok(true)
    }
}

impl Drop for Closed {
    fn drop(&mut self) {
        // SAFETY: the list is idle and not used again. It is emptied before what it names is dropped.
        unsafe {
            self.site
                .give_list(self.kind, ManuallyDrop::take(&mut self.list))
        }
    }
}
