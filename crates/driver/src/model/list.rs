//! Command lists: the checks that all commands share, and the choice to run or to record.

use std::sync::Arc;

use level_zero_sys::*;
use parking_lot::{Mutex, MutexGuard};

use super::context::{Context, Parent};
use super::device::{Device, QueueGroup};
use super::event::Event;
use super::instance::{Header, Kind};
use super::kernel::Call;
use super::queue::Runner;
use super::quirks::Ring;
use super::recording::Recording;
use super::usage::Uses;
use super::work::{Late, LaunchRef, Work};
use super::{Result, error, require};
use crate::engine::Address;

/// The events of one command.
#[derive(Clone, Copy, Default)]
pub struct Events<'a> {
    pub signal: Option<&'a Arc<Event>>,
    pub waits: &'a [Arc<Event>],
}

/// How a command stands to the others of a list that is not in order (C16).
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    /// It waits only for its events.
    Free,
    /// All later ones wait for it.
    Fence,
    /// It waits for all earlier ones.
    Last,
    /// Both.
    Barrier,
}

/// A checked command on its way into a list.
pub struct Command<'a> {
    pub work: Work<'a>,
    pub order: Order,
    pub uses: Uses,
    /// The kernel, if it is a launch.
    pub call: Option<&'a Call>,
    /// The event, if it is a reset.
    pub resets: Option<&'a Arc<Event>>,
}

impl<'a> Command<'a> {
    #[inline]
    pub fn new(work: Work<'a>, uses: Uses) -> Self {
        Self {
            work,
            order: Order::Free,
            uses,
            call: None,
            resets: None,
        }
    }
}

/// Where a list's or a queue's commands run.
pub struct Target {
    pub context: Parent,
    pub device: Arc<Device>,
    pub group: QueueGroup,
}

impl Target {
    pub fn new(context: &Arc<Context>, device: &Arc<Device>, group: QueueGroup) -> Result<Self> {
        context.require_device(device)?;
        Ok(Self {
            context: context.adopt()?,
            device: device.clone(),
            group,
        })
    }
}

#[repr(C)]
pub struct List {
    pub header: Header,
    pub target: Target,
    pub in_order: bool,
    pub mode: Mode,
}

pub enum Mode {
    Immediate(Runner),
    Regular(ze_command_list_flags_t, Box<Mutex<Recording>>),
}

impl List {
    pub fn immediate(
        context: &Arc<Context>,
        device: &Arc<Device>,
        desc: &ze_command_queue_desc_t,
    ) -> Result<Arc<Self>> {
        let (target, runner) = Runner::new(context, device, desc, Kind::List)?;
        Ok(Arc::new(Self {
            header: Header::new(Kind::List, context.header.instance),
            target,
            in_order: desc.flags & ZE_COMMAND_QUEUE_FLAG_IN_ORDER != 0,
            mode: Mode::Immediate(runner),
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
            target: Target::new(context, device, group)?,
            in_order: desc.flags & ZE_COMMAND_LIST_FLAG_IN_ORDER != 0,
            mode: Mode::Regular(desc.flags, recording),
        }))
    }

    pub fn destroy(&self) -> Result {
        match &self.mode {
            Mode::Immediate(runner) => runner.destroy()?,
            Mode::Regular(_, recording) => recording.lock().usage.destroy()?,
        }
        self.target.context.leave();
        Ok(())
    }

