//! What runs commands: the part that immediate lists and queues share, and queues with their fences.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use level_zero_sys::*;
use smallvec::SmallVec;

use super::context::Context;
use super::device::{Device, QueueGroup};
use super::event::Event;
use super::instance::{Children, Header, Kind};
use super::lane::{Lane, Op, Role};
use super::list::{Command, Events, List, Order, Target};
use super::quirks::{ListQuirks, Ring};
use super::signal::Signal;
use super::usage::{Usage, Uses};
use super::work::Work;
use super::{Result, error, require};
use crate::engine::{Priority, Timing};

pub struct Runner {
    lane: Arc<Lane>,
    context: Arc<Context>,
    pub index: u32,
    pub flags: ze_command_queue_flags_t,
    pub mode: ze_command_queue_mode_t,
    pub priority: ze_command_queue_priority_t,
    /// Whether a barrier or wait was appended since the list was last seen idle (C24).
    fenced: AtomicBool,
    pub quirks: Arc<ListQuirks>,
}

impl Runner {
    pub fn new(
        context: &Arc<Context>,
        device: &Arc<Device>,
        desc: &ze_command_queue_desc_t,
        owner: Kind,
    ) -> Result<(Target, Self)> {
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
        let runner = Self {
            lane: context.lane(device, priority, owner)?,
            context: context.clone(),
            index: desc.index,
            flags: desc.flags,
            mode: desc.mode,
            priority: desc.priority,
            fenced: AtomicBool::new(false),
            quirks: Arc::default(),
        };
        Ok((Target::new(context, device, group)?, runner))
    }

    /// Outside strict mode it waits for the commands that have started, as Intel's driver does.
    pub fn destroy(&self) -> Result {
        self.lane.usage.destroy()?;
        self.lane.wind_down();
        self.quirks.destroy();
        Ok(())
    }

    #[inline(always)]
    pub fn run(&self, command: &Command<'_>, events: Events<'_>) -> Result {
        if matches!(command.order, Order::Fence | Order::Barrier) {
            self.fenced.store(true, Relaxed);
        }
        let printer = command.call.and_then(|call| call.code.printer.as_ref());
        if let (Some(printer), Some(event)) = (printer, events.signal) {
            event.print_with(printer);
        }
        submit(&self.lane, &command.work, events, &command.uses)?;
        self.finish_if_synchronous()
    }

    /// Like [`run`](Self::run), but first blocks until `ring` has room (C48).
    #[cold]
    pub fn run_through(&self, ring: &Ring, command: &Command<'_>, events: Events<'_>) -> Result {
        ring.admit(&self.context.health, || {
            self.run(command, events)?;
            let end = Signal::new(Timing::Off, false);
            (self.lane).submit(&Op::signalling(Some(&end)), &Uses::default())?;
            Ok(end)
        })
    }

    #[inline]
    fn finish_if_synchronous(&self) -> Result {
        if self.mode == ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS {
            self.synchronize(None)?;
        }
        Ok(())
    }

    /// Checks that the lists can run on `target` now, one after another.
    pub fn check_lists(target: &Target, lists: &[Arc<List>]) -> Result {
        require!(!lists.is_empty(); C44: INVALID_SIZE, "there is no list to run");
        let strict = target.device.header.instance.strict();
        for (at, list) in lists.iter().enumerate() {
            let own = &list.target;
            require!(own.context.serves(&target.context); C17: INVALID_ARGUMENT,
                "list {at} belongs to another context");
            require!(own.device.is_related_to(&target.device); C17: INVALID_ARGUMENT,
                "list {at} belongs to another device");
            require!(own.group == target.group; C17: INVALID_COMMAND_LIST_TYPE,
                "list {at} was made for the {:?} group, not {:?}", own.group, target.group);
            require!(!(strict && lists[..at].iter().any(|other| Arc::ptr_eq(other, list)));
                C18: HANDLE_OBJECT_IN_USE, "list {at} is named twice");
            list.recording()?.check_runnable()?;
        }
        Ok(())
    }

    /// Runs checked lists between some waits and a signal.
    pub fn execute(
        &self,
        lists: &[Arc<List>],
        waits: &[Arc<Event>],
        signal: Option<Cow<'_, Arc<Signal>>>,
        uses: Uses,
    ) -> Result {
        let timed = signal.as_deref().filter(|signal| signal.is_timed());
        if !waits.is_empty() || timed.is_some() {
            let work = timed.cloned().map_or(Work::Nothing, Work::Begin);
            let waits: Waits<'_> = waits.iter().map(|event| event.current()).collect();
            let op = Op {
                work: &work,
                waits: &waits,
                signal: None,
                role: Role::Frame,
            };
            self.lane.submit(&op, &Uses::default())?;
        }
        for list in lists {
            list.recording()?.run(&self.lane)?;
        }
        self.lane
            .submit(&Op::signalling(signal.as_deref()), &uses)?;
        self.finish_if_synchronous()
    }

