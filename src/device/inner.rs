//! The inside of a device handle: one device within one context.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::allocator::Allocator;
use super::context::ContextInner;
use super::platform::{OnPool, PlatformInner};
use super::residents::Residents;
use crate::error::{Error, Result};
use crate::info::{DeviceInfo, QueueGroup};
use crate::queue::{OpenQueue, QueueConfig, QueueInner};
use crate::rt;
use crate::sync::Mutex;
use crate::ze::{self, ListKind};

/// The most lists that a device keeps for later recordings.
const SPARE_LISTS: usize = 16;

/// A device within a context.
pub(crate) struct DeviceInner {
    pub id: u32,
    pub context: Arc<ContextInner>,
    pub ze: Arc<ze::Device>,
    pub allocator: Arc<Allocator>,
    /// The ordinal of the engines that run kernels (C19).
    pub compute: u32,
    /// Zeroes and moves data. It never waits for user code.
    pub internal: OpenQueue,
    spare_lists: OnPool<Mutex<Vec<(ListKind, ze::List)>>>,
    spare_queues: Mutex<Vec<OpenQueue>>,
    pub residents: Residents,
}

fn open_queue(
    context: &ContextInner,
    device: &Arc<ze::Device>,
    ordinal: u32,
    profiling: bool,
) -> Result<OpenQueue> {
    let list = ze::List::immediate(&context.ze, device, (ordinal, 0), Default::default())?;
    QueueInner::open(
        context,
        || list,
        QueueConfig::internal(device, ordinal, profiling),
    )
}

impl DeviceInner {
    pub fn open(context: &Arc<ContextInner>, device: Arc<ze::Device>) -> Result<Arc<Self>> {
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
            internal: open_queue(context, &device, compute, false)?,
            spare_queues: Mutex::default(),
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

    /// An idle queue of the runtime's own. Only for the pool.
    pub fn lend_queue(&self, profiling: bool) -> Result<OpenQueue> {
        let fits = |queue: &mut OpenQueue| queue.options.profiling || !profiling;
        let spare = self.spare_queues.lock().extract_if(.., fits).next();
        spare.map_or_else(
            || open_queue(&self.context, &self.ze, self.compute, profiling),
            Ok,
        )
    }

    pub fn return_queue(&self, queue: OpenQueue) {
        self.spare_queues.lock().push(queue);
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
