//! The queue of jobs behind a stream, which the pool runs in order.
//!
//! A queue with jobs is in exactly one place: ready in the pool, being run by a thread, or parked
//! on the queue that its first job waits for. A wait therefore never occupies a thread.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::operation::Operation;
use super::pool::{LastCore, Task, ThreadPool};
use crate::engine::Priority;

/// A point in a queue, which is passed once that many of the queue's jobs have finished.
pub type JobCount = (Arc<JobQueue>, u64);

/// An idle queue keeps room for this many jobs.
const KEPT_JOBS: usize = 1024;

#[expect(clippy::large_enum_variant, reason = "a launch must not allocate")]
pub enum Job {
    Run(Operation),
    Replay(Arc<Vec<Operation>>),
    Wait(JobCount),
    /// Stores the time.
    Stamp(Arc<AtomicU64>),
}

pub struct JobQueue {
    pool: &'static ThreadPool,
    priority: Priority,
    jobs: Mutex<Jobs>,
    /// The jobs that come before those in `jobs`. Only the thread that runs the queue touches them.
    /// That thread takes all waiting jobs at once, so that it seldom contends with appends.
    taken: Taken,
    progress: JobProgress,
}

#[derive(Default)]
struct Jobs {
    waiting: VecDeque<Job>,
    /// Whether the queue is ready, running or parked.
    active: bool,
}

#[derive(Default)]
#[repr(align(128))]
struct Taken(Mutex<VecDeque<Job>>);

/// How far a queue has come. This has a cache line of its own, because the host polls it while it
/// appends jobs.
#[repr(align(128))]
struct JobProgress {
    finished: AtomicU64,
    runner: LastCore,
    /// The lowest count that a thread or a parked queue waits for. A waiter lowers this and then
    /// reads `finished`. The runner raises `finished` and then reads this. So at least one of them
    /// sees the other's write.
    wanted: AtomicU64,
    parked: Mutex<Vec<JobCount>>,
    advanced: Condvar,
}

impl JobQueue {
    pub fn new(pool: &'static ThreadPool, priority: Priority) -> Arc<Self> {
        Arc::new(Self {
            pool,
            priority,
            jobs: Mutex::default(),
            taken: Taken::default(),
            progress: JobProgress {
                finished: AtomicU64::new(0),
                runner: LastCore::default(),
                wanted: AtomicU64::new(u64::MAX),
                parked: Mutex::default(),
                advanced: Condvar::new(),
            },
        })
    }

    /// # Safety
    ///
    /// The job's operations are [valid](crate::engine#safety).
    #[inline]
    pub unsafe fn push(self: &Arc<Self>, job: Job) {
        let mut jobs = self.jobs.lock();
        jobs.waiting.push_back(job);
        let was_active = std::mem::replace(&mut jobs.active, true);
        drop(jobs);
        if !was_active {
            self.clone().schedule();
        }
    }

    #[inline]
    pub fn has_finished(&self, jobs: u64) -> bool {
        self.progress.finished.load(Acquire) >= jobs
    }

    /// Asks to be woken when `jobs` jobs have finished, and says whether that is still to come. The
    /// caller holds the lock of `parked`.
    fn want(&self, jobs: u64) -> bool {
        self.progress.wanted.fetch_min(jobs, SeqCst);
        self.progress.finished.load(SeqCst) < jobs
    }

    pub fn wait(&self, jobs: u64, timeout: Option<Duration>) -> bool {
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let spin = || self.pool.spin_until(deadline, || self.has_finished(jobs));
        if !self.progress.runner.is_this() && spin() {
            return true;
        }
        let JobProgress {
            parked, advanced, ..
        } = &self.progress;
        let mut parked = parked.lock();
        while self.want(jobs) {
            match deadline {
                Some(deadline) if Instant::now() >= deadline => return false,
                Some(deadline) => drop(advanced.wait_until(&mut parked, deadline)),
                None => advanced.wait(&mut parked),
            }
        }
        true
    }

    fn finish_job(&self) {
        let progress = &self.progress;
        let finished = progress.finished.fetch_add(1, SeqCst) + 1;
        if progress.wanted.load(SeqCst) > finished {
            return;
        }
        let mut parked = progress.parked.lock();
        for (queue, _) in parked.extract_if(.., |(_, jobs)| *jobs <= finished) {
            queue.schedule();
        }
        // Threads are left out of this minimum. Each that still waits calls `want` again when it
        // wakes.
        let next = parked.iter().map(|(_, jobs)| *jobs).min();
        progress.wanted.store(next.unwrap_or(u64::MAX), SeqCst);
        progress.advanced.notify_all();
    }

    fn schedule(self: Arc<Self>) {
        let (pool, urgent) = (self.pool, self.priority == Priority::High);
        pool.schedule(self, urgent);
    }

    /// Exchanges `taken`, which is empty, for the jobs that wait, and says whether there were any.
    fn refill(&self, taken: &mut VecDeque<Job>) -> bool {
        taken.shrink_to(KEPT_JOBS);
        let mut jobs = self.jobs.lock();
        std::mem::swap(taken, &mut jobs.waiting);
        jobs.active = !taken.is_empty();
        jobs.active
    }
}

impl Task for JobQueue {
    fn run(self: Arc<Self>) {
        self.progress.runner.note();
        let mut taken = self.taken.0.lock();
        while !taken.is_empty() || self.refill(&mut taken) {
            match &taken[0] {
                // SAFETY: the caller of `push` promised that the operation is valid.
                Job::Run(operation) => unsafe { operation.run(self.pool) },
                // SAFETY: as for one operation.
                Job::Replay(operations) => unsafe {
                    operations.iter().for_each(|op| op.run(self.pool))
                },
                Job::Stamp(time) => time.store(crate::clock::host_nanoseconds(), Relaxed),
                Job::Wait((other, jobs)) => {
                    let mut parked = other.progress.parked.lock();
                    if other.want(*jobs) {
                        return parked.push((self.clone(), *jobs));
                    }
                }
            }
            taken.pop_front();
            self.finish_job();
            if self.pool.is_overbooked() {
                drop(taken);
                return self.pool.schedule(self, false);
            }
        }
    }
}
