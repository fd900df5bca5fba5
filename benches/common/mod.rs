//! What the benchmarks share: the method, the raw baselines, and the parts that need no peer.
//!
//! `docs/performance.md` has the results.

#![allow(dead_code, reason = "each benchmark uses some of it")]

pub mod composition;
pub mod contest;
pub mod cuda;
pub mod level_zero;
pub mod overhead;
pub mod parts;
pub mod replay;
pub mod rig;
pub mod table;
