//! Events that somebody else signals.
//!
//! The reactor polls them, and their dependents wait in the backlog. A device is never asked to
//! wait for one, since its signal may not have reached the driver (C19: queues can share an engine,
//! and would deadlock). None is ever reset (C41: a foreign event is its owner's).

use std::sync::Arc;

use super::context::ContextInner;
use crate::error::Result;
use crate::rt;
use crate::sched::{DeviceOwned, Health, HostSignal, Idle, Promise, Source, SyncPoint, WaitPlan};
use crate::sync::{Mutex, Nanos, now};
use crate::ze;

struct Foreign {
    /// The event is released only once it is signalled.
    pending: Mutex<Option<(DeviceOwned<ze::Event>, Promise)>>,
    plan: WaitPlan,
    health: Arc<Health>,
}

/// Returns a sync point that is resolved once the event that `adopt` yields is signalled and
/// released.
pub(crate) fn watch_foreign(
    context: &ContextInner,
    adopt: impl FnOnce() -> ze::Event,
) -> Result<SyncPoint> {
    let (reactor, promise) = (rt::reactor()?, Promise::new(HostSignal::ForeignEvent));
    let point = promise.point().clone();
    let pending = Mutex::new(Some((DeviceOwned::new(adopt()), promise)));
    reactor.watch_at_once(Arc::new(Foreign {
        pending,
        plan: WaitPlan::backing_off(now()),
        health: context.health.clone(),
    }));

    Ok(point)
}

impl Source for Foreign {
    fn tend(&self, now: Nanos) -> Option<Nanos> {
        let (event, promise) = self.pending.lock().take()?;
        self.health.failpoints.pass("foreign event");
        self.health.probe(now);
        // SAFETY: only the reactor calls on the event, and whoever gave it up for adoption vouches for
        // the calls of other code.
        let poll = |()| unsafe { event.poll() };
        let result = match self.health.check().and_then(poll) {
            Ok(false) => {
                *self.pending.lock() = Some((event, promise));
                return Some(self.plan.next_look(now));
            }
            signalled => signalled.map(drop),
        };
        if result.is_ok() {
            drop(event.release(Idle::unless_lost(&result)));
        }
        promise.resolve(result.map_err(|error| error.during("wait for a foreign event")));
        None
    }
}
