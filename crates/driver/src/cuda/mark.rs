//! Marks as CUDA events.
//!
//! A mark remembers its place in its stream, and a stream how far it has been seen to get. So one
//! query answers for all earlier marks, and asking again about a passed mark makes no CUDA call.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use cudarc::driver::sys::CUevent;
use parking_lot::Mutex;

use super::clock::Clock;
use super::context::{Context, RawEvent, RawStream};
use crate::engine::{Error, Mark, Result, Span, Timing};

/// A timed wait spins this long before it starts to sleep.
const SPIN: Duration = Duration::from_micros(100);
const LONGEST_SLEEP: Duration = Duration::from_millis(1);

/// The furthest position that one stream has been seen to pass. Its marks count from one.
#[derive(Default)]
pub(super) struct Progress(AtomicU64);

pub(super) struct CudaMark {
    event: RawEvent,
    timer: Option<Timer>,
    /// Locked across each record and query, so that an answer is credited to the right stream.
    place: Mutex<Place>,
}

struct Timer {
    start: RawEvent,
    clock: &'static Clock,
}

#[derive(Default)]
struct Place {
    stream: Arc<Progress>,
    position: u64,
    /// Kept so that it reads the same after the clock's anchor has moved.
    span: Option<Span>,
}

impl CudaMark {
    /// A mark that is timed if it is given a clock.
    pub fn new(context: Context, clock: Option<&'static Clock>) -> Result<Self> {
        let timer = |clock| RawEvent::new(context, Timing::On).map(|start| Timer { start, clock });
        Ok(Self {
            event: RawEvent::new(context, clock.map_or(Timing::Off, |_| Timing::On))?,
            timer: clock.map(timer).transpose()?,
            place: Mutex::default(),
        })
    }

    pub fn raw(&self) -> CUevent {
        self.event.raw()
    }

    fn timer(&self) -> Result<&Timer> {
        let untimed = || Error::InvalidArgument("the event has no timestamps".into());
        self.timer.as_ref().ok_or_else(untimed)
    }

    pub fn begin(&self, stream: &RawStream) -> Result<()> {
        self.timer()?.start.record(stream)
    }

    pub fn record(
        &self,
        stream: &RawStream,
        progress: &Arc<Progress>,
        position: u64,
    ) -> Result<()> {
        let mut place = self.place.lock();
        self.event.record(stream)?;
        if !Arc::ptr_eq(&place.stream, progress) {
            place.stream = Arc::clone(progress);
        }
        place.position = position;
        place.span = None;
        drop(place);
        if let Some(timer) = &self.timer {
            // The mark is recorded whatever happens here, and a fault shows when it is queried.
            let _ = timer.clock.refresh();
        }
        Ok(())
    }
}

impl Mark for CudaMark {
    fn passed(&self) -> Result<bool> {
        let place = self.place.lock();
        let Progress(passed) = &*place.stream;
        if passed.load(Ordering::Acquire) < place.position {
            if !self.event.query()? {
                return Ok(false);
            }
            passed.fetch_max(place.position, Ordering::Release);
        }
        Ok(true)
    }

    fn wait(&self, timeout: Option<Duration>) -> Result<bool> {
        let mut began = None;
        while !self.passed()? {
            match timeout {
                None => self.event.synchronize()?,
                Some(Duration::ZERO) => return Ok(false),
                Some(timeout) => {
                    let waited = began.get_or_insert_with(Instant::now).elapsed();
                    if waited >= timeout {
                        return Ok(false);
                    } else if waited > SPIN {
                        std::thread::sleep((waited / 16).min(LONGEST_SLEEP).min(timeout - waited));
                    }
                }
            }
        }
        Ok(true)
    }

    fn span(&self) -> Result<Span> {
        let timer = self.timer()?;
        let mut place = self.place.lock();
        match place.span {
            Some(span) => Ok(span),
            None => Ok(*place
                .span
                .insert(timer.clock.span(&timer.start, &self.event)?)),
        }
    }
}
