//! Whether this process can still use the runtime.
//!
//! The runtime has no threads after its exit handler has run, nor in the child of a fork. The child
//! may also find any lock taken by a thread that it lacks, so it must take none. These places see to
//! that for everything behind them:
//!
//! | Place | Once the runtime has stopped |
//! | --- | --- |
//! | A call of the driver | Fails, and a release leaks (C1, C43: a driver survives neither a fork nor the exit) |
//! | `Health::check`, an enqueue, and a user's poll | Fail |
//! | A pool | Runs no task |
//! | A counter with waiters, the lifting of a failure, and the drop of memory | Do nothing in a forked child |
//!
//! Any other entry that locks shared state calls [`check`] first.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use crate::error::{Error, ErrorKind, Result};

#[derive(Clone, Copy)]
pub(crate) enum Stop {
    Exiting = 1,
    Forked = 2,
}

/// Zero while the runtime runs, and then a [`Stop`].
static STATE: AtomicU8 = AtomicU8::new(0);

pub(crate) fn stop(reason: Stop) {
    STATE.store(reason as u8, SeqCst);
}

pub(crate) fn has_stopped() -> bool {
    STATE.load(Relaxed) != 0
}

pub(crate) fn is_forked() -> bool {
    STATE.load(Relaxed) == Stop::Forked as u8
}

/// Fails once the runtime has stopped.
#[inline]
pub(crate) fn check() -> Result<()> {
    if has_stopped() { Err(error()) } else { Ok(()) }
}

/// Says why the runtime has stopped.
#[cold]
pub(crate) fn error() -> Error {
    let cause = match is_forked() {
        true => "this process was forked from one that had opened a device; `exec` first",
        false => "the process is exiting, and the runtime has stopped",
    };
    Error::new(ErrorKind::DeviceLost, cause)
}
