//! Seeing what the runtime does: snapshots, the trace, and the devices' clocks.

mod clock;
mod registry;
mod snapshot;
mod trace;
mod waits_for;

pub use snapshot::{QueueSnapshot, Snapshot};
pub use waits_for::WaitsFor;

pub(crate) use clock::{place_in_time, time_command};
pub(crate) use registry::{
    CACHED_BYTES, Counted, IMAGE_BYTES, MAPPED_BYTES, MODULES, QueueStatus, RECORDED_BYTES, cause,
    queue_of, queues,
};
pub(crate) use trace::{Record, Trace};
