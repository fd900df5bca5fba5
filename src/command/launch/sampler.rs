//! The inside of a sampler.

use std::sync::Arc;

use crate::device::{DeviceInner, Evict, GoneDevice, OnPool, PerDevice};
use crate::error::Result;
use crate::info::Feature;
use crate::pixels::SamplerOptions;
use crate::rt::unique_id;
use crate::ze;

/// A sampler, with a handle on each device that has used it.
pub(crate) struct SamplerCore {
    pub(super) id: u64,
    pub options: SamplerOptions,
    handles: PerDevice<Arc<OnPool<ze::Sampler>>>,
}

impl SamplerCore {
    pub fn new(options: SamplerOptions) -> Self {
        Self {
            id: unique_id(),
            options,
            handles: PerDevice::default(),
        }
    }

    pub(super) fn is_made(&self, device: &DeviceInner) -> bool {
        self.handles.get(device).is_some()
    }

    /// The handle on `device`. A launch keeps it until the device is past the launch.
    pub(super) fn handle(&self, device: &DeviceInner) -> Option<Arc<OnPool<ze::Sampler>>> {
        self.handles.get(device).cloned()
    }

    pub fn make<'a>(&'a self, device: &'a DeviceInner) -> Result<&'a ze::Sampler> {
        let handle = self.handles.get_or_make(device, || {
            device.info().require(Feature::Images)?;
            let sampler = ze::Sampler::new(&device.context.ze, &device.ze, self.options)?;
            Ok(Arc::new(OnPool::new(device.platform(), sampler)))
        })?;
        Ok(handle)
    }
}

impl Evict for SamplerCore {
    fn evict(self: Arc<Self>, device: GoneDevice) {
        drop(self.handles.take(device));
    }
}
