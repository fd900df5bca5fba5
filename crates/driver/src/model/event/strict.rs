//! What strict mode remembers of an event, and the checks that need it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::model::usage::Usage;
use crate::model::{Result, require};

#[derive(Default)]
pub struct StrictEvent {
    /// Whether the event will be signalled once all that was submitted has run.
    pub will_be_signalled: AtomicBool,
    /// Whether an in-order immediate list has signalled the event since the host last reset it
    /// (C10: such a list makes the event counter-based).
    pub acts_counter_based: AtomicBool,
    pub signaller: Mutex<Signaller>,
}

/// The command that signals an event. It is kept until the host has seen the event signalled, or
/// has reset it.
#[derive(Default)]
pub struct Signaller {
    pub list_is_destroyed: Option<Arc<AtomicBool>>,
    /// Whether Intel's driver would spin in a query (C47: a query of a timed launch can block).
    pub query_blocks: bool,
}

impl StrictEvent {
    /// Checks a query that found the event signalled or pending.
    pub fn check_query(&self, signalled: bool) -> Result {
        require!(signalled || !self.signaller.lock().query_blocks; C47: INVALID_SYNCHRONIZATION_OBJECT,
            "the query of a launch's event with timestamps would block until the launch has ended");
        if signalled { self.detach() } else { Ok(()) }
    }

    /// Forgets the signaller (C46: Intel's driver then writes to the signaller's list).
    pub fn detach(&self) -> Result {
        let flag = std::mem::take(&mut *self.signaller.lock()).list_is_destroyed;
        require!(!flag.is_some_and(|flag| flag.load(Relaxed)); C46: INVALID_SYNCHRONIZATION_OBJECT,
            "the immediate list that signalled the event is destroyed");
        Ok(())
    }

    /// Checks and notes a reset by the host, given the commands that use the event.
    pub fn host_reset(&self, usage: &Usage) -> Result {
        require!(!usage.is_busy(); C8: HANDLE_OBJECT_IN_USE,
            "a command that signals the event or waits for it has not finished");
        self.detach()?;
        self.will_be_signalled.store(false, Relaxed);
        self.acts_counter_based.store(false, Relaxed);
        Ok(())
    }
}
