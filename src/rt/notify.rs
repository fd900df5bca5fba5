//! Waiting for a condition on a user's task.

use std::task::Poll;

use crate::sched::{Progress, WaiterKey};

/// Wakes the tasks that wait for a condition. Unlike an `event_listener::Event` or the end of a
/// task, it calls wakers under no lock and survives their panics, so they may be users'.
pub(crate) struct Notify(Progress);

struct Registration<'a>(&'a Progress, WaiterKey);

impl Drop for Registration<'_> {
    fn drop(&mut self) {
        self.0.cancel(self.1);
    }
}

impl Default for Notify {
    fn default() -> Self {
        Self(Progress::new(0))
    }
}

impl Notify {
    /// To be called after a condition may have become true, with no lock held.
    pub fn notify_waiters(&self) {
        self.0.set(0).wake();
    }

    pub async fn until(&self, condition: impl Fn() -> bool) {
        let mut registration = None;
        std::future::poll_fn(|cx| {
            if condition() {
                return Poll::Ready(());
            }
            registration.replace(Registration(&self.0, self.0.register(0, cx.waker(), None)));
            match condition() {
                true => Poll::Ready(()),
                false => Poll::Pending,
            }
        })
        .await
    }
}
