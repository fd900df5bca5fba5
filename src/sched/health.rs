//! Whether a context is lost (C14: a loss is for good, and ends all that is in the context).
//!
//! A loss is noticed where a driver's result is decoded, which may be under any lock. So
//! [`Health::lose`] only records it, and leaves failing the context's waiters to the reactor. A
//! thread that retires or skips on a timeline before then stops that timeline itself.

use std::sync::{Arc, Weak};

use crate::error::{Error, ErrorKind, Result};
use crate::panics::Failpoints;
use crate::process;
use crate::sched::{Reactor, Source};
use crate::sync::{Acquire, AtomicBool, AtomicU64, Mutex, Nanos, Relaxed, Release};

/// How often a busy context's status is checked (C13: querying an event never shows a hang).
const PROBE_INTERVAL: Nanos = 250_000_000;
/// A context is lost when a call that tracking its work depends on fails this often in a row.
pub(crate) const STRIKES: u32 = 8;

pub(crate) struct Health {
    /// Whether `state` has a cause.
    lost: AtomicBool,
    state: Mutex<State>,
    probe: Box<dyn Fn() -> Result<()> + Send + Sync>,
    /// When the status is next checked.
    probe_at: AtomicU64,
    pub failpoints: Failpoints,
}

#[derive(Default)]
struct State {
    cause: Option<Error>,
    timelines: Vec<Weak<dyn Source>>,
    /// The reactor of the timelines, until it has been told of the loss.
    reactor: Option<Arc<Reactor>>,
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

    pub fn is_lost(&self) -> bool {
        self.lost.load(Acquire)
    }

    /// Fails if the context is lost, or if the runtime has stopped in this process.
    pub fn check(&self) -> Result<()> {
        let is_usable = !(self.is_lost() | process::has_stopped());
        if is_usable { Ok(()) } else { self.cause() }
    }

    #[cold]
    fn cause(&self) -> Result<()> {
        process::check()?;
        self.state.lock().cause.clone().map_or(Ok(()), Err)
    }

    /// Has `reactor` fail `timeline` when the context is lost. Fails if that has happened already.
    pub(super) fn register(
        &self,
        timeline: Weak<dyn Source>,
        reactor: &Arc<Reactor>,
    ) -> Result<()> {
        let state = &mut *self.state.lock();
        state.cause.clone().map_or(Ok(()), Err)?;
        if state.timelines.len() == state.timelines.capacity() {
            state.timelines.retain(|other| other.strong_count() > 0);
        }
        state.timelines.push(timeline);
        state.reactor = Some(reactor.clone());
        Ok(())
    }

    /// Loses the context. The first cause is kept. The caller may hold any lock.
    pub fn lose(self: &Arc<Self>, cause: &Error) {
        let mut state = self.state.lock();
        let cause = cause.as_kind(ErrorKind::DeviceLost);
        (state.cause).get_or_insert_with(|| cause.during("the device is lost"));
        self.lost.store(true, Release);
        if let Some(reactor) = state.reactor.take() {
            reactor.watch_at_once(self.clone());
        }
    }

    /// Checks the devices' status, unless that was done lately. Only the reactor calls this.
    pub fn probe(self: &Arc<Self>, now: Nanos) {
        if now >= self.probe_at.load(Relaxed) {
            self.probe_at.store(now + PROBE_INTERVAL, Relaxed);
            match (self.probe)() {
                Err(error) if error.kind() == ErrorKind::DeviceLost => self.lose(&error),
                _ => {}
            }
        }
    }
}

/// The reactor tends a context once, after its loss.
impl Source for Health {
    fn tend(&self, _: Nanos) -> Option<Nanos> {
        let cause = self.check().err()?;
        let timelines = std::mem::take(&mut self.state.lock().timelines);
        for timeline in timelines.iter().filter_map(Weak::upgrade) {
            timeline.fail(&cause);
        }
        None
    }
}
