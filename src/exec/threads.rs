//! The runtime's threads: the reactor and two pools, all started on demand and stopped at exit.
//!
//! [`RUNTIME`] runs feeders, staging, builds and releases, which may block in a driver but never on
//! a user. [`USER`] runs users' code, which may block on anything, even on work that `RUNTIME` has
//! yet to do. Keeping them apart is what stops a blocked closure from starving a queue.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use async_task::{Runnable, Task};
use event_listener::Listener;

use crate::error::{Error, ErrorKind, Result, catch_panic};
use crate::sched::reactor::Reactor;

/// An idle worker ends after this long.
const LINGER: Duration = Duration::from_millis(500);
/// How long the process's exit waits for dropped objects to be released, and then for calls to return.
const EXIT_GRACE: Duration = Duration::from_millis(100);

pub(crate) static RUNTIME: Pool = Pool::new("async-ze-pool", 256);
pub(crate) static USER: Pool = Pool::new("async-ze-host", 4096);

static EXITING: AtomicBool = AtomicBool::new(false);
static REACTOR: OnceLock<Result<Arc<Reactor>>> = OnceLock::new();
/// The reactor until it ends, and the workers of [`RUNTIME`] while they poll a task.
static AT_WORK: Tally = Tally::new();
static TURNS: AtomicU64 = AtomicU64::new(0);
static FORKED: AtomicBool = AtomicBool::new(false);
/// The tasks that hold on to a driver's objects.
pub(super) static CHORES: Tally = Tally::new();

thread_local! {
    static IS_OURS: Cell<bool> = const { Cell::new(false) };
}

/// Whether this is the reactor or a worker of [`RUNTIME`], which must run no user code.
pub(crate) fn on_runtime_thread() -> bool {
    IS_OURS.get()
}

/// Fails in the child of a fork, which has none of the runtime's threads and may find any of its
/// locks taken. Whatever can wait checks this before it takes one.
#[inline]
pub(crate) fn check_process() -> Result<()> {
    if is_forked() { Err(forked()) } else { Ok(()) }
}

#[inline]
pub(crate) fn is_forked() -> bool {
    FORKED.load(std::sync::atomic::Ordering::Relaxed)
}

#[cold]
fn forked() -> Error {
    Error::new(
        ErrorKind::DeviceLost,
        "this process was forked from one that had opened a device; `exec` first",
    )
}

/// The reactor, started on first use. Call this after initialising a driver, so that the runtime
/// stops before that driver is torn down (C43).
pub(super) fn reactor() -> Result<Arc<Reactor>> {
    let start = || {
        let reactor = Arc::new(Reactor::new());
        let turned = reactor.clone();
        let spawned = std::thread::Builder::new()
            .name("async-ze-react".into())
            .spawn(move || {
                IS_OURS.set(true);
                // The default slack of 50 µs would make every wake-up that much late.
                #[cfg(target_os = "linux")]
                // SAFETY: this only sets a property of the calling thread.
                unsafe {
                    libc::prctl(libc::PR_SET_TIMERSLACK, 1 as libc::c_ulong)
                };
                let mut busy = Vec::new();
                AT_WORK.add();
                while turned.turn(&mut busy) {
                    TURNS.fetch_add(1, SeqCst);
                }
                AT_WORK.remove();
                // The process is ending, and what is still busy stays where it is.
                loop {
                    std::thread::park();
                }
            });
        let refused = |error| {
            Error::new(
                ErrorKind::OutOfMemory,
                format_args!("starting the reactor: {error}"),
            )
        };
        spawned.map(|_| reactor).map_err(refused)
    };
    REACTOR.get_or_init(start).clone()
}

pub(super) fn reactor_turns() -> u64 {
    TURNS.load(SeqCst)
}

/// Has the runtime stop at exit, before anything that was initialised earlier is torn down.
pub(super) fn stop_at_exit() {
    extern "C" fn stop() {
        if !EXITING.load(SeqCst) && !is_forked() {
            CHORES.wait_until(Instant::now() + EXIT_GRACE);
            EXITING.store(true, SeqCst);
            if let Ok(Some(trace)) = super::trace::Trace::get() {
                trace.close();
            }
            crate::ze::shut_down();
            // A call that is under way would still meet the teardown.
            REACTOR
                .get()
                .into_iter()
                .flatten()
                .for_each(|reactor| reactor.stop());
            AT_WORK.wait_until(Instant::now() + EXIT_GRACE);
        }
    }
    // SAFETY: `stop` doesn't unwind, and uses only statics that are never dropped.
    unsafe { libc::atexit(stop) };
    #[cfg(unix)]
    {
        extern "C" fn in_child() {
            FORKED.store(true, SeqCst);
            crate::ze::shut_down();
        }
        // SAFETY: the handler only stores to atomics.
        unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
    }
}

/// Threads that are started when tasks wait and end when none come.
pub(crate) struct Pool {
    name: &'static str,
    most_threads: usize,
    state: Mutex<PoolState>,
    arrival: Condvar,
}

