//! Events that the host decides.

use std::fmt;
use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;

use super::Event;

use crate::error::{Error, ErrorKind, Result, catch_panic};
use crate::rt;
use crate::sched::{HostSignal, Promise};

/// Holds back the commands that run [`after`](crate::Queue::after) its event, and all that follows
/// them on their queues. Dropped unopened, it fails them with `Cancelled`.
///
/// ```
/// # use async_ze::{Device, Gate};
/// let queue = Device::best()?.queue()?;
/// let (gate, opened) = Gate::new();
/// let answer = queue.after(&opened).host(|| 42);
/// assert!(!answer.event().is_complete());
/// gate.open();
/// assert_eq!(answer.wait()?, 42);
/// # Ok::<(), async_ze::Error>(())
/// ```
#[must_use = "dropping a gate cancels what waits for it"]
pub struct Gate {
    /// `None` once it is decided.
    promise: Option<Promise>,
}

impl Gate {
    /// A closed gate, and the event that completes when it opens.
    pub fn new() -> (Self, Event) {
        let promise = Promise::new(HostSignal::Gate);
        let event = Event::of(promise.point().clone());
        (
            Self {
                promise: Some(promise),
            },
            event,
        )
    }

    /// Lets its dependents run.
    pub fn open(mut self) {
        self.resolve(Ok(()));
    }

    /// Fails its dependents with `Cancelled`, and names `cause` in their errors.
    pub fn fail(mut self, cause: impl fmt::Display) {
        self.resolve(Err(Error::new(ErrorKind::Cancelled, cause).during("gate")));
    }

    /// Opens it once `future` resolves. That is polled on a thread of the runtime's, outside any
    /// tokio context, and if it panics the dependents fail with `Panicked`.
    pub fn open_after(mut self, future: impl Future<Output = ()> + Send + 'static) {
        // The reactor is what tries again if no thread can be started for the future.
        if let Err(error) = rt::reactor() {
            return self.resolve(Err(error.during("gate")));
        }
        let open = async move {
            let mut future = Box::pin(future);
            let polled = AssertUnwindSafe(&mut future).catch_unwind().await;
            // The future is dropped apart from its poll, because a panic during an unwinding aborts.
            let result = polled
                .map_err(Error::from_panic)
                .and(catch_panic(|| drop(future)));
            self.resolve(result.map_err(|error| error.during("gate, whose future")));
        };
        rt::USER.spawn(open).detach();
    }

    fn resolve(&mut self, result: Result<()>) {
        if let Some(promise) = self.promise.take() {
            promise.resolve(result);
        }
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        if self.promise.is_some() {
            self.resolve(Err(Error::new(
                ErrorKind::Cancelled,
                "gate: it was dropped unopened",
            )));
        }
    }
}

impl fmt::Debug for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Gate")
    }
}
