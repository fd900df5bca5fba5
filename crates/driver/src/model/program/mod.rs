//! Modules, their native binaries and their kernels.

mod binary;
mod kernel;
pub mod module;

pub use self::binary::{BuildSpec, MAGIC, SpirvInput};
pub use self::kernel::{Kernel, KernelArgument, KernelCode, KernelState};
pub use self::module::{BuildLog, Module};
