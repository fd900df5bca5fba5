//! Blocking in the driver, for a device that is the processor itself.
//!
//! Each look of the reactor takes a core from the kernels there. So once a wait has no schedule left
//! but to back off, one thread blocks on its event, and then has the reactor look. That is only a
//! hint: the reactor still looks after its longest sleep, and polls for the waits that find the thread taken.

use std::sync::{Arc, Weak};

use super::Timeline;
use crate::sched::LONGEST_SLEEP;
use crate::sync::{AtomicU64, Mutex, Parker, Relaxed, now};

/// The state of the one thread that blocks.
#[derive(Default)]
pub(crate) struct Blocker {
    /// The position that the thread blocks for, or is about to.
    task: Mutex<Option<(Arc<Timeline>, u64)>>,
    parker: Parker,
}

/// A timeline's means to use the blocker.
pub(super) struct Blocking {
    blocker: Arc<Blocker>,
    timeline: Weak<Timeline>,
    /// The furthest position that was blocked for. If the reactor finds it pending after all, it polls.
    furthest: AtomicU64,
}

impl Blocker {
    /// One round: sleeps until there is a task, or does the one that there is. What `enter` returns
    /// is held during each call of the driver.
    pub fn turn<T>(&self, enter: impl Fn() -> T) {
        self.parker.sleep_after(|| {
            let (timeline, position) = self.task.lock().clone()?;
            let times_out = || {
                let (_entered, event_ref) = (enter(), timeline.event_ref(position)?);
                // SAFETY: only the timeline of a processor has a blocker, and the reference keeps
                // the event from a reset.
                let is_signalled = unsafe { event_ref.event().wait(LONGEST_SLEEP) }.ok()?;
                Some(!is_signalled)
            };
            while times_out() == Some(true) {}
            self.task.lock().take();
            timeline.pending_at.store(now(), Relaxed);
            timeline.look_by(0);
            Some(0)
        });
    }
}

impl Blocking {
    /// Returns whether the blocker will have the reactor look by the time that `position` has passed.
    pub fn covers(&self, position: u64) -> bool {
        let mut task = self.blocker.task.lock();
        if let Some((timeline, blocked_for)) = &*task {
            return Arc::as_ptr(timeline) == self.timeline.as_ptr() && *blocked_for <= position;
        }
        self.furthest.fetch_max(position, Relaxed) < position && {
            *task = self.timeline.upgrade().map(|timeline| (timeline, position));
            drop(task);
            self.blocker.parker.ring();
            true
        }
    }
}

impl Timeline {
    /// Has `blocker` stand in for the reactor's polling.
    ///
    /// # Safety
    ///
    /// The timeline's device is the processor.
    pub unsafe fn block_with(self: &Arc<Self>, blocker: Arc<Blocker>) {
        self.blocking.get_or_init(|| Blocking {
            blocker,
            timeline: Arc::downgrade(self),
            furthest: AtomicU64::new(0),
        });
    }
}
