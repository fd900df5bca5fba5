//! Counting unfinished tasks, so that their end can be awaited.

use std::ops::Deref;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};

use super::notify::Notify;

/// One in the high half of a group's state.
const EMPTYING: u64 = 1 << 32;

#[derive(Default)]
pub(crate) struct WaitGroup {
    /// The low half is the count. The high half says how often that has reached zero, so that a
    /// waiter notices a zero that has already passed, and ignores a late notification of an old one.
    state: AtomicU64,
    emptied: Notify,
}

/// Counts in a group until this is dropped.
pub(crate) struct Member<G: Deref<Target = WaitGroup>>(G);

impl<G: Deref<Target = WaitGroup>> Member<G> {
    pub fn of(group: G) -> Self {
        group.state.fetch_add(1, SeqCst);
        Self(group)
    }
}

impl<G: Deref<Target = WaitGroup>> Drop for Member<G> {
    fn drop(&mut self) {
        let is_last = |state| state % EMPTYING == 1;
        let less = |state: u64| (state - 1).wrapping_add(if is_last(state) { EMPTYING } else { 0 });
        if is_last(self.0.state.update(SeqCst, SeqCst, less)) {
            self.0.emptied.notify_waiters();
        }
    }
}

impl WaitGroup {
    /// Whether the count has been zero since the state was `start`.
    fn has_emptied(&self, start: u64) -> bool {
        start.is_multiple_of(EMPTYING) || self.state.load(SeqCst) / EMPTYING != start / EMPTYING
    }

    /// Waits until the count has been zero.
    pub async fn emptied(&self) {
        let start = self.state.load(SeqCst);
        self.emptied.until(|| self.has_emptied(start)).await;
    }

    /// Blocks until the count has been zero, but not past `deadline`. This is for the exit handler,
    /// which polls because its thread-local storage may be gone.
    pub fn wait_until(&self, deadline: Instant) {
        let start = self.state.load(SeqCst);
        while !self.has_emptied(start) && Instant::now() < deadline {
            std::thread::sleep(Duration::from_micros(100));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::task::{Context, Waker};

    use super::{Member, WaitGroup};

    #[test]
    fn a_wait_ends_at_the_next_emptying_and_not_at_late_news_of_the_last() {
        let (group, context) = (
            WaitGroup::default(),
            &mut Context::from_waker(Waker::noop()),
        );
        let first = Member::of(&group);
        let mut emptied = std::pin::pin!(group.emptied());
        assert!(emptied.as_mut().poll(context).is_pending());
        group.emptied.notify_waiters();
        assert!(emptied.as_mut().poll(context).is_pending());
        drop(first);
        let _second = Member::of(&group);
        assert!(emptied.as_mut().poll(context).is_ready());
    }
}
