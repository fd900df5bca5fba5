//! Level Zero behind owning types: each handle has one, and its `Drop` releases it.
//!
//! Nothing here knows whether a device still uses a handle. The layers above keep each alive until
//! the device is past it (C42: handles are not counted), and drop those whose release can block
//! only on the pool.

mod call;
mod context;
mod device;
mod driver;
mod event;
mod image;
mod intel;
mod list;
mod memory;
mod module;

pub use context::Ownership;
pub use memory::Memory;

pub(crate) use call::{Table, is_from_append};
pub(crate) use context::{Context, Owned};
pub(crate) use device::Device;
pub(crate) use driver::{Driver, split_version};
pub(crate) use event::{Event, Visibility};
pub(crate) use image::{Image, Sampler};
pub(crate) use list::{List, ListKind, Mutation, Order, Rect, Surface};
pub(crate) use memory::{Address, Block, allocated_bytes};
pub(crate) use module::{Kernel, KernelHandle, LARGE_BUFFERS, Module, Unit, Value};
