//! Command buffers, and making changed ones.

use std::fmt;
use std::sync::Arc;

use super::{Args, Device, Kernel, Step};
use crate::command::{Grid, KeptLaunch};
use crate::error::{Error, Result};
use crate::replay::Recording;

/// Recorded commands, for [`Queue::replay`](crate::Queue::replay).
///
/// It never changes, so tasks can share one. An update makes another, and leaves this one and its
/// replays in flight as they were. If the update is refused, replaying the result fails with the
/// reason, until a later update puts that step right.
#[derive(Clone)]
pub struct CommandBuffer {
    pub(super) recording: Arc<Recording>,
}

impl CommandBuffer {
    /// This, with other arguments for a launch.
    #[must_use = "the update is in the returned command buffer"]
    pub fn with<A: Args>(&self, step: &Step<A>, args: A::Values<'_>) -> Self {
        self.updated(step, |old| {
            A::pass(&args, |arguments| {
                KeptLaunch::new(&old.kernel, old.grid(), arguments.iter().copied())
            })
        })
    }

    /// This, with another grid, group or offset for a launch.
    #[must_use = "the update is in the returned command buffer"]
    pub fn with_grid<A: Args>(&self, step: &Step<A>, grid: impl Into<Grid>) -> Self {
        self.updated(step, |old| {
            KeptLaunch::new(&old.kernel, grid.into(), old.arguments())
        })
    }

    /// This, with another kernel of the same signature for a launch.
    #[must_use = "the update is in the returned command buffer"]
    pub fn with_kernel<A: Args>(&self, step: &Step<A>, kernel: &Kernel<A>) -> Self {
        self.updated(step, |old| {
            KeptLaunch::new(&kernel.bound, old.grid(), old.arguments())
        })
    }

    /// The same commands for other devices, of any platform.
    ///
    /// As many devices as it [has](Self::devices) take their places by position. One takes
    /// everything. Among any other number, independent branches are spread so as to balance the work
    /// and to keep data where it is.
    ///
    /// # Errors
    ///
    /// `InvalidArgument` without any device, and the error of a step that a device can't run.
    pub fn remap(&self, devices: &[&Device]) -> impl Future<Output = Result<Self>> + Send + use<> {
        let (recording, devices) = (
            self.recording.clone(),
            devices
                .iter()
                .map(|device| device.inner.clone())
                .collect::<Vec<_>>(),
        );
        devices
            .first()
            .unwrap_or(&recording.devices[0])
            .platform()
            .run(async move {
                recording
                    .remap(devices)
                    .await
                    .map(Self::new)
                    .map_err(|error| error.during("remapping"))
            })
    }

    /// The devices whose queues can replay it, in the order in which they were first named.
    pub fn devices(&self) -> Vec<Device> {
        self.recording
            .devices
            .iter()
            .map(|device| Device {
                inner: device.clone(),
            })
            .collect()
    }

    /// The device that runs a step, or `None` for a step of another recording.
    pub fn device_of<A>(&self, step: &Step<A>) -> Option<Device> {
        let placed = self
            .recording
            .steps
            .get(step.indices().start)
            .filter(|_| step.recording == self.recording.id)?;
        Some(Device {
            inner: self.recording.devices[placed.device_index].clone(),
        })
    }

    /// Its steps and their dependencies, grouped by device, for Graphviz's `dot`.
    pub fn to_dot(&self) -> String {
        self.recording.to_dot()
    }

    pub(super) fn new(recording: Recording) -> Self {
        Self {
            recording: Arc::new(recording),
        }
    }

    fn updated<A>(&self, step: &Step<A>, change: impl FnOnce(&KeptLaunch) -> KeptLaunch) -> Self {
        let (recording, index) = (&self.recording, step.index());
        let wrong = |problem| {
            Error::invalid(format_args!(
                "an update names step {index}, which is {problem}"
            ))
        };
        if step.recording != recording.id {
            return Self::new(recording.refusing(wrong("of another recording")));
        }
        let old = KeptLaunch::of(&**recording.command(index)).filter(|_| step.is_launch);
        Self::new(match old {
            Some(old) => recording.with(index, Arc::new(change(old))),
            None => recording.refusing(wrong("not a launch").at_step(Some(index))),
        })
    }
}

impl fmt::Debug for CommandBuffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "CommandBuffer({} steps on {:?})",
            self.recording.steps.len(),
            self.devices()
        )
    }
}
