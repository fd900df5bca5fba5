//! Evicting the copies that objects have on a device which is not their own, once that is gone.
//!
//! Such a copy does not keep its device alive. So a device is *gone* when nothing is left that could
//! run a command there: no device handle, queue, recording, or object that was made on it.

use std::sync::{Arc, Weak};

use super::cache::BlockCache;
use super::platform::PlatformInner;
use crate::sync::Mutex;

/// An object that can have copies on other devices than its own.
pub(crate) trait Evict: Send + Sync {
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

/// The part of a device that starts the evictions when it is dropped.
pub(super) struct Evictions {
    pub device: u32,
    pub platform: &'static PlatformInner,
    /// The copies keep the device's cache alive, though nobody will allocate from it again.
    pub cache: Arc<BlockCache>,
    pub objects: Mutex<Vec<Weak<dyn Evict>>>,
}

impl Evictions {
    pub fn add(&self, object: Weak<dyn Evict>) {
        let mut objects = self.objects.lock();
        if objects.len() == objects.capacity() {
            objects.retain(|object| object.strong_count() > 0);
            let living = objects.len();
            objects.reserve(living);
        }
        objects.push(object);
    }
}

impl Drop for Evictions {
    fn drop(&mut self) {
        let (device, cache) = (GoneDevice(self.device), self.cache.clone());
        let objects = std::mem::take(&mut *self.objects.lock());
        let evict = async move {
            cache.free_all();
            for object in objects.iter().filter_map(Weak::upgrade) {
                object.evict(device);
            }
        };
        self.platform.spawn(evict).detach();
    }
}
