//! Where work happens: a context ([`Domain`]), and a device in one ([`Site`]).

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::heap::Heap;
use super::lane::{Lane, LaneOptions, OpenLane};
use super::{Hub, OnPool, threads};
use crate::error::{Error, Result};
use crate::info::{DeviceInfo, QueueGroup};
use crate::sched::health::Health;
use crate::sync::Mutex;
use crate::ze::{self, ListKind};

/// The most lists that a site keeps for later recordings.
const SPARE_LISTS: usize = 16;

/// A context. Its queues wait for each other on the device, and are lost together.
pub(crate) struct Domain {
    pub hub: &'static Hub,
    pub context: OnPool<Arc<ze::Context>>,
    pub health: Arc<Health>,
}

impl Domain {
    pub fn new(hub: &'static Hub, context: ze::Context) -> Arc<Self> {
        let devices = context.devices.clone();
        let health = Health::new(move || devices.iter().try_for_each(|device| device.status()));
        Arc::new(Self {
            hub,
            context: OnPool::new(hub, Arc::new(context)),
            health: Arc::new(health),
        })
    }
}

/// A device within a context.
pub(crate) struct Site {
    pub id: u32,
    pub domain: Arc<Domain>,
    pub device: Arc<ze::Device>,
    pub heap: Arc<Heap>,
    /// The ordinal of the engines that run kernels (C19).
    pub compute: u32,
    /// Zeroes and moves data. It never waits for user code.
    pub(super) internal: OpenLane,
    spare_lists: OnPool<Mutex<Vec<(ListKind, ze::List)>>>,
    spare_lanes: Mutex<Vec<OpenLane>>,
    pub(super) residents: super::residents::Residents,
}

fn open_lane(
    domain: &Domain,
    device: &Arc<ze::Device>,
    ordinal: u32,
    profiling: bool,
) -> Result<OpenLane> {
    let list = ze::List::immediate(&domain.context, device, (ordinal, 0), Default::default())?;
    Lane::open(
        domain,
        || list,
        LaneOptions::internal(device, ordinal, profiling),
    )
}

impl Site {
    pub fn open(domain: &Arc<Domain>, device: Arc<ze::Device>) -> Result<Arc<Self>> {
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
            internal: open_lane(domain, &device, compute, false)?,
            spare_lanes: Mutex::default(),
            residents: Default::default(),
            heap: Heap::new(domain, &device),
            spare_lists: OnPool::new(domain.hub, Mutex::default()),
            domain: domain.clone(),
            device,
            compute,
        }))
    }

    #[inline]
    pub fn info(&self) -> &DeviceInfo {
        &self.device.info
    }

    #[inline]
    pub fn hub(&self) -> &'static Hub {
        self.domain.hub
    }

    #[inline]
    pub fn shares_context(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.domain, &other.domain)
    }

    /// Fails if nothing can run here any more.
    pub fn check(&self) -> Result<()> {
        threads::check_process()?;
        self.domain.health.check()
    }

    /// Runs driver calls that may take long on the pool, and notices if they find the device lost.
    pub fn run<T: Send + 'static, F: Future<Output = Result<T>> + Send + 'static>(
        &self,
        work: F,
    ) -> impl Future<Output = Result<T>> + Send + use<T, F> {
        let health = self.domain.health.clone();
        self.hub().run(async move {
            health.check()?;
            work.await.inspect_err(|error| health.notice(error))
        })
    }

    /// The engines that run kernels and closed lists.
    pub fn compute_engines(&self) -> &QueueGroup {
        &self.info().queue_groups[self.compute as usize]
    }

    /// An idle queue of the runtime's own. Only for the pool.
    pub fn lend_lane(&self, profiling: bool) -> Result<OpenLane> {
        let fits = |lane: &mut OpenLane| lane.options.profiling || !profiling;
        let spare = self.spare_lanes.lock().extract_if(.., fits).next();
        spare.map_or_else(
            || open_lane(&self.domain, &self.device, self.compute, profiling),
            Ok,
        )
    }

    pub fn return_lane(&self, lane: OpenLane) {
        self.spare_lanes.lock().push(lane);
    }

    /// An empty regular list on the compute ordinal.
    pub fn take_list(&self, kind: ListKind) -> Result<ze::List> {
        let mut spare = self.spare_lists.lock();
        if let Some(index) = spare.iter().position(|(other, _)| *other == kind) {
            return Ok(spare.swap_remove(index).1);
        }
        drop(spare);
        ze::List::regular(&self.domain.context, &self.device, self.compute, kind)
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
