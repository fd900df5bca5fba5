//! Programs and their kernels, which are built for each device on first use there.

mod attempts;
mod build;
mod fitting;
mod function;

pub(crate) use attempts::room_to_build;
pub(crate) use build::Program;
pub(crate) use fitting::module_error;
pub(crate) use function::{DeviceKernel, Function};