struct PoolState {
    ready: VecDeque<Runnable>,
    threads: usize,
    idle: usize,
    /// One thread is started at a time, so that a burst of short tasks needs only a few.
    starting: bool,
}

impl Pool {
    const fn new(name: &'static str, most_threads: usize) -> Self {
        let state = PoolState {
            ready: VecDeque::new(),
            threads: 0,
            idle: 0,
            starting: false,
        };
        Self {
            name,
            most_threads,
            state: Mutex::new(state),
            arrival: Condvar::new(),
        }
    }

    /// Starts a task, which is cancelled if it is dropped without being detached.
    pub fn spawn<T: Send + 'static>(
        &'static self,
        future: impl Future<Output = T> + Send + 'static,
    ) -> Task<T> {
        let schedule = |runnable| {
            if is_forked() {
                return std::mem::forget(runnable);
            }
            let mut state = self.lock();
            state.ready.push_back(runnable);
            if state.idle > 0 {
                self.arrival.notify_one();
            }
            self.grow(state);
        };
        let (runnable, task) = async_task::Builder::new()
            .propagate_panic(true)
            .spawn(|()| future, schedule);
        runnable.schedule();
        task
    }

    fn lock(&self) -> MutexGuard<'_, PoolState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn grow(&'static self, mut state: MutexGuard<'_, PoolState>) {
        if state.ready.len() <= state.idle || state.starting || state.threads == self.most_threads {
            return;
        }
        state.starting = true;
        drop(state);
        if let Err(error) = std::thread::Builder::new()
            .name(self.name.into())
            .spawn(|| self.work())
        {
            tracing::error!("tasks wait because a thread could not be started: {error}");
            self.lock().starting = false;
        }
    }

    fn work(&'static self) {
        IS_OURS.set(std::ptr::eq(self, &RUNTIME));
        let mut state = self.lock();
        state.starting = false;
        state.threads += 1;
        while !EXITING.load(SeqCst) {
            if let Some(runnable) = state.ready.pop_front() {
                self.grow(state);
                let counted = IS_OURS
                    .get()
                    .then_some(&AT_WORK)
                    .inspect(|at_work| at_work.add());
                runnable.run();
                counted.inspect(|at_work| at_work.remove());
                state = self.lock();
                continue;
            }
            state.idle += 1;
            let (woken, wait) = self
                .arrival
                .wait_timeout(state, LINGER)
                .unwrap_or_else(PoisonError::into_inner);
            state = woken;
            state.idle -= 1;
            if wait.timed_out() && state.ready.is_empty() {
                break;
            }
        }
        state.threads -= 1;
    }
}

/// Drops a user's value, on a thread where that may take long, block or panic.
pub(crate) fn discard<T: Send + 'static>(value: T) {
    if !on_runtime_thread() {
        // This may be inside an enqueue or a poll, which must get to their ends.
        _ = catch_panic(|| drop(value));
        return;
    }
    USER.spawn(async { discard(value) }).detach();
}

/// A user's value that the runtime holds, and so has to [`discard`].
pub(crate) struct Users<T: Send + 'static>(Option<T>);

impl<T: Send> Users<T> {
    pub fn new(value: T) -> Self {
        Self(Some(value))
    }

    #[inline]
    pub fn get(&self) -> &T {
        self.0.as_ref().expect("only the drop takes it")
    }
}

impl<T: Send> Drop for Users<T> {
    fn drop(&mut self) {
        discard(self.0.take());
    }
}

/// A count of unfinished tasks that can be waited for.
pub(crate) struct Tally {
    count: AtomicUsize,
    emptied: event_listener::Event,
}

impl Tally {
    pub const fn new() -> Self {
        Self {
            count: AtomicUsize::new(0),
            emptied: event_listener::Event::new(),
        }
    }

    pub fn add(&self) {
        self.count.fetch_add(1, SeqCst);
    }

    pub fn remove(&self) {
        if self.count.fetch_sub(1, SeqCst) == 1 {
            self.emptied.notify(usize::MAX);
        }
    }

    /// Waits until it has been zero.
    pub async fn emptied(&self) {
        let listener = self.emptied.listen();
        if self.count.load(SeqCst) != 0 {
            listener.await;
        }
    }

    fn wait_until(&self, deadline: Instant) {
        // Thread-local storage may be gone at exit, which the listener allows for.
        let listener = self.emptied.listen();
        if self.count.load(SeqCst) != 0 {
            listener.wait_deadline(deadline);
        }
    }
}

/// Blocks this thread until `future` resolves.
pub(crate) fn block_on<F: Future>(future: F) -> F::Output {
    struct Unpark(std::thread::Thread);

    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }

        fn wake_by_ref(self: &Arc<Self>) {
            self.0.unpark();
        }
    }

    let mut future = std::pin::pin!(future);
    let waker = Waker::from(Arc::new(Unpark(std::thread::current())));
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => std::thread::park(),
        }
    }
}
