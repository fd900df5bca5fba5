//! Whether a context is lost, which is for good and fails all who wait in it (C14).

use std::sync::Weak;

use crate::error::{Error, ErrorKind, Result};
use crate::panics::Failpoints;
use crate::sync::{Acquire, AtomicBool, AtomicU64, Mutex, Nanos, Relaxed, Release};

/// Polling an event never shows a hang, so a busy context's status is checked this often (C13).
const PROBE_INTERVAL: Nanos = 250_000_000;
/// A call that has to succeed for work to be tracked loses the context by failing this often in a row.
pub(crate) const STRIKES: u32 = 8;

type Probe = Box<dyn Fn() -> Result<()> + Send + Sync>;

/// Something whose waiters fail when its context is lost.
pub(super) trait OnLoss: Send + Sync {
    fn on_loss(&self);
}

pub(crate) struct Health {
    lost: AtomicBool,
    state: Mutex<State>,
    probe: Probe,
    probe_at: AtomicU64,
    pub failpoints: Failpoints,
}

#[derive(Default)]
struct State {
    cause: Option<Error>,
    timelines: Vec<Weak<dyn OnLoss>>,
}

impl Health {
    /// `probe` asks the driver for the status of the context's devices.
    pub fn new(probe: impl Fn() -> Result<()> + Send + Sync + 'static) -> Self {
        Self {
            lost: AtomicBool::new(false),
            state: Mutex::default(),
            probe: Box::new(probe),
            probe_at: AtomicU64::new(0),
            failpoints: Failpoints::default(),
        }
    }

    #[inline]
    pub fn is_lost(&self) -> bool {
        self.lost.load(Acquire)
    }

    #[inline]
    pub fn check(&self) -> Result<()> {
        if self.is_lost() { self.cause() } else { Ok(()) }
    }

    #[cold]
    fn cause(&self) -> Result<()> {
        self.state.lock().cause.clone().map_or(Ok(()), Err)
    }

    /// Enrols a timeline, to be lost with the context.
    pub(super) fn register(&self, timeline: Weak<dyn OnLoss>) -> Result<()> {
        let mut state = self.state.lock();
        if let Some(cause) = &state.cause {
            return Err(cause.clone());
        }
        if state.timelines.len() == state.timelines.capacity() {
            state
                .timelines
                .retain(|timeline| timeline.strong_count() > 0);
        }
        state.timelines.push(timeline);
        Ok(())
    }

    /// Loses the context if `error` says that it is lost. No lock of the runtime may be held.
    pub fn notice(&self, error: &Error) {
        if error.kind() == ErrorKind::DeviceLost {
            self.lose(error);
        }
    }

    /// Loses the context. No lock of the runtime may be held.
    pub fn lose(&self, cause: &Error) {
        let timelines = {
            let mut state = self.state.lock();
            let cause = cause
                .as_kind(ErrorKind::DeviceLost)
                .during("the device is lost");
            state.cause.get_or_insert(cause);
            self.lost.store(true, Release);
            std::mem::take(&mut state.timelines)
        };
        timelines
            .iter()
            .filter_map(Weak::upgrade)
            .for_each(|timeline| timeline.on_loss());
    }

    /// Checks the status, unless that was done lately. Only the reactor calls this.
    pub fn probe(&self, now: Nanos) {
        if now >= self.probe_at.load(Relaxed) {
            self.probe_at.store(now + PROBE_INTERVAL, Relaxed);
            if let Err(error) = (self.probe)() {
                self.notice(&error);
            }
        }
    }
}
