//! Stand-ins for the modules that the queues import. Each has the name of the module that it
//! replaces, and includes those of its files that take part in the protocol.

pub mod atomic;
pub mod device;
pub mod diag;
pub mod encode;
pub mod locks;
pub mod memory;
pub mod panics;
pub mod program;
pub mod rt;
pub mod sync;
pub mod ze;

pub mod info {
    pub struct QueueGroup;
}
