//! What a recording knows of a step, beside its command.

use std::ops::Range;
use std::sync::Arc;

use crate::device::DeviceInner;
use crate::error::Error;
use crate::memory::Labels;
use crate::queue::Command;

/// Where a step runs, and the earlier steps that it was told to follow.
#[derive(Clone)]
pub(crate) struct Placed {
    /// An index into the recording's devices.
    pub device_index: usize,
    /// The explicit orders whose first follower is this step. Those with more followers come first.
    pub after: Vec<After>,
}

/// An order that `Recorder::after` has asked for.
#[derive(Clone)]
pub(crate) struct After {
    /// The steps to follow, of which there is at least one.
    pub steps: Range<usize>,
    /// How many steps in a row follow them. A nested recording makes that more than one.
    pub followers: usize,
}

/// Returns what adds the step's number and name to an error.
pub(super) fn in_step(index: usize, command: &dyn Command) -> impl Fn(Error) -> Error {
    move |error| {
        error.at_step(Some(index)).during(format_args!(
            "step {index}, {command}{}",
            Labels(&command.uses())
        ))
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
