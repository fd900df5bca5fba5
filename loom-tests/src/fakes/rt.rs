//! A pool without threads. Loom has too few, so a task runs on the thread that spawned it, once
//! that thread [waits](crate::harness::block_on) or ends.

#[path = "../../../src/rt/notify.rs"]
mod notify;

use std::cell::RefCell;
use std::pin::Pin;
use std::sync::Arc;
use std::task::Context;

pub(crate) use notify::Notify;

use crate::error::Result;
use crate::sched::{Blocker, Reactor};

pub type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

loom::thread_local! {
    static TASKS: RefCell<Vec<Pin<Box<dyn Future<Output = ()>>>>> = RefCell::default();
}

loom::lazy_static! {
    static ref REACTOR: Arc<Reactor> = Arc::new(Reactor::new());
    static ref BLOCKER: Arc<Blocker> = Arc::default();
}

pub struct Spawned;

impl Spawned {
    pub fn detach(self) {}
}

pub fn spawn(task: impl Future<Output = ()> + 'static) -> Spawned {
    TASKS.with(|tasks| tasks.borrow_mut().push(Box::pin(task)));
    Spawned
}

/// Polls each task of this thread once, with those that they spawn, and returns whether all ended.
pub fn poll_tasks(context: &mut Context<'_>) -> bool {
    let mut pending = Vec::new();
    while let mut tasks = TASKS.with(RefCell::take)
        && !tasks.is_empty()
    {
        tasks.retain_mut(|task| task.as_mut().poll(context).is_pending());
        pending.append(&mut tasks);
    }
    let have_ended = pending.is_empty();
    TASKS.with(|tasks| tasks.replace(pending));
    have_ended
}

/// The reactor, which turns only in the models that give it a thread.
pub fn reactor() -> Result<Arc<Reactor>> {
    Ok(REACTOR.clone())
}

/// The blocker, likewise.
pub fn blocker() -> Result<Arc<Blocker>> {
    Ok(BLOCKER.clone())
}
