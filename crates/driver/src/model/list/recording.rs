//! The contents of a regular list, which is recorded, closed and then run. A mutable list's
//! launches can also be changed (C39: only while the list is idle, and it is then closed again).

use std::borrow::Cow;
use std::sync::Arc;

use level_zero_sys::*;

use super::List;
use super::executable::{Executable, Step};
use crate::model::event::Event;
use crate::model::instance::{Instance, Kind};
use crate::model::program::{KernelCode, KernelState};
use crate::model::stream::{Action, Packet, Role, Signal};
use crate::model::submit::{Command, Events, Submitter};
use crate::model::usage::Usage;
use crate::model::{Result, error, require};

pub struct Recording {
    instance: &'static Instance,
    /// This is busy while the list runs.
    pub usage: Usage,
    pub mutable: bool,
    steps: Vec<Step>,
    closed: bool,
    /// What the list runs as, once it was closed. It is kept during updates that its graph can take
    /// in place.
    executable: Option<Executable>,
    /// The mutable launches. A command id is a position in this list, counted from one.
    launches: Vec<MutableLaunch>,
    /// The mutable launches that changed since the list was closed.
    changed: Vec<usize>,
}

/// A launch that was given an id.
pub struct MutableLaunch {
    flags: ze_mutable_command_exp_flags_t,
    /// The kernels that may replace the launch's own.
    kernels: Vec<Arc<KernelCode>>,
    /// The position of the launch's step. It is `None` until the launch is appended.
    step: Option<usize>,
    /// The launch's arguments and sizes. Most launches never change, so this is `None` for as long
    /// as the step has all of them.
    kernel: Option<Box<KernelState>>,
    /// For each event that the launch first waited for, whether that event is counter-based.
    wait_kinds: Vec<bool>,
}

/// A mutable launch's step, its state, its `kernels` and its `wait_kinds`.
type Opened<'a> = (
    &'a mut Step,
    &'a mut KernelState,
    &'a [Arc<KernelCode>],
    &'a [bool],
);

impl Recording {
    pub fn new(instance: &'static Instance, mutable: bool) -> Self {
        Self {
            instance,
            usage: Usage::new(instance, Kind::List),
            mutable,
            steps: Vec::new(),
            closed: false,
            executable: None,
            launches: Vec::new(),
            changed: Vec::new(),
        }
    }

    fn require_idle(&self) -> Result {
        require!(!self.usage.is_busy(); C18: HANDLE_OBJECT_IN_USE, "the list is still running");
        Ok(())
    }

    fn require_open(&self) -> Result {
        require!(!self.closed; C15: INVALID_ARGUMENT, "the list is closed");
        Ok(())
    }

    pub fn reset(&mut self) -> Result {
        self.require_idle()?;
        *self = Self::new(self.instance, self.mutable);
        Ok(())
    }

    pub fn push(&mut self, command: &Command<'_>, events: Events<'_>) -> Result {
        self.require_open()?;
        let is_indirect = matches!(&command.action, Action::Launch(it) if it.groups_at.is_some());
        if let (Some(kernel), Some(launch)) = (command.kernel, self.launches.last_mut())
            && launch.step.is_none()
            && !is_indirect
        {
            // Intel's compiler inlines no call in such a module, so its kernels need implicit
            // arguments.
            require!(!(self.instance.strict() && kernel.code.module.spec.options.build.unoptimised);
                INVALID_KERNEL_ATTRIBUTE_VALUE, "a kernel that is not optimised cannot be mutable (C39)");
            let is_in_step =
                matches!(command.action, Action::Launch(_)) && kernel.is_only_a_launch();
            launch.step = Some(self.steps.len());
            launch.kernel = (!is_in_step).then(|| Box::new(kernel.clone()));
            launch.wait_kinds = events.waits.iter().map(|e| e.is_counter_based()).collect();
        }
        self.executable = None;
        self.steps.push(Step {
            action: command.action.to_static(),
            order: command.order,
            uses: command.uses.clone(),
            waits: events.waits.to_vec(),
            signal: events.signal.cloned(),
            resets: command.resets.cloned(),
            code: command.kernel.map(|kernel| kernel.code.clone()),
        });
        Ok(())
    }

