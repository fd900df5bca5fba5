//! A waker that a thread can sleep on.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};

use loom::sync::{Condvar, Mutex};

/// A task of an executor. If it is never woken, loom reports a deadlock.
#[derive(Default)]
pub struct Task {
    is_woken: Mutex<bool>,
    changed: Condvar,
}

impl Wake for Task {
    fn wake(self: Arc<Self>) {
        *self.is_woken.lock().unwrap() = true;
        self.changed.notify_one();
    }
}

impl Task {
    pub fn new() -> Arc<Self> {
        Arc::default()
    }

    pub fn poll(self: &Arc<Self>, future: &mut (impl Future + Unpin)) -> bool {
        Pin::new(future)
            .poll(&mut Context::from_waker(&Waker::from(self.clone())))
            .is_ready()
    }

    pub fn sleep(&self) {
        let mut is_woken = self.is_woken.lock().unwrap();
        while !std::mem::take(&mut *is_woken) {
            is_woken = self.changed.wait(is_woken).unwrap();
        }
    }

    pub fn block_on(mut future: impl Future + Unpin) {
        let task = Self::new();
        while !task.poll(&mut future) {
            task.sleep();
        }
    }
}
