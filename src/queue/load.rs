//! How much a backlog holds, and the back-pressure that follows from it.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use crate::error::{Error, ErrorKind, Result};
use crate::rt::Notify;

/// The most that a backlog holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Bounds {
    pub commands: usize,
    pub bytes: usize,
}

impl Default for Bounds {
    fn default() -> Self {
        Self {
            commands: 1 << 20,
            bytes: 1 << 30,
        }
    }
}

pub(crate) struct Load {
    bounds: Bounds,
    commands: AtomicUsize,
    bytes: AtomicUsize,
    eased: Notify,
}

impl Load {
    pub fn new(bounds: Bounds) -> Self {
        Self {
            bounds,
            commands: AtomicUsize::new(0),
            bytes: AtomicUsize::new(0),
            eased: Default::default(),
        }
    }

    /// Whether one more command may come in. A backlog under its bounds takes one of any size, and
    /// so does a light one, whatever the bounds are.
    pub fn check(&self, bytes: usize) -> Result<()> {
        let (commands, held) = (self.commands.load(SeqCst), self.bytes.load(SeqCst));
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

    /// The commands and the bytes.
    pub fn get(&self) -> (usize, usize) {
        (self.commands.load(SeqCst), self.bytes.load(SeqCst))
    }

    pub fn add(&self, bytes: usize) {
        self.commands.fetch_add(1, SeqCst);
        self.bytes.fetch_add(bytes, SeqCst);
    }

    pub fn remove(&self, bytes: usize) {
        self.commands.fetch_sub(1, SeqCst);
        self.bytes.fetch_sub(bytes, SeqCst);
        if self.is_light() {
            self.eased.notify_waiters();
        }
    }

    fn is_light(&self) -> bool {
        self.commands.load(SeqCst) <= self.bounds.commands / 2
            && self.bytes.load(SeqCst) <= self.bounds.bytes / 2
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
