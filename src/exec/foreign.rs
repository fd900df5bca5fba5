//! Events that somebody else signals.
//!
//! The reactor polls them, and their dependents wait in the backlog. A device is never asked to
//! wait for one, since its signal may not have reached the driver (C19), and none is reset (C41).

use std::mem::ManuallyDrop;
use std::sync::Arc;

use super::{Domain, threads};
use crate::error::Result;
use crate::sched::health::Health;
use crate::sched::mark::{Decider, Latch, Mark};
use crate::sched::policy::Plan;
use crate::sched::reactor::Source;
use crate::sync::{Mutex, Nanos, now};
use crate::ze;

struct Foreign {
    /// The event is released only once it is signalled.
    pending: Mutex<Option<(ManuallyDrop<ze::Event>, Latch)>>,
    plan: Plan,
    health: Arc<Health>,
}

/// A mark that is decided once the event that `adopt` yields is signalled and let go of.
pub(crate) fn watch_foreign(domain: &Domain, adopt: impl FnOnce() -> ze::Event) -> Result<Mark> {
    let (reactor, latch, start) = (
        threads::reactor()?,
        Latch::new(Decider::ForeignEvent),
        now(),
    );
    let mark = latch.mark().clone();
    let pending = Mutex::new(Some((ManuallyDrop::new(adopt()), latch)));
    reactor.watch(Arc::new(Foreign {
        pending,
        plan: Plan::backing_off(start),
        health: domain.health.clone(),
    }));
    reactor.wake_by(start);
    Ok(mark)
}

impl Source for Foreign {
    fn tend(&self, now: Nanos) -> Option<Nanos> {
        let (event, latch) = self.pending.lock().take()?;
        self.health.failpoints.pass("foreign event");
        self.health.probe(now);
        let result = match self.health.check().and_then(|()| event.try_synchronize()) {
            Ok(false) => {
                *self.pending.lock() = Some((event, latch));
                return Some(self.plan.next_look(now));
            }
            signalled => signalled.map(drop),
        };
        match &result {
            Ok(()) => drop(ManuallyDrop::into_inner(event)),
            Err(error) => self.health.notice(error),
        }
        latch.decide(result.map_err(|error| error.during("wait for a foreign event")));
        None
    }
}
