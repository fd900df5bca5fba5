//! Command lists: the checks that all commands share, and the choice to run or to record.

mod executable;
mod execute;
mod recording;
mod strict;
mod transfer;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use level_zero_sys::*;
use parking_lot::{Mutex, MutexGuard};

pub use self::execute::{check_lists, execute};
pub use self::recording::Recording;
use self::strict::StrictList;
pub use self::transfer::{CopyDirection, RegionDesc};
use super::context::Context;
use super::device::{Device, QueueGroup};
use super::event::Event;
use super::instance::{Header, Kind};
use super::program::KernelState;
use super::stream::{Action, Blocking, LaunchRef};
use super::submit::{Command, CommandOrder, Events, QueueTarget, Submitter};
use super::usage::UsedObjects;
use super::{Result, error, require};
use crate::engine::Address;

#[repr(C)]
pub struct List {
    pub header: Header,
    pub target: QueueTarget,
    pub in_order: bool,
    pub mode: Mode,
    strict: StrictList,
}

pub enum Mode {
    Immediate(Submitter),
    Regular(ze_command_list_flags_t, Box<Mutex<Recording>>),
}

impl List {
    pub fn immediate(
        context: &Arc<Context>,
        device: &Arc<Device>,
        desc: &ze_command_queue_desc_t,
    ) -> Result<Arc<Self>> {
        let (target, submitter) = Submitter::new(context, device, desc, Kind::List)?;
        Ok(Arc::new(Self {
            header: Header::new(Kind::List, context.header.instance),
            target,
            in_order: desc.flags & ZE_COMMAND_QUEUE_FLAG_IN_ORDER != 0,
            mode: Mode::Immediate(submitter),
            strict: StrictList::new(context.header.instance),
        }))
    }

    pub fn regular(
        context: &Arc<Context>,
        device: &Arc<Device>,
        desc: &ze_command_list_desc_t,
        mutable: bool,
    ) -> Result<Arc<Self>> {
        let instance = context.header.instance;
        let group = QueueGroup::from_ordinal(desc.commandQueueGroupOrdinal)?;
        let recording = Box::new(Mutex::new(Recording::new(instance, mutable)));
        Ok(Arc::new(Self {
            header: Header::new(Kind::List, instance),
            target: QueueTarget::new(context, device, group)?,
            in_order: desc.flags & ZE_COMMAND_LIST_FLAG_IN_ORDER != 0,
            mode: Mode::Regular(desc.flags, recording),
            strict: StrictList::new(instance),
        }))
    }

    pub fn destroy(&self) -> Result {
        match &self.mode {
            Mode::Immediate(submitter) => submitter.destroy()?,
            Mode::Regular(_, recording) => recording.lock().usage.destroy()?,
        }
        self.strict.is_destroyed.store(true, Relaxed);
        self.target.context.release();
        Ok(())
    }

    pub fn submitter(&self) -> Result<&Submitter> {
        match &self.mode {
            Mode::Immediate(submitter) => Ok(submitter),
            Mode::Regular(..) => Err(error!(C15: INVALID_ARGUMENT, "the list is not immediate")),
        }
    }

