//! Waiting for a condition on a user's task.

use std::task::Poll;

use crate::sched::{Progress, WaiterKey};

/// Wakes the tasks that wait for a condition. The wakers may be users', since they are called under
/// no lock and may panic. Neither holds for an `event_listener::Event`, or for the end of a task.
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
    /// Has the waiters check their conditions again. No lock may be held.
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
