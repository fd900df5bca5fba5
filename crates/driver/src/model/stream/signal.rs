//! The state behind an event or a fence, built on the engine's events.
//!
//! A signal changes when a command is handed to the engine, not when the device runs it. From then
//! on the signal stands for an engine event after that command. Likewise, an appended reset takes
//! effect when it is handed over. A program without a race sees no difference, because a stream
//! hands over a command only after those that it waits for.
//!
//! A stream's lock is taken before a signal's.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use crate::engine::{DeviceIndex, EngineEvent, Stream, Timestamps};
use crate::model::Result;
use crate::model::device::{Device, Health};
use crate::model::usage::StreamId;

/// A wait looks for a hang after this long (C13: in Intel's driver, only a single wait of 500 ms
/// notices one).
const HANG_CHECK: Duration = Duration::from_millis(500);

/// A wait polls during this last part of its timeout, because a sleep overruns by up to about this
/// much.
const LAST_STRETCH: Duration = Duration::from_micros(300);
/// A timeout this long is not spun for, since the overrun is a small part of it.
const LONG_TIMEOUT: Duration = Duration::from_millis(20);

/// A stream that holds back commands until something is going to signal their waits.
pub trait Waiter: Send + Sync {
    /// Starts the held commands that can start, and adds the waiters for their signals to `wakes`.
    fn resume(self: Arc<Self>, wakes: &mut WakeList);
}

/// Waiters to resume once the caller holds no lock.
#[derive(Default)]
pub struct WakeList(Vec<Weak<dyn Waiter>>);

impl WakeList {
    #[inline]
    pub fn resume_all(self) {
        if !self.0.is_empty() {
            self.resume_each();
        }
    }

    #[cold]
    fn resume_each(mut self) {
        while let Some(waiter) = self.0.pop() {
            if let Some(waiter) = waiter.upgrade() {
                waiter.resume(&mut self);
            }
        }
    }
}

pub struct Signal {
    timing: Timestamps,
    /// While this is set, nothing is going to set the signal, and its phase means nothing. It is
    /// cleared only under the lock. A reset sets it without the lock.
    is_reset: AtomicBool,
    state: Mutex<State>,
    /// Notified when `is_reset` is cleared.
    changed: Condvar,
}

struct State {
    phase: Phase,
    /// The engine event that belongs to this signal alone, and the device that it was made for.
    own: Option<(DeviceIndex, Arc<dyn EngineEvent>)>,
    /// The root device whose clock `own` was last recorded on, until the next reset.
    timed_by: Option<Arc<Device>>,
    waiters: Vec<Weak<dyn Waiter>>,
}

enum Phase {
    /// The signal is set once this stream passes `own`.
    Recorded(StreamId),
    /// The signal is set once this engine event is passed. All signals of a graph share one.
    Following(Arc<dyn EngineEvent>),
    Signalled,
}

impl State {
    fn pending_event(&self) -> Option<&Arc<dyn EngineEvent>> {
        match &self.phase {
            Phase::Recorded(_) => self.own.as_ref().map(|(_, engine_event)| engine_event),
            Phase::Following(engine_event) => Some(engine_event),
            Phase::Signalled => None,
        }
    }

    #[inline]
    fn is_signalled(&mut self) -> Result<bool> {
        if let Some(engine_event) = self.pending_event()
            && engine_event.passed()?
        {
            self.phase = Phase::Signalled;
        }
        Ok(matches!(self.phase, Phase::Signalled))
    }

    #[inline(always)]
    fn own_event(&mut self, device: &Device, timing: Timestamps) -> Result<&dyn EngineEvent> {
        let physical = device.physical();
        if self.own.as_ref().is_none_or(|(own, _)| *own != physical) {
            self.own = Some((
                physical,
                device.header.instance.engine.event(physical, timing)?,
            ));
        }
        Ok(&*self.own.as_ref().expect("it was just made").1)
    }
}

impl Signal {
    pub fn new(timing: Timestamps, signalled: bool) -> Arc<Self> {
        Arc::new(Self {
            timing,
            is_reset: AtomicBool::new(!signalled),
            state: Mutex::new(State {
                phase: Phase::Signalled,
                own: None,
                timed_by: None,
                waiters: Vec::new(),
            }),
            changed: Condvar::new(),
        })
    }

    /// Makes `signal` unsignalled. If others still refer to the old signal, they keep it and
    /// `signal` becomes a new one.
    pub fn renew(signal: &mut Arc<Self>) {
        match Arc::strong_count(signal) {
            1 => signal.reset(),
            _ => *signal = Self::new(signal.timing, false),
        }
    }

    pub fn is_timed(&self) -> bool {
        self.timing == Timestamps::On
    }

    fn is_reset(&self) -> bool {
        self.is_reset.load(Acquire)
    }

    #[inline]
    pub fn is_signalled(&self) -> Result<bool> {
        let mut state = self.state.lock();
        Ok(!self.is_reset() && state.is_signalled()?)
    }

