//! One immutable version of a recording: finalising it, and remapping it.

use std::sync::Arc;

use super::closed::ClosedList;
use super::labels::Groups;
use super::parameters::{OpenBuffers, Parameters};
use super::plan::Plan;
use super::plans::Plans;
use super::scratch::{Layout, ScratchMemory, ScratchPool};
use super::script::Script;
use super::step::{Placed, enlist, in_step};
use super::template::Entry;
use super::{graphviz, placement};
use crate::device::DeviceInner;
use crate::error::{Error, Result};

/// The most devices of one recording.
const MOST_DEVICES: usize = 32;

pub(crate) struct Recording {
    /// Every version and remapping keeps this id, so that a `Step` names the same command in all.
    pub id: u64,
    pub(super) label: Option<Arc<str>>,
    pub devices: Arc<[Arc<DeviceInner>]>,
    pub steps: Arc<[Placed]>,
    pub(super) groups: Arc<Groups>,
    pub(super) script: Script,
    pub(super) parameters: Option<Parameters>,
    pub(super) scratch: Option<Arc<ScratchPool>>,
    pub(super) plans: Plans,
    /// The error of an update that named no launch or parameter of this recording.
    stray_update: Option<Error>,
}

/// What a recording keeps when it is remapped: its id, its label and the labels of its steps.
type Identity = (u64, Option<Arc<str>>, Arc<Groups>);

impl Recording {
    /// Checks and plans the steps, and builds a closed list for each segment. Only for the pool.
    pub(super) async fn finalise(
        (id, label, groups): Identity,
        devices: Vec<Arc<DeviceInner>>,
        steps: Vec<Placed>,
        entries: Vec<Entry>,
    ) -> Result<Self> {
        if devices.len() > MOST_DEVICES {
            return Err(Error::invalid(format_args!(
                "a recording spans at most {MOST_DEVICES} devices"
            )));
        }
        devices.iter().try_for_each(|device| device.check())?;
        for (index, (Entry { command, .. }, placed)) in entries.iter().zip(&steps).enumerate() {
            let device = &devices[placed.device_index];
            command
                .check_on(device, device.compute_engines())
                .map_err(in_step(index, &**command))?;
        }
        let layout = Some(Layout::new(&entries)).filter(|layout| !layout.is_empty());
        let memory = layout.map(|layout| ScratchMemory::new(&Arc::new(layout), &devices[0]));
        let parameters = Parameters::of(&entries, devices.len());
        let recording = Self {
            id,
            label,
            devices: devices.into(),
            steps: steps.into(),
            groups,
            scratch: (memory.clone()).map(|memory| Arc::new(ScratchPool::new(memory))),
            script: Script::new(entries, memory),
            plans: Plans::new(open_buffers(&parameters)),
            parameters,
            stray_update: None,
        };
        for segment in recording.plan().segments() {
            segment.prepare(&recording.script).await?;
        }
        Ok(recording)
    }

    /// The recording's plan. After an update of buffers, the first call takes time linear in the steps.
    #[inline]
    pub(super) fn plan(&self) -> &Plan {
        self.plans.get(self.open_buffers(), |open, previous| {
            Plan::new(&self.devices, &self.steps, (&self.script, open), previous)
        })
    }

    /// The values of the open buffer parameters, if there are any.
    #[inline]
    pub(super) fn open_buffers(&self) -> Option<&OpenBuffers> {
        open_buffers(&self.parameters)
    }

    /// Fails if an update of this version was refused.
    pub fn check(&self) -> Result<()> {
        (self.stray_update.as_ref())
            .or(self.script.refusal())
            .map_or(Ok(()), |error| Err(self.groups.locate(error.clone())))
    }

    /// Another version with the same plans. If there is a `stray` error, its replays fail with that.
    pub(super) fn version(
        &self,
        script: Script,
        parameters: Option<Parameters>,
        stray: Option<Error>,
    ) -> Self {
        Self {
            id: self.id,
            label: self.label.clone(),
            devices: self.devices.clone(),
            steps: self.steps.clone(),
            groups: self.groups.clone(),
            script,
            parameters,
            scratch: self.scratch.clone(),
            plans: self.plans.clone(),
            stray_update: stray.or_else(|| self.stray_update.clone()),
        }
    }

    pub fn to_dot(&self) -> String {
        let labels = (self.label.as_deref(), &*self.groups);
        graphviz::to_dot(labels, &self.devices, &self.steps, &self.script)
    }

    /// A closed list of all the steps that is the caller's alone. Only for the pool.
    pub async fn export(&self) -> Result<ClosedList> {
        self.check()?;
        let segment = self.plan().only_segment().ok_or_else(|| {
            Error::unsupported("only a recording with steps on exactly one device is one list")
        })?;
        // No hazards name the caller's runs, so the list has its own scratch, and keeps what they use.
        let mut script = self.script.clone();
        script.scratch =
            (script.scratch).map(|old| ScratchMemory::new(&old.layout, &segment.device));
        let mut closed = segment.record(&script, false).await?;
        let lowered = |step| script.lowered(step).into_owned();
        closed.commands = (0..self.steps.len()).map(lowered).collect();
        Ok(closed)
    }

    /// The same commands, finalised for `targets`. Only for the pool.
    pub async fn remap(&self, targets: Vec<Arc<DeviceInner>>) -> Result<Self> {
        self.check()?;
        let device_indices: Vec<_> = match targets.len() {
            0 => return Err(Error::invalid("there are no devices to remap onto")),
            count if count == self.devices.len() => self
                .steps
                .iter()
                .map(|placed| placed.device_index)
                .collect(),
            1 => vec![0; self.steps.len()],
            _ => placement::place(&targets, &self.steps, &self.script).await,
        };
        let mut devices = Vec::new();
        let indices: Vec<_> = targets
            .iter()
            .map(|target| enlist(&mut devices, target))
            .collect();
        let place = |(placed, device_index): (&Placed, usize)| Placed {
            device_index: indices[device_index],
            after: placed.after.clone(),
        };
        let steps = self.steps.iter().zip(device_indices).map(place).collect();
        let identity = (self.id, self.label.clone(), self.groups.clone());
        let entries = self.script.entries().cloned().collect();
        let remapped = Self::finalise(identity, devices, steps, entries).await;
        remapped.map_err(|error| self.groups.locate(error))
    }
}

#[inline]
fn open_buffers(parameters: &Option<Parameters>) -> Option<&OpenBuffers> {
    Some(&*parameters.as_ref()?.open).filter(|open| !open.is_empty())
}
