//! What a command does, apart from waiting for events and signalling one.

use std::borrow::Cow;
use std::ops::Deref;
use std::sync::Arc;

use parking_lot::Mutex;

use super::signal::{Signal, WakeList};
use crate::engine::{Address, EngineEvent, Graph, Launch, Pattern, Stream, Transfer};
use crate::model::Result;
use crate::model::device::Device;

#[derive(Clone)]
pub enum Action<'a> {
    Nothing,
    Launch(LaunchRef<'a>),
    Transfer(Transfer),
    Reset(Arc<Signal>),
    /// Starts the span of a timed signal, which a later command ends.
    Begin(Arc<Signal>),
    Replay(Cow<'a, Arc<GraphReplay>>),
    /// An action whose append blocks until the stream is idle.
    Blocking(Arc<Blocking>),
}

/// A launch that is borrowed from its kernel, until it has to be recorded or held back. Unlike a
/// `Cow`, this is small.
#[derive(Clone)]
pub enum LaunchRef<'a> {
    Borrowed(&'a Launch),
    Owned(Box<Launch>),
}

impl Deref for LaunchRef<'_> {
    type Target = Launch;

    fn deref(&self) -> &Launch {
        match self {
            Self::Borrowed(launch) => launch,
            Self::Owned(launch) => launch,
        }
    }
}

/// An action that needs the results of earlier commands. The host waits for them, and then works
/// out what to give the engine.
pub enum Blocking {
    /// Writes the device timer's reading.
    Timestamp(Address),
    /// Writes the timestamps of the signals' commands.
    KernelTimestamps(Vec<(Arc<Signal>, Address)>),
}

/// A closed list as one graph.
pub struct GraphReplay {
    /// The graph, or `None` if the list only signals and resets events.
    pub graph: Option<Mutex<Box<dyn Graph>>>,
    /// The events that end up signalled.
    pub signalled: Vec<Arc<Signal>>,
    /// The engine event at the end of a run, which `signalled` follow. It is `None` if that list is
    /// empty.
    pub engine_event: Option<Arc<dyn EngineEvent>>,
    /// The events that end up reset, and that may have been signalled before the run.
    pub reset: Vec<Arc<Signal>>,
    pub bytes_copied: u64,
}

impl Action<'_> {
    /// Gives the action to one of `device`'s streams.
    ///
    /// # Safety
    ///
    /// The action is [valid](crate::engine#safety).
    #[inline(always)]
    pub unsafe fn run(&self, device: &Device, stream: &mut dyn Stream) -> Result {
        match self {
            Self::Nothing => {}
            // SAFETY: the caller's promise.
            Self::Launch(launch) => unsafe { stream.launch(launch) }?,
            // SAFETY: the caller's promise.
            Self::Transfer(transfer) => unsafe { stream.transfer(transfer) }?,
            Self::Reset(signal) => signal.reset(),
            Self::Begin(signal) => signal.begin(device, stream)?,
            Self::Replay(replay) => {
                if let Some(graph) = &replay.graph {
                    // SAFETY: the caller's promise, and the lock keeps other threads from the
                    // graph.
                    unsafe { stream.replay(&**graph.lock()) }?;
                }
                replay.reset.iter().for_each(|signal| signal.reset());
            }
            // SAFETY: the caller's promise.
            Self::Blocking(blocking) => unsafe { blocking.run(device, stream) }?,
        }
        Ok(())
    }

    pub fn to_static(&self) -> Action<'static> {
        match self {
            Self::Nothing => Action::Nothing,
            Self::Launch(launch) => {
                Action::Launch(LaunchRef::Owned(Box::new(Launch::clone(launch))))
            }
            Self::Transfer(transfer) => Action::Transfer(transfer.clone()),
            Self::Reset(signal) => Action::Reset(signal.clone()),
            Self::Begin(signal) => Action::Begin(signal.clone()),
            Self::Replay(replay) => Action::Replay(Cow::Owned(Arc::clone(replay))),
            Self::Blocking(blocking) => Action::Blocking(blocking.clone()),
        }
    }

    pub fn bytes_copied(&self) -> u64 {
        match self {
            Self::Transfer(Transfer::Copy { len, .. }) => *len as u64,
            Self::Transfer(Transfer::CopyRegion { extent, .. }) => {
                extent.iter().product::<usize>() as u64
            }
            Self::Replay(replay) => replay.bytes_copied,
            _ => 0,
        }
    }
}

impl Blocking {
    /// # Safety
    ///
    /// The action is [valid](crate::engine#safety).
    unsafe fn run(&self, device: &Device, stream: &mut dyn Stream) -> Result {
        device.drain(stream)?;
        let mut write = |to: Address, value: u64| {
            let pattern = Pattern::from_slice(&value.to_ne_bytes());
            let len = pattern.len();
            // SAFETY: the caller's promise.
            unsafe { stream.transfer(&Transfer::Fill { to, len, pattern }) }
        };
        match self {
            Self::Timestamp(to) => write(*to, device.timestamp()?)?,
            Self::KernelTimestamps(results) => {
                for (signal, to) in results {
                    let ticks = signal.timestamp()?.global;
                    let fields = [ticks.kernelStart, ticks.kernelEnd].repeat(2);
                    for (at, value) in fields.into_iter().enumerate() {
                        write(to.offset(at * size_of::<u64>()), value)?;
                    }
                }
            }
        }
        Ok(())
    }
}

impl GraphReplay {
    /// Signals the list's events at the end of `stream`, which was just given the graph.
    pub fn signal_events(&self, stream: &mut dyn Stream, wakes: &mut WakeList) -> Result {
        if let Some(engine_event) = &self.engine_event {
            stream.record(&**engine_event)?;
            (self.signalled.iter()).for_each(|signal| signal.follow(engine_event, wakes));
        }
        Ok(())
    }
}
