//! The contests that need no GPU.

pub mod growth;
pub mod idle;
pub mod kernels;
pub mod loader;
pub mod start;
