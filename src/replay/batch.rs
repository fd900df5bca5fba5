//! Steps that a queue runs once, as one command: a group, or a launch whose kernel is not yet loaded.
//!
//! A batch has no plan and no closed list. Its steps take a position each, in order. All are checked
//! and prepared before the first is appended, so a batch that is refused has changed nothing.

use std::borrow::Cow;
use std::fmt;
use std::sync::{Arc, OnceLock};

use super::exact::{net_uses, role_among, step_among};
use super::labels::Groups;
use super::recorder::{RecorderInner, Unloaded};
use super::scratch::{Layout, QueueScratch, ScratchMemory};
use super::step::in_step;
use super::summary::BatchSummary;
use super::template::Entry;
use super::timing::{append_step, timed};
use crate::command::KeptLaunch;
use crate::device::DeviceInner;
use crate::error::{Error, Result};
use crate::info::QueueGroup;
use crate::memory::{Region, Use, UserRef, Uses};
use crate::module::LazyKernelInner;
use crate::queue::{Command, Cost, Named, NotedUses, SubmitGuard, Summary, prepare};
use crate::rt::BoxFuture;
use crate::sched::{Access, Timeline};

/// The most steps that an enqueue appends. More are left to the feeder.
const QUICK_STEPS: usize = 32;

pub(crate) struct Batch {
    id: u64,
    /// `None` for a single launch, which the batch is named after.
    label: Option<Arc<str>>,
    entries: Vec<Entry>,
    groups: Groups,
    unloaded: Vec<Unloaded>,
    /// The entries with their kernels, once those are loaded. Only a kernel knows which images it writes.
    loaded: OnceLock<Vec<Entry>>,
    scratch: Option<Arc<ScratchMemory>>,
    /// What the steps read as it was before the batch, and what they write.
    footprint: Vec<(Region, Access)>,
    /// Why the batch is refused, with the outputs that it then marks.
    refusal: Option<(Error, Vec<Region>)>,
}

impl Batch {
    /// The recorder's steps as a command for `queue`. The references must outlive the enqueue.
    pub fn new(
        label: &str,
        recorder: RecorderInner,
        (queue, waiting): (&Arc<Timeline>, &QueueScratch),
    ) -> (Self, Vec<UserRef>) {
        let (groups, entries) = (Groups::new(recorder.groups), recorder.entries);
        let mut verdict = (recorder.error).map_or(Ok(()), |error| Err(groups.locate(error)));
        if recorder.steps.iter().any(|step| step.device_index != 0) {
            let cause = "a group on a queue can have steps only on that queue's device";
            verdict = verdict.and(Err(Error::unsupported(cause)));
        }
        let memory = verdict.and_then(|()| {
            let layout = Some(Layout::new(&entries)).filter(|layout| !layout.is_empty());
            let take = |layout| waiting.take(layout, (queue, &recorder.devices[0]));
            layout.map(take).transpose()
        });
        let (memory, refusal) = match memory {
            Ok(memory) => (memory, None),
            Err(error) => (None, Some((error, recorder.outputs))),
        };
        let (scratch, references) = memory.unzip();
        let batch = Self {
            id: recorder.id,
            label: Some(label.into()),
            groups,
            scratch,
            refusal,
            ..Self::of(entries, recorder.unloaded)
        };
        (batch, references.unwrap_or_default())
    }

    /// A launch that names the stand-in of `kernel`.
    pub fn of_unloaded(launch: KeptLaunch, kernel: &Arc<LazyKernelInner>) -> Self {
        let (step, kernel) = (0, kernel.clone());
        Self::of(
            vec![Entry::plain(Arc::new(launch))],
            vec![Unloaded { step, kernel }],
        )
    }

    fn of(entries: Vec<Entry>, unloaded: Vec<Unloaded>) -> Self {
        let own = |used: Use<'_>| {
            let (allocation, range) = (used.allocation.clone(), used.range);
            (Region { allocation, range }, used.access)
        };
        let uses = net_uses(entries.iter().map(|entry| entry.command.uses()));
        let footprint = uses.into_iter().map(own).collect();
        Self {
            id: 0,
            label: None,
            entries,
            groups: Groups::default(),
            unloaded,
            loaded: OnceLock::new(),
            scratch: None,
            footprint,
            refusal: None,
        }
    }

    fn commands(&self) -> impl Iterator<Item = &Arc<dyn Command>> {
        self.entries.iter().map(|entry| &entry.command)
    }

    /// Adds to an error which step it is of, unless the batch is named after that step.
    fn at(&self, step: usize, error: Error) -> Error {
        match self.label {
            Some(_) => (self.groups).locate(in_step(step, &*self.entries[step].command)(error)),
            None => error,
        }
    }

    /// The commands that a device runs for `entries`.
    fn lowered<'a>(&self, entries: &'a [Entry]) -> Vec<Cow<'a, Arc<dyn Command>>> {
        let lower = |entry: &'a Entry| {
            let lowered = self.scratch.as_ref().and_then(|memory| memory.lower(entry));
            lowered.map_or(Cow::Borrowed(&entry.command), Cow::Owned)
        };
        entries.iter().map(lower).collect()
    }

    /// Appends one step. The queue must have room for it, and a fault record if it is checked.
    ///
    /// # Safety
    ///
    /// As for [`Command::submit`], and `command` is the step, lowered and prepared.
    unsafe fn append(
        &self,
        (step, command): (usize, &dyn Command),
        guard: &mut SubmitGuard<'_>,
    ) -> Result<()> {
        let timed = match (&self.label, step) {
            (None, _) => None,
            (_, 0) => timed(guard, self.id, || self.groups.names(self.commands())),
            _ => guard.point().profile().map(|_| guard.point().clone()),
        };
        // SAFETY: the caller's promise. The batch's uses cover those of its steps.
        unsafe { append_step((step, command), guard, timed.as_ref()) }
            .map_err(|error| self.at(step, error))
    }
}

