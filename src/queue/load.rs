//! How much a backlog holds, and the back-pressure that follows from it.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use super::config::Bounds;
use crate::diag::QueueStatus;
use crate::error::{Error, ErrorKind, Result};
use crate::rt::Notify;

pub(crate) struct Load {
    bounds: Bounds,
    /// The status holds the two counts, so that a snapshot can read them.
    status: Arc<QueueStatus>,
    eased: Notify,
}

impl Load {
    pub fn new(bounds: Bounds, status: Arc<QueueStatus>) -> Self {
        Self {
            bounds,
            status,
            eased: Default::default(),
        }
    }

    /// Fails if the backlog can take no more. While it is under its bounds it takes a command of any
    /// size. An empty one does so even if a bound is zero.
    pub fn check(&self, bytes: usize) -> Result<()> {
        let (commands, held) = self.status.backlog();
        let Bounds {
            commands: most_commands,
            bytes: most_bytes,
        } = self.bounds;
        if commands < most_commands.max(1) && (bytes == 0 || held < most_bytes.max(1)) {
            return Ok(());
        }
        Err(Error::new(
            ErrorKind::QueueFull,
            format_args!(
                "the queue's backlog holds {commands} of {most_commands} commands and {held} of \
                 {most_bytes} bytes; await `ready()` before enqueueing"
            ),
        ))
    }

    pub fn add(&self, bytes: usize) {
        self.status.backlog_commands.fetch_add(1, SeqCst);
        self.status.backlog_bytes.fetch_add(bytes, SeqCst);
    }

    pub fn remove(&self, bytes: usize) {
        self.status.backlog_commands.fetch_sub(1, SeqCst);
        self.status.backlog_bytes.fetch_sub(bytes, SeqCst);
        if self.is_light() {
            self.eased.notify_waiters();
        }
    }

    fn is_light(&self) -> bool {
        let (commands, bytes) = self.status.backlog();
        commands <= self.bounds.commands / 2 && bytes <= self.bounds.bytes / 2
    }

    /// Waits until the backlog is at most half full.
    pub async fn light(&self) {
        self.eased.until(|| self.is_light()).await;
    }

    /// The most scratch memory that leaves a queue ready.
    pub fn most_scratch(&self) -> usize {
        self.bounds.bytes / 4
    }
}
