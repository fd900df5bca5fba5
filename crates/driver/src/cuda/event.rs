//! The engine's events. Each is a CUDA event, with a second one for the start if it is timed.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::clock::Clock;
use super::context::{RawEvent, RawStream};
use super::flags::{Flags, Habit, Recording};
use super::gpu::Gpu;
use super::sys::CUevent;
use crate::engine::{EngineEvent, Error, Result, TimeSpan, Timestamps};

/// A timed wait spins this long before it starts to sleep.
const SPIN: Duration = Duration::from_micros(100);
const LONGEST_SLEEP: Duration = Duration::from_millis(1);

pub(super) struct CudaEvent {
    event: RawEvent,
    timer: Option<Timer>,
    flags: &'static Flags,
    recording: Recording,
}

struct Timer {
    start: RawEvent,
    clock: &'static Clock,
    /// The span is kept once it is measured, so that it reads the same after the clock's anchor has
    /// moved.
    span: Mutex<Option<TimeSpan>>,
}

impl CudaEvent {
    /// Makes an event, which is timed if it is given a clock.
    pub fn new(gpu: &'static Gpu, clock: Option<&'static Clock>) -> Result<Self> {
        let context = gpu.context;
        let timer = |clock| {
            RawEvent::new(context, Timestamps::On).map(|start| Timer {
                start,
                clock,
                span: Mutex::default(),
            })
        };
        Ok(Self {
            event: RawEvent::new(context, clock.map_or(Timestamps::Off, |_| Timestamps::On))?,
            timer: clock.map(timer).transpose()?,
            flags: &gpu.flags,
            recording: Recording::default(),
        })
    }

    /// The handle for a stream to wait for.
    pub fn awaited_by_stream(&self) -> CUevent {
        // That stream's work may end before the flag comes.
        self.recording.forgo_flag();
        self.event.raw()
    }

    fn timer(&self) -> Result<&Timer> {
        let untimed = || Error::InvalidArgument("the event has no timestamps".into());
        self.timer.as_ref().ok_or_else(untimed)
    }

    pub fn begin(&self, stream: &RawStream) -> Result<()> {
        self.timer()?.start.record(stream)
    }

    /// `habit` is the stream's.
    pub fn record(&self, stream: &RawStream, habit: &mut Habit) -> Result<()> {
        let span = self.timer.as_ref().map(|timer| timer.span.lock());
        self.event.record(stream)?;
        // A span can be read only after CUDA itself has seen the event pass. Any event works without
        // a flag, so a write that CUDA refuses is no failure.
        // SAFETY: flags are pinned memory that is never freed.
        let write = |flag, value| span.is_none() && unsafe { stream.write(flag, value) }.is_ok();
        self.flags.note(habit, &self.recording, write);
        let Some((timer, mut span)) = self.timer.as_ref().zip(span) else {
            return Ok(());
        };
        *span = None;
        drop(span);
        // A failure is ignored, because the event is already recorded. A fault shows when the event
        // is queried.
        let _ = timer.clock.refresh();
        Ok(())
    }
}

impl EngineEvent for CudaEvent {
    fn passed(&self) -> Result<bool> {
        self.flags.poll(&self.recording, || self.event.query())
    }

    fn wait(&self, timeout: Option<Duration>) -> Result<bool> {
        let mut began = None;
        while !self.passed()? {
            match timeout {
                None if self.flags.is_expected(&self.recording) => std::hint::spin_loop(),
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

    fn span(&self) -> Result<TimeSpan> {
        let timer = self.timer()?;
        let mut span = timer.span.lock();
        match *span {
            Some(span) => Ok(span),
            None => Ok(*span.insert(timer.clock.span(&timer.start, &self.event)?)),
        }
    }
}
