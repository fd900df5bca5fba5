//! The faults of Intel's immediate lists, which strict mode reports or mimics (C45 to C48).

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;

use super::device::QueueGroup;
use super::event::Event;
use super::health::Health;
use super::list::{Command, List};
use super::profile::Personality;
use super::signal::Signal;
use super::work::Work;
use super::{Result, require};

/// What strict mode remembers of an immediate list.
#[derive(Default)]
pub struct ListQuirks {
    /// Whether the last command was a copy or fill that signals an ordinary event (C45).
    counter_is_behind: AtomicBool,
    is_destroyed: AtomicBool,
}

impl ListQuirks {
    /// Checks a command that `list`, which these belong to, is about to run. `None` is a replay.
    pub fn check(
        self: &Arc<Self>,
        list: &List,
        command: Option<&Command<'_>>,
        signal: Option<&Arc<Event>>,
    ) -> Result {
        let personality = list.header.instance.profile.personality;
        let is_launch = command.is_some_and(|command| command.call.is_some());
        let ordinary = signal.filter(|event| !event.is_counter_based());
        if personality == Some(Personality::LunarLake)
            && list.in_order
            && list.target.group == QueueGroup::Compute
        {
            require!(!(is_launch && signal.is_some() && self.counter_is_behind.load(Relaxed));
                C45: INVALID_SYNCHRONIZATION_OBJECT,
                "the launch follows a copy or fill that signals an event, so its own event would \
                 be signalled before it has run");
            let is_transfer = command.is_some_and(|it| matches!(it.work, Work::Transfer(_)));
            // An in-order list skips a barrier that has no event.
            let is_skipped = signal.is_none()
                && command.is_some_and(|it| matches!(it.work, Work::Nothing) && !is_launch);
            if !is_skipped {
                (self.counter_is_behind).store(is_transfer && ordinary.is_some(), Relaxed);
            }
        }
        if let Some(event) = signal {
            let spins = matches!(
                personality,
                Some(Personality::Battlemage | Personality::Max)
            );
            *event.quirks.0.lock() = Signaller {
                list: Some(self.clone()),
                query_blocks: spins && is_launch && list.in_order && event.is_timed(),
            };
        }
        Ok(())
    }

    pub fn destroy(&self) {
        self.is_destroyed.store(true, Relaxed);
    }
}

/// What strict mode remembers of the command that signals an event, until the host has seen the
/// event signalled or has reset it.
#[derive(Default)]
pub struct EventQuirks(Mutex<Signaller>);

#[derive(Default)]
struct Signaller {
    list: Option<Arc<ListQuirks>>,
    query_blocks: bool,
}

impl EventQuirks {
    /// Forgets the command. Intel's driver writes to the command's list when it does that (C46).
    pub fn detach(&self) -> Result {
        let list = std::mem::take(&mut *self.0.lock()).list;
        require!(!list.is_some_and(|list| list.is_destroyed.load(Relaxed));
            C46: INVALID_SYNCHRONIZATION_OBJECT,
            "the immediate list that signalled the event is destroyed");
        Ok(())
    }

    /// Checks a query that has found the event pending.
    pub fn check_pending_query(&self) -> Result {
        require!(!self.0.lock().query_blocks; C47: INVALID_SYNCHRONIZATION_OBJECT,
            "the query of a launch's event with timestamps would block until the launch has ended");
        Ok(())
    }
}

/// The ends of the commands that are pending on a device's copy engines (C48).
#[derive(Default)]
pub struct Ring(Mutex<VecDeque<Arc<Signal>>>);

impl Ring {
    /// How many commands it holds.
    const SIZE: usize = 32;

    /// The ring that the list's commands go through, if that is short.
    pub fn of(list: &List) -> Option<&Self> {
        let is_short = list.header.instance.profile.personality == Some(Personality::Arc)
            && list.target.group == QueueGroup::Copy;
        is_short.then_some(&list.target.device.family.copy_ring)
    }

    /// Blocks while the ring is full, and then calls `submit`, which returns its command's end.
    pub fn admit(&self, health: &Health, submit: impl FnOnce() -> Result<Arc<Signal>>) -> Result {
        let mut pending = self.0.lock();
        pending.retain(|end| matches!(end.is_signalled(), Ok(false)));
        if pending.len() == Self::SIZE {
            pending[0].wait(None, health)?;
            pending.pop_front();
        }
        pending.push_back(submit()?);
        Ok(())
    }
}
