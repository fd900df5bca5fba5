//! The threads of the reactor and its blocker, from their first use to the process's exit.

use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, LazyLock, OnceLock};
use std::task::Poll;
use std::time::Instant;

use super::notify::Notify;
use super::wait_group::{Member, WaitGroup};
use crate::error::{Error, ErrorKind, Result};
use crate::panics::contain;
use crate::process;
use crate::sched::{Blocker, Reactor};
use crate::sync::{Mutex, NoUserCode};

pub(super) static REACTOR: LazyLock<Arc<Reactor>> = LazyLock::new(|| Arc::new(Reactor::new()));
static BLOCKER: LazyLock<Arc<Blocker>> = LazyLock::new(Arc::default);
/// The threads that may be inside a driver: the reactor, the blocker in a call, and the runtime's workers during a poll.
pub(super) static AT_WORK: LazyLock<WaitGroup> = LazyLock::new(WaitGroup::default);
static TURNS: AtomicU64 = AtomicU64::new(0);
static LAST_JOB: OnceLock<fn()> = OnceLock::new();
static STOPPED: LazyLock<Notify> = LazyLock::new(Notify::default);

/// Returns the reactor, whose thread starts on first use. A start that fails is tried again at the next.
pub(crate) fn reactor() -> Result<Arc<Reactor>> {
    static IS_STARTED: LazyLock<Mutex<bool>> = LazyLock::new(Mutex::default);
    start_once(&IS_STARTED, "async-ze-react", react).map(|()| REACTOR.clone())
}

/// Returns the blocker, likewise.
pub(crate) fn blocker() -> Result<Arc<Blocker>> {
    static IS_STARTED: LazyLock<Mutex<bool>> = LazyLock::new(Mutex::default);
    start_once(&IS_STARTED, "async-ze-block", block).map(|()| BLOCKER.clone())
}

fn start_once(is_started: &Mutex<bool>, name: &str, run: fn()) -> Result<()> {
    process::check()?;
    let mut is_started = is_started.lock();
    if !*is_started {
        let thread = std::thread::Builder::new().name(name.into());
        let refused = |error| Error::new(ErrorKind::OutOfMemory, error);
        (thread.spawn(run)).map_err(|error| refused(error).during("starting the reactor"))?;
        *is_started = true;
    }
    Ok(())
}

fn block() {
    let _ours = NoUserCode::enter();
    loop {
        _ = contain(|| BLOCKER.turn(|| Member::of(&*AT_WORK)));
    }
}

fn react() {
    let _ours = NoUserCode::enter();
    // The default slack of 50 µs would make every wake-up that much late.
    #[cfg(target_os = "linux")]
    // SAFETY: this only sets a property of the calling thread.
    unsafe {
        libc::prctl(libc::PR_SET_TIMERSLACK, 1 as libc::c_ulong)
    };
    let (mut busy, at_work) = (Vec::new(), Member::of(&*AT_WORK));
    // A round contains the panics of its sources. Only the drop of a source can panic out of it.
    while contain(|| REACTOR.turn(&mut busy)).unwrap_or(true) {
        TURNS.fetch_add(1, SeqCst);
    }
    drop(at_work);
    LAST_JOB.wait()();
    STOPPED.notify_waiters();
    // The process is ending, so the sources that are still busy are never dropped.
    loop {
        std::thread::park();
    }
}

pub(crate) fn reactor_turns() -> u64 {
    TURNS.load(SeqCst)
}

/// Stops the reactor at exit, and waits until `deadline` for the driver calls that are under way.
/// The reactor then runs `last_job`, so that a user's waker can't hold up the exit.
pub(crate) fn stop_threads(deadline: Instant, last_job: fn()) {
    LAST_JOB.get_or_init(|| last_job);
    REACTOR.stop();
    AT_WORK.wait_until(deadline);
}

/// Awaits something that the runtime's threads bring about, and fails once they have stopped.
pub(crate) async fn unless_stopped<T>(future: impl Future<Output = T>) -> Result<T> {
    process::check()?;
    let (mut future, mut stopped) = (pin!(future), pin!(STOPPED.until(process::has_stopped)));
    std::future::poll_fn(|cx| {
        process::check()?;
        match future.as_mut().poll(cx) {
            Poll::Ready(output) => Poll::Ready(Ok(output)),
            Poll::Pending => stopped.as_mut().poll(cx).map(|()| Err(process::error())),
        }
    })
    .await
}
