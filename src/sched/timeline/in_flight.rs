//! What a position holds until the device has passed it.

use smallvec::SmallVec;

use crate::sched::EventRef;
use crate::ze::Event;

/// The most bytes that one retire hook copies on the host.
pub(crate) const MOST_PER_HOOK: usize = 64 << 10;

type RetireHook = Box<dyn FnOnce(&Event) + Send + Sync>;

/// What a position holds on to while it is in flight. If the context is lost meanwhile, it leaks.
#[derive(Default)]
pub(crate) struct InFlight {
    /// The events that the command waits for on the device.
    pub event_refs: SmallVec<[EventRef; 1]>,
    /// Run when the device is past, before anyone can know. They must be brief and not user code.
    pub hooks: Vec<RetireHook>,
    /// How many bytes the retire hooks copy, up to [`MOST_PER_HOOK`].
    pub copied: usize,
    /// Whether the command may print, which takes a synchronize of its own event (C37).
    pub prints: bool,
}

impl InFlight {
    #[inline]
    pub fn take(&mut self) -> Option<Self> {
        let is_empty = self.event_refs.is_empty() && self.hooks.is_empty() && !self.prints;
        (!is_empty).then(|| std::mem::take(self))
    }

    pub fn on_retire(&mut self, hook: impl FnOnce(&Event) + Send + Sync + 'static) {
        self.hooks.push(Box::new(hook));
    }
}
