//! What a position holds until the device has passed it.

use smallvec::SmallVec;

use crate::sched::EventRef;
use crate::ze::Event;

/// The most bytes that one retire hook copies on the host.
pub(crate) const MOST_PER_HOOK: usize = 64 << 10;

type RetireHook = Box<dyn FnOnce(&Event) + Send + Sync>;

/// What a position holds while it is in flight. All of this leaks if the context is lost meanwhile.
#[derive(Default)]
pub(crate) struct InFlight {
    /// The events that the command waits for on the device.
    pub event_refs: SmallVec<[EventRef; 1]>,
    /// These run once the device is past the position, and before any waiter learns of that. They
    /// get the position's signalled event, must be brief, and must not be user code.
    pub hooks: SmallVec<[RetireHook; 1]>,
    /// How many bytes the retire hooks copy, up to [`MOST_PER_HOOK`].
    pub copied: usize,
    /// Whether the command may print (C37: output appears when the launch's own event is
    /// synchronized).
    pub prints: bool,
}

impl InFlight {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.event_refs.is_empty() && self.hooks.is_empty() && !self.prints
    }

    pub fn on_retire(&mut self, hook: impl FnOnce(&Event) + Send + Sync + 'static) {
        self.hooks.push(Box::new(hook));
    }
}
