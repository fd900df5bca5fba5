//! When a command of a profiling queue was enqueued, submitted and run.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Instant;

/// The times of one command, on the host's clock.
#[derive(Clone, Debug)]
pub(crate) struct Profile {
    pub queued: Instant,
    pub submitted: Option<Instant>,
    /// When the queue's previous command ended, once that is known.
    pub previous_end: Option<Instant>,
    pub ran: Option<[Instant; 2]>,
    /// The id of the recording that the command replays.
    pub recording: Option<u64>,
    /// The start and end of each step of a replay.
    pub steps: BTreeMap<usize, [Instant; 2]>,
    /// What the trace calls each step, in order, and then each labelled range of steps. This is empty without a trace.
    pub names: Vec<(Range<usize>, String)>,
}

impl Profile {
    /// The profile of a command that is being enqueued now.
    pub(super) fn new() -> Self {
        Self {
            queued: Instant::now(),
            submitted: None,
            previous_end: None,
            ran: None,
            recording: None,
            steps: BTreeMap::new(),
            names: Vec::new(),
        }
    }

    /// The earliest possible start of a part of the command that was submitted at `submitted`. Each
    /// reading of the device's clock is off by a little, which would let a queue's commands seem to
    /// overlap.
    pub fn earliest_start(&self, submitted: Instant) -> Instant {
        self.previous_end.unwrap_or(submitted).max(submitted)
    }

    /// When the command ran. A replay's own event may show no more than its end.
    pub fn span(&self) -> Option<[Instant; 2]> {
        self.span_of(..).or(self.ran)
    }

    /// From the first start to the last end among these steps.
    pub fn span_of(&self, steps: impl std::ops::RangeBounds<usize>) -> Option<[Instant; 2]> {
        self.steps.range(steps).map(|(_, ran)| *ran).reduce(cover)
    }

    /// Widens the time that the command ran to take in that of one of its parts.
    pub fn extend(&mut self, part: [Instant; 2]) {
        self.ran = Some(cover(self.ran.unwrap_or(part), part));
    }
}

fn cover([first, last]: [Instant; 2], [start, end]: [Instant; 2]) -> [Instant; 2] {
    [first.min(start), last.max(end)]
}