    pub fn close(&mut self, list: &List) -> Result {
        list.target.context.health.check()?;
        while let Some(&id) = self.changed.last() {
            self.refresh(list, id)?;
            self.changed.pop();
        }
        match &mut self.executable {
            Some(executable) => executable.collect_uses(&self.steps, &self.usage),
            None => self.executable = Some(Executable::new(list, &self.steps, &self.usage)?),
        }
        self.closed = true;
        Ok(())
    }

    /// Brings a changed launch's step up to date. The graph is updated in place if possible, and is
    /// otherwise dropped to be built again.
    fn refresh(&mut self, list: &List, id: usize) -> Result {
        let (Some(at), Some(kernel)) = (&self.launches[id].step, &self.launches[id].kernel) else {
            return Ok(());
        };
        let mut command = list.launch(kernel)?;
        let step = &mut self.steps[*at];
        list.check_events(step.events(), &mut command.uses)?;
        let is_launch = |action: &Action<'_>| matches!(action, Action::Launch(_));
        let same_kind = is_launch(&step.action) && is_launch(&command.action);
        step.action = command.action.to_static();
        step.uses = command.uses;
        step.code = Some(kernel.code.clone());
        if let Some(executable) = self.executable.take().filter(|_| same_kind) {
            executable.update(*at, &kernel.launch)?;
            self.executable = Some(executable);
        }
        Ok(())
    }

    fn executable(&self) -> Result<&Executable> {
        let executable = self.executable.as_ref().filter(|_| self.closed);
        executable.ok_or_else(|| error!(C15: INVALID_ARGUMENT, "the list is not closed"))
    }

    pub fn check_runnable(&self) -> Result {
        let executable = self.executable()?;
        self.require_idle()?;
        executable.uses.check_alive()
    }

    /// Whether the closed list runs as one command.
    pub fn is_graph(&self) -> bool {
        (self.executable.as_ref()).is_some_and(|executable| executable.replay.is_some())
    }

    /// Runs the list. Only one that [is a graph](Self::is_graph) takes a `signal`.
    ///
    /// # Safety
    ///
    /// The list's commands are [valid](crate::engine#safety).
    pub unsafe fn run(&self, submitter: &Submitter, signal: Option<&Arc<Signal>>) -> Result {
        let executable = self.executable()?;
        executable.note_run()?;
        if let Some(replay) = &executable.replay {
            let packet = Packet {
                action: &Action::Replay(Cow::Borrowed(replay)),
                waits: &[],
                signal,
                role: Role::Command,
            };
            // SAFETY: the caller's promise.
            return unsafe { submitter.stream.submit(&packet, &executable.uses) };
        }
        for (at, step) in self.steps.iter().enumerate() {
            let mut uses = step.uses.clone();
            if at + 1 == self.steps.len() {
                uses.add(&self.usage);
            }
            // SAFETY: the caller's promise.
            unsafe { submitter.submit(&step.action, step.events(), &uses) }?;
        }
        Ok(())
    }

    /// Gives the next launch an id, and the right to change in the ways that `flags` names.
    pub fn next_id(
        &mut self,
        flags: ze_mutable_command_exp_flags_t,
        kernels: Vec<Arc<KernelCode>>,
    ) -> Result<u64> {
        require!(self.mutable; C39: INVALID_ARGUMENT, "the list was not made mutable");
        self.require_open()?;
        let offered = self.instance.profile.mutable;
        require!(flags & !offered == 0; C38: UNSUPPORTED_FEATURE,
            "the device can change {offered:#x} in a command, and not all of {flags:#x}");
        let flags = match flags {
            0 if kernels.is_empty() => offered & !ZE_MUTABLE_COMMAND_EXP_FLAG_KERNEL_INSTRUCTION,
            0 => offered,
            named => named,
        };
        self.launches.push(MutableLaunch {
            flags,
            kernels,
            step: None,
            kernel: None,
            wait_kinds: Vec::new(),
        });
        Ok(self.launches.len() as u64)
    }

