//! What strict mode adds to an append: checks of its events, and the faults and stalls of Intel's
//! immediate lists.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use level_zero_sys::*;

use super::{List, Mode};
use crate::engine::{Address, MemoryKind, Timestamps};
use crate::model::device::QueueGroup;
use crate::model::event::{Event, Signaller};
use crate::model::instance::{Instance, Personality};
use crate::model::stream::{Action, Signal};
use crate::model::submit::{Command, CommandOrder, Events};
use crate::model::usage::UsedObjects;
use crate::model::{Result, require};

/// What strict mode remembers of a list.
#[derive(Default)]
pub struct StrictList {
    /// Whether appends go through [`append`]. A profile with blocking copies needs that in any mode.
    pub watches_appends: bool,
    /// Whether a barrier or a wait was appended since the list was last seen idle.
    pub has_barrier: AtomicBool,
    /// The events that the list signals share this flag.
    pub is_destroyed: Arc<AtomicBool>,
    /// Whether the last command was a copy or fill that signals an ordinary event (C45: the next
    /// launch's event is then signalled early).
    counter_is_behind: AtomicBool,
}

impl StrictList {
    pub fn new(instance: &Instance) -> Self {
        Self {
            watches_appends: instance.strict() || instance.profile.blocking_copies.is_some(),
            ..Self::default()
        }
    }
}

/// Checks a command and takes note of it, and then runs or records it as any append does.
///
/// # Safety
///
/// The command is [valid](crate::engine#safety).
#[cold]
pub unsafe fn append(list: &List, mut command: Command<'_>, events: Events<'_>) -> Result {
    let (instance, target) = (list.header.instance, &list.target);
    check_events(list, events, &mut command.uses)?;
    // SAFETY: the caller's promise.
    let run = || unsafe { list.run_or_record(&command, events) };
    let Mode::Immediate(submitter) = &list.mode else {
        return run();
    };
    check_run(list, Some(&command), events.signal)?;
    command
        .resets
        .inspect(|event| event.set_will_be_signalled(false));
    let is_barrier = matches!(command.order, CommandOrder::Fence | CommandOrder::Barrier);
    list.strict.has_barrier.fetch_or(is_barrier, Relaxed);
    let is_arc = instance.profile.personality == Some(Personality::Arc);
    if !(instance.strict() && is_arc && target.group == QueueGroup::Copy) {
        return run();
    }
    let ring = &target.context.driver.copy_rings[target.device.family.index];
    ring.admit(&target.context.health, || {
        run()?;
        let end = Signal::new(Timestamps::Off, false);
        submitter
            .stream
            .submit_signal(Some(&end), &UsedObjects::default())?;
        Ok(end)
    })
}

/// In strict mode, checks that the list may use the events, and adds them to `uses`.
pub fn check_events(list: &List, events: Events<'_>, uses: &mut UsedObjects) -> Result {
    if !list.header.instance.strict() {
        return Ok(());
    }
    if let Some(event) = events.signal.filter(|event| event.is_counter_based()) {
        let flag = match list.mode {
            Mode::Immediate(_) => ZE_EVENT_COUNTER_BASED_FLAG_IMMEDIATE,
            Mode::Regular(..) => ZE_EVENT_COUNTER_BASED_FLAG_NON_IMMEDIATE,
        };
        require!(event.config.counter & flag != 0; C9: INVALID_ARGUMENT,
            "the counter-based event was not made for this kind of list");
    }
    for event in events.waits.iter().chain(events.signal) {
        event.check_user(&list.target.context, &list.target.device)?;
        uses.add(&event.usage);
    }
    uses.check_alive()
}

/// In strict mode, checks and notes that an immediate list is about to run `command` and to signal
/// the event. Without a command, the list is about to run closed lists.
pub fn check_run(
    list: &List,
    command: Option<&Command<'_>>,
    signal: Option<&Arc<Event>>,
) -> Result {
    use Personality::{Battlemage, LunarLake, Max};
    if !list.header.instance.strict() {
        return Ok(());
    }
    let personality = list.header.instance.profile.personality;
    let is_launch = command.is_some_and(|command| command.kernel.is_some());
    let is_ordinary = signal.is_some_and(|event| !event.is_counter_based());
    if personality == Some(LunarLake) && list.in_order && list.target.group == QueueGroup::Compute {
        let is_behind = &list.strict.counter_is_behind;
        require!(!(is_launch && signal.is_some() && is_behind.load(Relaxed));
            C45: INVALID_SYNCHRONIZATION_OBJECT,
            "the launch follows a copy or fill that signals an event, so its own event would \
             be signalled before it has run");
        let action = command.map(|command| &command.action);
        // An in-order list skips a barrier that has no event.
        if signal.is_some() || is_launch || !matches!(action, Some(Action::Nothing)) {
            let is_transfer = matches!(action, Some(Action::Transfer(_)));
            is_behind.store(is_transfer && is_ordinary, Relaxed);
        }
    }
    let Some(event) = signal else { return Ok(()) };
    let spins = matches!(personality, Some(Battlemage | Max));
    *event.strict.signaller.lock() = Signaller {
        list_is_destroyed: Some(list.strict.is_destroyed.clone()),
        query_blocks: spins && is_launch && list.in_order && event.is_timed(),
    };
    require!(!event.will_be_signalled(); C8: INVALID_SYNCHRONIZATION_OBJECT,
        "the event is to be signalled again without a reset in between");
    list.target.context.health.check()?;
    event.set_will_be_signalled(true);
    (event.strict.acts_counter_based).fetch_or(list.in_order && is_ordinary, Relaxed);
    Ok(())
}

/// Blocks where the profile says that Intel's driver would (C24: it makes a small copy on the
/// calling thread, after waiting for the list).
pub fn block_for_copy(
    list: &List,
    (to, from, len): (Address, Address, usize),
    waits: &[Arc<Event>],
) -> Result {
    use MemoryKind::{Device, Host};
    let (profile, context) = (&list.header.instance.profile, &list.target.context);
    let (Some(limits), Mode::Immediate(submitter)) = (profile.blocking_copies, &list.mode) else {
        return Ok(());
    };
    let kind = |address| context.driver.memory.find(address).map(|block| block.kind);
    let pinned = match (kind(to), kind(from)) {
        (Some(Device), None) if len <= limits.pageable_upload => false,
        (None, Some(Device)) => false,
        (Some(Device), Some(Host)) if len <= limits.pinned_upload => true,
        (Some(Host), Some(Device)) if len <= limits.pinned_download => true,
        _ => return Ok(()),
    };
    // The device makes the copy of a host allocation, if that has something explicit to wait for.
    if pinned {
        for event in waits {
            if !event.current().is_signalled()? {
                return Ok(());
            }
        }
        let has_barrier = list.strict.has_barrier.load(Relaxed);
        if has_barrier && !submitter.stream.synchronize(Some(Duration::ZERO))? {
            return Ok(());
        }
    }
    for event in waits {
        event.current().wait(None, &context.health)?;
    }
    if list.in_order {
        submitter.stream.synchronize(None)?;
        list.strict.has_barrier.store(false, Relaxed);
    }
    Ok(())
}
