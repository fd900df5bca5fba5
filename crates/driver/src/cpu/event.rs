//! Events on the CPU. An event is passed when a stream has finished a certain number of jobs.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;

use super::queue::JobCount;
use crate::engine::{EngineEvent, Result, TimeSpan, Timestamps};

pub struct CpuEvent {
    pub point: Mutex<Option<JobCount>>,
    /// The start and the end of a timed event's span. Jobs of the stream write them.
    pub times: Option<[Arc<AtomicU64>; 2]>,
}

impl CpuEvent {
    pub fn new(timing: Timestamps) -> Self {
        Self {
            point: Mutex::new(None),
            times: (timing == Timestamps::On).then(Default::default),
        }
    }
}

impl EngineEvent for CpuEvent {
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

    fn span(&self) -> Result<TimeSpan> {
        let span = |[start, end]: &[Arc<AtomicU64>; 2]| TimeSpan {
            start: start.load(Relaxed),
            end: end.load(Relaxed),
        };
        Ok(self.times.as_ref().map(span).unwrap_or_default())
    }
}