    #[inline]
    pub fn reset(&self) {
        let timed = self.is_timed().then(|| self.state.lock());
        self.is_reset.store(true, Release);
        if let Some(mut state) = timed {
            state.timed_by = None;
        }
    }

    pub fn set(&self, wakes: &mut WakeList) {
        self.enter(&mut self.state.lock(), Phase::Signalled, wakes);
    }

    /// Sets the signal when `engine_event`, which was just recorded, is passed.
    pub fn follow(&self, engine_event: &Arc<dyn EngineEvent>, wakes: &mut WakeList) {
        let phase = Phase::Following(engine_event.clone());
        self.enter(&mut self.state.lock(), phase, wakes);
    }

    /// Starts the span of a timed signal at the stream's present end.
    pub fn begin(&self, device: &Device, stream: &mut dyn Stream) -> Result {
        let mut state = self.state.lock();
        Ok(stream.begin(state.own_event(device, self.timing)?)?)
    }

    /// Sets the signal when the stream reaches its present end.
    pub fn record(
        &self,
        device: &Arc<Device>,
        stream_id: StreamId,
        stream: &mut dyn Stream,
        wakes: &mut WakeList,
    ) -> Result {
        let mut state = self.state.lock();
        stream.record(state.own_event(device, self.timing)?)?;
        if self.is_timed() {
            state.timed_by = Some(device.clone());
        }
        self.enter(&mut state, Phase::Recorded(stream_id), wakes);
        Ok(())
    }

    fn enter(&self, state: &mut State, phase: Phase, wakes: &mut WakeList) {
        state.phase = phase;
        self.is_reset.store(false, Release);
        if !state.waiters.is_empty() {
            wakes.0.append(&mut state.waiters);
        }
        self.changed.notify_all();
    }

    /// Makes the stream wait for the signal. If nothing is going to set the signal yet, registers
    /// the waiter instead and returns `false`.
    pub fn enqueue_wait(
        &self,
        stream_id: StreamId,
        stream: &mut dyn Stream,
        waiter: impl FnOnce() -> Weak<dyn Waiter>,
    ) -> Result<bool> {
        let mut state = self.state.lock();
        if self.is_reset() {
            let waiter = waiter();
            if !state.waiters.iter().any(|known| known.ptr_eq(&waiter)) {
                state.waiters.push(waiter);
            }
            return Ok(false);
        }
        let ordered_already = matches!(state.phase, Phase::Recorded(by) if by == stream_id);
        if let Some(engine_event) = state.pending_event().filter(|_| !ordered_already) {
            stream.wait(&**engine_event)?;
        }
        Ok(true)
    }

    /// Blocks until the signal is set (`true`), the timeout ends or the context is lost.
    #[inline]
    pub fn wait(&self, timeout: Option<Duration>, health: &Health) -> Result<bool> {
        health.check()?;
        let signalled = self.is_signalled()?;
        if signalled || timeout == Some(Duration::ZERO) {
            return Ok(signalled);
        }
        self.block(timeout, health)
    }

    #[inline(never)]
    fn block(&self, timeout: Option<Duration>, health: &Health) -> Result<bool> {
        let start = Instant::now();
        let stretch = match timeout {
            Some(timeout) if timeout < LONG_TIMEOUT => LAST_STRETCH,
            _ => Duration::ZERO,
        };
        loop {
            let left = timeout.map(|timeout| timeout.saturating_sub(start.elapsed()));
            let mut state = self.state.lock();
            let is_reset = self.is_reset();
            if !is_reset && state.is_signalled()? {
                return Ok(true);
            } else if left == Some(Duration::ZERO) {
                return Ok(false);
            }
            let left = left.map(|left| left.saturating_sub(stretch));
            if left == Some(Duration::ZERO) {
                drop(state);
                std::hint::spin_loop();
            } else if let Some(engine_event) = state.pending_event().filter(|_| !is_reset).cloned()
            {
                // This wait need not look for a hang. The engine passes every event in the end, and
                // only a command that never starts can hang.
                drop(state);
                if engine_event.wait(left)? {
                    return Ok(true);
                }
            } else {
                let slice = left.map_or(HANG_CHECK, |left| left.min(HANG_CHECK));
                self.changed.wait_for(&mut state, slice);
            }
            if start.elapsed() >= HANG_CHECK {
                health.detect_hang();
            }
            health.check()?;
        }
    }

    /// Wakes the threads that wait for the signal, so that they see that the context is lost.
    pub fn interrupt(&self) {
        let _state = self.state.lock();
        self.changed.notify_all();
    }

    /// The timestamps of the command that set the signal, or zeros if the host set it.
    pub fn timestamp(&self) -> Result<level_zero_sys::ze_kernel_timestamp_result_t> {
        let state = self.state.lock();
        Ok(match (&state.timed_by, &state.own) {
            (Some(device), Some((_, engine_event))) => {
                if !matches!(state.phase, Phase::Signalled) {
                    engine_event.wait(None)?;
                }
                device.kernel_timestamp(engine_event.span()?)
            }
            _ => Default::default(),
        })
    }
}
