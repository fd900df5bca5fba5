//! Keeps the process's exit from running NVIDIA's destructors under a thread that is still inside
//! a long call, such as a build that nobody waits for any more.
//!
//! Short calls need nothing: once CUDA has shut down it answers them with an error.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::{RwLock, RwLockReadGuard};

use crate::engine::{Error, Result};

/// Exit goes on after this long, even if a call has not returned.
const PATIENCE: Duration = Duration::from_secs(10);

/// Read-locked by every long call.
static CALLS: RwLock<()> = RwLock::new(());
static EXITING: AtomicBool = AtomicBool::new(false);

/// Holds back exit until the guard is dropped. It fails once exit has begun.
pub fn postpone() -> Result<RwLockReadGuard<'static, ()>> {
    let guard = CALLS.read_recursive();
    if EXITING.load(Ordering::Acquire) {
        return Err(Error::DeviceLost("the process is exiting".into()));
    }
    Ok(guard)
}

/// Makes exit wait for long calls before it runs any destructor that has been registered so far.
pub fn outlast_destructors() {
    extern "C" fn wait() {
        if !EXITING.swap(true, Ordering::AcqRel) {
            drop(CALLS.try_write_for(PATIENCE));
        }
    }
    // SAFETY: the handler touches only statics that have no destructor.
    unsafe { libc::atexit(wait) };
}
