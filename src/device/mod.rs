//! The insides of platforms, contexts and devices, and what each owns.

mod allocator;
mod context;
mod foreign;
mod inner;
mod per_device;
mod platform;
mod reclaim;
mod residents;

pub(crate) use allocator::{LEAST_ALIGNMENT, PooledBlock};
pub(crate) use context::ContextInner;
pub(crate) use foreign::watch_foreign;
pub(crate) use inner::{DeviceInner, Mover, RawAppend};
pub(crate) use per_device::PerDevice;
pub(crate) use platform::{OnPool, PlatformInner};
pub(crate) use residents::{GoneDevice, Resident, WeakDevice};
