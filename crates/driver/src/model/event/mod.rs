//! Events and their pools. An event is a [`Signal`], with the rules of who may use it.

mod strict;

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use level_zero_sys::*;
use parking_lot::Mutex;

pub use self::strict::{Signaller, StrictEvent};
use super::context::{Context, ContextRef};
use super::device::Device;
use super::instance::{Header, Kind};
use super::printing::Printer;
use super::stream::{Signal, WakeList};
use super::usage::Usage;
use super::{Result, error, require};
use crate::engine::Timestamps;

/// What the events of one pool have in common.
#[derive(Clone)]
pub struct EventConfig {
    pub host_visible: bool,
    pub timing: Timestamps,
    /// For counter-based events, the kinds of list that may signal them. Zero otherwise.
    pub counter: ze_event_counter_based_flags_t,
    /// The devices that may use the events. If there are none, all of the context's may.
    pub devices: Arc<[Arc<Device>]>,
}

#[repr(C)]
pub struct EventPool {
    pub header: Header,
    pub context: ContextRef,
    pub flags: ze_event_pool_flags_t,
    count: u32,
    config: EventConfig,
    /// The indices of the pool's live events.
    taken: Mutex<HashSet<u32>>,
}

impl EventPool {
    pub fn new(
        context: &Arc<Context>,
        desc: &ze_event_pool_desc_t,
        config: EventConfig,
    ) -> Result<Arc<Self>> {
        require!(desc.count > 0; C6: INVALID_SIZE, "a pool needs at least one event");
        for device in &*config.devices {
            context.require_device(device)?;
        }
        Ok(Arc::new(Self {
            header: Header::new(Kind::EventPool, context.header.instance),
            context: context.add_child()?,
            flags: desc.flags,
            count: desc.count,
            config,
            taken: Mutex::default(),
        }))
    }

    pub fn event(self: &Arc<Self>, desc: &ze_event_desc_t) -> Result<Arc<Event>> {
        let (index, count) = (desc.index, self.count);
        require!(index < count; C6: INVALID_ARGUMENT,
            "index {index} is outside a pool of {count} events");
        let mut taken = self.taken.lock();
        require!(!(self.header.instance.strict() && taken.contains(&index)); C6: INVALID_ARGUMENT,
            "another live event of the pool has index {index}");
        let slot = Some((self.clone(), index));
        let scopes = (desc.signal, desc.wait);
        let event = Event::new(&self.context, self.config.clone(), scopes, slot)?;
        taken.insert(index);
        Ok(event)
    }

    pub fn destroy(&self) -> Result {
        let left = self.taken.lock().len();
        require!(left == 0 || !self.header.instance.strict(); C42: HANDLE_OBJECT_IN_USE,
            "{left} events of the pool are not destroyed yet");
        self.context.release();
        Ok(())
    }
}

#[repr(C)]
pub struct Event {
    pub header: Header,
    pub context: ContextRef,
    signal: EventSignal,
    pub config: EventConfig,
    /// The event's pool and its index there. A counter-based event may have no pool.
    pub slot: Option<(Arc<EventPool>, u32)>,
    /// The signal scope and the wait scope.
    pub scopes: (ze_event_scope_flags_t, ze_event_scope_flags_t),
    /// The commands that signal the event, wait for it or reset it.
    pub usage: Usage,
    /// The printer of the launch that signals this event (C37: `printf` output appears when the
    /// host waits for the launch's own event).
    printer: Mutex<Option<std::sync::Weak<Printer>>>,
    /// Whether `printer` is set. Reading this spares most waits and resets the lock.
    prints: AtomicBool,
    pub strict: StrictEvent,
}

enum EventSignal {
    Ordinary(Arc<Signal>),
    /// Each command that signals a counter-based event gets a new signal (C9: a wait keeps the
    /// value that it was appended with).
    Counter(Mutex<Arc<Signal>>),
}

impl Event {
    pub fn new(
        context: &Arc<Context>,
        config: EventConfig,
        scopes: (ze_event_scope_flags_t, ze_event_scope_flags_t),
        slot: Option<(Arc<EventPool>, u32)>,
    ) -> Result<Arc<Self>> {
        let instance = context.header.instance;
        // A counter-based event is born complete, and may be reused while commands still name it.
        let signal = Signal::new(config.timing, config.counter != 0);
        let (signal, usage) = match config.counter {
            0 => (
                EventSignal::Ordinary(signal),
                Usage::new(instance, Kind::Event),
            ),
            _ => (EventSignal::Counter(Mutex::new(signal)), Usage::default()),
        };
        Ok(Arc::new(Self {
            header: Header::new(Kind::Event, instance),
            context: context.add_child()?,
            signal,
            config,
            slot,
            scopes,
            usage,
            printer: Mutex::new(None),
            prints: AtomicBool::new(false),
            strict: StrictEvent::default(),
        }))
    }

    pub fn destroy(&self) -> Result {
        self.usage.destroy()?;
        if let Some((pool, index)) = &self.slot {
            pool.taken.lock().remove(index);
        }
        self.context.release();
        Ok(())
    }

