//! What is fixed when a queue is opened.

use std::sync::Arc;

use crate::info::QueueGroup;
use crate::ze;

pub(crate) struct QueueConfig {
    pub device: Arc<ze::Device>,
    pub engines: QueueGroup,
    /// Whether closed lists can be appended. They are made for the compute engines (C17: a closed
    /// list runs only on its own ordinal).
    pub replays: bool,
    pub profiling: bool,
    pub bounds: Bounds,
    pub label: Option<Arc<str>>,
    /// Whether the queue is the runtime's own, which a snapshot leaves out.
    pub is_internal: bool,
}

/// The most that a backlog holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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
