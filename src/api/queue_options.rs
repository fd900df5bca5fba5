//! The options of a queue.

use std::sync::Arc;

use level_zero_sys::*;

use crate::device::DeviceInner;
use crate::error::{Error, Result};
use crate::info::Feature;
use crate::queue::{Bounds, QueueConfig};

/// How a device weighs one queue's work against that of others. It is a hint.
///
/// ```
/// # use async_ze::*;
/// # let device = async_ze::Device::best()?;
/// let urgent = device.queue_with(QueueOptions::new().priority(Priority::High))?;
/// # Ok::<(), async_ze::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Priority {
    /// Behind others.
    Low,
    /// Like others.
    #[default]
    Normal,
    /// Ahead of others.
    High,
}

/// The kind of engine that a queue runs on.
///
/// ```
/// # use async_ze::*;
/// # let device = async_ze::Device::best()?;
/// let has_one = device.info().supports(Feature::CopyEngine);
/// let engine = if has_one { Engine::Copy } else { Engine::Compute };
/// let uploads = device.queue_with(QueueOptions::new().engine(engine))?;
/// # Ok::<(), async_ze::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Engine {
    /// Runs every command.
    #[default]
    Compute,
    /// Copies while the compute engines work. It runs no launch and no replay.
    Copy,
}

/// How a [`Queue`](crate::Queue) is made.
///
/// ```
/// # use async_ze::{Device, Priority, QueueOptions};
/// let options = QueueOptions::new().priority(Priority::High).profiling(true);
/// let queue = Device::best()?.queue_with(options)?;
/// # Ok::<(), async_ze::Error>(())
/// ```
#[doc(alias = "property_list")]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[must_use]
pub struct QueueOptions {
    priority: Priority,
    engine: Engine,
    index: u32,
    profiling: bool,
    bounds: Bounds,
    label: Option<Arc<str>>,
}

impl QueueOptions {
    /// The first compute engine, normal priority, and no profiling.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives the queue a name for errors, traces and [snapshots](crate::Snapshot).
    pub fn label(mut self, label: &str) -> Self {
        self.label = Some(label.into());
        self
    }

    /// Sets the priority.
    pub fn priority(self, priority: Priority) -> Self {
        Self { priority, ..self }
    }

    /// Sets the kind of engine.
    pub fn engine(self, engine: Engine) -> Self {
        Self { engine, ..self }
    }

    /// Sets which of the [engines](crate::QueueGroup::engines) of that kind the queue runs on.
    pub fn index(self, index: u32) -> Self {
        Self { index, ..self }
    }

    /// Sets whether the queue's events have a [timing](crate::Event::timing).
    #[doc(alias = "enable_profiling")]
    pub fn profiling(self, profiling: bool) -> Self {
        Self { profiling, ..self }
    }

    /// Sets how many commands the backlog may hold; 2²⁰ by default. The backlog has the commands that
    /// could not be given to the driver yet. When it is full, an enqueue fails with `QueueFull`. An
    /// empty backlog always takes one command.
    pub fn backlog_commands(mut self, commands: usize) -> Self {
        self.bounds.commands = commands;
        self
    }

    /// Sets how many bytes of data the commands in the backlog may own; 1 GiB by default. A backlog
    /// that holds less takes a command of any size. This also sets how much dropped memory
    /// [`ready`](crate::Queue::ready) tolerates.
    pub fn backlog_bytes(mut self, bytes: usize) -> Self {
        self.bounds.bytes = bytes;
        self
    }

    pub(super) fn raw_priority(&self) -> ze_command_queue_priority_t {
        match self.priority {
            Priority::Low => ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_LOW,
            Priority::Normal => ZE_COMMAND_QUEUE_PRIORITY_NORMAL,
            Priority::High => ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_HIGH,
        }
    }

    /// The ordinal and index of the engine (C19: both must be among those that the device reports).
    pub(super) fn place_on(&self, device: &DeviceInner) -> Result<(u32, u32)> {
        let (info, index) = (device.info(), self.index);
        let ordinal = match self.engine {
            Engine::Compute => device.compute as usize,
            Engine::Copy => {
                info.require(Feature::CopyEngine)?;
                let groups = info.queue_groups.iter();
                groups
                    .take_while(|group| group.computes || !group.copies)
                    .count()
            }
        };
        let (name, kind, engines) = (info.name(), self.engine, info.queue_groups[ordinal].engines);
        if index >= engines {
            return Err(Error::invalid(format_args!(
                "the index is {index}, and {name} has {engines} {kind:?} engines"
            )));
        }
        Ok((ordinal as u32, index))
    }

    pub(super) fn for_queue(&self, device: &DeviceInner, ordinal: u32) -> Result<QueueConfig> {
        let unknown = || Error::invalid(format_args!("the device has no queue group {ordinal}"));
        let engines = device.info().queue_groups.get(ordinal as usize);
        Ok(QueueConfig {
            engines: *engines.ok_or_else(unknown)?,
            replays: ordinal == device.compute,
            profiling: self.profiling,
            bounds: self.bounds,
            device: device.ze.clone(),
            label: self.label.clone(),
            is_internal: false,
        })
    }
}
