//! Whether a context still works. A hang becomes a loss in three steps, which the fields of
//! [`Health`] name (C13: only a status query or a long wait notices a hang). A lost context never
//! recovers (C14: a loss is final).

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::model::{Result, require};

#[derive(Default)]
pub struct Health {
    /// First, no further command starts. No call fails yet.
    stopped: AtomicBool,
    /// Second, all commands that had started have ended. A call that looks for a hang now finds
    /// one.
    cause: OnceLock<Cause>,
    /// Third, a call has found the hang, and every call fails.
    noticed: AtomicBool,
}

pub struct Cause {
    /// The position of the root device that failed.
    pub device: usize,
    pub text: String,
}

impl Health {
    pub fn is_stopped(&self) -> bool {
        self.stopped.load(SeqCst)
    }

    pub fn stop(&self) {
        self.stopped.store(true, SeqCst);
    }

    pub fn cause(&self) -> Option<&Cause> {
        self.cause.get()
    }

    /// Stops the context, and records why. From now on [`detect_hang`](Self::detect_hang) finds a
    /// hang.
    pub fn hang(&self, cause: Cause) {
        self.stop();
        self.cause.get_or_init(|| cause);
    }

    pub fn is_noticed(&self) -> bool {
        self.noticed.load(SeqCst)
    }

    /// Turns a hang, if there is one, into a loss that every call reports.
    pub fn detect_hang(&self) {
        if self.cause().is_some() {
            self.noticed.store(true, SeqCst);
        }
    }

    pub fn check(&self) -> Result {
        require!(!self.is_noticed(); DEVICE_LOST,
            "the device is lost: {}", self.cause().map_or("", |cause| &cause.text));
        Ok(())
    }
}
