//! Makes the process's exit wait for long calls, such as a build that nobody waits for any more.
//! Otherwise NVIDIA's destructors would run while a thread is still inside its library.
//!
//! Short calls need no such care, because CUDA answers them with an error once it has shut down.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::{RwLock, RwLockReadGuard};

use crate::engine::{Error, Result};

/// Exit goes on after this long, even if a call has not returned.
const PATIENCE: Duration = Duration::from_secs(10);

/// Every long call holds a read lock on this.
static CALLS: RwLock<()> = RwLock::new(());
static EXITING: AtomicBool = AtomicBool::new(false);

/// Holds back exit until the guard is dropped, or fails if exit has begun.
pub fn postpone() -> Result<RwLockReadGuard<'static, ()>> {
    let guard = CALLS.read_recursive();
    if EXITING.load(Ordering::Acquire) {
        return Err(Error::DeviceLost("the process is exiting".into()));
    }
    Ok(guard)
}

/// Makes exit wait for long calls before it runs any destructor that has been registered so far.
pub fn register_hook() {
    extern "C" fn wait() {
        if !EXITING.swap(true, Ordering::AcqRel) {
            drop(CALLS.try_write_for(PATIENCE));
        }
    }
    // SAFETY: the handler touches only statics that have no destructor.
    unsafe { libc::atexit(wait) };
}
