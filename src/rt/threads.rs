//! The two pools, and the reactor's thread.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, LazyLock};

use super::pool::Pool;
use super::process::fail_waiters;
use super::wait_group::WaitGroup;
use crate::error::{Error, ErrorKind, Result};
use crate::panics::contain;
use crate::sched::Reactor;
use crate::sync::{Mutex, NoUserCode};

pub(crate) static RUNTIME: Pool = Pool::new("async-ze-pool", 256);
pub(crate) static USER: Pool = Pool::new("async-ze-host", 4096);

pub(super) static REACTOR: LazyLock<Arc<Reactor>> = LazyLock::new(|| Arc::new(Reactor::new()));
/// The reactor until it ends, and the workers of [`RUNTIME`] while they poll a task.
pub(super) static AT_WORK: WaitGroup = WaitGroup::new();
static TURNS: AtomicU64 = AtomicU64::new(0);
/// The tasks that hold on to a driver's objects.
pub(crate) static TASKS: WaitGroup = WaitGroup::new();

/// The reactor, which is started on first use. A start that fails is tried again at the next.
pub(crate) fn reactor() -> Result<Arc<Reactor>> {
    static IS_STARTED: LazyLock<Mutex<bool>> = LazyLock::new(Mutex::default);
    let mut is_started = IS_STARTED.lock();
    if !*is_started {
        let thread = std::thread::Builder::new().name("async-ze-react".into());
        thread.spawn(react).map_err(|error| {
            Error::new(
                ErrorKind::OutOfMemory,
                format_args!("starting the reactor: {error}"),
            )
        })?;
        *is_started = true;
    }
    Ok(REACTOR.clone())
}

fn react() {
    let _ours = NoUserCode::enter();
    // The default slack of 50 µs would make every wake-up that much late.
    #[cfg(target_os = "linux")]
    // SAFETY: this only sets a property of the calling thread.
    unsafe {
        libc::prctl(libc::PR_SET_TIMERSLACK, 1 as libc::c_ulong)
    };
    let mut busy = Vec::new();
    AT_WORK.add();
    // A turn contains the panics of its sources, but for those of their drops.
    while contain(|| REACTOR.turn(&mut busy)).unwrap_or(true) {
        TURNS.fetch_add(1, SeqCst);
    }
    AT_WORK.remove();
    fail_waiters();
    // The process is ending, and what is still busy stays where it is.
    loop {
        std::thread::park();
    }
}

pub(crate) fn reactor_turns() -> u64 {
    TURNS.load(SeqCst)
}
