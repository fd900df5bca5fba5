//! The future that an enqueue returns.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures_util::future::FusedFuture;

use super::Event;
use crate::error::{Error, Result};
use crate::queue::Enqueued;
use crate::rt;

/// A command that has been enqueued, as a future of its result.
///
/// The command runs whether or not the submission is polled, and dropping the submission cancels
/// nothing. So you can give it to `select!` or a timeout by `&mut`, and await it again afterwards.
///
/// A command that was refused, or cancelled by a gate that it ran directly after, has changed nothing.
/// Once its submission has returned that error, its buffers can be used as if it had never been
/// enqueued. After any other failure they need [`Error::dismiss`] or an overwrite.
///
/// ```
/// # futures::executor::block_on(async {
/// # let device = async_ze::Device::best()?;
/// # let queue = device.queue()?;
/// # let (x, y) = (device.alloc::<f32>(2).await?, device.alloc::<f32>(2).await?);
/// let (filled, values) = (queue.fill(&x, 1.0), queue.read(&x));
/// // Both commands are under way already, and can be awaited in any order.
/// assert_eq!(values.await?, [1.0, 1.0]);
/// filled.await?;
/// # Ok::<(), async_ze::Error>(()) }).unwrap();
/// ```
#[must_use = "await it, or call `detach` to leave its failure to its dependents and `finish`"]
pub struct Submission<T> {
    event: Event,
    /// `None` once the result has been returned.
    output: Option<Output<T>>,
}

/// Makes a submission's value, once its command has completed.
type Output<T> = Box<dyn FnOnce() -> Result<T> + Send + Sync>;

impl Submission<()> {
    pub(super) fn plain(enqueued: Enqueued) -> Self {
        // A closure that holds nothing is boxed without an allocation.
        Self::yielding(enqueued, || Ok(()))
    }
}

impl<T> Submission<T> {
    pub(super) fn yielding(
        enqueued: Enqueued,
        output: impl FnOnce() -> Result<T> + Send + Sync + 'static,
    ) -> Self {
        Self {
            event: Event::of_enqueued(enqueued),
            output: Some(Box::new(output)),
        }
    }

    /// The command's event, which can be cloned and awaited, and which other commands can run
    /// [`after`](crate::Queue::after).
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let device = async_ze::Device::best()?;
    /// # let queue = device.queue()?;
    /// # let (x, y) = (device.alloc::<f32>(2).await?, device.alloc::<f32>(2).await?);
    /// let filled = queue.fill(&x, 1.0);
    /// let event = filled.event();
    /// filled.detach();
    /// event.await?;
    /// # Ok::<(), async_ze::Error>(()) }).unwrap();
    /// ```
    #[doc(alias("cudaEventRecord", "cuEventRecord"))]
    pub fn event(&self) -> Event {
        self.event.clone()
    }

    /// Lets the command run unawaited. If it fails, so do the commands that depend on it, and
    /// [`finish`](crate::Queue::finish) reports it.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let device = async_ze::Device::best()?;
    /// # let queue = device.queue()?;
    /// # let (x, y) = (device.alloc::<f32>(2).await?, device.alloc::<f32>(2).await?);
    /// queue.fill(&x, 1.0).detach();
    /// queue.finish().await?;
    /// # Ok::<(), async_ze::Error>(()) }).unwrap();
    /// ```
    pub fn detach(self) {}

    /// Blocks this thread until the command has ended, and returns its result.
    ///
    /// ```
    /// # let device = async_ze::Device::best()?;
    /// # let queue = device.queue()?;
    /// assert_eq!(queue.host(|| 42).wait()?, 42);
    /// # Ok::<(), async_ze::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// The error of the command.
    #[doc(alias = "wait_and_throw")]
    pub fn wait(self) -> Result<T> {
        rt::block_on(self)
    }

    /// Like [`wait`](Self::wait), but gives up after `timeout` and returns `None`. The command goes
    /// on, and the submission can be waited for or awaited again.
    ///
    /// ```
    /// # use std::time::Duration;
    /// let queue = async_ze::Device::best()?.queue()?;
    /// let (gate, opened) = async_ze::Gate::new();
    /// let mut answer = queue.after(&opened).host(|| 42);
    /// assert!(answer.wait_timeout(Duration::from_millis(1)).is_none());
    /// gate.open();
    /// assert_eq!(answer.wait()?, 42);
    /// # Ok::<(), async_ze::Error>(())
    /// ```
    #[must_use = "the wait may have timed out, or the command failed"]
    pub fn wait_timeout(&mut self, timeout: Duration) -> Option<Result<T>> {
        match self.event.wait_timeout(timeout)? {
            // This error is the wait's own, as in a `host` closure, and not the command's result.
            Err(error) if !self.event.is_complete() => Some(Err(error)),
            _ => Some(rt::block_on(self)),
        }
    }
}

impl<T> Future for Submission<T> {
    type Output = Result<T>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<T>> {
        let result = if self.output.is_some() {
            ready!(Pin::new(&mut self.event).poll(cx))
        } else {
            Ok(())
        };
        Poll::Ready(match self.output.take() {
            Some(value) => result
                .inspect_err(|error| self.event.point().acknowledge(error))
                .and_then(|()| value()),
            None => Err(Error::invalid(
                "the submission has already returned its result",
            )),
        })
    }
}

impl<T> FusedFuture for Submission<T> {
    fn is_terminated(&self) -> bool {
        self.output.is_none()
    }
}

impl<T> fmt::Debug for Submission<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Submission").field(&self.event).finish()
    }
}