    pub fn synchronize(&self, timeout: Option<Duration>) -> Result<bool> {
        let idle = self.lane.synchronize(timeout)?;
        if idle {
            self.fenced.store(false, Relaxed);
            self.context.print();
        }
        Ok(idle)
    }

    /// Blocks as Intel's driver does before it copies on the calling thread (C24). A copy from or
    /// to a host allocation goes to the device instead if it has something explicit to wait for.
    pub fn block_for_copy(&self, pinned: bool, in_order: bool, waits: &[Arc<Event>]) -> Result {
        if pinned {
            for event in waits {
                if !event.current().is_signalled()? {
                    return Ok(());
                }
            }
            if self.fenced.load(Relaxed) && !self.lane.synchronize(Some(Duration::ZERO))? {
                return Ok(());
            }
        }
        for event in waits {
            event.current().wait(None, &self.context.health)?;
        }
        if in_order {
            self.lane.synchronize(None)?;
            self.fenced.store(false, Relaxed);
        }
        Ok(())
    }
}

type Waits<'a> = SmallVec<[Cow<'a, Arc<Signal>>; 4]>;

/// Hands one command to a lane. Its waits are looked up before its signal is renewed, since a
/// counter-based event may be both.
#[inline(always)]
pub fn submit(lane: &Arc<Lane>, work: &Work<'_>, events: Events<'_>, uses: &Uses) -> Result {
    let mut waits = Waits::new();
    for event in events.waits {
        waits.push(event.current());
    }
    let signal = events.signal.map(|event| event.next());
    let op = Op {
        work,
        waits: &waits,
        signal: signal.as_deref(),
        role: Role::Command,
    };
    lane.submit(&op, uses)
}

#[repr(C)]
pub struct Queue {
    pub header: Header,
    pub target: Target,
    pub runner: Runner,
    fences: Children,
}

impl Queue {
    pub fn new(
        context: &Arc<Context>,
        device: &Arc<Device>,
        desc: &ze_command_queue_desc_t,
    ) -> Result<Arc<Self>> {
        let (target, runner) = Runner::new(context, device, desc, Kind::Queue)?;
        Ok(Arc::new(Self {
            header: Header::new(Kind::Queue, context.header.instance),
            target,
            runner,
            fences: Children::default(),
        }))
    }

    pub fn destroy(&self) -> Result {
        let left = self.fences.count();
        require!(left == 0 || !self.header.instance.strict(); C42: HANDLE_OBJECT_IN_USE,
            "{left} fences of the queue are not destroyed yet");
        self.runner.destroy()?;
        self.target.context.leave();
        Ok(())
    }

    pub fn execute(&self, lists: &[Arc<List>], fence: Option<&Fence>) -> Result {
        Runner::check_lists(&self.target, lists)?;
        let mut uses = Uses::default();
        if let Some(fence) = fence {
            require!(std::ptr::eq(&*fence.queue, self); C28: INVALID_SYNCHRONIZATION_OBJECT,
                "the fence belongs to another queue");
            fence.reset()?;
            uses.add(&fence.usage);
        }
        let signal = fence.map(|fence| Cow::Borrowed(&fence.signal));
        self.runner.execute(lists, &[], signal, uses)
    }
}

#[repr(C)]
pub struct Fence {
    pub header: Header,
    queue: Arc<Queue>,
    signal: Arc<Signal>,
    usage: Usage,
}

impl Fence {
    pub fn new(queue: &Arc<Queue>, signalled: bool) -> Arc<Self> {
        let instance = queue.header.instance;
        queue.fences.add();
        Arc::new(Self {
            header: Header::new(Kind::Fence, instance),
            queue: queue.clone(),
            signal: Signal::new(Timing::Off, signalled),
            usage: Usage::new(instance, Kind::Fence),
        })
    }

    pub fn destroy(&self) -> Result {
        self.usage.destroy()?;
        self.queue.fences.remove();
        Ok(())
    }

    pub fn synchronize(&self, timeout: Option<Duration>) -> Result<bool> {
        let context = &self.queue.target.context;
        let signalled = self.signal.wait(timeout, &context.health)?;
        if signalled {
            context.print();
        }
        Ok(signalled)
    }

    pub fn reset(&self) -> Result {
        require!(!self.usage.is_busy(); C8: HANDLE_OBJECT_IN_USE,
            "the fence's lists have not finished");
        self.signal.reset();
        Ok(())
    }
}
