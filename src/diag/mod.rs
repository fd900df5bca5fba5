//! Seeing what the runtime does: snapshots, the timeline's trace, and the devices' clocks.

mod clock;
mod registry;
mod snapshot;
mod trace;

pub use snapshot::{QueueSnapshot, Snapshot, WaitsFor};

pub(crate) use clock::place_in_time;
pub(crate) use registry::{
    CACHED_BYTES, Counted, Head, IMAGE_BYTES, MAPPED_BYTES, MODULES, RECORDED_BYTES, cause,
    queue_of, queues, register_queue, take_snapshot, unregister_queue,
};
pub(crate) use trace::{Record, Trace, Track};
