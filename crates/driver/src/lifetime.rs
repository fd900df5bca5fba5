//! The two ways in which the whole driver ends: in a forked child (C1: initialisation does not
//! survive a fork), and at exit (C43: the loader answers `UNINITIALIZED` while the process exits).

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use crate::model::{Result, error};

const RUNNING: u8 = 0;
const FORKED: u8 = 1;
const EXITING: u8 = 2;

static STATE: AtomicU8 = AtomicU8::new(RUNNING);

/// Fails once the driver has ended.
pub fn check() -> Result {
    match STATE.load(Relaxed) {
        RUNNING => Ok(()),
        FORKED => Err(error!(
            UNINITIALIZED,
            "the driver was started before a fork, which its threads and devices do not survive"
        )),
        _ => Err(error!(UNINITIALIZED, "the process is exiting")),
    }
}

/// Makes every call fail in a child that is forked from now on.
pub fn end_at_fork() {
    #[cfg(unix)]
    {
        extern "C" fn in_child() {
            STATE.store(FORKED, Relaxed);
            crate::exit::forget_calls();
        }
        // SAFETY: the handler only stores to atomics.
        unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
    }
}

/// Makes every call fail late in the process's exit, as Intel's loader does. Exit handlers that are
/// registered after this call run earlier, and can still use the driver.
pub fn end_at_exit() {
    extern "C" fn at_exit() {
        STATE.store(EXITING, Relaxed);
    }
    // SAFETY: the handler only stores to an atomic.
    unsafe { libc::atexit(at_exit) };
}
