//! From SPIR-V to bound kernels: reading objects, linking them, and checking kernels' signatures.

mod inner;
mod lazy;
mod linked;
mod object;
mod signature;
mod substitute;

pub use object::{ModuleOptions, Object};
pub use signature::Expected;

pub(crate) use inner::ModuleInner;
pub(crate) use lazy::{LazyKernelInner, LazyModuleInner};
pub(crate) use object::copying;
pub(crate) use signature::{Element, Kind};
