//! The threads that run streams and help with long jobs.
//!
//! Threads start on demand. Each ready stream gets one, even beyond the number of cores, so that a
//! long kernel does not stop other streams. Only free cores help with another thread's job. Past a
//! limit, streams take turns, and a thread is added only when no turn ends. A thread without work
//! spins briefly, and then sleeps until it is woken.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::engine::{Error, Result};

/// The size of a thread's stack, on which work-items keep their private arrays. Only the pages that
/// are touched cost memory.
pub const STACK_BYTES: usize = 64 << 20;
/// The pool has at most this many more threads than cores, unless it stalls. Further streams wait
/// their turn.
const EXTRA_THREADS: usize = 16;
/// If no stream gets a turn for this long, the running kernels may never end, so a thread is added.
const STALL: Duration = Duration::from_millis(100);
/// How long a thread spins before it sleeps. Sleeping and being woken costs about as much.
const SPIN: Duration = Duration::from_micros(50);

/// The core on which a thread last ran. No other thread on that core spins for it, since that would
/// only keep it from running.
#[derive(Default)]
pub struct LastCore(AtomicI32);

impl LastCore {
    /// This thread's core, counted from one. It is zero where the system does not tell.
    fn current() -> i32 {
        #[cfg(target_os = "linux")]
        // SAFETY: `sched_getcpu` has no preconditions.
        return unsafe { libc::sched_getcpu() } + 1;
        #[cfg(not(target_os = "linux"))]
        0
    }

    pub fn note(&self) {
        self.0.store(Self::current(), Relaxed);
    }

    pub fn is_this(&self) -> bool {
        let last = self.0.load(Relaxed);
        last != 0 && last == Self::current()
    }
}

pub trait Task: Send + Sync {
    fn run(self: Arc<Self>);
}

pub struct ThreadPool {
    pub cores: usize,
    state: Mutex<State>,
    called: Condvar,
    /// These flags can be read without the lock. They say that a task is ready, and that a ready
    /// task has no thread.
    has_task: PaddedFlag,
    overbooked: PaddedFlag,
}

#[derive(Default)]
#[repr(align(128))]
struct PaddedFlag(AtomicBool);

impl PaddedFlag {
    fn set(&self, value: bool) {
        if self.0.load(Relaxed) != value {
            self.0.store(value, Relaxed);
        }
    }
}

#[derive(Default)]
struct State {
    ready: VecDeque<Arc<dyn Task>>,
    threads: usize,
    /// Threads that run a task.
    busy: usize,
    /// Threads that sleep and have not been woken. Every other thread will look at `ready` before
    /// it sleeps.
    asleep: usize,
    /// The core of the thread that scheduled the latest task. That thread is likely to schedule the
    /// next.
    caller: LastCore,
    /// How many tasks have been given a thread.
    turns: u64,
    /// Whether a thread is in [`ThreadPool::watch`].
    watched: bool,
}

impl State {
    fn looking(&self) -> usize {
        self.threads - self.busy - self.asleep
    }
}

