//! Sync points that the host ends.

use std::time::Instant;

use super::{HostSignal, Outcome, Producer, Resolution, SyncPoint};
use crate::error::{Error, ErrorKind, Result};
use crate::sched::Progress;
use crate::sync::OnceLock;

/// The right to end a sync point on the host. A promise that is dropped unresolved fails it.
pub(crate) struct Promise(SyncPoint);

impl Promise {
    pub fn new(signal: HostSignal) -> Self {
        let producer = Producer::Host(Box::new(Resolution {
            progress: Progress::new(0),
            signal,
            time: OnceLock::new(),
        }));
        Self(SyncPoint::new(Outcome::new(producer, false), 1))
    }

    pub fn point(&self) -> &SyncPoint {
        &self.0
    }

    pub fn resolve(self, result: Result<()>) -> SyncPoint {
        self.settle(result);
        self.0.clone()
    }

    fn settle(&self, result: Result<()>) {
        if let Err(error) = result {
            self.0.fail(error);
        }
        if let Producer::Host(resolution) = &self.0.outcome.producer {
            resolution.time.get_or_init(Instant::now);
            resolution.progress.set(1).wake();
        }
    }
}

impl Drop for Promise {
    fn drop(&mut self) {
        if !self.0.has_passed() {
            let cause = "a bug in async-ze: the task that it waited for panicked";
            self.settle(Err(Error::new(ErrorKind::Panicked, cause)));
        }
    }
}
