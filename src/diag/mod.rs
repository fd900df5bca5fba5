//! Seeing what the runtime does: snapshots, the timeline's trace, and the devices' clocks.

mod clock;
mod registry;
mod snapshot;
mod trace;

pub use snapshot::{QueueSnapshot, Snapshot, WaitsFor};

pub(crate) use clock::{place_in_time, time_command};
pub(crate) use registry::{
    CACHED_BYTES, Counted, IMAGE_BYTES, MAPPED_BYTES, MODULES, QueueStatus, RECORDED_BYTES, cause,
    queue_of, queues, take_snapshot,
};
pub(crate) use trace::{Record, Trace};
