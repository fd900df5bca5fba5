//! A Level Zero driver for CPUs and NVIDIA GPUs.

pub mod cache;
pub mod engine;
