//! Reads and rewrites kernel SPIR-V, and translates it to C and CUDA source.
//!
//! **This crate is internal to async-ze, and any release may change it.**
//!
//! [`Module::parse`] gives the signatures of a module's kernels and what it asks of a device, and
//! [`rewrite`] fits a module to a device that has less. [`check`] makes its kernels stay inside their
//! arguments. The feature `translate` adds the module of that name,
//! which makes source for the embedded driver's engines and defines how they launch it.
//!
//! A module is untrusted bytes: whatever they are, the answer is a result or an [`Error`], in time
//! and memory that [`limits`] bounds.

mod binary;
pub mod check;
mod error;
mod graph;
pub mod limits;
mod link;
mod module;
// The reader keeps details that only the translator looks at.
#[cfg_attr(not(feature = "translate"), allow(dead_code))]
mod read;
pub mod rewrite;
mod signature;
#[cfg(feature = "translate")]
pub mod translate;

pub use error::{Error, ErrorKind};
pub use module::{Input, Module};
pub use signature::{
    AddressSpace, ImageAccess, ImageDimension, ImageType, Kernel, Parameter, ParameterKind,
    Pointee, Requirements, Scalar, SpecConstant, Type, Variable,
};
