//! A closure that runs on the host, in its queue's order.

use std::cell::Cell;
use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use crate::error::{Result, catch_panic};
use crate::memory::Uses;
use crate::queue::{BoxFuture, Cost, Deferred, SubmitGuard, Work};
use crate::rt;
use crate::sched::timeline::Timeline;

thread_local! {
    /// The address of the timeline whose closure this thread is running, or zero.
    static HELD_UP: Cell<usize> = const { Cell::new(0) };
}

/// Whether this thread is running a closure of that queue, so that nothing on it can complete.
pub(crate) fn is_held_up_by_this_thread(queue: &Arc<Timeline>) -> bool {
    HELD_UP.get() == Arc::as_ptr(queue).addr()
}

pub(crate) struct Host<F: Send + 'static>(pub rt::UserData<F>);

impl<F: Send> fmt::Display for Host<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("host closure")
    }
}

impl<F: FnOnce() + Send> Work for Host<F> {
    fn uses(&self) -> Uses<'_> {
        Uses::new()
    }

    fn cost(&self) -> Cost {
        Cost::of(0)
    }

    fn defer(self) -> Box<dyn Deferred> {
        Box::new(self)
    }
}

impl<F: FnOnce() + Send> Deferred for Host<F> {
    fn run<'a>(&'a mut self, guard: &'a mut SubmitGuard<'_>) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            guard.settle().await?;
            let (closure, queue) = (self.0.take(), Arc::as_ptr(&guard.queue.timeline).addr());
            let submitted = Instant::now();
            let task = rt::USER.spawn(async move {
                HELD_UP.set(queue);
                let start = Instant::now();
                let result = catch_panic(|| closure.into_iter().for_each(|closure| closure()));
                HELD_UP.set(0);
                result.map(|()| [start, Instant::now()])
            });
            let ran = task.await?;
            if let Some(mut profile) = guard.point().profile().map(|profile| profile.lock()) {
                (profile.submitted, profile.ran) = (Some(submitted), Some(ran));
            }
            Ok(())
        })
    }
}
