//! A logical clock that orders enqueues against refusals and against the lifting of failures.
//!
//! A command looks for failures on its bytes when it heads its queue, which may be long after its
//! enqueue. The command notes the epoch at the enqueue, and later heeds only what held at that
//! epoch.

use std::sync::PoisonError;
use std::sync::atomic::AtomicBool;

#[cfg(loom)]
use crate::fakes::sync::{ADVANCING, LAST_LIFTING, NOW};
use crate::sync::{Acquire, Release};

#[cfg(not(loom))]
static NOW: crate::sync::AtomicU64 = crate::sync::AtomicU64::new(0);
#[cfg(not(loom))]
static LAST_LIFTING: crate::sync::AtomicU64 = crate::sync::AtomicU64::new(0);
#[cfg(not(loom))]
static ADVANCING: std::sync::Mutex<()> = std::sync::Mutex::new(());
static IS_FROZEN: AtomicBool = AtomicBool::new(false);

/// The number of refusals and liftings that the process has had. A refusal fails a command at its
/// enqueue, and a lifting dismisses a failure or withdraws its poison.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Epoch(u64);

impl Epoch {
    pub fn now() -> Self {
        Self(NOW.load(Acquire))
    }

    /// The epoch that the latest lifting began.
    pub fn of_last_lifting() -> Self {
        Self(LAST_LIFTING.load(Acquire))
    }

    /// Makes every later lifting do nothing, for a forked child. It may find the locks taken.
    pub fn freeze() {
        IS_FROZEN.store(true, Release);
    }

    /// Begins an epoch for a refusal, and returns it.
    pub fn begin_refusal() -> Self {
        Self::begin(|_| ())
    }

    /// Begins an epoch for a lifting, which `stamp` records. Whoever is in the new epoch sees the
    /// stamp, and whoever is in an earlier one ignores it, so a lifting is seen whole or not at all.
    pub fn begin_lifting(stamp: impl FnOnce(Self)) {
        if IS_FROZEN.load(Acquire) {
            return;
        }
        Self::begin(|next| {
            stamp(next);
            LAST_LIFTING.store(next.0, Release);
        });
    }

    fn begin(prepare: impl FnOnce(Self)) -> Self {
        let _alone = ADVANCING.lock().unwrap_or_else(PoisonError::into_inner);
        let next = Self(Self::now().0 + 1);
        prepare(next);
        NOW.store(next.0, Release);
        next
    }
}
