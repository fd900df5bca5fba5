//! Events, and the table that gives them their handles.

use std::cell::RefCell;
use std::sync::{Arc, Weak};

use level_zero_sys::ze_event_handle_t;
use loom::cell::UnsafeCell;

use super::{Context, Device};
use crate::error::Result;
use crate::sync::{Acquire, AtomicBool, Relaxed, Release};

thread_local! {
    // Loom runs all of a model's threads on one of the system's.
    static SIGNALS: RefCell<Vec<Arc<Signal>>> = const { RefCell::new(Vec::new()) };
}

/// Starts an execution.
pub fn forget_events() {
    SIGNALS.take();
}

/// The driver's side of an event.
#[derive(Default)]
pub(super) struct Signal {
    is_set: AtomicBool,
    /// The list that signals the event, from that append until the reset.
    list: std::sync::Mutex<Option<Weak<()>>>,
}

impl Signal {
    pub fn of(handle: ze_event_handle_t) -> Arc<Self> {
        SIGNALS.with_borrow(|signals| signals[handle.0.addr() - 1].clone())
    }

    pub fn append_to(&self, list: &Arc<()>) {
        let previous = self.list.lock().unwrap().replace(Arc::downgrade(list));
        assert!(previous.is_none(), "an event is reused without a reset");
    }

    pub fn is_appended(&self) -> bool {
        self.list.lock().unwrap().is_some()
    }

    pub fn set(&self) {
        self.is_set.store(true, Release);
    }
}

pub struct Event {
    handle: usize,
    signal: Arc<Signal>,
    /// Written by each call of the host's, so that loom reports two that could overlap (C4: calls
    /// on one event must not).
    calls: UnsafeCell<()>,
}

// SAFETY: `calls` holds nothing.
unsafe impl Sync for Event {}

impl Event {
    pub fn for_queue(_: &Context, _: &Device, count: u32, _: (bool, bool)) -> Result<Vec<Self>> {
        let create = |_| {
            let signal = Arc::<Signal>::default();
            SIGNALS.with_borrow_mut(|signals| signals.push(signal.clone()));
            Self {
                handle: SIGNALS.with_borrow(Vec::len),
                signal,
                calls: UnsafeCell::new(()),
            }
        };
        Ok((0..count).map(create).collect())
    }

    pub fn raw(&self) -> ze_event_handle_t {
        ze_event_handle_t(std::ptr::without_provenance_mut(self.handle))
    }

    pub fn of_command(&self) -> &Self {
        self
    }

    /// Whether the event is signalled, as a device that waits for it sees that.
    pub fn is_set(&self) -> bool {
        self.signal.is_set.load(Acquire)
    }

    pub unsafe fn poll(&self) -> Result<bool> {
        self.calls.with_mut(|_| Ok(self.is_set()))
    }

    pub unsafe fn wait(&self, _nanoseconds: u64) -> Result<bool> {
        loom::thread::yield_now();
        Ok(self.is_set())
    }

    pub unsafe fn reset(&self) -> Result<()> {
        let was_set = (self.calls).with_mut(|_| self.signal.is_set.swap(false, Relaxed));
        assert!(was_set, "a pending event is reset");
        // C46: a reset writes to the list that signalled the event.
        let list = self.signal.list.lock().unwrap().take();
        let is_alive = list.is_some_and(|list| list.strong_count() > 0);
        assert!(is_alive, "an event is reset after its list is destroyed");
        Ok(())
    }
}