    pub fn runner(&self) -> Result<&Runner> {
        match &self.mode {
            Mode::Immediate(runner) => Ok(runner),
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
    #[inline]
    pub fn check_events(&self, events: Events<'_>, uses: &mut Uses) -> Result {
        let is_special = self.header.instance.strict()
            || events.signal.is_some_and(|event| event.is_counter_based());
        if is_special {
            self.check_special_events(events, uses)
        } else {
            Ok(())
        }
    }

    #[cold]
    fn check_special_events(&self, events: Events<'_>, uses: &mut Uses) -> Result {
        if let Some(event) = events.signal.filter(|event| event.is_counter_based()) {
            let flag = match self.mode {
                Mode::Immediate(_) => ZE_EVENT_COUNTER_BASED_FLAG_IMMEDIATE,
                Mode::Regular(..) => ZE_EVENT_COUNTER_BASED_FLAG_NON_IMMEDIATE,
            };
            require!(self.in_order; C9: INVALID_ARGUMENT,
                "only an in-order list can signal a counter-based event");
            require!(event.traits.counter & flag != 0 || !self.header.instance.strict();
                C9: INVALID_ARGUMENT, "the counter-based event was not made for this kind of list");
        }
        if self.header.instance.strict() {
            for event in events.waits.iter().chain(events.signal) {
                event.check_user(&self.target.context, &self.target.device)?;
                uses.add(&event.usage);
            }
            uses.check_alive()?;
        }
        Ok(())
    }

    /// In strict mode, checks and notes that this immediate list is about to run `command`, or
    /// without one a replay, and to signal the event.
    #[cold]
    fn check_run(&self, command: Option<&Command<'_>>, event: Option<&Arc<Event>>) -> Result {
        self.runner()?.quirks.check(self, command, event)?;
        if let Some(event) = event {
            require!(!event.is_spent(); C8: INVALID_SYNCHRONIZATION_OBJECT,
                "the event is to be signalled again without a reset in between");
            self.target.context.health.check()?;
            event.set_spent(true);
            if self.in_order && !event.is_counter_based() {
                event.take_over();
            }
        }
        Ok(())
    }

    #[inline(always)]
    pub fn append(&self, mut command: Command<'_>, events: Events<'_>) -> Result {
        self.check_events(events, &mut command.uses)?;
        match &self.mode {
            Mode::Immediate(runner) => {
                if self.header.instance.strict() {
                    self.check_run(Some(&command), events.signal)?;
                    command.resets.inspect(|event| event.set_spent(false));
                    if let Some(ring) = Ring::of(self) {
                        return runner.run_through(ring, &command, events);
                    }
                }
                runner.run(&command, events)
            }
            Mode::Regular(_, recording) => recording.lock().push(&command, events),
        }
    }

    /// Runs closed lists from this immediate one (C17).
    pub fn append_lists(&self, lists: &[Arc<Self>], events: Events<'_>) -> Result {
        let runner = self.runner()?;
        let mut uses = Uses::default();
        self.check_events(events, &mut uses)?;
        Runner::check_lists(&self.target, lists)?;
        if self.header.instance.strict() {
            self.check_run(None, events.signal)?;
        }
        runner.execute(lists, events.waits, events.signal.map(|e| e.next()), uses)
    }

    /// A command that only orders.
    pub fn append_order(&self, order: Order, events: Events<'_>) -> Result {
        let command = Command::new(Work::Nothing, Uses::default());
        self.append(Command { order, ..command }, events)
    }

    pub fn append_reset(&self, event: &Arc<Event>) -> Result {
        let mut command = Command::new(Work::Reset(event.ordinary()?.clone()), Uses::default());
        command.resets = Some(event);
        let signal = Some(event);
        self.check_events(Events { signal, waits: &[] }, &mut command.uses)?;
        self.append(command, Events::default())
    }

    #[inline(always)]
    pub fn check_call(&self, call: &Call) -> Result<Uses> {
        require!(self.target.group == QueueGroup::Compute; C19: INVALID_ARGUMENT,
            "kernels need a list of a compute queue group");
        require!(call.code.module.context.serves(&self.target.context); C28: INVALID_ARGUMENT,
            "the kernel belongs to another context");
        call.check(&self.target.device)
    }

    /// The command that launches `call` as it stands.
    #[inline(always)]
    pub fn launch<'a>(&self, call: &'a Call) -> Result<Command<'a>> {
        let uses = self.check_call(call)?;
        let any = self
            .target
            .device
            .check_group_count(call.launch.shape.group_count)?;
        let work = match any {
            true => Work::Launch(LaunchRef::Borrowed(&call.launch)),
            false => Work::Nothing,
        };
        let call = Some(call);
        Ok(Command {
            call,
            ..Command::new(work, uses)
        })
    }

    pub fn append_indirect(&self, call: &Call, groups: Address, events: Events<'_>) -> Result {
        let mut uses = self.check_call(call)?;
        self.access(groups, size_of::<ze_group_count_t>(), &mut uses)?;
        self.append_late(Late::Indirect(call.launch.clone(), groups), uses, events)
    }

    pub fn append_timestamp(&self, to: Address, events: Events<'_>) -> Result {
        let mut uses = Uses::default();
        self.access(to, size_of::<u64>(), &mut uses)?;
        self.append_late(Late::Timestamp(to), uses, events)
    }

    pub fn append_kernel_timestamps<'a>(
        &self,
        results: impl Iterator<Item = (&'a Arc<Event>, Address)>,
        events: Events<'_>,
    ) -> Result {
        let mut uses = Uses::default();
        let results = results.map(|(event, to)| {
            event.require_timed()?;
            uses.add(&event.usage);
            self.access(to, size_of::<ze_kernel_timestamp_result_t>(), &mut uses)?;
            Ok((event.clone(), to))
        });
        let results = results.collect::<Result<Vec<_>>>()?;
        let signals = results
            .iter()
            .map(|(event, to)| (event.current().into_owned(), *to));
        self.append_late(Late::KernelTimestamps(signals.collect()), uses, events)
    }

    fn append_late(&self, late: Late, uses: Uses, events: Events<'_>) -> Result {
        self.append(Command::new(Work::Late(Arc::new(late)), uses), events)
    }

    /// In strict mode, checks that this list may touch the bytes, and notes that it uses them.
    pub fn access(&self, address: Address, len: usize, uses: &mut Uses) -> Result {
        require!(address.0 != 0; C44: INVALID_NULL_POINTER, "an address is null");
        let instance = self.header.instance;
        if instance.strict() {
            let user = (&**self.target.context, &*self.target.device);
            instance.memory.access(user, address, len, uses)?;
        }
        Ok(())
    }
}
