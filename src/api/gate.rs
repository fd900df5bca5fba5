//! Events that the host completes.

use std::fmt;
use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;

use super::Event;

use crate::error::{Error, ErrorKind, Result, catch_panic};
use crate::rt;
use crate::sched::{HostSignal, Promise};

/// Holds commands back until the host opens it.
///
/// The commands that run [`after`](crate::Queue::after) the gate's event wait, and so does all that
/// follows them on their queues. A gate that is dropped unopened fails the commands that run after its
/// event with `Cancelled`.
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
#[doc(alias("clCreateUserEvent", "cuStreamWaitValue32"))]
#[must_use = "dropping a gate cancels what waits for it"]
pub struct Gate {
    /// `None` once the gate has opened or failed.
    promise: Option<Promise>,
}

impl Gate {
    /// Makes a closed gate, and the event that completes when the gate opens.
    pub fn new() -> (Self, Event) {
        let promise = Promise::new(HostSignal::Gate);
        let event = Event::of(promise.point().clone());
        let promise = Some(promise);
        (Self { promise }, event)
    }

    /// Lets the commands that wait for the gate run.
    pub fn open(mut self) {
        self.resolve(Ok(()));
    }

    /// Fails the commands that wait for the gate with `Cancelled`, and names `cause` in their errors.
    ///
    /// ```
    /// # use async_ze::*;
    /// # let device = async_ze::Device::best()?;
    /// # let queue = device.queue()?;
    /// let (gate, opened) = Gate::new();
    /// let answer = queue.after(&opened).host(|| 42);
    /// gate.fail("the client has left");
    /// assert_eq!(answer.wait().unwrap_err().kind(), ErrorKind::Cancelled);
    /// # Ok::<(), async_ze::Error>(())
    /// ```
    pub fn fail(mut self, cause: impl fmt::Display) {
        self.resolve(Err(Error::new(ErrorKind::Cancelled, cause).during("gate")));
    }

    /// Opens the gate once `future` resolves. The future is polled on a thread of the runtime's,
    /// outside any tokio context. If it panics, the commands that wait for the gate fail with
    /// `Panicked`.
    ///
    /// ```
    /// # use async_ze::*;
    /// # futures::executor::block_on(async {
    /// let (sender, receiver) = futures::channel::oneshot::channel::<()>();
    /// let (gate, opened) = Gate::new();
    /// gate.open_after(async move { receiver.await.unwrap() });
    /// sender.send(()).unwrap();
    /// opened.await?;
    /// # Ok::<(), async_ze::Error>(()) }).unwrap();
    /// ```
    pub fn open_after(mut self, future: impl Future<Output = ()> + Send + 'static) {
        // The reactor has to be running, because it tries again if no thread can be started for the future.
        if let Err(error) = rt::reactor() {
            return self.resolve(Err(error.during("gate")));
        }
        let open = async move {
            let mut future = Box::pin(future);
            let polled = AssertUnwindSafe(&mut future).catch_unwind().await;
            // The drop is caught separately. If it panicked while a poll unwinds, the process would abort.
            let dropped = catch_panic(|| drop(future));
            let result = polled.map_err(Error::from_panic).and(dropped);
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
            let error = Error::new(ErrorKind::Cancelled, "gate: it was dropped unopened");
            self.resolve(Err(error));
        }
    }
}

impl fmt::Debug for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Gate")
    }
}
