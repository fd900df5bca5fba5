//! A closure that runs on the host, in its queue's order.

use std::cell::Cell;
use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use crate::device::DeviceInner;
use crate::error::{Result, catch_panic};
use crate::memory::Uses;
use crate::queue::{Command, SubmitGuard};
use crate::rt::{self, BoxFuture};
use crate::sched::Timeline;
use crate::sync::Mutex;

thread_local! {
    /// The address of the timeline whose closure this thread is running, or zero.
    static HELD_UP: Cell<usize> = const { Cell::new(0) };
}

/// Whether this thread is running a closure of that queue, so that nothing on it can complete.
pub(crate) fn is_held_up_by_this_thread(queue: &Arc<Timeline>) -> bool {
    HELD_UP.get() == Arc::as_ptr(queue).addr()
}

/// The lock lets the feeder take the closure out.
pub(crate) struct Host<F: Send + 'static>(Mutex<rt::UserData<F>>);

impl<F: Send> Host<F> {
    pub fn new(closure: F) -> Self {
        Self(Mutex::new(rt::UserData::new(closure)))
    }
}

impl<F: Send> fmt::Display for Host<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("host closure")
    }
}

impl<F: FnOnce() + Send> Command for Host<F> {
    fn add_uses<'a>(&'a self, _: &mut Uses<'a>) {}

    fn is_quick(&self, _: &DeviceInner) -> bool {
        false
    }

    unsafe fn submit<'a>(&'a self, guard: &'a mut SubmitGuard<'_>) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            guard.settle().await?;
            let (closure, queue) = (
                self.0.lock().take(),
                Arc::as_ptr(&guard.list.timeline).addr(),
            );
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