    pub fn recording(&self) -> Result<MutexGuard<'_, Recording>> {
        match &self.mode {
            Mode::Regular(_, recording) => Ok(recording.lock()),
            Mode::Immediate(_) => {
                Err(error!(C15: INVALID_COMMAND_LIST_TYPE, "the list is immediate"))
            }
        }
    }

    /// Checks that this list may signal and wait for the events, and notes that it uses them.
    pub fn check_events(&self, events: Events<'_>, uses: &mut UsedObjects) -> Result {
        self.check_signal(events.signal)?;
        strict::check_events(self, events, uses)
    }

    fn check_signal(&self, event: Option<&Arc<Event>>) -> Result {
        require!(self.in_order || !event.is_some_and(|event| event.is_counter_based());
            C9: INVALID_ARGUMENT, "only an in-order list can signal a counter-based event");
        Ok(())
    }

    /// Runs a command if the list is immediate, and otherwise records it. Every kind of command
    /// comes through here.
    ///
    /// # Safety
    ///
    /// The command is [valid](crate::engine#safety).
    #[inline(always)]
    pub unsafe fn append(&self, command: Command<'_>, events: Events<'_>) -> Result {
        self.check_signal(events.signal)?;
        if self.strict.watches_appends {
            // SAFETY: the caller's promise.
            return unsafe { strict::append(self, command, events) };
        }
        // SAFETY: the caller's promise.
        unsafe { self.run_or_record(&command, events) }
    }

    /// # Safety
    ///
    /// The command is [valid](crate::engine#safety).
    #[inline(always)]
    unsafe fn run_or_record(&self, command: &Command<'_>, events: Events<'_>) -> Result {
        match &self.mode {
            // SAFETY: the caller's promise.
            Mode::Immediate(submitter) => unsafe { submitter.run(command, events) },
            Mode::Regular(_, recording) => recording.lock().push(command, events),
        }
    }

    /// Runs closed lists from this immediate one.
    ///
    /// # Safety
    ///
    /// The lists' commands are [valid](crate::engine#safety).
    pub unsafe fn append_lists(&self, lists: &[Arc<Self>], events: Events<'_>) -> Result {
        let submitter = self.submitter()?;
        let mut uses = UsedObjects::default();
        self.check_events(events, &mut uses)?;
        check_lists(&self.target, lists)?;
        strict::check_run(self, None, events.signal)?;
        let signal = events.signal.map(|event| event.next());
        // SAFETY: the caller's promise.
        unsafe { execute(submitter, lists, events.waits, signal, uses) }
    }

    /// Blocks until this immediate list is idle (`true`) or the timeout ends.
    pub fn synchronize(&self, timeout: Option<Duration>) -> Result<bool> {
        let idle = self.submitter()?.synchronize(timeout)?;
        self.strict.has_barrier.fetch_and(!idle, Relaxed);
        Ok(idle)
    }

    /// Appends a command that does nothing but wait, signal and order others.
    pub fn append_order(&self, order: CommandOrder, events: Events<'_>) -> Result {
        let command = Command::new(Action::Nothing, UsedObjects::default());
        // SAFETY: the command touches no memory.
        unsafe { self.append(Command { order, ..command }, events) }
    }

    pub fn append_reset(&self, event: &Arc<Event>) -> Result {
        let action = Action::Reset(event.ordinary()?.clone());
        let mut command = Command::new(action, UsedObjects::default());
        command.resets = Some(event);
        self.check_events(Events::signalling(Some(event)), &mut command.uses)?;
        // SAFETY: the command touches no memory.
        unsafe { self.append(command, Events::default()) }
    }

    #[inline(always)]
    pub fn check_kernel(&self, kernel: &KernelState) -> Result<UsedObjects> {
        require!(self.target.group == QueueGroup::Compute; C19: INVALID_ARGUMENT,
            "kernels need a list of a compute queue group");
        require!(kernel.code.module.context.serves(&self.target.context); C28: INVALID_ARGUMENT,
            "the kernel belongs to another context");
        kernel.check(&self.target.device)
    }

    /// Checks a launch of `kernel` with its present arguments and sizes, and makes it a command.
    #[inline(always)]
    pub fn launch<'a>(&self, kernel: &'a KernelState) -> Result<Command<'a>> {
        let uses = self.check_kernel(kernel)?;
        let groups = kernel.launch.shape.group_count;
        let action = match self.target.device.check_group_count(groups)? {
            true => Action::Launch(LaunchRef::Borrowed(&kernel.launch)),
            false => Action::Nothing,
        };
        let mut command = Command::new(action, uses);
        command.kernel = Some(kernel);
        Ok(command)
    }

    /// # Safety
    ///
    /// The command is [valid](crate::engine#safety).
    pub unsafe fn append_indirect(
        &self,
        kernel: &KernelState,
        groups: Address,
        events: Events<'_>,
    ) -> Result {
        let mut uses = self.check_kernel(kernel)?;
        self.access(groups, size_of::<ze_group_count_t>(), &mut uses)?;
        require!(groups.0.is_multiple_of(align_of::<ze_group_count_t>()); C44: INVALID_ARGUMENT,
            "the group counts at {:#x} are not aligned", groups.0);
        kernel.launch.function.prepare_indirect()?;
        let mut launch = Box::new(kernel.launch.clone());
        (launch.shape.group_count, launch.groups_at) = ([1; 3], Some(groups));
        let mut command = Command::new(Action::Launch(LaunchRef::Owned(launch)), uses);
        command.kernel = Some(kernel);
        // SAFETY: the caller's promise.
        unsafe { self.append(command, events) }
    }

    /// # Safety
    ///
    /// The command is [valid](crate::engine#safety).
    pub unsafe fn append_timestamp(&self, to: Address, events: Events<'_>) -> Result {
        let mut uses = UsedObjects::default();
        self.access(to, size_of::<u64>(), &mut uses)?;
        let action = Action::Blocking(Arc::new(Blocking::Timestamp(to)));
        // SAFETY: the caller's promise.
        unsafe { self.append(Command::new(action, uses), events) }
    }

    /// # Safety
    ///
    /// The command is [valid](crate::engine#safety).
    pub unsafe fn append_kernel_timestamps<'a>(
        &self,
        results: impl Iterator<Item = (&'a Arc<Event>, Address)>,
        events: Events<'_>,
    ) -> Result {
        let mut uses = UsedObjects::default();
        let results = results.map(|(event, to)| {
            event.require_timed()?;
            uses.add(&event.usage);
            self.access(to, size_of::<ze_kernel_timestamp_result_t>(), &mut uses)?;
            Ok((event.current().into_owned(), to))
        });
        let results = results.collect::<Result<Vec<_>>>()?;
        let action = Action::Blocking(Arc::new(Blocking::KernelTimestamps(results)));
        // SAFETY: the caller's promise.
        unsafe { self.append(Command::new(action, uses), events) }
    }

    /// In strict mode, checks that this list may touch the bytes, and notes that it uses them.
    pub fn access(&self, address: Address, len: usize, uses: &mut UsedObjects) -> Result {
        require!(address.0 != 0; C44: INVALID_NULL_POINTER, "an address is null");
        if self.header.instance.strict() {
            let (context, device) = (&self.target.context, &*self.target.device);
            (context.driver.memory).access((context.id, device), address, len, uses)?;
        }
        Ok(())
    }
}
