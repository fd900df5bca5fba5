//! How tasks sleep and are woken: counters with waiters, the reactor, and when it should look.

pub(super) mod policy;
pub(super) mod progress;
pub(super) mod reactor;
