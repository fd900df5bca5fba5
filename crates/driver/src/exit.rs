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

/// Every long call holds a read lock on this, and so does each read of CUDA's pinned memory.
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
    // SAFETY: the handler touches only statics that have no destructor.
    unsafe { libc::atexit(wait_for_calls) };
}

/// Keeps the child of a fork from waiting. It has the locks of its parent's calls, but not the threads
/// that make them.
#[cfg(unix)]
pub fn forget_calls() {
    EXITING.store(true, Ordering::Release);
}

extern "C" fn wait_for_calls() {
    if !EXITING.swap(true, Ordering::AcqRel) {
        drop(CALLS.try_write_for(PATIENCE));
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_forked_child_does_not_wait_for_its_parents_calls() {
        crate::lifetime::end_at_fork();
        let (_call, mut status) = (postpone().unwrap(), -1);
        // SAFETY: the child only touches atomics before it ends. If it waits, the alarm ends it.
        unsafe {
            let child = libc::fork();
            if child == 0 {
                libc::alarm(PATIENCE.as_secs() as u32 - 1);
                wait_for_calls();
                libc::_exit(0);
            }
            assert_eq!(libc::waitpid(child, &mut status, 0), child);
        }
        assert_eq!(status, 0);
    }
}
