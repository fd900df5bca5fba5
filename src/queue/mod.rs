//! Queues.

mod after;
mod command;
mod enqueue;
mod failing;
mod feeder;
mod guard;
mod inner;
mod load;
mod unseen;

pub(crate) use after::After;
pub(crate) use command::{BoxFuture, Cost, Deferred, Work, duration_key};
pub(crate) use enqueue::{Enqueued, QueueState};
pub(crate) use guard::SubmitGuard;
pub(crate) use inner::{OpenQueue, QueueConfig, QueueInner};
pub(crate) use load::Bounds;
