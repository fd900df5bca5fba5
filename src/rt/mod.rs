//! The runtime's threads: the reactor and two pools, all started on demand and stopped at exit.
//!
//! [`RUNTIME`] runs feeders, staging, builds and releases, which may block in a driver but never on
//! a user. [`USER`] runs users' code, which may block on anything, even on work that `RUNTIME` has
//! yet to do. Keeping them apart is what stops a blocked closure from starving a queue.

mod block_on;
mod host_closure;
mod id;
mod notify;
mod pool;
mod reactor_thread;
mod user_data;
mod wait_group;

pub(crate) use block_on::{block_on, block_until};
pub(crate) use host_closure::{is_held_up_by_this_thread, poll_for_user, run_host_closure};
pub(crate) use id::unique_id;
pub(crate) use notify::Notify;
pub(crate) use pool::{BoxFuture, RUNTIME, TASKS, USER};
pub(crate) use reactor_thread::{blocker, reactor, reactor_turns, stop_threads, unless_stopped};
pub(crate) use user_data::{UserData, discard};
pub(crate) use wait_group::{Member, WaitGroup};
