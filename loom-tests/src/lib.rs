//! Loom models of the files that ship in `src/sched`: `in_flight test -p loom-tests --release`.
//!
//! `shim` and `ze` stand in for the clock, the bell and the driver's events. Each model says which
//! step of the source it fails without.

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
mod models;
#[allow(dead_code)]
#[path = "../../src/panics.rs"]
mod panics;
#[allow(dead_code)]
#[path = "../../src/process.rs"]
mod process;
#[allow(dead_code, unused_imports)]
#[path = "../../src/sched/mod.rs"]
mod sched;
mod shim;
#[allow(dead_code)]
#[path = "../../src/sync.rs"]
mod sync;
mod ze;
