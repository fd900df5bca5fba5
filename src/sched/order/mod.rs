//! The order of a queue's enqueues: its one lock, and the commands that wait for their turn.

pub(super) mod backlog;
mod block_deque;
pub(crate) mod lease;
pub(super) mod queue_state;
