//! The commands of one queue that could not be submitted at their enqueue.
//!
//! One feeder at a time takes them out in order. It resigns when the next position is not here,
//! because that one's enqueue is still appending or on its way in. That enqueue then starts a new
//! feeder: by [`Backlog::push`], or by [`Backlog::resume`] after submitting. `push` stores `len`
//! before it reads how far the queue is, and `resume` reads `len` after moving the queue, each with
//! a fence between, so a command is never left without a feeder.

use std::borrow::Borrow;
use std::collections::VecDeque;

use crate::sched::{Ticket, Timeline};
use crate::sync::{AtomicU64, Mutex, Relaxed, SeqCst, fence};

/// A drained backlog keeps room for this many commands.
const KEPT_CAPACITY: usize = 1024;

pub(crate) struct Backlog<J> {
    /// The length of `jobs`. Written under `state`.
    len: AtomicU64,
    state: Mutex<State<J>>,
}

struct State<J> {
    /// In the order of their tickets.
    jobs: VecDeque<J>,
    feeding: bool,
}

impl<J: Borrow<Ticket>> State<J> {
    fn is_up(&self, timeline: &Timeline) -> bool {
        self.jobs
            .front()
            .is_some_and(|job| job.borrow().is_up(timeline))
    }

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
                jobs: VecDeque::new(),
                feeding: false,
            }),
        }
    }

    #[must_use = "true means that the caller must start a feeder"]
    pub fn push(&self, job: J, timeline: &Timeline) -> bool {
        let mut state = self.state.lock();
        let later = state
            .jobs
            .iter()
            .rev()
            .take_while(|other| (*other).borrow().next() > job.borrow().next())
            .count();
        let index = state.jobs.len() - later;
        state.jobs.insert(index, job);
        self.len.store(state.jobs.len() as u64, Relaxed);
        fence(SeqCst);
        state.appoint(timeline)
    }

    /// To be called by an enqueue that has submitted its own command.
    #[inline]
    #[must_use = "true means that the caller must start a feeder"]
    pub fn resume(&self, timeline: &Timeline) -> bool {
        // Submitting has fenced.
        self.len.load(Relaxed) != 0 && self.state.lock().appoint(timeline)
    }

    /// The feeder's next job. With `None` the feeder has resigned.
    pub fn pop(&self, timeline: &Timeline) -> Option<J> {
        let mut state = self.state.lock();
        if !state.is_up(timeline) {
            state.feeding = false;
            state.jobs.shrink_to(KEPT_CAPACITY);
            return None;
        }
        let job = state.jobs.pop_front()?;
        self.len.store(state.jobs.len() as u64, Relaxed);
        Some(job)
    }
}