impl ThreadPool {
    pub fn new(cores: usize) -> &'static Self {
        Box::leak(Box::new(Self {
            cores,
            state: Mutex::default(),
            called: Condvar::new(),
            has_task: PaddedFlag::default(),
            overbooked: PaddedFlag::default(),
        }))
    }

    /// Starts the first thread. From then on every task runs, even if no other thread can be
    /// started.
    pub fn start(&'static self) -> Result<()> {
        let mut state = self.state.lock();
        if state.threads == 0 {
            let failure = |cause| Error::OutOfHostMemory(format!("cannot start a thread: {cause}"));
            self.spawn(&mut state).map_err(failure)?;
        }
        Ok(())
    }

    fn spawn(&'static self, state: &mut State) -> std::io::Result<()> {
        let thread = std::thread::Builder::new().name(format!("ze-cpu-{}", state.threads));
        thread.stack_size(STACK_BYTES).spawn(|| self.work())?;
        state.threads += 1;
        Ok(())
    }

    /// Runs a task as soon as a thread is free.
    pub fn schedule(&'static self, task: Arc<dyn Task>, urgent: bool) {
        let mut state = self.state.lock();
        state.caller.note();
        match urgent {
            true => state.ready.push_front(task),
            false => state.ready.push_back(task),
        }
        self.assign_threads(&mut state);
    }

    /// Runs a task on each core that is free now, up to `most` times.
    pub fn schedule_helpers(&'static self, task: &Arc<dyn Task>, most: usize) {
        let mut state = self.state.lock();
        let free = self.cores.saturating_sub(state.busy + state.ready.len());
        let helpers = std::iter::repeat_n(task, most.min(free));
        state.ready.extend(helpers.cloned());
        self.assign_threads(&mut state);
    }

    /// Finds a thread for every ready task.
    fn assign_threads(&'static self, state: &mut State) {
        while state.looking() < state.ready.len() {
            if state.asleep > 0 {
                state.asleep -= 1;
                self.called.notify_one();
            } else if state.threads >= self.cores + EXTRA_THREADS || self.spawn(state).is_err() {
                if !state.watched {
                    let thread = std::thread::Builder::new().name("ze-cpu-watch".into());
                    state.watched = thread.spawn(|| self.watch()).is_ok();
                }
                break;
            }
        }
        self.publish(state);
    }

    /// Adds a thread at every stall, for as long as a task waits for one.
    fn watch(&'static self) {
        let mut state = self.state.lock();
        while state.looking() < state.ready.len() {
            let turns = state.turns;
            MutexGuard::unlocked(&mut state, || std::thread::sleep(STALL));
            if state.turns == turns && state.looking() == 0 && self.spawn(&mut state).is_ok() {
                self.publish(&state);
            }
        }
        state.watched = false;
    }

    fn publish(&self, state: &State) {
        self.has_task.set(!state.ready.is_empty());
        self.overbooked.set(state.looking() < state.ready.len());
    }

    /// Whether a task is waiting for a thread. Running tasks should then take turns.
    #[inline]
    pub fn is_overbooked(&self) -> bool {
        self.overbooked.0.load(Relaxed)
    }

    /// Spins until the condition holds (`true`), for a short while and not past the deadline.
    ///
    /// The thread never yields. On a busy machine a yield gives away a whole time slice, while a
    /// sleeping thread gets the core back as soon as it is woken.
    pub fn spin_until(&self, deadline: Option<Instant>, condition: impl Fn() -> bool) -> bool {
        let end = Instant::now() + SPIN;
        let end = deadline.map_or(end, |deadline| deadline.min(end));
        loop {
            for _ in 0..64 {
                if condition() {
                    return true;
                }
                std::hint::spin_loop();
            }
            if Instant::now() >= end {
                return false;
            }
        }
    }

    fn work(&self) {
        let mut state = self.state.lock();
        loop {
            if let Some(task) = state.ready.pop_front() {
                state.busy += 1;
                state.turns += 1;
                self.publish(&state);
                MutexGuard::unlocked(&mut state, || task.run());
                state.busy -= 1;
                continue;
            }
            // One core is left to the host's thread, which is about to append or to poll.
            let has_room = state.busy + state.looking() < self.cores || state.looking() == 1;
            // While a stream runs, the host is mostly asleep, and the stream's next job will want help.
            let awaits_job = state.busy > 0 && state.busy + state.looking() <= self.cores;
            let may_spin = awaits_job || has_room && !state.caller.is_this();
            let spin = || self.spin_until(None, || self.has_task.0.load(Relaxed));
            let saw_task = may_spin && MutexGuard::unlocked(&mut state, spin);
            if !saw_task && state.ready.is_empty() {
                // A thread ends here if enough others are asleep. That undoes the growth after a
                // stall.
                if state.asleep >= self.cores + EXTRA_THREADS {
                    state.threads -= 1;
                    return;
                }
                state.asleep += 1;
                // This wait has no spurious wake-ups, so `assign_threads` has already lowered
                // `asleep` when it ends.
                self.called.wait(&mut state);
            }
        }
    }
}
