//! Recordings: from a list of commands to closed lists, and their replay.
//!
//! A [`Recording`] is an immutable version. Its [`Plan`] holds what follows from the bytes that the
//! commands touch, and is shared by versions that differ only in other arguments. The plan's
//! segments keep the closed lists, each of which is brought up to whichever version is replayed.

mod closed;
mod exact;
mod footprint;
mod graphviz;
mod inference;
mod placement;
mod plan;
mod run;
mod script;
mod segment;

use std::ops::Range;
use std::sync::Arc;

pub(crate) use closed::ClosedList;
pub(crate) use run::Replay;

use self::plan::{LazyPlan, Plan};
use self::script::Script;
use crate::device::DeviceInner;
use crate::error::{Error, Result};
use crate::memory::Labels;
use crate::queue::Command;

/// The most devices of one recording.
const MOST_DEVICES: usize = 32;

/// Where a step runs, and the earlier steps that it was told to follow.
#[derive(Clone)]
pub(crate) struct Placed {
    pub device_index: usize,
    /// The orders that begin with it, those with more followers first.
    pub after: Vec<After>,
}

/// An order that some steps were told to keep.
#[derive(Clone)]
pub(crate) struct After {
    /// The steps to follow, of which there is at least one.
    pub steps: Range<usize>,
    /// How many steps in a row follow them: more than one for a recording within the recording.
    pub followers: usize,
}

pub(crate) struct Recording {
    /// The same for every version and remapping, so that a step names the same command in all.
    pub id: u64,
    label: Option<Arc<str>>,
    pub devices: Arc<[Arc<DeviceInner>]>,
    pub steps: Arc<[Placed]>,
    script: Script,
    plan: Arc<LazyPlan>,
    /// The error of an update that named no launch of this recording.
    stray_update: Option<Error>,
}

fn in_step(index: usize, op: &dyn Command) -> impl Fn(Error) -> Error {
    move |error| error.during(format_args!("step {index}, {op}{}", Labels(&op.uses())))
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
            segment
                .prepare(&recording.script)
                .await
                .inspect_err(|error| segment.device.context.health.notice(error))?;
        }
        Ok(recording)
    }

    /// The first call after an update of buffers takes time linear in the steps.
    #[inline]
    fn plan(&self) -> &Plan {
        match self.plan.get() {
            Some(plan) => plan,
            None => self.plan.make(&self.devices, &self.steps, &self.script),
        }
    }

    /// Checks the arguments of a command that is being recorded as step `index`.
    pub fn check_step(index: usize, op: &dyn Command) -> Result<()> {
        op.check().map_err(in_step(index, op))
    }

    pub fn command(&self, index: usize) -> &Arc<dyn Command> {
        self.script.get(index)
    }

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

    /// A closed list of all the steps that is the caller's alone. Only for the pool.
    pub async fn export(&self) -> Result<ClosedList> {
        self.check()?;
        match &self.plan().nodes[..] {
            [
                plan::Node {
                    task: plan::Task::Segment(segment),
                    ..
                },
            ] => {
                let mut closed = segment.record(&self.script, false).await?;
                // No hazards name the caller's runs, so the list itself keeps what they use.
                closed.commands = self.script.iter().cloned().collect();
                Ok(closed)
            }
            _ => Err(Error::unsupported(
                "only a recording with steps on exactly one device is one list",
            )),
        }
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

/// The index of `device` among `devices`, to which it is added if it is new.
pub(crate) fn enlist(devices: &mut Vec<Arc<DeviceInner>>, device: &Arc<DeviceInner>) -> usize {
    devices
        .iter()
        .position(|other| other.id == device.id)
        .unwrap_or_else(|| {
            devices.push(device.clone());
            devices.len() - 1
        })
}
