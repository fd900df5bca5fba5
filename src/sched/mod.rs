//! Scheduling: order, completion and waiting.
//!
//! All that this layer knows of Level Zero is an event that can be queried, synchronized and reset,
//! so `loom-tests` compiles these very files against a fake one.

pub(crate) mod backlog;
pub(crate) mod causes;
pub(crate) mod hazards;
pub(crate) mod health;
pub(crate) mod lease;
pub(crate) mod mark;
pub(crate) mod misplaced;
pub(crate) mod poison;
pub(crate) mod policy;
pub(crate) mod progress;
pub(crate) mod rack;
pub(crate) mod ranges;
pub(crate) mod reactor;
pub(crate) mod scratch;
pub(crate) mod slots;
pub(crate) mod timeline;
pub(crate) mod turnstile;
pub(crate) mod wait;
