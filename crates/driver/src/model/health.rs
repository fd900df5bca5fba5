//! Whether a context still works (C13, C14). A lost one never recovers.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use super::{Result, require};

#[derive(Default)]
pub struct Health {
    /// Set when nothing more starts, before anybody is told.
    stopped: AtomicBool,
    /// Set once all that was started has ended.
    cause: OnceLock<Cause>,
    /// Set when calls begin to fail.
    noticed: AtomicBool,
}

pub struct Cause {
    /// The position of the root device that failed.
    pub device: usize,
    pub text: String,
}

impl Health {
    #[inline]
    pub fn is_stopped(&self) -> bool {
        self.stopped.load(SeqCst)
    }

    pub fn stop(&self) {
        self.stopped.store(true, SeqCst);
    }

    pub fn cause(&self) -> Option<&Cause> {
        self.cause.get()
    }

    /// From now on a call that looks for a hang finds one.
    pub fn hang(&self, cause: Cause) {
        self.stop();
        self.cause.get_or_init(|| cause);
    }

    pub fn is_noticed(&self) -> bool {
        self.noticed.load(SeqCst)
    }

    /// Turns a hang, if there is one, into a loss that every call reports.
    pub fn look_for_hang(&self) {
        if self.cause().is_some() {
            self.noticed.store(true, SeqCst);
        }
    }

    #[inline]
    pub fn check(&self) -> Result {
        require!(!self.is_noticed(); DEVICE_LOST,
            "the device is lost: {}", self.cause().map_or("", |cause| &cause.text));
        Ok(())
    }
}
