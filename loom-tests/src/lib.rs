//! Loom models of the queues and the scheduling that ship: `cargo test -p loom-tests --release`.
//!
//! This crate compiles the runtime's own files against `fakes` of what lies beneath them. Each
//! model says which step of the source it fails without, and `scripts/weaken-models` proves that by
//! making the changes in `weakenings.toml`.

#![cfg(test)]

#[allow(dead_code)]
#[path = "../../src/epoch.rs"]
mod epoch;
#[allow(dead_code)]
#[path = "../../src/error.rs"]
mod error;
#[allow(dead_code)]
#[path = "../../src/log.rs"]
mod log;
#[allow(dead_code)]
#[path = "../../src/panics.rs"]
mod panics;
#[allow(dead_code)]
#[path = "../../src/process.rs"]
mod process;
#[allow(dead_code, unused_imports)]
#[path = "../../src/queue/mod.rs"]
mod queue;
#[allow(dead_code, unused_imports)]
#[path = "../../src/sched/mod.rs"]
mod sched;
#[allow(dead_code)]
#[path = "../../src/sync.rs"]
mod sync;

mod fakes;
mod harness;
mod models;

use fakes::{device, diag, encode, info, memory, program, rt, ze};
