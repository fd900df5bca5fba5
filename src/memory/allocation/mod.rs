//! An allocation: the bytes behind a buffer or image, with a replica wherever they are used.
//!
//! A command that is appended at its enqueue holds no reference to its allocations. The hazards
//! name the command instead, and a dropped allocation keeps its replicas until all whom they name
//! have passed.

mod damage;
mod eviction;
mod migrate;
mod placeholder;
mod provisional;
mod replica;

use std::ffi::CString;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64};

use self::damage::Damage;
pub(crate) use self::damage::{Condition, Overwritten};
use self::eviction::HostCopy;
pub(crate) use self::migrate::{Migrations, check_alive, relocate, repair};
pub(crate) use self::placeholder::Placeholder;
pub(crate) use self::provisional::ProvisionalUse;
use self::replica::{Replica, Storage};
use super::host_bytes::HostBytes;
use crate::device::{DeviceInner, LEAST_ALIGNMENT, PerDevice};
use crate::diag::{Counted, IMAGE_BYTES, RECORDED_BYTES};
use crate::error::Result;
use crate::pixels::ImageDesc;
use crate::process;
use crate::program::Program;
use crate::rt::unique_id;
use crate::sched::{Hazards, Leased, Place, QueueState, SyncPoint, Timeline};
use crate::sync::Mutex;
use crate::ze::{self, Memory};

/// The size of a large page.
pub(crate) const MOST_ALIGNMENT: usize = 2 << 20;

/// What an allocation's replicas are.
pub(crate) enum Backing {
    /// Memory of this kind on the allocation's own device, and device memory on any other.
    Memory(Memory),
    /// An image, which is always used and moved whole.
    Image(ImageDesc),
    /// A program-scope variable, given by its program, the index of its unit, and its name.
    Variable(Arc<Program>, usize, CString),
}

pub(crate) struct Allocation {
    pub id: u64,
    pub len: usize,
    /// The alignment that every replica has.
    pub align: usize,
    /// The allocation's own device.
    pub home: Arc<DeviceInner>,
    pub backing: Backing,
    /// What the allocation stands for, if it has no bytes of its own.
    pub placeholder: Option<Placeholder>,
    pub label: Mutex<Option<Arc<str>>>,
    /// The bytes at [`Place::Initial`], or `None` for zeros.
    initial: Option<(Arc<HostBytes>, Counted)>,
    pub hazards: Leased<Hazards, QueueState>,
    damage: Arc<Damage>,
    replicas: PerDevice<Replica>,
    /// This is held while a replica is made.
    making: async_lock::Mutex<()>,
    host_copy: Mutex<HostCopy>,
    /// Counts corrections and ended mappings. Only those can put bytes at a place that is being evicted.
    relocations: AtomicU64,
    /// Whether a panic has left the users unknown.
    is_leaked: AtomicBool,
    /// Whether a user that the hazards no longer name was lost in flight.
    has_lost_user: AtomicBool,
    /// Whether shared memory may be on the host, from where the next append would move it.
    on_host: AtomicBool,
}

impl Allocation {
    /// An allocation whose bytes are at `place` once `previous`, the last user of its memory, has passed.
    fn new(
        home: &Arc<DeviceInner>,
        len: usize,
        backing: Backing,
        (place, previous): (Place, Option<SyncPoint>),
    ) -> Self {
        Self {
            id: unique_id(),
            len,
            align: LEAST_ALIGNMENT,
            home: home.clone(),
            backing,
            placeholder: None,
            label: Mutex::default(),
            initial: None,
            hazards: Leased::new(Hazards::new(len, place, previous)),
            damage: Damage::new(len),
            replicas: PerDevice::default(),
            making: async_lock::Mutex::new(()),
            host_copy: Mutex::default(),
            relocations: AtomicU64::new(0),
            is_leaked: AtomicBool::new(false),
            has_lost_user: AtomicBool::new(false),
            on_host: AtomicBool::new(false),
        }
    }

    /// Zeros, which take up no memory until they are [made resident](Self::make_resident).
    pub fn zeroed(home: &Arc<DeviceInner>, len: usize, backing: Backing) -> Arc<Self> {
        Arc::new(Self::new(home, len, backing, (Place::Initial, None)))
    }