    /// Opens a launch for one kind of change, which takes effect when the list is closed again.
    fn change(&mut self, id: u64, flag: ze_mutable_command_exp_flags_t) -> Result<Opened<'_>> {
        self.require_idle()?;
        let at = (id as usize).wrapping_sub(1);
        let Some(MutableLaunch {
            flags,
            kernels,
            step: Some(step),
            kernel,
            wait_kinds,
        }) = self.launches.get_mut(at)
        else {
            return Err(error!(C39: INVALID_ARGUMENT, "no launch of the list has the id {id}"));
        };
        require!(*flags & flag != 0; C39: INVALID_ARGUMENT,
            "command {id} can change {flags:#x}, and not {flag:#x}");
        if self.changed.last() != Some(&at) {
            self.changed.push(at);
        }
        self.closed = false;
        let in_place = flag < ZE_MUTABLE_COMMAND_EXP_FLAG_SIGNAL_EVENT;
        self.executable = self.executable.take().filter(|_| in_place);
        let step = &mut self.steps[*step];
        let kernel = kernel.get_or_insert_with(|| match (&step.action, &step.code) {
            (Action::Launch(launch), Some(code)) => Box::new(KernelState::of_launch(code, launch)),
            _ => unreachable!("a launch keeps its own state unless its step has it"),
        });
        Ok((step, kernel, kernels, wait_kinds))
    }

    /// The arguments and sizes of a launch, for a change of the kind that `flag` names.
    pub fn kernel_state(
        &mut self,
        id: u64,
        flag: ze_mutable_command_exp_flags_t,
    ) -> Result<&mut KernelState> {
        Ok(self.change(id, flag)?.1)
    }

    pub fn set_signal(&mut self, id: u64, event: Option<Arc<Event>>) -> Result {
        let (step, ..) = self.change(id, ZE_MUTABLE_COMMAND_EXP_FLAG_SIGNAL_EVENT)?;
        let kind = |event: &Option<Arc<Event>>| event.as_ref().map(|e| e.is_counter_based());
        require!(kind(&step.signal) == kind(&event); C39: INVALID_ARGUMENT,
            "the signal event can only be replaced by one of its kind");
        step.signal = event;
        Ok(())
    }

    /// Replaces a launch's wait events. A `None` removes that wait.
    pub fn set_waits(&mut self, id: u64, events: Vec<Option<Arc<Event>>>) -> Result {
        let (step, .., kinds) = self.change(id, ZE_MUTABLE_COMMAND_EXP_FLAG_WAIT_EVENTS)?;
        let fits = |(event, &kind): (&Option<Arc<Event>>, _)| {
            event
                .as_ref()
                .is_none_or(|event| event.is_counter_based() == kind)
        };
        require!(events.len() == kinds.len() && events.iter().zip(kinds).all(fits); C39: INVALID_ARGUMENT,
            "the wait events can only be replaced by as many of the same kinds");
        step.waits = events.into_iter().flatten().collect();
        Ok(())
    }

    /// Replaces a launch's kernel with one whose arguments and sizes are all still to be set.
    pub fn set_kernel(&mut self, id: u64, code: &Arc<KernelCode>) -> Result {
        let (_, kernel, kernels, _) =
            self.change(id, ZE_MUTABLE_COMMAND_EXP_FLAG_KERNEL_INSTRUCTION)?;
        require!(kernels.iter().any(|known| Arc::ptr_eq(known, code)); C39: INVALID_ARGUMENT,
            "the kernel was not named when command {id} got its id");
        *kernel = KernelState::new(code);
        Ok(())
    }
}
