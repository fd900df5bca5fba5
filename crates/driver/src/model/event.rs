//! Events and their pools: a [`Signal`] with the rules of who may use it (C6 to C11).

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use level_zero_sys::*;
use parking_lot::Mutex;

use super::context::{Context, Parent};
use super::device::Device;
use super::instance::{Header, Kind};
use super::printing::Printer;
use super::quirks::EventQuirks;
use super::signal::{Signal, Woken};
use super::usage::Usage;
use super::{Result, error, require};
use crate::engine::Timing;

/// What the events of one pool have in common.
#[derive(Clone)]
pub struct Traits {
    pub host_visible: bool,
    pub timing: Timing,
    /// For counter-based events, the kinds of list that may signal them. Zero otherwise.
    pub counter: ze_event_counter_based_flags_t,
    /// The devices that may use them; all of the context's if empty.
    pub devices: Arc<[Arc<Device>]>,
}

#[repr(C)]
pub struct EventPool {
    pub header: Header,
    pub context: Parent,
    pub flags: ze_event_pool_flags_t,
    count: u32,
    traits: Traits,
    /// The indices of its live events.
    taken: Mutex<HashSet<u32>>,
}

impl EventPool {
    pub fn new(
        context: &Arc<Context>,
        desc: &ze_event_pool_desc_t,
        traits: Traits,
    ) -> Result<Arc<Self>> {
        require!(desc.count > 0; C6: INVALID_SIZE, "a pool needs at least one event");
        for device in &*traits.devices {
            context.require_device(device)?;
        }
        Ok(Arc::new(Self {
            header: Header::new(Kind::EventPool, context.header.instance),
            context: context.adopt()?,
            flags: desc.flags,
            count: desc.count,
            traits,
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
        let event = Event::new(&self.context, self.traits.clone(), scopes, slot)?;
        taken.insert(index);
        Ok(event)
    }

    pub fn destroy(&self) -> Result {
        let left = self.taken.lock().len();
        require!(left == 0 || !self.header.instance.strict(); C42: HANDLE_OBJECT_IN_USE,
            "{left} events of the pool are not destroyed yet");
        self.context.leave();
        Ok(())
    }
}

#[repr(C)]
pub struct Event {
    pub header: Header,
    pub context: Parent,
    flag: Flag,
    pub traits: Traits,
    /// Its pool and its index there.
    pub slot: Option<(Arc<EventPool>, u32)>,
    /// The signal scope and the wait scope.
    pub scopes: (ze_event_scope_flags_t, ze_event_scope_flags_t),
    /// The commands that signal it, wait for it or reset it.
    pub usage: Usage,
    spent: AtomicBool,
    /// In strict mode: an in-order immediate list has signalled it since the last host reset (C10).
    taken_over: AtomicBool,
    /// The kernel whose output is printed when the host waits for this event (C37).
    printer: Mutex<Option<std::sync::Weak<Printer>>>,
    prints: AtomicBool,
    pub quirks: EventQuirks,
}

enum Flag {
    Ordinary(Arc<Signal>),
    /// Each command that signals it gets a signal of its own, so earlier waits keep theirs (C9).
    Counter(Mutex<Arc<Signal>>),
}

impl Event {
    pub fn new(
        context: &Arc<Context>,
        traits: Traits,
        scopes: (ze_event_scope_flags_t, ze_event_scope_flags_t),
        slot: Option<(Arc<EventPool>, u32)>,
    ) -> Result<Arc<Self>> {
        let instance = context.header.instance;
        let (flag, usage) = match traits.counter {
            0 => (
                Flag::Ordinary(Signal::new(traits.timing, false)),
                Usage::new(instance, Kind::Event),
            ),
            _ => (
                Flag::Counter(Mutex::new(Signal::new(traits.timing, true))),
                Usage::default(),
            ),
        };
        Ok(Arc::new(Self {
            header: Header::new(Kind::Event, instance),
            context: context.adopt()?,
            flag,
            traits,
            slot,
            scopes,
            usage,
            spent: AtomicBool::new(false),
            taken_over: AtomicBool::new(false),
            printer: Mutex::new(None),
            prints: AtomicBool::new(false),
            quirks: EventQuirks::default(),
        }))
    }

    pub fn destroy(&self) -> Result {
        self.usage.destroy()?;
        if let Some((pool, index)) = &self.slot {
            pool.taken.lock().remove(index);
        }
        self.context.leave();
        Ok(())
    }

    #[inline]
    pub fn is_counter_based(&self) -> bool {
        matches!(self.flag, Flag::Counter(_))
    }

    /// The signal that a wait appended now is for.
    #[inline]
    pub fn current(&self) -> Cow<'_, Arc<Signal>> {
        match &self.flag {
            Flag::Ordinary(signal) => Cow::Borrowed(signal),
            Flag::Counter(signal) => Cow::Owned(signal.lock().clone()),
        }
    }

    /// The signal that a command appended now is to signal.
    #[inline]
    pub fn next(&self) -> Cow<'_, Arc<Signal>> {
        if let Flag::Counter(signal) = &self.flag {
            Signal::renew(&mut signal.lock());
        }
        self.current()
    }

    /// Its signal, for what counter-based events refuse.
    #[inline]
    pub fn ordinary(&self) -> Result<&Arc<Signal>> {
        match &self.flag {
            Flag::Ordinary(signal) => Ok(signal),
            Flag::Counter(_) => Err(error!(C9: UNSUPPORTED_FEATURE,
                "a counter-based event cannot be reset, or signalled by the host")),
        }
    }

    /// Checks that a list of this context and device may use it.
    pub fn check_user(&self, context: &Context, device: &Device) -> Result {
        require!(self.context.is(context); C28: INVALID_SYNCHRONIZATION_OBJECT,
            "the event belongs to another context");
        let devices = &self.traits.devices;
        require!(devices.is_empty() || devices.iter().any(|known| known.is_related_to(device));
            C6: INVALID_SYNCHRONIZATION_OBJECT, "the event's pool does not list this device");
        Ok(())
    }

    /// In strict mode: whether it will be signalled once all that was submitted has run.
    pub fn is_spent(&self) -> bool {
        self.spent.load(Relaxed)
    }

    pub fn set_spent(&self, spent: bool) {
        self.spent.store(spent && !self.is_counter_based(), Relaxed);
    }

    pub fn take_over(&self) {
        self.taken_over.store(true, Relaxed);
    }

    pub fn print_with(&self, printer: &Arc<Printer>) {
        *self.printer.lock() = Some(Arc::downgrade(printer));
        self.prints.store(true, Relaxed);
    }

    #[inline]
    fn take_printer(&self) -> Option<Arc<Printer>> {
        #[cold]
        fn take(event: &Event) -> Option<Arc<Printer>> {
            event.prints.store(false, Relaxed);
            event.printer.lock().take()?.upgrade()
        }
        if self.prints.load(Relaxed) {
            take(self)
        } else {
            None
        }
    }

    #[inline]
    fn check_host_access(&self) -> Result {
        require!(self.traits.host_visible || !self.header.instance.strict();
            C6: INVALID_SYNCHRONIZATION_OBJECT, "the event's pool is not host-visible");
        self.context.health.check()
    }

    #[inline]
    pub fn query(&self) -> Result<bool> {
        self.check_host_access()?;
        let signalled = self.current().is_signalled()?;
        match (self.header.instance.strict(), signalled) {
            (false, _) => {}
            (true, true) => self.quirks.detach()?,
            (true, false) => self.quirks.check_pending_query()?,
        }
        Ok(signalled)
    }

    #[inline]
    pub fn synchronize(&self, timeout: Option<Duration>) -> Result<bool> {
        self.check_host_access()?;
        let signalled = self.current().wait(timeout, &self.context.health)?;
        if signalled && self.header.instance.strict() {
            self.quirks.detach()?;
        }
        if signalled && let Some(printer) = self.take_printer() {
            printer.flush();
        }
        Ok(signalled)
    }

    pub fn host_signal(&self) -> Result {
        self.check_host_access()?;
        require!(!self.taken_over.load(Relaxed); C10: INVALID_ARGUMENT,
            "an in-order immediate list signals this event, so the host cannot until it resets it");
        self.set_spent(true);
        let mut woken = Woken::default();
        self.ordinary()?.set(&mut woken);
        woken.resume_all();
        Ok(())
    }

    #[inline]
    pub fn host_reset(&self) -> Result {
        self.context.health.check()?;
        let signal = self.ordinary()?;
        if self.header.instance.strict() {
            require!(!self.usage.is_busy(); C8: HANDLE_OBJECT_IN_USE,
                "a command that signals the event or waits for it has not finished");
            self.quirks.detach()?;
            self.set_spent(false);
            self.taken_over.store(false, Relaxed);
        }
        self.take_printer();
        signal.reset();
        Ok(())
    }

    pub fn is_timed(&self) -> bool {
        self.traits.timing == Timing::On
    }

    pub fn require_timed(&self) -> Result {
        require!(self.is_timed(); C11: INVALID_SYNCHRONIZATION_OBJECT,
            "the event's pool was not made for timestamps");
        Ok(())
    }

    /// The ticks of its command, once that has finished.
    pub fn timestamp(&self) -> Result<Option<ze_kernel_timestamp_result_t>> {
        self.require_timed()?;
        self.context.health.check()?;
        let signal = self.current();
        (signal.is_signalled()?.then(|| signal.timestamp())).transpose()
    }
}
