//! Scheduling: order, completion and waiting.
//!
//! All that this layer knows of Level Zero is an event that can be polled, waited for and reset,
//! so `loom-tests` compiles these very files against a fake one.

mod bytes;
mod health;
mod order;
mod reuse;
mod sync_point;
mod timeline;
mod waiting;

pub use bytes::access::Access;
pub(crate) use bytes::access::{Place, Places, Touch};
pub(crate) use bytes::causes::Causes;
pub(crate) use bytes::hazards::{
    Dependencies, Dependency, Displaced, Hazards, Inspection, Mapping, MigrationRequest,
};
pub(crate) use bytes::misplaced::{Correction, Misplaced};
pub(crate) use bytes::poison::{Poison, PoisonMap, Poisons};
pub(crate) use bytes::ranges::{RangeMap, overlap};
pub(crate) use health::{Health, STRIKES};
pub(crate) use order::backlog::Backlog;
pub(crate) use order::lease::{self, Holder, LeaseTable, Leased};
pub(crate) use order::queue_state::{QueueState, Serial};
pub(crate) use reuse::device_owned::{DeviceOwned, Idle};
pub(crate) use reuse::event_pool::{EventAllocator, EventId, EventPool, EventRef};
pub(crate) use reuse::list_pool::ListPool;
pub(crate) use reuse::scratch::Scratch;
pub(crate) use sync_point::{Failure, HostSignal, Outcome, Profile, Promise, SyncPoint, Wait};
pub(crate) use timeline::{
    Blocker, InFlight, LateFailures, MOST_PER_HOOK, Ticket, TicketCell, TicketCounter, Timeline,
    WINDOW,
};
pub(crate) use waiting::policy::{DurationKey, History, LONGEST_SLEEP, SPIN, Sample, WaitPlan};
pub(crate) use waiting::progress::{Progress, WaiterKey, Wakeups};
pub(crate) use waiting::reactor::{Reactor, Source};
