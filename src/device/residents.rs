//! The objects that have a copy on a device which is not their own, and their eviction once it is gone.
//!
//! Such a copy does not keep its device alive. So a device is gone when nothing is left that could run a
//! command there: no device handle, queue, recording, or object that was made on it.

use std::sync::{Arc, OnceLock, Weak};

use super::allocator::Allocator;
use super::context::ContextInner;
use super::inner::{DeviceInner, OpenMover};
use super::platform::PlatformInner;
use crate::error::Result;
use crate::sync::Mutex;
use crate::ze;

pub(crate) trait Resident: Send + Sync {
    /// Lets go of the copy on `device`, now or once that is safe. This runs on the pool.
    fn evict(self: Arc<Self>, device: GoneDevice);
}

/// Proof that the device with this id has been dropped.
#[derive(Clone, Copy)]
pub(crate) struct GoneDevice(u32);

impl GoneDevice {
    pub fn id(self) -> u32 {
        self.0
    }
}

/// The part of a device that evicts its residents when it is dropped.
#[derive(Default)]
pub(crate) struct Residents {
    /// The device's id and platform, once it has a resident.
    device: OnceLock<(u32, &'static PlatformInner)>,
    all: Mutex<Vec<Weak<dyn Resident>>>,
    weak_device: OnceLock<Arc<WeakDevice>>,
}

impl DeviceInner {
    /// Has `resident` evicted when this device is gone.
    pub fn admit(&self, resident: &Arc<impl Resident + 'static>) {
        self.residents
            .device
            .get_or_init(|| (self.id, self.platform()));
        let mut all = self.residents.all.lock();
        if all.len() == all.capacity() {
            all.retain(|resident| resident.strong_count() > 0);
            let living = all.len();
            all.reserve(living);
        }
        all.push(Arc::downgrade(resident) as _);
    }

    pub fn downgrade(self: &Arc<Self>) -> Arc<WeakDevice> {
        let weak = self.residents.weak_device.get_or_init(|| {
            Arc::new(WeakDevice {
                device: Arc::downgrade(self),
                context: self.context.clone(),
                ze: self.ze.clone(),
                allocator: Arc::downgrade(&self.allocator),
                open_mover: self.open_mover,
                successor: OnceLock::new(),
            })
        });
        weak.clone()
    }
}

impl Drop for Residents {
    fn drop(&mut self) {
        let Some(&(id, platform)) = self.device.get() else {
            return;
        };
        let (all, weak_device) = (
            std::mem::take(&mut *self.all.lock()),
            self.weak_device.take(),
        );
        let evict = async move {
            weak_device.inspect(|device| device.empty_cache());
            (all.iter().filter_map(Weak::upgrade))
                .for_each(|resident| resident.evict(GoneDevice(id)));
        };
        platform.spawn(evict).detach();
    }
}

/// What a replica holds of its device. It keeps the context, so the replica's bytes stay within reach.
pub(crate) struct WeakDevice {
    device: Weak<DeviceInner>,
    pub context: Arc<ContextInner>,
    ze: Arc<ze::Device>,
    allocator: Weak<Allocator>,
    open_mover: OpenMover,
    successor: OnceLock<Arc<DeviceInner>>,
}

impl WeakDevice {
    /// The device, or once that is gone another of the same device and context, which has another id
    /// and serves only for transfers. Only for the pool.
    pub fn for_transfers(&self) -> Result<Arc<DeviceInner>> {
        if let Some(device) = (self.device.upgrade()).or_else(|| self.successor.get().cloned()) {
            return Ok(device);
        }
        let opened = DeviceInner::open(&self.context, self.ze.clone(), self.open_mover)
            .inspect_err(|error| self.context.health.notice(error))?;
        Ok(self.successor.get_or_init(|| opened).clone())
    }

    /// Frees the memory that the device keeps for reuse.
    pub fn empty_cache(&self) {
        self.allocator
            .upgrade()
            .inspect(|allocator| allocator.evict_all());
    }
}
