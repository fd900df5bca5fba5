//! A closure that runs on the host, in its queue's order.

use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use crate::device::DeviceInner;
use crate::error::Result;
use crate::memory::Uses;
use crate::queue::{Command, SubmitGuard};
use crate::rt::{self, BoxFuture};
use crate::sync::Mutex;

/// The lock lets the feeder take the closure out.
struct Host<F: Send + 'static>(Mutex<rt::UserData<F>>);

/// The command that runs `closure`, and what takes the closure's value once that command is complete.
pub(crate) fn returning<T: Send + 'static>(
    closure: impl FnOnce() -> T + Send + 'static,
) -> (impl Command, impl FnOnce() -> Result<T> + Send + Sync) {
    let result = Arc::new(Mutex::new(None));
    let slot = result.clone();
    let run = move || {
        let value = closure();
        *slot.lock() = Some(value);
    };
    let take = move || Ok(result.lock().take().expect("the closure has returned"));
    (Host(Mutex::new(rt::UserData::new(run))), take)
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
                let start = Instant::now();
                let result = rt::run_host_closure(queue, || {
                    closure.into_iter().for_each(|closure| closure())
                });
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
