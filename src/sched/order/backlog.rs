//! The commands of one queue that could not be submitted at their enqueue.
//!
//! One feeder at a time takes them out in order. The feeder ends when the next position is not
//! here, because the enqueue of that position is still appending or has yet to push it. That
//! enqueue then starts a new feeder: by [`Backlog::push`], or by [`Backlog::resume`] after
//! submitting. `push` stores `len` before it reads how far the queue is, and `resume` reads `len`
//! after moving the queue, each with a fence between, so a command is never left without a feeder.

use std::borrow::Borrow;

use super::block_deque::BlockDeque;
use crate::sched::{Ticket, Timeline};
use crate::sync::{AtomicU64, Mutex, Relaxed, SeqCst, fence};

pub(crate) struct Backlog<J> {
    /// The length of `jobs`. It is written only while `state` is locked.
    len: AtomicU64,
    state: Mutex<State<J>>,
}

struct State<J> {
    /// The commands, in the order of their tickets.
    jobs: BlockDeque<J>,
    feeding: bool,
}

impl<J: Borrow<Ticket>> State<J> {
    fn is_up(&self, timeline: &Timeline) -> bool {
        let first = self.jobs.front();
        first.is_some_and(|job| job.borrow().is_up(timeline))
    }

    /// Returns whether a new feeder is needed, and then counts it as started.
    fn appoint(&mut self, timeline: &Timeline) -> bool {
        let start = !self.feeding && self.is_up(timeline);
        self.feeding |= start;
        start
    }
}

impl<J: Borrow<Ticket>> Backlog<J> {
    pub fn new() -> Self {
        Self {
            len: AtomicU64::new(0),
            state: Mutex::new(State {
                jobs: BlockDeque::default(),
                feeding: false,
            }),
        }
    }

    #[must_use = "true means that the caller must start a feeder"]
    pub fn push(&self, job: J, timeline: &Timeline) -> bool {
        let mut state = self.state.lock();
        (state.jobs).insert_sorted(job, |job| job.borrow().next());
        self.len.store(state.jobs.len() as u64, Relaxed);
        fence(SeqCst);
        state.appoint(timeline)
    }

    /// An enqueue calls this after it has submitted its own command.
    #[must_use = "true means that the caller must start a feeder"]
    #[inline(always)]
    pub fn resume(&self, timeline: &Timeline) -> bool {
        // Publishing the position has included the fence.
        self.len.load(Relaxed) != 0 && self.state.lock().appoint(timeline)
    }

    /// Takes the feeder's next job. After `None` the feeder must end.
    pub fn pop(&self, timeline: &Timeline) -> Option<J> {
        let mut state = self.state.lock();
        if !state.is_up(timeline) {
            state.feeding = false;
            return None;
        }
        let job = state.jobs.pop_front()?;
        self.len.store(state.jobs.len() as u64, Relaxed);
        Some(job)
    }
}
