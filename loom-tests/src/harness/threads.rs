//! Threads that also run the tasks which they spawn.
//!
//! A thread for the device and one for the reactor would multiply the orders of every model. So a
//! thread that has nothing else to do takes their part, and sleeps only if that changes nothing.

use std::pin::pin;
use std::task::{Context, Poll, Waker};

use loom::thread::{Builder, JoinHandle};

use super::queue::advance_all;
use super::task::Task;
use crate::rt;

/// In words. It is enough for an unoptimized build to print a backtrace.
const STACK: usize = 1 << 15;

pub(super) fn spawn_without_tasks<T: Send + 'static>(
    body: impl FnOnce() -> T + Send + 'static,
) -> JoinHandle<T> {
    Builder::new().stack_size(STACK).spawn(body).unwrap()
}

/// Starts a thread that runs `body`, and then its tasks.
pub fn spawn<T: Send + 'static>(body: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
    spawn_without_tasks(|| {
        let result = body();
        run_tasks();
        result
    })
}

/// Runs this thread's tasks until they have ended.
pub fn run_tasks() {
    block_on(async {});
}

/// Runs `future` and this thread's tasks until all have ended.
pub fn block_on(future: impl Future<Output = ()>) {
    let (task, mut future) = (Task::new(), pin!(future));
    let waker = Waker::from(task.clone());
    let context = &mut Context::from_waker(&waker);
    let (mut polled, mut progress) = (Poll::Pending, 0);
    loop {
        if polled.is_pending() {
            polled = future.as_mut().poll(context);
        }
        if rt::poll_tasks(context) && polled.is_ready() {
            return;
        }
        if std::mem::replace(&mut progress, advance_all()) == progress {
            task.sleep();
        }
    }
}
