//! Modules, their native binaries and their kernels.

pub mod binary;
pub mod kernel;
pub mod module;
