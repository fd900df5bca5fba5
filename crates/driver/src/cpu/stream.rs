//! The CPU engine's streams. Each turns its commands into jobs for the thread pool, in order.

use std::sync::Arc;

use super::event::CpuEvent;
use super::graph::CpuGraph;
use super::operation::Operation;
use super::pool::ThreadPool;
use super::queue::{Job, JobQueue};
use crate::engine::{EngineEvent, Graph, Launch, Priority, Result, Stream, Transfer, downcast};

pub struct CpuStream {
    queue: Arc<JobQueue>,
    /// How many jobs the queue has been given.
    submitted: u64,
}

impl CpuStream {
    pub fn new(pool: &'static ThreadPool, priority: Priority) -> Result<Self> {
        pool.start()?;
        Ok(Self {
            queue: JobQueue::new(pool, priority),
            submitted: 0,
        })
    }

    /// # Safety
    ///
    /// The job's operations are [valid](crate::engine#safety).
    #[inline]
    unsafe fn push(&mut self, job: Job) -> Result<()> {
        self.submitted += 1;
        // SAFETY: the caller's promise.
        unsafe { self.queue.push(job) };
        Ok(())
    }

    /// Has the queue note the time in a timed event: as its start if `which` is 0, and else as its end.
    fn stamp(&mut self, event: &CpuEvent, which: usize) -> Result<()> {
        match &event.times {
            // SAFETY: the job has no operation.
            Some(times) => unsafe { self.push(Job::Stamp(times[which].clone())) },
            None => Ok(()),
        }
    }
}

impl Stream for CpuStream {
    unsafe fn launch(&mut self, launch: &Launch) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.push(Job::Run(Operation::launch(launch)?)) }
    }

    unsafe fn transfer(&mut self, transfer: &Transfer) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.push(Job::Run(Operation::Transfer(transfer.clone()))) }
    }

    unsafe fn replay(&mut self, graph: &dyn Graph) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.push(Job::Replay(downcast::<CpuGraph>(graph).0.clone())) }
    }

    fn wait(&mut self, event: &dyn EngineEvent) -> Result<()> {
        let point = downcast::<CpuEvent>(event).point.lock().clone();
        match point.filter(|(queue, jobs)| !queue.has_finished(*jobs)) {
            // SAFETY: the job has no operation.
            Some(point) => unsafe { self.push(Job::Wait(point)) },
            None => Ok(()),
        }
    }

    fn begin(&mut self, event: &dyn EngineEvent) -> Result<()> {
        self.stamp(downcast(event), 0)
    }

    fn record(&mut self, event: &dyn EngineEvent) -> Result<()> {
        let event = downcast::<CpuEvent>(event);
        self.stamp(event, 1)?;
        match &mut *event.point.lock() {
            Some((queue, jobs)) if Arc::ptr_eq(queue, &self.queue) => *jobs = self.submitted,
            point => *point = Some((self.queue.clone(), self.submitted)),
        }
        Ok(())
    }
}
