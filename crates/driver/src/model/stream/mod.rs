//! The stream that an immediate list or a queue runs on: an engine's stream, with Level Zero's
//! waits added.
//!
//! A command may wait for an event that nothing is going to signal yet, which no engine allows.
//! Such a command and all after it are held back. The call that supplies the signal later hands
//! them to the engine. Every other command goes to the engine at once. So the engine never waits
//! for the host.

mod action;
mod packet;
mod ring;
mod signal;

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;

pub use self::action::{Action, Blocking, GraphReplay, LaunchRef};
pub use self::packet::{HeldPacket, Packet, Role};
pub use self::ring::CopyRing;
pub use self::signal::{Signal, Waiter, WakeList};
use super::Result;
use super::device::{Cause, Device, Health};
use super::instance::Kind;
use super::usage::{Completion, StreamId, Usage, UsedObjects};
use crate::engine::{Priority, Stream, Timestamps};

pub struct CommandStream {
    id: StreamId,
    pub device: Arc<Device>,
    health: Arc<Health>,
    /// This is busy while any of the stream's commands has not finished.
    pub usage: Usage,
    state: Mutex<State>,
}

struct State {
    inner: Box<dyn Stream>,
    /// The packets that cannot start yet, oldest first. Their actions are valid, as their
    /// submitters promised.
    held: VecDeque<HeldPacket>,
    /// The signal that `synchronize` waits for. It comes after the last command while
    /// `tail_is_current` is set.
    tail: Arc<Signal>,
    tail_is_current: bool,
}