    pub fn is_counter_based(&self) -> bool {
        matches!(self.signal, EventSignal::Counter(_))
    }

    /// The signal that a command waits for, if it is appended now.
    pub fn current(&self) -> Cow<'_, Arc<Signal>> {
        match &self.signal {
            EventSignal::Ordinary(signal) => Cow::Borrowed(signal),
            EventSignal::Counter(signal) => Cow::Owned(signal.lock().clone()),
        }
    }

    /// The signal that a command signals, if it is appended now. A counter-based event gets a new
    /// one.
    #[inline]
    pub fn next(&self) -> Cow<'_, Arc<Signal>> {
        if let EventSignal::Counter(signal) = &self.signal {
            Signal::renew(&mut signal.lock());
        }
        self.current()
    }

    /// The signal of an ordinary event, for a reset or a host signal. A counter-based event allows
    /// neither.
    pub fn ordinary(&self) -> Result<&Arc<Signal>> {
        match &self.signal {
            EventSignal::Ordinary(signal) => Ok(signal),
            EventSignal::Counter(_) => Err(error!(C9: UNSUPPORTED_FEATURE,
                "a counter-based event cannot be reset, or signalled by the host")),
        }
    }

    /// Checks that a list of this context and device may use the event.
    pub fn check_user(&self, context: &Context, device: &Device) -> Result {
        require!(self.context.is(context); C28: INVALID_SYNCHRONIZATION_OBJECT,
            "the event belongs to another context");
        let devices = &self.config.devices;
        require!(devices.is_empty() || devices.iter().any(|known| known.is_related_to(device));
            C6: INVALID_SYNCHRONIZATION_OBJECT, "the event's pool does not list this device");
        Ok(())
    }

    /// Whether the event will be signalled once all that was submitted has run. Only strict mode
    /// keeps track.
    pub fn will_be_signalled(&self) -> bool {
        self.strict.will_be_signalled.load(Relaxed)
    }

    pub fn set_will_be_signalled(&self, signalled: bool) {
        let signalled = signalled && !self.is_counter_based();
        self.strict.will_be_signalled.store(signalled, Relaxed);
    }

    pub fn print_with(&self, printer: &Arc<Printer>) {
        *self.printer.lock() = Some(Arc::downgrade(printer));
        self.prints.store(true, Relaxed);
    }

    /// Hands the printer to `finish`, and forgets it. A wait on another thread ends only after that.
    #[inline(never)]
    fn release_printer(&self, finish: impl FnOnce(&Printer)) {
        let mut slot = self.printer.lock();
        if let Some(printer) = slot.take().and_then(|printer| printer.upgrade()) {
            finish(&printer);
        }
        self.prints.store(false, Release);
    }

    fn check_host_access(&self) -> Result {
        require!(self.config.host_visible || !self.header.instance.strict();
            C6: INVALID_SYNCHRONIZATION_OBJECT, "the event's pool is not host-visible");
        self.context.health.check()
    }

    #[inline]
    pub fn query(&self) -> Result<bool> {
        self.check_host_access()?;
        let signalled = self.current().is_signalled()?;
        if self.header.instance.strict() {
            self.strict.check_query(signalled)?;
        }
        Ok(signalled)
    }

    #[inline]
    pub fn synchronize(&self, timeout: Option<Duration>) -> Result<bool> {
        self.check_host_access()?;
        let signalled = self.current().wait(timeout, &self.context.health)?;
        if signalled && self.header.instance.strict() {
            self.strict.detach()?;
        }
        if signalled && self.prints.load(Acquire) {
            self.release_printer(Printer::flush);
        }
        Ok(signalled)
    }

    pub fn host_signal(&self) -> Result {
        self.check_host_access()?;
        require!(!self.strict.acts_counter_based.load(Relaxed); C10: INVALID_ARGUMENT,
            "an in-order immediate list signals this event, so the host cannot until it resets it");
        self.set_will_be_signalled(true);
        let mut wakes = WakeList::default();
        self.ordinary()?.set(&mut wakes);
        wakes.resume_all();
        Ok(())
    }

    #[inline]
    pub fn host_reset(&self) -> Result {
        self.context.health.check()?;
        let signal = self.ordinary()?;
        if self.header.instance.strict() {
            self.strict.host_reset(&self.usage)?;
        }
        if self.prints.load(Relaxed) {
            self.release_printer(|_| ());
        }
        signal.reset();
        Ok(())
    }

    pub fn is_timed(&self) -> bool {
        self.config.timing == Timestamps::On
    }

    pub fn require_timed(&self) -> Result {
        require!(self.is_timed(); C11: INVALID_SYNCHRONIZATION_OBJECT,
            "the event's pool was not made for timestamps");
        Ok(())
    }

    /// The timestamps of the command that signals the event, or `None` until that command has
    /// finished.
    pub fn timestamp(&self) -> Result<Option<ze_kernel_timestamp_result_t>> {
        self.require_timed()?;
        self.context.health.check()?;
        let signal = self.current();
        (signal.is_signalled()?.then(|| signal.timestamp())).transpose()
    }
}