impl fmt::Display for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.label {
            Some(label) => write!(f, "group {label:?}"),
            None => self.entries[0].command.fmt(f),
        }
    }
}

impl Command for Batch {
    fn add_uses<'a>(&'a self, uses: &mut Uses<'a>) {
        uses.extend((self.footprint.iter()).filter_map(|(region, access)| region.used(*access)));
        let slots = self.scratch.iter().flat_map(|memory| &memory.slots);
        uses.extend(slots.map(|allocation| Use {
            allocation,
            range: 0..allocation.len,
            access: Access::Write,
            device: None,
        }));
    }

    fn exact_uses(&self) -> Uses<'_> {
        let entries = self.loaded.get().unwrap_or(&self.entries);
        let mut uses = net_uses(entries.iter().map(|entry| entry.command.exact_uses()));
        let outputs = self.refusal.iter().flat_map(|(_, outputs)| outputs);
        uses.extend(outputs.filter_map(|output| output.used(Access::Write)));
        uses
    }

    fn role_of(&self, used: &Use<'_>) -> Option<String> {
        match self.label {
            Some(_) => role_among(self.commands(), &self.groups, used),
            None => self.entries[0].command.role_of(used),
        }
    }

    fn step_of(&self, used: &Use<'_>) -> Option<usize> {
        (self.label.as_ref()).and_then(|_| step_among(self.commands(), used))
    }

    fn summarize(&self, noted: NotedUses<'_>) -> Arc<dyn Summary> {
        let kernel = |command: &Arc<dyn Command>| Some(KeptLaunch::of(&**command)?.kernel.clone());
        let mut kernels: Vec<_> = self.commands().map(kernel).collect();
        for Unloaded { step, kernel } in &self.unloaded {
            kernels[*step] = kernel.loaded().cloned();
        }
        Arc::new(BatchSummary {
            named: Named::of(self, noted),
            groups: self.label.is_some().then(|| self.groups.clone()),
            kernels,
        })
    }

    fn is_checked(&self) -> bool {
        !self.unloaded.is_empty() || self.commands().any(|command| command.is_checked())
    }

    fn cost(&self) -> Cost {
        let keys = self.commands().map(|command| command.cost().duration_key);
        let regions = self.footprint.iter().map(|(region, _)| region);
        Cost {
            duration_key: keys.fold(0, u32::wrapping_add),
            positions: self.entries.len() as u64,
            host_bytes: (regions.map(|region| region.allocation.initial_bytes())).sum(),
        }
    }

    fn check(&self) -> Result<()> {
        match (&self.refusal, &self.label) {
            (Some((error, _)), _) => Err(error.clone()),
            // A recorder has checked the steps of a group.
            (None, Some(_)) => Ok(()),
            (None, None) => {
                let entry = &self.entries[0];
                let uses = entry.command.uses();
                let placeholder = uses
                    .iter()
                    .find_map(|used| used.allocation.placeholder.as_ref());
                placeholder.map_or(Ok(()), |placeholder| {
                    Err(Error::invalid(placeholder.misuse()))
                })?;
                entry.command.check()
            }
        }
    }

    fn check_on(&self, device: &Arc<DeviceInner>, engines: &QueueGroup) -> Result<()> {
        self.commands().enumerate().try_for_each(|(step, command)| {
            (command.check_on(device, engines)).map_err(|error| self.at(step, error))
        })
    }

    unsafe fn try_submit(&self, guard: &mut SubmitGuard<'_>) -> Result<bool> {
        let is_quick = self.entries.len() <= QUICK_STEPS
            && self.unloaded.is_empty()
            && self.commands().all(|each| each.is_quick(guard.device))
            && guard.is_clear_for(self.entries.len() as u64);
        // SAFETY: the queue has room.
        if !(is_quick && (self.commands()).all(|step| unsafe { guard.try_equip(step.needs()) })) {
            return Ok(false);
        }
        for (step, command) in self.lowered(&self.entries).iter().enumerate() {
            // SAFETY: the caller's promise, and a quick command is prepared.
            unsafe { self.append((step, &***command), guard) }?;
        }
        Ok(true)
    }

    unsafe fn submit<'a>(&'a self, guard: &'a mut SubmitGuard<'_>) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let (device, mut entries) = (guard.device, Cow::Borrowed(&self.entries[..]));
            for unloaded in &self.unloaded {
                let step = unloaded.step;
                let loaded = unloaded.load(&entries[step], device).await;
                entries.to_mut()[step] = loaded.map_err(|error| self.at(step, error))?;
            }
            let commands = self.lowered(match entries {
                Cow::Borrowed(entries) => entries,
                Cow::Owned(entries) => self.loaded.get_or_init(|| entries),
            });
            for (step, command) in commands.iter().enumerate() {
                let prepared = prepare(&***command, device, &guard.list.config.engines).await;
                prepared.map_err(|error| self.at(step, error))?;
            }
            for (step, command) in commands.iter().enumerate() {
                guard.room_for(command.needs()).await?;
                // SAFETY: the caller's promise, and the steps have just been prepared.
                unsafe { self.append((step, &***command), guard) }?;
            }
            Ok(())
        })
    }
}
