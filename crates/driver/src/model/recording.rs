//! The contents of a regular list: recorded, closed, run and changed (C15, C18, C38, C39).

use std::borrow::Cow;
use std::sync::Arc;

use level_zero_sys::*;

use super::event::Event;
use super::instance::{Instance, Kind};
use super::kernel::{Call, Code};
use super::lane::Lane;
use super::list::{Command, Events, List};
use super::plan::{Plan, Step};
use super::queue::submit;
use super::usage::Usage;
use super::work::Work;
use super::{Result, error, require};

pub struct Recording {
    instance: &'static Instance,
    /// Busy while it runs.
    pub usage: Usage,
    pub mutable: bool,
    steps: Vec<Step>,
    closed: bool,
    /// Kept while a closed list is open for updates that its graph can follow.
    plan: Option<Plan>,
    /// By command id, counted from one.
    launches: Vec<MutableLaunch>,
    /// The mutable launches that changed since the list was closed.
    changed: Vec<usize>,
}

/// A launch that was given an id.
pub struct MutableLaunch {
    flags: ze_mutable_command_exp_flags_t,
    /// The kernels that may replace its own.
    kernels: Vec<Arc<Code>>,
    /// Its step and its state, once it has been appended.
    appended: Option<(usize, Box<Call>)>,
    /// For each event that it was appended to wait for, whether that is counter-based.
    wait_kinds: Vec<bool>,
}

/// A mutable launch's step, its state, its `kernels` and its `wait_kinds`.
type Opened<'a> = (&'a mut Step, &'a mut Call, &'a [Arc<Code>], &'a [bool]);

impl Recording {
    pub fn new(instance: &'static Instance, mutable: bool) -> Self {
        Self {
            instance,
            usage: Usage::new(instance, Kind::List),
            mutable,
            steps: Vec::new(),
            closed: false,
            plan: None,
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
        if let (Some(call), Some(launch)) = (command.call, self.launches.last_mut())
            && launch.appended.is_none()
        {
            // Intel's compiler inlines no call in such a module, so its kernels need implicit arguments.
            require!(!(self.instance.strict() && call.code.module.recipe.options.build.unoptimised);
                INVALID_KERNEL_ATTRIBUTE_VALUE, "a kernel that is not optimised cannot be mutable (C39)");
            launch.appended = Some((self.steps.len(), Box::new(call.clone())));
            launch.wait_kinds = events.waits.iter().map(|e| e.is_counter_based()).collect();
        }
        self.plan = None;
        self.steps.push(Step {
            work: command.work.kept(),
            order: command.order,
            uses: command.uses.clone(),
            waits: events.waits.to_vec(),
            signal: events.signal.cloned(),
            resets: command.resets.cloned(),
            code: command.call.map(|call| call.code.clone()),
        });
        Ok(())
    }

    pub fn close(&mut self, list: &List) -> Result {
        list.target.context.health.check()?;
        while let Some(&id) = self.changed.last() {
            self.refresh(list, id)?;
            self.changed.pop();
        }
        match &mut self.plan {
            Some(plan) => plan.collect_uses(&self.steps, &self.usage),
            None => self.plan = Some(Plan::new(list, &self.steps, &self.usage)?),
        }
        self.closed = true;
        Ok(())
    }

    /// Brings a changed launch's step up to date, and the graph too if it can follow.
    fn refresh(&mut self, list: &List, id: usize) -> Result {
        let Some((at, call)) = &self.launches[id].appended else {
            return Ok(());
        };
        let mut command = list.launch(call)?;
        let step = &mut self.steps[*at];
        list.check_events(step.events(), &mut command.uses)?;
        let same_kind = matches!(
            (&step.work, &command.work),
            (Work::Launch(_), Work::Launch(_))
        );
        step.work = command.work.kept();
        step.uses = command.uses;
        step.code = Some(call.code.clone());
        if let Some(plan) = self.plan.take().filter(|_| same_kind) {
            plan.update(*at, &call.launch)?;
            self.plan = Some(plan);
        }
        Ok(())
    }

    fn plan(&self) -> Result<&Plan> {
        let plan = self.plan.as_ref().filter(|_| self.closed);
        plan.ok_or_else(|| error!(C15: INVALID_ARGUMENT, "the list is not closed"))
    }

    pub fn check_runnable(&self) -> Result {
        let plan = self.plan()?;
        self.require_idle()?;
        plan.uses.check_alive()
    }

    pub fn run(&self, lane: &Arc<Lane>) -> Result {
        let plan = self.plan()?;
        plan.spend_events()?;
        if let Some(replay) = &plan.replay {
            let work = Work::Replay(Cow::Borrowed(replay));
            return submit(lane, &work, Events::default(), &plan.uses);
        }
        for (at, step) in self.steps.iter().enumerate() {
            let mut uses = step.uses.clone();
            if at + 1 == self.steps.len() {
                uses.add(&self.usage);
            }
            submit(lane, &step.work, step.events(), &uses)?;
        }
        Ok(())
    }

    /// Gives the next launch an id, and the right to change in the ways that `flags` names.
    pub fn next_id(
        &mut self,
        flags: ze_mutable_command_exp_flags_t,
        kernels: Vec<Arc<Code>>,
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
            appended: None,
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
            appended: Some((step, call)),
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
        self.plan = self.plan.take().filter(|_| in_place);
        Ok((&mut self.steps[*step], call, kernels, wait_kinds))
    }

    /// The arguments and sizes of a launch, to change what `flag` names.
    pub fn call(&mut self, id: u64, flag: ze_mutable_command_exp_flags_t) -> Result<&mut Call> {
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

    /// Where there is no event, the launch no longer waits.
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
    pub fn set_kernel(&mut self, id: u64, code: &Arc<Code>) -> Result {
        let (_, call, kernels, _) =
            self.change(id, ZE_MUTABLE_COMMAND_EXP_FLAG_KERNEL_INSTRUCTION)?;
        require!(kernels.iter().any(|known| Arc::ptr_eq(known, code)); C39: INVALID_ARGUMENT,
            "the kernel was not named when command {id} got its id");
        *call = Call::new(code);
        Ok(())
    }
}
