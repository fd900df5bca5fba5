//! The inside of a device handle: one device within one context.

use std::any::Any;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, Weak};

use super::allocator::Allocator;
use super::cache::BlockCache;
use super::context::ContextInner;
use super::evictions::{Evict, Evictions};
use super::platform::{OnPool, PlatformInner};
use crate::error::{Error, Result};
use crate::info::{DeviceInfo, QueueGroup};
use crate::rt::BoxFuture;
use crate::sync::Mutex;
use crate::ze::{self, ListKind, Order};

/// The most lists that a device keeps for later recordings.
const SPARE_LISTS: usize = 16;

/// One copy or fill on a raw list.
pub(crate) type RawAppend = Box<dyn Fn(&mut ze::List, Order<'_>) -> Result<()> + Send + Sync>;

/// What zeroes and moves a device's data. That is a queue, which a higher layer provides.
pub(crate) trait Mover: Any + Send + Sync {
    /// Runs `append`, and waits until the device is past it or lost. It never waits for user code.
    fn run<'a>(
        &'a self,
        device: &'a Arc<DeviceInner>,
        append: RawAppend,
    ) -> BoxFuture<'a, Result<()>>;
}

/// Makes the mover of a device in a context, on the engines of an ordinal.
pub(crate) type OpenMover = fn(&ContextInner, &Arc<ze::Device>, u32) -> Result<Box<dyn Mover>>;

/// A device within a context.
pub(crate) struct DeviceInner {
    pub id: u32,
    pub context: Arc<ContextInner>,
    pub ze: Arc<ze::Device>,
    pub allocator: Arc<Allocator>,
    /// The ordinal of the engines that run kernels (C19: only a compute group does).
    pub compute: u32,
    pub mover: Box<dyn Mover>,
    pub weak: Arc<WeakDevice>,
    spare_lists: OnPool<Mutex<Vec<(ListKind, ze::List)>>>,
    evictions: Evictions,
}

impl DeviceInner {
    pub fn open(
        context: &Arc<ContextInner>,
        device: Arc<ze::Device>,
        open_mover: OpenMover,
    ) -> Result<Arc<Self>> {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        let groups = &device.info.queue_groups;
        let Some(compute) = groups.iter().position(|group| group.computes) else {
            return Err(Error::unsupported("the device runs no kernels"));
        };
        let (id, compute) = (NEXT.fetch_add(1, Relaxed), compute as u32);
        let mover = open_mover(context, &device, compute)?;
        let allocator = Allocator::new(context, &device);
        Ok(Arc::new_cyclic(|this| Self {
            id,
            mover,
            weak: Arc::new(WeakDevice {
                device: this.clone(),
                context: context.clone(),
                ze: device.clone(),
                cache: Arc::downgrade(&allocator.cache),
                open_mover,
                successor: OnceLock::new(),
            }),
            evictions: Evictions {
                device: id,
                platform: context.platform,
                cache: allocator.cache.clone(),
                objects: Mutex::default(),
            },
            allocator,
            spare_lists: OnPool::new(context.platform, Mutex::default()),
            context: context.clone(),
            ze: device,
            compute,
        }))
    }

    /// Has the copy that `object` has on this device evicted when the device is gone.
    pub fn evict_when_gone(&self, object: &Arc<impl Evict + 'static>) {
        self.evictions.add(Arc::downgrade(object) as _);
    }

    pub fn info(&self) -> &DeviceInfo {
        &self.ze.info
    }

    pub fn platform(&self) -> &'static PlatformInner {
        self.context.platform
    }

    pub fn shares_context(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.context, &other.context)
    }

    /// Fails if nothing can run here any more.
    pub fn check(&self) -> Result<()> {
        self.context.health.check()
    }

    /// Runs driver calls that may take long on the pool, unless the context is lost by then.
    pub fn run<T: Send + 'static, F: Future<Output = Result<T>> + Send + 'static>(
        &self,
        work: F,
    ) -> impl Future<Output = Result<T>> + Send + use<T, F> {
        let health = self.context.health.clone();
        self.platform().run(async move {
            health.check()?;
            work.await
        })
    }

    /// The engines that run kernels and closed lists.
    pub fn compute_engines(&self) -> &QueueGroup {
        &self.info().queue_groups[self.compute as usize]
    }

    /// Takes or creates an empty regular list on the compute ordinal.
    pub fn take_list(&self, kind: ListKind) -> Result<ze::List> {
        let mut spare = self.spare_lists.lock();
        if let Some(index) = spare.iter().position(|(other, _)| *other == kind) {
            return Ok(spare.swap_remove(index).1);
        }
        drop(spare);
        ze::List::regular(&self.context.ze, &self.ze, self.compute, kind)
    }

    /// Empties a regular list, and keeps it for later. This may block.
    ///
    /// # Safety
    ///
    /// The list is idle.
    pub unsafe fn give_list(&self, kind: ListKind, mut list: ze::List) {
        // SAFETY: the caller's promise.
        if unsafe { list.reset() }.is_ok() {
            let mut spare = self.spare_lists.lock();
            if spare.len() < SPARE_LISTS {
                spare.push((kind, list));
            }
        }
    }
}

/// What a replica holds of its device. It keeps the context, so the replica's bytes stay within reach.
pub(crate) struct WeakDevice {
    device: Weak<DeviceInner>,
    pub context: Arc<ContextInner>,
    ze: Arc<ze::Device>,
    cache: Weak<BlockCache>,
    open_mover: OpenMover,
    successor: OnceLock<Arc<DeviceInner>>,
}

impl WeakDevice {
    /// Returns the device. Once that is gone, this opens a successor in the same context, which has
    /// another id and serves only for migrations. Only for the pool.
    pub fn for_migrations(&self) -> Result<Arc<DeviceInner>> {
        if let Some(device) = (self.device.upgrade()).or_else(|| self.successor.get().cloned()) {
            return Ok(device);
        }
        let opened = DeviceInner::open(&self.context, self.ze.clone(), self.open_mover)?;
        Ok(self.successor.get_or_init(|| opened).clone())
    }

    /// Frees the memory that the device keeps for reuse.
    pub fn empty_cache(&self) {
        self.cache.upgrade().inspect(|cache| cache.free_all());
    }
}
