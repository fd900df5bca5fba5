//! Counting tasks.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Instant;

use event_listener::Listener;

use super::notify::Notify;

const EMPTYING: u64 = 1 << 32;

/// A count of unfinished tasks that can be waited for.
pub(crate) struct WaitGroup {
    /// How often the count has fallen to zero, above the count. A notification alone proves
    /// nothing: it may be a late one, of an emptying before the wait began.
    state: AtomicU64,
    tasks: LazyLock<Notify>,
    rt: event_listener::Event,
}

impl WaitGroup {
    pub const fn new() -> Self {
        Self {
            state: AtomicU64::new(0),
            tasks: LazyLock::new(Notify::default),
            rt: event_listener::Event::new(),
        }
    }

    pub fn add(&self) {
        self.state.fetch_add(1, SeqCst);
    }

    pub fn remove(&self) {
        let is_last = |state| state % EMPTYING == 1;
        let less = |state: u64| (state - 1).wrapping_add(if is_last(state) { EMPTYING } else { 0 });
        if is_last(self.state.update(SeqCst, SeqCst, less)) {
            self.rt.notify(usize::MAX);
            self.tasks.notify_waiters();
        }
    }

    /// Whether the count has been zero since the state was `start`.
    fn has_emptied(&self, start: u64) -> bool {
        start.is_multiple_of(EMPTYING) || self.state.load(SeqCst) / EMPTYING != start / EMPTYING
    }

    /// Waits until it has been zero.
    pub async fn emptied(&self) {
        let start = self.state.load(SeqCst);
        self.tasks.until(|| self.has_emptied(start)).await;
    }

    pub fn wait_until(&self, deadline: Instant) {
        let start = self.state.load(SeqCst);
        // Thread-local storage may be gone at exit, which the listener allows for.
        while let listener = self.rt.listen()
            && !self.has_emptied(start)
            && listener.wait_deadline(deadline).is_some()
        {}
    }
}

#[cfg(test)]
mod tests {
    use std::task::{Context, Waker};

    use super::WaitGroup;

    #[test]
    fn a_wait_ends_at_the_next_emptying_and_not_at_late_news_of_the_last() {
        let (group, context) = (WaitGroup::new(), &mut Context::from_waker(Waker::noop()));
        group.add();
        let mut emptied = std::pin::pin!(group.emptied());
        assert!(emptied.as_mut().poll(context).is_pending());
        group.tasks.notify_waiters();
        assert!(emptied.as_mut().poll(context).is_pending());
        group.remove();
        group.add();
        assert!(emptied.as_mut().poll(context).is_ready());
    }
}
