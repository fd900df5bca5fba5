//! The commands of one queue that could not be submitted at their enqueue.
//!
//! One feeder at a time takes them out in order. It resigns when the next position is not here,
//! because that one's enqueue is still appending or on its way in. That enqueue then starts a new
//! feeder: by [`Backlog::push`], or by [`Backlog::resume`] after submitting. `push` stores `len`
//! before it reads how far the queue is, and `resume` reads `len` after moving the queue, each with
//! a fence between, so a command is never left without a feeder.

use std::collections::VecDeque;

use super::sync::{AtomicU64, Mutex, Relaxed, SeqCst, fence};
use super::timeline::Timeline;

/// A drained backlog keeps room for this many commands.
const KEPT_CAPACITY: usize = 1024;

pub(crate) struct Backlog<J> {
    /// The length of `jobs`. Written under `state`.
    len: AtomicU64,
    state: Mutex<State<J>>,
}

struct State<J> {
    /// By first position.
    jobs: VecDeque<(u64, J)>,
    feeding: bool,
}

impl<J> State<J> {
    fn is_up(&self, timeline: &Timeline) -> bool {
        self.jobs
            .front()
            .is_some_and(|(position, _)| *position == timeline.submitted() + 1)
    }

    fn appoint(&mut self, timeline: &Timeline) -> bool {
        let start = !self.feeding && self.is_up(timeline);
        self.feeding |= start;
        start
    }
}

impl<J> Backlog<J> {
    pub fn new() -> Self {
        Self {
            len: AtomicU64::new(0),
            state: Mutex::new(State {
                jobs: VecDeque::new(),
                feeding: false,
            }),
        }
    }

    /// Adds the job whose next position is `position`.
    #[must_use = "true means that the caller must start a feeder"]
    pub fn push(&self, position: u64, job: J, timeline: &Timeline) -> bool {
        let mut state = self.state.lock();
        let later = state
            .jobs
            .iter()
            .rev()
            .take_while(|(other, _)| *other > position)
            .count();
        let index = state.jobs.len() - later;
        state.jobs.insert(index, (position, job));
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
        let (_, job) = state.jobs.pop_front()?;
        self.len.store(state.jobs.len() as u64, Relaxed);
        Some(job)
    }
}
