//! The blocking behind the methods named `wait` and `wait_timeout`.
//!
//! A wait must work inside another executor's `block_on`, and in an exit handler, when the thread's
//! locals are gone. The `block_on` of `futures` panics in both places, and that of `futures-lite` in
//! the second. Neither takes a deadline.

use std::cell::Cell;
use std::task::{Context, Poll, Waker};
use std::time::Instant;

use parking::Parker;

thread_local! {
    /// The parker of this thread's last wait, with its waker. A late wake-up only causes another poll.
    static SPARE: Cell<Option<(Parker, Waker)>> = const { Cell::new(None) };
}

/// Blocks this thread until `future` resolves.
pub(crate) fn block_on<F: Future>(future: F) -> F::Output {
    block_until(future, None).expect("there is no deadline")
}

/// Blocks this thread until `future` resolves, or returns `None` once `deadline` has passed.
pub(crate) fn block_until<F: Future>(future: F, deadline: Option<Instant>) -> Option<F::Output> {
    let (parker, waker) = (SPARE.try_with(Cell::take).ok().flatten()).unwrap_or_else(|| {
        let (parker, unparker) = parking::pair();
        (parker, unparker.into())
    });
    let mut future = std::pin::pin!(future);
    let output = loop {
        match (
            future.as_mut().poll(&mut Context::from_waker(&waker)),
            deadline,
        ) {
            (Poll::Ready(output), _) => break Some(output),
            (Poll::Pending, None) => parker.park(),
            (Poll::Pending, Some(deadline)) if Instant::now() >= deadline => break None,
            (Poll::Pending, Some(deadline)) => _ = parker.park_deadline(deadline),
        }
    };
    _ = SPARE.try_with(|spare| spare.set(Some((parker, waker))));
    output
}
