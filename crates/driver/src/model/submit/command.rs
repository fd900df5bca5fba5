//! A checked command, its events, and where it runs.

use std::sync::Arc;

use crate::model::Result;
use crate::model::context::{Context, ContextRef};
use crate::model::device::{Device, QueueGroup};
use crate::model::event::Event;
use crate::model::program::KernelState;
use crate::model::stream::Action;
use crate::model::usage::UsedObjects;

/// The events of one command.
#[derive(Clone, Copy, Default)]
pub struct Events<'a> {
    pub signal: Option<&'a Arc<Event>>,
    pub waits: &'a [Arc<Event>],
}

impl<'a> Events<'a> {
    pub fn waiting(waits: &'a [Arc<Event>]) -> Self {
        Self {
            signal: None,
            waits,
        }
    }

    pub fn signalling(signal: Option<&'a Arc<Event>>) -> Self {
        Self { signal, waits: &[] }
    }
}

/// How a command is ordered against the others of its list (C16: commands overlap unless the list
/// is in order).
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CommandOrder {
    /// The command waits only for its events.
    Free,
    /// All later commands wait for this one.
    Fence,
    /// The command waits for all earlier ones.
    Last,
    /// The command waits for all earlier ones, and all later ones wait for it.
    Barrier,
}

/// A checked command on its way into a list.
pub struct Command<'a> {
    pub action: Action<'a>,
    pub order: CommandOrder,
    pub uses: UsedObjects,
    /// The kernel, if the command is a launch.
    pub kernel: Option<&'a KernelState>,
    /// The event, if the command resets one.
    pub resets: Option<&'a Arc<Event>>,
}

impl<'a> Command<'a> {
    pub fn new(action: Action<'a>, uses: UsedObjects) -> Self {
        Self {
            action,
            order: CommandOrder::Free,
            uses,
            kernel: None,
            resets: None,
        }
    }
}

/// Where a list's or a queue's commands run.
pub struct QueueTarget {
    pub context: ContextRef,
    pub device: Arc<Device>,
    pub group: QueueGroup,
}

impl QueueTarget {
    pub fn new(context: &Arc<Context>, device: &Arc<Device>, group: QueueGroup) -> Result<Self> {
        context.require_device(device)?;
        Ok(Self {
            context: context.add_child()?,
            device: device.clone(),
            group,
        })
    }
}
