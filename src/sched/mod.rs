//! Scheduling: order, completion and waiting.
//!
//! All that this layer knows of Level Zero is an event that can be queried, synchronized and reset,
//! so `loom-tests` compiles these very files against a fake one.

pub(crate) mod backlog;
pub(crate) mod causes;
pub(crate) mod event_pool;
pub(crate) mod hazards;
pub(crate) mod health;
pub(crate) mod lease;
pub(crate) mod list_pool;
pub(crate) mod misplaced;
pub(crate) mod poison;
pub(crate) mod policy;
pub(crate) mod profile;
pub(crate) mod progress;
pub(crate) mod queue_state;
pub(crate) mod ranges;
pub(crate) mod reactor;
pub(crate) mod scratch;
pub(crate) mod sync_point;
pub(crate) mod ticket;
pub(crate) mod timeline;
pub(crate) mod wait;
