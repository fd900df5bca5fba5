//! A Level Zero driver for CPUs and NVIDIA GPUs.

pub mod cache;
#[cfg(feature = "cuda")]
#[allow(dead_code)]
mod cuda;
pub mod engine;