    /// Like [`zeroed`](Self::zeroed), with a user's bytes.
    pub fn holding(home: &Arc<DeviceInner>, bytes: Arc<HostBytes>) -> Arc<Self> {
        let (len, backing) = (bytes.len(), Backing::Memory(Memory::Device));
        let mut allocation = Self::new(home, len, backing, (Place::Initial, None));
        allocation.initial = Some((bytes, Counted::new(&RECORDED_BYTES, len)));
        Arc::new(allocation)
    }

    /// Zeros with a replica at home. That comes from the cache if a block there is idle, or is in
    /// use only on `queue`.
    pub async fn allocate(
        home: &Arc<DeviceInner>,
        request: (Memory, usize, usize),
        queue: Option<&Arc<Timeline>>,
    ) -> Result<Arc<Self>> {
        let allocation = Self::from_cache(home, request, queue)?;
        match allocation.is_resident(home) {
            true => Ok(allocation),
            false => allocation.make_resident_at_home().await,
        }
    }

    /// Like [`allocate`](Self::allocate), but without a replica unless the cache has a block.
    pub fn from_cache(
        home: &Arc<DeviceInner>,
        (memory, len, align): (Memory, usize, usize),
        queue: Option<&Arc<Timeline>>,
    ) -> Result<Arc<Self>> {
        home.check()?;
        let class = home.allocator.class(memory, len, align)?;
        let reused = (len > 0).then(|| home.allocator.cache.reuse(class, queue));
        let (block, previous) = reused.flatten().unzip();
        let start = (Place::Initial, previous.flatten());
        let mut allocation = Self::new(home, len, Backing::Memory(memory), start);
        allocation.align = align.max(LEAST_ALIGNMENT);
        if let Some(block) = block {
            allocation.add_replica(home, Storage::Pooled(block));
        }
        Ok(Arc::new(allocation))
    }

    /// Memory that somebody else allocated, with whatever it holds.
    pub fn adopt(home: &Arc<DeviceInner>, len: usize, block: ze::Block) -> Arc<Self> {
        let backing = Backing::Memory(block.memory);
        Self::written(home, len, backing, Storage::Adopted(block))
    }

    pub fn adopt_image(
        home: &Arc<DeviceInner>,
        len: usize,
        desc: ImageDesc,
        image: ze::Image,
    ) -> Arc<Self> {
        let storage = Storage::Image(image, Counted::new(&IMAGE_BYTES, 0));
        Self::written(home, len, Backing::Image(desc), storage)
    }

    /// A variable, with its initial value, of a program that is built for `home`.
    pub fn variable(
        home: &Arc<DeviceInner>,
        program: &Arc<Program>,
        unit: usize,
        name: CString,
    ) -> Result<Arc<Self>> {
        let module = program.build(home)?.clone();
        let (address, len) = module.variable(unit, &name)?;
        let backing = Backing::Variable(program.clone(), unit, name);
        let storage = Storage::Variable(address, module);
        Ok(Self::written(home, len, backing, storage))
    }

    /// An allocation whose bytes are already in `storage`.
    fn written(
        home: &Arc<DeviceInner>,
        len: usize,
        backing: Backing,
        storage: Storage,
    ) -> Arc<Self> {
        let mut allocation = Self::new(home, len, backing, (Place::Device(home.id), None));
        allocation.align = 1 << (storage.address().0.addr() | MOST_ALIGNMENT).trailing_zeros();
        allocation.add_replica(home, storage);
        Arc::new(allocation)
    }

    /// Whether the allocation was made to carry a user's data.
    pub fn is_given(&self) -> bool {
        self.initial.is_some()
    }

    /// The size of the user's data that the allocation carries.
    pub fn initial_bytes(&self) -> usize {
        if self.is_given() { self.len } else { 0 }
    }

    /// The kind of memory that the allocation has at home.
    pub fn memory(&self) -> Memory {
        match self.backing {
            Backing::Memory(memory) => memory,
            _ => Memory::Device,
        }
    }

    /// Works on the hazards outside any queue. No lock of the runtime may be held.
    pub fn with_hazards<R>(&self, access: impl FnOnce(&mut Hazards) -> R) -> R {
        self.hazards.with(access)
    }

    /// The hazards for a drop, which can't fail. A forked child gets none, since it may find them locked.
    pub(super) fn hazards_unless_forked(&self) -> Option<&Leased<Hazards, QueueState>> {
        (!process::is_forked()).then_some(&self.hazards)
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let hazards = self.hazards_unless_forked().map(Leased::take);
        let users = hazards.map(|mut hazards| hazards.users(0..self.len));
        for replica in self.replicas.drain() {
            self.release(replica, users.clone());
        }
    }
}
