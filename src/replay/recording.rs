//! One immutable version of a recording: finalising it, updating it and remapping it.

use std::sync::Arc;

use super::closed::ClosedList;
use super::plan::{LazyPlan, Plan};
use super::script::Script;
use super::step::{Placed, enlist, in_step};
use super::{graphviz, placement};
use crate::device::DeviceInner;
use crate::error::{Error, Result};
use crate::queue::Command;

/// The most devices of one recording.
const MOST_DEVICES: usize = 32;

pub(crate) struct Recording {
    /// Every version and remapping keeps this id, so that a `Step` names the same command in all.
    pub id: u64,
    pub(super) label: Option<Arc<str>>,
    pub devices: Arc<[Arc<DeviceInner>]>,
    pub steps: Arc<[Placed]>,
    pub(super) script: Script,
    plan: Arc<LazyPlan>,
    /// The error of an update that named no launch of this recording.
    stray_update: Option<Error>,
}

impl Recording {
    /// Checks and plans the commands, and builds a closed list for each segment. Only for the pool.
    pub async fn finalise(
        (id, label): (u64, Option<Arc<str>>),
        devices: Vec<Arc<DeviceInner>>,
        steps: Vec<Placed>,
        commands: Vec<Arc<dyn Command>>,
    ) -> Result<Self> {
        if devices.len() > MOST_DEVICES {
            return Err(Error::invalid(format_args!(
                "a recording spans at most {MOST_DEVICES} devices"
            )));
        }
        devices.iter().try_for_each(|device| device.check())?;
        for (index, (command, placed)) in commands.iter().zip(&steps).enumerate() {
            let device = &devices[placed.device_index];
            command
                .check_on(device, device.compute_engines())
                .map_err(in_step(index, &**command))?;
        }
        let recording = Self {
            id,
            label,
            devices: devices.into(),
            steps: steps.into(),
            script: Script::new(commands),
            plan: Arc::default(),
            stray_update: None,
        };
        for segment in recording.plan().segments() {
            segment.prepare(&recording.script).await?;
        }
        Ok(recording)
    }

    /// The recording's plan. After an update of buffers, the first call takes time linear in the steps.
    pub(super) fn plan(&self) -> &Plan {
        match self.plan.get() {
            Some(plan) => plan,
            None => self.plan.make(&self.devices, &self.steps, &self.script),
        }
    }

    /// Checks the arguments of a command that is being recorded as step `index`.
    pub fn check_step(index: usize, command: &dyn Command) -> Result<()> {
        command.check().map_err(in_step(index, command))
    }

    pub fn command(&self, index: usize) -> &Arc<dyn Command> {
        self.script.get(index)
    }

    /// Fails if an update of this version was refused.
    pub fn check(&self) -> Result<()> {
        (self.stray_update.as_ref())
            .or(self.script.refusal())
            .map_or(Ok(()), |error| Err(error.clone()))
    }

    /// The version in which step `index` is `command`.
    pub fn with(&self, index: usize, command: Arc<dyn Command>) -> Self {
        let device = &self.devices[self.steps[index].device_index];
        let verdict = command
            .check()
            .and_then(|()| command.check_on(device, device.compute_engines()));
        let refusal = verdict.map_err(in_step(index, &*command)).err();
        let plan = if Plan::is_indifferent(&**self.command(index), &*command) {
            self.plan.clone()
        } else {
            Arc::new(self.plan.successor())
        };
        self.version(self.script.with(index, command, refusal), plan)
    }

    /// The version whose replay fails with `error`.
    pub fn refusing(&self, error: Error) -> Self {
        Self {
            stray_update: Some(error),
            ..self.version(self.script.clone(), self.plan.clone())
        }
    }

    fn version(&self, script: Script, plan: Arc<LazyPlan>) -> Self {
        Self {
            id: self.id,
            label: self.label.clone(),
            devices: self.devices.clone(),
            steps: self.steps.clone(),
            script,
            plan,
            stray_update: self.stray_update.clone(),
        }
    }

    pub fn to_dot(&self) -> String {
        graphviz::to_dot(
            self.label.as_deref(),
            &self.devices,
            &self.steps,
            &self.script,
        )
    }

    /// A closed list of all the steps that is the caller's alone. Only for the pool.
    pub async fn export(&self) -> Result<ClosedList> {
        self.check()?;
        let segment = self.plan().only_segment().ok_or_else(|| {
            Error::unsupported("only a recording with steps on exactly one device is one list")
        })?;
        let mut closed = segment.record(&self.script, false).await?;
        // No hazards name the caller's runs, so the list itself keeps what they use.
        closed.commands = self.script.iter().cloned().collect();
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
        Self::finalise(
            (self.id, self.label.clone()),
            devices,
            steps,
            self.script.iter().cloned().collect(),
        )
        .await
    }
}
