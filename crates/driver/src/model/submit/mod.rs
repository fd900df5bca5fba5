//! What immediate lists and queues share: submitting commands to a stream.

mod command;

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use level_zero_sys::*;
use smallvec::SmallVec;

pub use self::command::{Command, CommandOrder, Events, QueueTarget};
use super::context::Context;
use super::device::{Device, QueueGroup};
use super::instance::Kind;
use super::stream::{Action, CommandStream, Packet, Role, Signal};
use super::usage::UsedObjects;
use super::{Result, error, require};
use crate::engine::Priority;

/// The stream of an immediate list or a queue, and the settings that it was made with.
pub struct Submitter {
    pub stream: Arc<CommandStream>,
    context: Arc<Context>,
    pub index: u32,
    pub flags: ze_command_queue_flags_t,
    pub mode: ze_command_queue_mode_t,
    pub priority: ze_command_queue_priority_t,
}

impl Submitter {
    pub fn new(
        context: &Arc<Context>,
        device: &Arc<Device>,
        desc: &ze_command_queue_desc_t,
        owner: Kind,
    ) -> Result<(QueueTarget, Self)> {
        let group = QueueGroup::from_ordinal(desc.ordinal)?;
        require!(desc.index < group.queues(); C19: INVALID_ARGUMENT,
            "the group has {} queues, so none has index {}", group.queues(), desc.index);
        require!(desc.mode.name().is_some(); C44: INVALID_ENUMERATION, "{:?} is unknown", desc.mode);
        let priority = match desc.priority {
            ZE_COMMAND_QUEUE_PRIORITY_NORMAL => Priority::Normal,
            ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_LOW => Priority::Low,
            ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_HIGH => Priority::High,
            other => return Err(error!(C44: INVALID_ENUMERATION, "{other:?} is unknown")),
        };
        let submitter = Self {
            stream: context.stream(device, priority, owner)?,
            context: context.clone(),
            index: desc.index,
            flags: desc.flags,
            mode: desc.mode,
            priority: desc.priority,
        };
        Ok((QueueTarget::new(context, device, group)?, submitter))
    }

    /// Strict mode refuses this while a command is pending. Otherwise it waits for the commands
    /// that have started, as Intel's driver does.
    pub fn destroy(&self) -> Result {
        self.stream.usage.destroy()?;
        self.stream.drain_and_cancel();
        Ok(())
    }

    /// Submits a command of an immediate list.
    ///
    /// # Safety
    ///
    /// The command is [valid](crate::engine#safety).
    #[inline(always)]
    pub unsafe fn run(&self, command: &Command<'_>, events: Events<'_>) -> Result {
        let printer = command.kernel.and_then(|it| it.code.printer.as_ref());
        if let (Some(printer), Some(event)) = (printer, events.signal) {
            event.print_with(printer);
        }
        // SAFETY: the caller's promise.
        unsafe { self.submit(&command.action, events, &command.uses) }?;
        self.finish_if_synchronous()
    }

    /// Turns a command's events into signals, and hands it to the stream. The waits are looked up
    /// before the signal is renewed, since one counter-based event may be both.
    ///
    /// # Safety
    ///
    /// The action is [valid](crate::engine#safety).
    #[inline(always)]
    pub unsafe fn submit(
        &self,
        action: &Action<'_>,
        events: Events<'_>,
        uses: &UsedObjects,
    ) -> Result {
        let mut waits = Waits::new();
        for event in events.waits {
            waits.push(event.current());
        }
        let signal = events.signal.map(|event| event.next());
        let packet = Packet {
            action,
            waits: &waits,
            signal: signal.as_deref(),
            role: Role::Command,
        };
        // SAFETY: the caller's promise.
        unsafe { self.stream.submit(&packet, uses) }
    }

    pub fn finish_if_synchronous(&self) -> Result {
        if self.mode == ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS {
            self.synchronize(None)?;
        }
        Ok(())
    }

    pub fn synchronize(&self, timeout: Option<Duration>) -> Result<bool> {
        let idle = self.stream.synchronize(timeout)?;
        if idle {
            self.context.print();
        }
        Ok(idle)
    }
}

/// The signals that one command waits for.
pub type Waits<'a> = SmallVec<[Cow<'a, Arc<Signal>>; 4]>;
