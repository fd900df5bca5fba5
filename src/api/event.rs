//! Events, and when their commands ran.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use super::Step;
use crate::error::{Error, ErrorKind, Result};
use crate::process;
use crate::queue::Enqueued;
use crate::rt;
use crate::sched::{Profile, SyncPoint, Wait};

/// The completion of one command or [`Gate`](crate::Gate). Awaiting it tells whether that succeeded.
///
/// An event can be cloned, and other commands can run [`after`](crate::Queue::after) it. It holds no
/// resource of the driver's, so you can keep any number for any time.
///
/// ```
/// # futures::executor::block_on(async {
/// # let device = async_ze::Device::best()?;
/// let (first, second) = (device.queue()?, device.queue()?);
/// let event = first.host(|| println!("first")).event();
/// second.after(&event).host(|| println!("second")).await?;
/// (&event).await?;
/// assert!(event.is_complete());
/// # Ok::<(), async_ze::Error>(()) }).unwrap();
/// ```
#[doc(alias("CUevent", "cudaEvent_t"))]
#[derive(Clone)]
pub struct Event {
    wait: Wait,
}

impl Event {
    /// Whether the runtime has seen the command end or fail, so that awaiting the event would return at
    /// once. This never waits, and so may still be `false` for a moment after the device has ended the
    /// command.
    #[doc(alias("cudaEventQuery", "cuEventQuery"))]
    #[doc(alias = "command_execution_status")]
    pub fn is_complete(&self) -> bool {
        self.point().is_complete()
    }

    /// Blocks this thread until the command has ended.
    ///
    /// ```
    /// # let device = async_ze::Device::best()?;
    /// # let queue = device.queue()?;
    /// let event = queue.host(|| ()).event();
    /// event.wait()?;
    /// # Ok::<(), async_ze::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// The error of the command.
    #[doc(alias("cudaEventSynchronize", "cuEventSynchronize"))]
    #[doc(alias = "wait_and_throw")]
    pub fn wait(&self) -> Result<()> {
        rt::block_on(self.clone())
    }

    /// Like [`wait`](Self::wait), but gives up after `timeout` and returns `None`. The command goes on.
    ///
    /// ```
    /// # use std::time::Duration;
    /// let (gate, opened) = async_ze::Gate::new();
    /// assert!(opened.wait_timeout(Duration::from_millis(1)).is_none());
    /// gate.open();
    /// assert!(matches!(opened.wait_timeout(Duration::ZERO), Some(Ok(()))));
    /// ```
    #[must_use = "the wait may have timed out, or the command failed"]
    pub fn wait_timeout(&self, timeout: Duration) -> Option<Result<()>> {
        // The first poll of a wait may yield without asking the device, so a short wait asks at its end.
        rt::block_until(self.clone(), Instant::now().checked_add(timeout))
            .or_else(|| self.is_complete().then(|| self.wait()))
    }

    /// When the command was enqueued, and when it ran. [`Timing`] has an example.
    ///
    /// # Errors
    ///
    /// `InvalidArgument` unless the command is of a [profiling](crate::QueueOptions::profiling) queue,
    /// `Busy` until the command has ended, and the command's own error if it failed.
    #[doc(alias("cudaEventElapsedTime", "get_profiling_info"))]
    pub fn timing(&self) -> Result<Timing> {
        self.timed(|profile| Ok(profile.span()))
    }

    /// When one step ran, if this is the event of a replay.
    ///
    /// # Errors
    ///
    /// As for [`timing`](Self::timing), and `InvalidArgument` if that step was not replayed.
    pub fn step_timing<A>(&self, step: &Step<A>) -> Result<Timing> {
        self.timed(|profile| {
            if profile.recording != Some(step.recording) {
                return Err(Error::invalid(
                    "the event is not of a replay that has this step",
                ));
            }
            Ok(profile.span_of(step.indices()))
        })
    }

    fn timed(&self, ran: impl FnOnce(&Profile) -> Result<Option<[Instant; 2]>>) -> Result<Timing> {
        process::check()?;
        let (point, is_complete) = (self.point(), self.is_complete());
        point.result()?;
        let untimed = || {
            Error::invalid("only a command of a queue with `QueueOptions::profiling` has a timing")
        };
        let profile = point.profile().ok_or_else(untimed)?.lock();
        if !is_complete {
            let cause = "the command has no timing yet; await its event first";
            return Err(Error::new(ErrorKind::Busy, cause));
        }
        let submitted = profile.submitted.unwrap_or(profile.queued);
        let cause = "the driver gave no timestamps for the command";
        let [start, end] = ran(&profile)?.ok_or_else(|| Error::new(ErrorKind::Driver, cause))?;
        Ok(Timing {
            queued: profile.queued,
            submitted: submitted.min(start),
            start,
            end,
        })
    }

    pub(super) fn point(&self) -> &SyncPoint {
        self.wait.point()
    }

    pub(super) fn of(point: SyncPoint) -> Self {
        Self {
            wait: point.awaited(None),
        }
    }

    pub(super) fn of_enqueued(enqueued: Enqueued) -> Self {
        Self {
            wait: enqueued.point.awaited(Some(enqueued.duration_keys)),
        }
    }
}

impl Future for Event {
    type Output = Result<()>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
        ready!(rt::poll_for_user(&mut self.wait, cx))?;
        Poll::Ready(self.point().observe())
    }
}

impl IntoFuture for &Event {
    type Output = Result<()>;
    type IntoFuture = Event;

    fn into_future(self) -> Event {
        self.clone()
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let point = self.point();
        let state = match (point.failure(), point.is_lost(), point.has_passed()) {
            (Some(_), ..) | (_, true, _) => "failed",
            (.., true) => "done",
            _ => "pending",
        };
        write!(f, "Event({state})")
    }
}

/// When one command was enqueued, submitted, started and ended. The four times are in that order, and
/// on the host's clock.
///
/// ```
/// # use async_ze::*;
/// # futures::executor::block_on(async {
/// # let device = async_ze::Device::best()?;
/// # let (x, y) = (device.alloc::<f32>(2).await?, device.alloc::<f32>(2).await?);
/// let queue = device.queue_with(QueueOptions::new().profiling(true))?;
/// let event = queue.fill(&x, 1.0).event();
/// (&event).await?;
/// let timing = event.timing()?;
/// assert_eq!(timing.duration(), timing.end() - timing.start());
/// # Ok::<(), async_ze::Error>(()) }).unwrap();
/// ```
#[doc(alias = "event_profiling")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Timing {
    queued: Instant,
    submitted: Instant,
    start: Instant,
    end: Instant,
}

impl Timing {
    /// When the command was enqueued.
    pub fn queued(&self) -> Instant {
        self.queued
    }

    /// When the driver was given the command.
    pub fn submitted(&self) -> Instant {
        self.submitted
    }

    /// When the device started the command.
    pub fn start(&self) -> Instant {
        self.start
    }

    /// When the device ended the command.
    pub fn end(&self) -> Instant {
        self.end
    }

    /// How long the command ran.
    pub fn duration(&self) -> Duration {
        self.end - self.start
    }
}
