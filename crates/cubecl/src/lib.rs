//! Kernels in Rust for `async-ze`, and a Level Zero runtime for CubeCL 0.11.
//!
//! - [`#[kernel]`](macro@kernel) makes a `#[cube]` function a checked kernel, which is launched on the
//!   runtime's queues with its buffers, and needs no `unsafe`.
//! - [`client`] gives CubeCL's own client for a device, for existing CubeCL code. [`handle`] and
//!   [`buffer`] pass memory between the two.
//!
//! ```
//! use async_ze_cubecl::prelude::*;
//!
//! #[kernel]
//! fn scale<F: Float>(factor: F, values: &mut [F]) {
//!     values[ABSOLUTE_POS] *= factor;
//! }
//!
//! # fn main() -> async_ze::Result<()> { futures::executor::block_on(async {
//! let device = async_ze::Device::best()?;
//! let (queue, values) = (device.queue()?, device.upload([1.0, 2.0]).await?);
//! queue.launch(&scale::<f32>(), 2, (3.0, &values)).detach();
//! assert_eq!(queue.read(&values).await?, [3.0, 6.0]);
//! # Ok(()) }) }
//! ```
//!
//! `docs/cubecl.md` in the repository is the manual.

// The expansion of `#[kernel]` names this crate.
extern crate self as async_ze_cubecl;

mod compile;
mod kernel;
mod properties;
mod rewrite;
mod runtime;

pub use async_ze_cubecl_macros::kernel;
pub use cubecl;
pub use runtime::{Lent, Server, ZeDevice, ZeRuntime, buffer, client, handle};

/// All that a file of kernels needs: CubeCL's prelude, the name `cubecl`, which its macros use, and
/// [`kernel`](macro@kernel).
pub mod prelude {
    pub use async_ze_cubecl_macros::kernel;
    pub use cubecl::{self, prelude::*};
}

/// What the expansion of `#[kernel]` names.
#[doc(hidden)]
pub mod __private {
    pub use async_ze::{Grid, In, InOut, LazyKernel, Pod};

    pub use crate::kernel::{Definition, cached};
}

/// The manual's code runs with the doctests.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/cubecl.md")]
struct Manual;
