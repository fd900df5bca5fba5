//! The insides of platforms, contexts and devices, and what each owns.

mod allocator;
mod cache;
mod context;
mod evictions;
mod foreign;
mod inner;
mod per_device;
mod platform;
mod reclaim;

pub(crate) use allocator::LEAST_ALIGNMENT;
pub(crate) use cache::PooledBlock;
pub(crate) use context::ContextInner;
pub(crate) use evictions::{Evict, GoneDevice};
pub(crate) use foreign::watch_foreign;
pub(crate) use inner::{DeviceInner, Mover, RawAppend, WeakDevice};
pub(crate) use per_device::PerDevice;
pub(crate) use platform::{OnPool, PlatformInner};
