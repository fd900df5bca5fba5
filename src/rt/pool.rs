//! A pool of threads for tasks that may block.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_task::{Runnable, Task};

use super::reactor_thread::{AT_WORK, REACTOR};
use super::wait_group::{Member, WaitGroup};
use crate::log::log;
use crate::process;
use crate::sched::Source;
use crate::sync::{Nanos, NoUserCode};

pub(crate) type BoxFuture<'a, T> = std::pin::Pin<Box<dyn Future<Output = T> + Send + 'a>>;

pub(crate) static RUNTIME: Pool = Pool::new("async-ze-pool", 256);
pub(crate) static USER: Pool = Pool::new("async-ze-host", 4096);
/// The tasks that hold a driver's objects, which the exit waits for.
pub(crate) static TASKS: LazyLock<WaitGroup> = LazyLock::new(WaitGroup::default);

/// An idle worker ends after this long.
const LINGER: Duration = Duration::from_millis(500);
/// How long the reactor waits between attempts to start a thread that the system has refused.
const RETRY: Nanos = 10_000_000;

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
    /// Whether the reactor is trying to start a thread.
    retrying: bool,
}

impl Pool {
    const fn new(name: &'static str, most_threads: usize) -> Self {
        let state = PoolState {
            ready: VecDeque::new(),
            threads: 0,
            idle: 0,
            starting: false,
            retrying: false,
        };
        Self {
            name,
            most_threads,
            state: Mutex::new(state),
            arrival: Condvar::new(),
        }
    }

    /// Starts a task. Dropping the result cancels the task, unless it is detached.
    pub fn spawn<T: Send + 'static>(
        &'static self,
        future: impl Future<Output = T> + Send + 'static,
    ) -> Task<T> {
        let schedule = |runnable| {
            if process::is_forked() {
                // Dropping the task would run drops that take locks.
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

    fn lacks_thread(&self, state: &PoolState) -> bool {
        state.ready.len() > state.idle && state.threads < self.most_threads
    }

    fn grow(&'static self, mut state: MutexGuard<'_, PoolState>) {
        if state.starting || !self.lacks_thread(&state) {
            return;
        }
        state.starting = true;
        drop(state);
        let thread = std::thread::Builder::new().name(self.name.into());
        if let Err(error) = thread.spawn(|| self.work()) {
            let mut state = self.lock();
            state.starting = false;
            if !std::mem::replace(&mut state.retrying, true) {
                drop(state);
                log!(
                    error,
                    "tasks wait because a thread could not be started: {error}"
                );
                REACTOR.watch(Arc::new(self));
            }
        }
    }

    fn work(&'static self) {
        let ours = std::ptr::eq(self, &RUNTIME).then(NoUserCode::enter);
        let mut state = self.lock();
        state.starting = false;
        state.threads += 1;
        while !process::has_stopped() {
            if let Some(runnable) = state.ready.pop_front() {
                self.grow(state);
                let at_work = ours.as_ref().map(|_| Member::of(&*AT_WORK));
                runnable.run();
                drop(at_work);
                state = self.lock();
                continue;
            }
            state.idle += 1;
            let waited = self.arrival.wait_timeout(state, LINGER);
            let (woken, wait) = waited.unwrap_or_else(PoisonError::into_inner);
            state = woken;
            state.idle -= 1;
            if wait.timed_out() && state.ready.is_empty() {
                break;
            }
        }
        state.threads -= 1;
    }
}

/// After the system has refused a thread, the reactor keeps trying until the pool's tasks have
/// threads.
impl Source for &'static Pool {
    fn tend(&self, now: Nanos) -> Option<Nanos> {
        self.grow(self.lock());
        crate::log::resume();
        let mut state = self.lock();
        state.retrying = self.lacks_thread(&state);
        state.retrying.then_some(now + RETRY)
    }
}
