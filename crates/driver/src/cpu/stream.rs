//! Streams: queues of jobs that the pool runs in order.
//!
//! A queue with jobs is in exactly one place: ready in the pool, being run by a thread, or parked
//! on the queue that its first job waits for. A wait therefore never occupies a thread.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::graph::CpuGraph;
use super::mark::{CpuMark, Point};
use super::operation::Operation;
use super::pool::{LastCore, Pool, Task};
use crate::engine::{Graph, Launch, Mark, Priority, Result, Stream, Transfer, downcast};

/// How many jobs' room an idle queue keeps.
const KEPT_JOBS: usize = 1024;

#[expect(clippy::large_enum_variant, reason = "a launch must not allocate")]
enum Job {
    Run(Operation),
    Replay(Arc<Vec<Operation>>),
    Wait(Point),
    /// Stores the time.
    Stamp(Arc<AtomicU64>),
}

pub struct Queue {
    pool: &'static Pool,
    priority: Priority,
    jobs: Mutex<Jobs>,
    /// The jobs that come before those. Only the thread that runs the queue touches them, and it
    /// takes all that wait at once, so that it seldom contends with appends.
    taken: Taken,
    progress: Progress,
}

#[derive(Default)]
struct Jobs {
    waiting: VecDeque<Job>,
    /// Whether it is in one of the three places.
    active: bool,
}

#[derive(Default)]
#[repr(align(128))]
struct Taken(Mutex<VecDeque<Job>>);

/// On a cache line of its own, since the host polls it while it appends to the jobs.
#[repr(align(128))]
struct Progress {
    finished: AtomicU64,
    runner: LastCore,
    /// The least count that a thread or a parked queue waits for. Waiters lower it and then read
    /// `finished`; the runner raises `finished` and then reads it; so one of them sees the other.
    wanted: AtomicU64,
    parked: Mutex<Vec<Point>>,
    advanced: Condvar,
}

impl Queue {
    #[inline]
    pub fn has_finished(&self, jobs: u64) -> bool {
        self.progress.finished.load(Acquire) >= jobs
    }

    /// Says whether the count is still ahead. The caller holds `parked`.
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
        let Progress {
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
        // The threads that still wait say so again when they wake.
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

impl Task for Queue {
    fn run(self: Arc<Self>) {
        self.progress.runner.note();
        let mut taken = self.taken.0.lock();
        while !taken.is_empty() || self.refill(&mut taken) {
            match &taken[0] {
                Job::Run(operation) => operation.run(self.pool),
                Job::Replay(operations) => operations.iter().for_each(|op| op.run(self.pool)),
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

pub struct CpuStream {
    queue: Arc<Queue>,
    submitted: u64,
}

impl CpuStream {
    pub fn new(pool: &'static Pool, priority: Priority) -> Result<Self> {
        pool.start()?;
        let queue = Arc::new(Queue {
            pool,
            priority,
            jobs: Mutex::default(),
            taken: Taken::default(),
            progress: Progress {
                finished: AtomicU64::new(0),
                runner: LastCore::default(),
                wanted: AtomicU64::new(u64::MAX),
                parked: Mutex::default(),
                advanced: Condvar::new(),
            },
        });
        Ok(Self {
            queue,
            submitted: 0,
        })
    }

    #[inline]
    fn push(&mut self, job: Job) -> Result<()> {
        self.submitted += 1;
        let mut jobs = self.queue.jobs.lock();
        jobs.waiting.push_back(job);
        let was_active = std::mem::replace(&mut jobs.active, true);
        drop(jobs);
        if !was_active {
            self.queue.clone().schedule();
        }
        Ok(())
    }

    fn stamp(&mut self, mark: &CpuMark, which: usize) -> Result<()> {
        match &mark.times {
            Some(times) => self.push(Job::Stamp(times[which].clone())),
            None => Ok(()),
        }
    }
}

impl Stream for CpuStream {
    fn launch(&mut self, launch: &Launch) -> Result<()> {
        self.push(Job::Run(Operation::launch(launch)?))
    }

    fn transfer(&mut self, transfer: &Transfer) -> Result<()> {
        self.push(Job::Run(Operation::Transfer(transfer.clone())))
    }

    fn replay(&mut self, graph: &dyn Graph) -> Result<()> {
        self.push(Job::Replay(downcast::<CpuGraph>(graph).0.clone()))
    }

    fn wait(&mut self, mark: &dyn Mark) -> Result<()> {
        let point = downcast::<CpuMark>(mark).point.lock().clone();
        match point.filter(|(queue, jobs)| !queue.has_finished(*jobs)) {
            Some(point) => self.push(Job::Wait(point)),
            None => Ok(()),
        }
    }

    fn begin(&mut self, mark: &dyn Mark) -> Result<()> {
        self.stamp(downcast(mark), 0)
    }

    fn record(&mut self, mark: &dyn Mark) -> Result<()> {
        let mark = downcast::<CpuMark>(mark);
        self.stamp(mark, 1)?;
        match &mut *mark.point.lock() {
            Some((queue, jobs)) if Arc::ptr_eq(queue, &self.queue) => *jobs = self.submitted,
            point => *point = Some((self.queue.clone(), self.submitted)),
        }
        Ok(())
    }
}