impl CommandStream {
    pub fn new(
        device: &Arc<Device>,
        health: &Arc<Health>,
        priority: Priority,
        owner: Kind,
    ) -> Result<Arc<Self>> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let instance = device.header.instance;
        Ok(Arc::new(Self {
            id: StreamId(NEXT_ID.fetch_add(1, Relaxed)),
            device: device.clone(),
            health: health.clone(),
            usage: Usage::new(instance, owner),
            state: Mutex::new(State {
                inner: instance.engine.stream(device.physical(), priority)?,
                held: VecDeque::new(),
                tail: Signal::new(Timestamps::Off, true),
                tail_is_current: true,
            }),
        }))
    }

    /// Appends a command, which keeps `uses` busy until it has finished.
    ///
    /// # Safety
    ///
    /// The packet's action is [valid](crate::engine#safety).
    pub unsafe fn submit(self: &Arc<Self>, packet: &Packet<'_>, uses: &UsedObjects) -> Result {
        self.health.check()?;
        let mut wakes = WakeList::default();
        let mut state = self.state.lock();
        let completion = (self.usage.is_tracked() || !uses.is_empty()).then(|| self.occupy(uses));
        state.tail_is_current = false;
        // SAFETY: the caller's promise.
        let result = unsafe { self.push(&mut state, packet, completion, &mut wakes) };
        drop(state);
        wakes.resume_all();
        result
    }

    /// Appends only a signal, after all that was appended so far.
    pub fn submit_signal(
        self: &Arc<Self>,
        signal: Option<&Arc<Signal>>,
        uses: &UsedObjects,
    ) -> Result {
        // SAFETY: the packet has no action.
        unsafe { self.submit(&Packet::signalling(signal), uses) }
    }

    /// Makes the stream and `uses` busy until the command that is being submitted has finished.
    fn occupy(&self, uses: &UsedObjects) -> Arc<Completion> {
        let (completion, mut uses) = (Completion::new(self.id), uses.clone());
        uses.add(&self.usage);
        uses.occupy(&completion);
        completion
    }

    /// Starts a packet, or holds it back if it or one before it cannot start.
    ///
    /// # Safety
    ///
    /// The packet's action is [valid](crate::engine#safety).
    #[inline(always)]
    unsafe fn push(
        self: &Arc<Self>,
        state: &mut State,
        packet: &Packet<'_>,
        completion: Option<Arc<Completion>>,
        wakes: &mut WakeList,
    ) -> Result {
        let started = match state.held.is_empty() {
            // SAFETY: the caller's promise.
            true => unsafe { self.start(&mut *state.inner, packet, completion.as_deref(), wakes) },
            false => Ok(false),
        };
        if let Some(completion) = &completion
            && (started.is_err() || self.health.is_stopped())
        {
            completion.cancel();
        }
        if !started? {
            state.held.push_back(HeldPacket::new(packet, completion));
        }
        Ok(())
    }

    /// Hands a packet to the engine, or returns `false` if the packet has to be held back.
    ///
    /// # Safety
    ///
    /// The packet's action is [valid](crate::engine#safety).
    #[inline(always)]
    unsafe fn start(
        self: &Arc<Self>,
        inner: &mut dyn Stream,
        packet: &Packet<'_>,
        completion: Option<&Completion>,
        wakes: &mut WakeList,
    ) -> Result<bool> {
        if self.health.is_stopped() {
            return Ok(false);
        }
        for signal in packet.waits {
            let waiter = || Arc::downgrade(self) as Weak<dyn Waiter>;
            if !signal.enqueue_wait(self.id, inner, waiter)? {
                return Ok(false);
            }
        }
        if packet.role == Role::Command {
            if let Some(controls) = &self.device.header.instance.controls
                && !controls.admit(&self.device.family.hold, packet.action.bytes_copied())
            {
                return Ok(false);
            }
            if let Some(signal) = packet.signal.as_ref().filter(|signal| signal.is_timed()) {
                signal.begin(&self.device, inner)?;
            }
        }
        // SAFETY: the caller's promise.
        unsafe { packet.action.run(&self.device, inner) }?;
        if let Some(completion) = completion {
            completion.submitted(self.device.record_end(inner)?);
        }
        if let Action::Replay(replay) = packet.action {
            replay.signal_events(inner, wakes)?;
        }
        if let Some(signal) = &packet.signal {
            signal.record(&self.device, self.id, inner, wakes)?;
        }
        Ok(true)
    }

    /// Blocks until all that was appended so far has finished (`true`) or the timeout ends.
    pub fn synchronize(self: &Arc<Self>, timeout: Option<Duration>) -> Result<bool> {
        let mut state = self.state.lock();
        if !state.tail_is_current {
            Signal::renew(&mut state.tail);
            let tail = state.tail.clone();
            let packet = Packet::signalling(Some(&tail));
            // SAFETY: the packet has no action.
            unsafe { self.push(&mut state, &packet, None, &mut WakeList::default()) }?;
            state.tail_is_current = true;
        }
        let tail = state.tail.clone();
        drop(state);
        tail.wait(timeout, &self.health)
    }

    /// Starts the held packets that a test has let go.
    #[cfg(feature = "testing")]
    pub fn flush(self: Arc<Self>) {
        let mut wakes = WakeList::default();
        self.resume(&mut wakes);
        wakes.resume_all();
    }

    /// Waits for the commands that have started, and cancels the held ones. No command may start
    /// after this.
    pub fn drain_and_cancel(&self) {
        let mut state = self.state.lock();
        // A failure is ignored, because a stream that fails has ended too.
        let _ = self.device.drain(&mut *state.inner);
        for HeldPacket { completion, .. } in &state.held {
            completion.iter().for_each(|completion| completion.cancel());
        }
    }

    /// Wakes the threads that wait for a command which will never start.
    pub fn interrupt(&self) {
        for held in &self.state.lock().held {
            held.packet().signal.inspect(|signal| signal.interrupt());
        }
    }
}

impl Waiter for CommandStream {
    fn resume(self: Arc<Self>, wakes: &mut WakeList) {
        let mut guard = self.state.lock();
        let state = &mut *guard;
        while let Some(held) = state.held.front() {
            let (packet, completion) = (held.packet(), held.completion.as_deref());
            // SAFETY: the action of a held packet is valid.
            match unsafe { self.start(&mut *state.inner, &packet, completion, wakes) } {
                Ok(true) => drop(state.held.pop_front()),
                Ok(false) => return,
                // The append returned long ago, so losing the context is the only way to report the
                // failure.
                Err(error) => {
                    drop(guard);
                    self.health.hang(Cause {
                        device: self.device.family.index,
                        text: format!("a command failed to start: {}", error.0.text),
                    });
                    self.drain_and_cancel();
                    self.health.detect_hang();
                    return self.interrupt();
                }
            }
        }
    }
}
