//! Keeps a `host` closure from waiting for its own queue, which cannot go on until it returns.

use std::cell::Cell;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use crate::error::{Error, ErrorKind, Result, catch_panic};
use crate::process;
use crate::sched::{Timeline, Wait};

thread_local! {
    /// The address of the timeline whose closure this thread is running, or zero.
    static HELD_UP: Cell<usize> = const { Cell::new(0) };
}

/// Runs a closure of the queue whose timeline is at this address, and turns a panic into an error.
pub(crate) fn run_host_closure(timeline: usize, closure: impl FnOnce()) -> Result<()> {
    HELD_UP.set(timeline);
    let result = catch_panic(closure);
    HELD_UP.set(0);
    result
}

/// Whether this thread is running a closure of that queue, so that nothing on it can complete.
pub(crate) fn is_held_up_by_this_thread(queue: &Arc<Timeline>) -> bool {
    HELD_UP.get() == Arc::as_ptr(queue).addr()
}

/// Polls a wait on a user's thread. It fails only if the wait could never end.
#[inline]
pub(crate) fn poll_for_user(wait: &mut Wait, cx: &mut Context<'_>) -> Poll<Result<()>> {
    process::check()?;
    let point = wait.point();
    if !point.is_submitted() && point.timeline().is_some_and(is_held_up_by_this_thread) {
        let cause = "a `host` closure can't wait for itself or for a later command of its queue";
        return Poll::Ready(Err(Error::new(ErrorKind::Busy, cause)));
    }
    Pin::new(wait).poll(cx).map(Ok)
}
