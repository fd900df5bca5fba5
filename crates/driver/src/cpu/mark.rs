//! A mark is a number of jobs in one stream.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;

use super::stream::Queue;
use crate::engine::{Mark, Result, Span, Timing};

/// Passed once that many jobs of the queue have finished.
pub type Point = (Arc<Queue>, u64);

pub struct CpuMark {
    pub point: Mutex<Option<Point>>,
    /// The start and the end of its span, written by jobs of the stream.
    pub times: Option<[Arc<AtomicU64>; 2]>,
}

impl CpuMark {
    pub fn new(timing: Timing) -> Self {
        Self {
            point: Mutex::new(None),
            times: (timing == Timing::On).then(Default::default),
        }
    }
}

impl Mark for CpuMark {
    fn passed(&self) -> Result<bool> {
        let point = self.point.lock();
        Ok(point
            .as_ref()
            .is_none_or(|(queue, jobs)| queue.has_finished(*jobs)))
    }

    fn wait(&self, timeout: Option<Duration>) -> Result<bool> {
        let point = self.point.lock().clone();
        Ok(point.is_none_or(|(queue, jobs)| queue.wait(jobs, timeout)))
    }

    fn span(&self) -> Result<Span> {
        let span = |[start, end]: &[Arc<AtomicU64>; 2]| Span {
            start: start.load(Relaxed),
            end: end.load(Relaxed),
        };
        Ok(self.times.as_ref().map(span).unwrap_or_default())
    }
}
