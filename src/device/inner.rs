//! The inside of a device handle: one device within one context.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::allocator::Allocator;
use super::context::ContextInner;
use super::platform::{OnPool, PlatformInner};
use super::residents::Residents;
use crate::error::{Error, Result};
use crate::info::{DeviceInfo, QueueGroup};
use crate::rt::{self, BoxFuture};
use crate::sync::Mutex;
use crate::ze::{self, ListKind, Order};

/// The most lists that a device keeps for later recordings.
const SPARE_LISTS: usize = 16;

/// One copy or fill on a raw list.
pub(crate) type RawAppend = Box<dyn Fn(&mut ze::List, Order<'_>) -> Result<()> + Send + Sync>;

/// What zeroes and moves a device's data. It is a queue, and so comes from a higher layer.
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
    /// The ordinal of the engines that run kernels (C19).
    pub compute: u32,
    pub mover: Box<dyn Mover>,
    pub open_mover: OpenMover,
    spare_lists: OnPool<Mutex<Vec<(ListKind, ze::List)>>>,
    pub residents: Residents,
}

impl DeviceInner {
    pub fn open(
        context: &Arc<ContextInner>,
        device: Arc<ze::Device>,
        open_mover: OpenMover,
    ) -> Result<Arc<Self>> {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        let compute = device
            .info
            .queue_groups
            .iter()
            .position(|group| group.computes);
        let compute =
            compute.ok_or_else(|| Error::unsupported("the device runs no kernels"))? as u32;
        Ok(Arc::new(Self {
            id: NEXT.fetch_add(1, Relaxed),
            mover: open_mover(context, &device, compute)?,
            open_mover,
            residents: Default::default(),
            allocator: Allocator::new(context, &device),
            spare_lists: OnPool::new(context.platform, Mutex::default()),
            context: context.clone(),
            ze: device,
            compute,
        }))
    }

    #[inline]
    pub fn info(&self) -> &DeviceInfo {
        &self.ze.info
    }

    #[inline]
    pub fn platform(&self) -> &'static PlatformInner {
        self.context.platform
    }

    #[inline]
    pub fn shares_context(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.context, &other.context)
    }

    /// Fails if nothing can run here any more.
    pub fn check(&self) -> Result<()> {
        rt::check_process()?;
        self.context.health.check()
    }

    /// Runs driver calls that may take long on the pool, and notices if they find the device lost.
    pub fn run<T: Send + 'static, F: Future<Output = Result<T>> + Send + 'static>(
        &self,
        work: F,
    ) -> impl Future<Output = Result<T>> + Send + use<T, F> {
        let health = self.context.health.clone();
        self.platform().run(async move {
            health.check()?;
            work.await.inspect_err(|error| health.notice(error))
        })
    }

    /// The engines that run kernels and closed lists.
    pub fn compute_engines(&self) -> &QueueGroup {
        &self.info().queue_groups[self.compute as usize]
    }

    /// An empty regular list on the compute ordinal.
    pub fn take_list(&self, kind: ListKind) -> Result<ze::List> {
        let mut spare = self.spare_lists.lock();
        if let Some(index) = spare.iter().position(|(other, _)| *other == kind) {
            return Ok(spare.swap_remove(index).1);
        }
        drop(spare);
        ze::List::regular(&self.context.ze, &self.ze, self.compute, kind)
    }

    /// Keeps a regular list for later, emptied. This may block.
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
