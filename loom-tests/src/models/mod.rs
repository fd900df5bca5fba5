//! The models. A rule is one of those that `src/queue/mod.rs` numbers.

mod close;
mod enqueue;
mod failure;
mod fault;
mod loss;
mod pool;
mod reactor;
mod waking;
mod window;
