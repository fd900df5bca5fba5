//! An allocation: the bytes behind a buffer or image, with a replica wherever they are used.
//!
//! A command that is appended at its enqueue holds no reference to its allocations. The hazards
//! name it instead, and the drop hands the replicas to whoever waits for those sync points.

use std::ffi::CString;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use level_zero_sys::ze_image_handle_t;

use super::damage::Damage;
use super::eviction::HostCopy;
use super::host_bytes::HostBytes;
use super::region::Region;
use crate::device::{DeviceInner, LEAST_ALIGNMENT, PerDevice, PooledBlock, WeakDevice};
use crate::diag::{Counted, IMAGE_BYTES, RECORDED_BYTES};
use crate::error::Result;
use crate::pixels::ImageDesc;
use crate::program::Program;
use crate::rt::{self, unique_id};
use crate::sched::{Hazards, Leased, Place, QueueState, SyncPoint, Timeline};
use crate::sync::Mutex;
use crate::ze::{self, Address, Memory};

/// The size of a large page.
pub(crate) const MOST_ALIGNMENT: usize = 2 << 20;

/// What the replicas are.
pub(crate) enum Backing {
    /// This kind on the home device, and device memory on any other.
    Memory(Memory),
    /// An image, which is always used and moved whole.
    Image(ImageDesc),
    /// A program-scope variable, in the program's build for each device.
    Variable {
        program: Arc<Program>,
        unit: usize,
        name: CString,
    },
}

#[expect(dead_code, reason = "most is only kept alive")]
enum Storage {
    PooledBlock(PooledBlock),
    Adopted(ze::Block),
    Image(ze::Image, Counted),
    /// The module holds the memory.
    Variable(Arc<ze::Module>),
}

pub(crate) struct Replica {
    pub device: Arc<WeakDevice>,
    /// For an image, its handle.
    pub address: Address,
    storage: Storage,
}

pub(crate) struct Allocation {
    pub id: u64,
    pub len: usize,
    /// The alignment that every replica has.
    pub align: usize,
    pub home: Arc<DeviceInner>,
    pub backing: Backing,
    pub label: Mutex<Option<Arc<str>>>,
    /// What the bytes are at [`Place::Initial`]; zeros if `None`.
    pub initial: Option<(Arc<HostBytes>, Counted)>,
    pub hazards: Leased<Hazards, QueueState>,
    pub damage: Damage,
    pub replicas: PerDevice<Replica>,
    /// Held while a replica is made.
    making: async_lock::Mutex<()>,
    pub host_copy: Mutex<HostCopy>,
    /// Set if a user that the hazards no longer name was lost in flight.
    is_leaked: AtomicBool,
    /// Set while shared memory may be on the host, from where the next append would move it.
    on_host: AtomicBool,
}

impl Allocation {
    fn build(home: &Arc<DeviceInner>, len: usize, backing: Backing, hazards: Hazards) -> Self {
        Self {
            id: unique_id(),
            len,
            align: LEAST_ALIGNMENT,
            home: home.clone(),
            backing,
            label: Mutex::default(),
            initial: None,
            hazards: Leased::new(hazards),
            damage: Damage::default(),
            replicas: PerDevice::default(),
            making: async_lock::Mutex::new(()),
            host_copy: Mutex::default(),
            is_leaked: AtomicBool::new(false),
            on_host: AtomicBool::new(false),
        }
    }

    /// Zeros, which take up no memory until they are [made resident](Self::make_resident).
    pub fn zeroed(home: &Arc<DeviceInner>, len: usize, backing: Backing) -> Arc<Self> {
        Arc::new(Self::build(
            home,
            len,
            backing,
            Hazards::new(len, Place::Initial, None),
        ))
    }

    /// Like [`zeroed`](Self::zeroed), with given bytes.
    pub fn holding(home: &Arc<DeviceInner>, bytes: Arc<HostBytes>) -> Arc<Self> {
        let (len, backing) = (bytes.len(), Backing::Memory(Memory::Device));
        let mut allocation =
            Self::build(home, len, backing, Hazards::new(len, Place::Initial, None));
        allocation.initial = Some((bytes, Counted::new(&RECORDED_BYTES, len)));
        Arc::new(allocation)
    }

    /// Resident zeros, from the cache if it has a block that is idle or ordered on `queue`.
    pub async fn allocate(
        home: &Arc<DeviceInner>,
        (memory, len, align): (Memory, usize, usize),
        queue: Option<&Arc<Timeline>>,
    ) -> Result<Arc<Self>> {
        home.check()?;
        let class = home.allocator.class(memory, len, align)?;
        let (chunk, previous) = (len > 0)
            .then(|| home.allocator.reuse(class, queue))
            .flatten()
            .unzip();
        let hazards = Hazards::new(len, Place::Initial, previous.flatten());
        let mut allocation = Self::build(home, len, Backing::Memory(memory), hazards);
        allocation.align = align.max(LEAST_ALIGNMENT);
        match chunk {
            Some(chunk) => {
                Ok(allocation.with_replica(chunk.address(), Storage::PooledBlock(chunk)))
            }
            None => Arc::new(allocation).resident().await,
        }
    }

    /// Makes it resident on its home device, on the pool.
    pub async fn resident(self: Arc<Self>) -> Result<Arc<Self>> {
        let home = self.home.clone();
        home.run(async move { self.make_resident(&self.home).await.map(|()| self.clone()) })
            .await
    }

    /// Memory that somebody else allocated, with whatever it holds.
    pub fn adopt(home: &Arc<DeviceInner>, len: usize, block: ze::Block) -> Arc<Self> {
        Self::written(
            home,
            len,
            Backing::Memory(block.memory),
            block.address(),
            Storage::Adopted(block),
        )
    }

    pub fn adopt_image(
        home: &Arc<DeviceInner>,
        len: usize,
        desc: ImageDesc,
        image: ze::Image,
    ) -> Arc<Self> {
        Self::written(
            home,
            len,
            Backing::Image(desc),
            Address(image.raw.0),
            Storage::Image(image, Counted::new(&IMAGE_BYTES, 0)),
        )
    }

    /// A variable of a program that is built for `home`, with its initial value.
    pub fn variable(
        home: &Arc<DeviceInner>,
        program: &Arc<Program>,
        unit: usize,
        name: CString,
    ) -> Result<Arc<Self>> {
        let module = program.build(home)?.clone();
        let (address, len) = module.variable(unit, &name)?;
        let backing = Backing::Variable {
            program: program.clone(),
            unit,
            name,
        };
        Ok(Self::written(
            home,
            len,
            backing,
            address,
            Storage::Variable(module),
        ))
    }

    fn written(
        home: &Arc<DeviceInner>,
        len: usize,
        backing: Backing,
        address: Address,
        storage: Storage,
    ) -> Arc<Self> {
        let mut allocation = Self::build(
            home,
            len,
            backing,
            Hazards::new(len, Place::Device(home.id), None),
        );
        allocation.align = 1 << (address.0.addr() | MOST_ALIGNMENT).trailing_zeros();
        allocation.with_replica(address, storage)
    }

    fn with_replica(self, address: Address, storage: Storage) -> Arc<Self> {
        self.add_replica(&self.home, address, storage);
        Arc::new(self)
    }

    fn add_replica(&self, device: &Arc<DeviceInner>, address: Address, storage: Storage) {
        let replica = Replica {
            device: device.downgrade(),
            address,
            storage,
        };
        self.replicas.insert(device, replica);
    }

    /// Whether it was made to hold a user's data.
    pub fn is_given(&self) -> bool {
        self.initial.is_some()
    }

    /// The size of the user's data that it holds.
    pub fn initial_bytes(&self) -> usize {
        if self.is_given() { self.len } else { 0 }
    }

    /// The kind of memory that it has at home.
    #[inline]
    pub fn memory(&self) -> Memory {
        match self.backing {
            Backing::Memory(memory) => memory,
            _ => Memory::Device,
        }
    }

    /// The device whose replica commands on `device` use. A context's devices share host memory (C20).
    #[inline]
    pub fn keeper<'a>(&'a self, device: &'a Arc<DeviceInner>) -> &'a Arc<DeviceInner> {
        if self.memory() == Memory::Host && self.home.shares_context(device) {
            &self.home
        } else {
            device
        }
    }

    /// The kind of memory that commands on `device` use.
    pub fn memory_on(&self, device: &Arc<DeviceInner>) -> Memory {
        if self.keeper(device).id == self.home.id {
            self.memory()
        } else {
            Memory::Device
        }
    }

    #[inline]
    pub fn place(&self, device: &Arc<DeviceInner>) -> Place {
        Place::Device(self.keeper(device).id)
    }

    /// The device and the address of a replica.
    pub fn replica(&self, device: u32) -> Option<(Arc<WeakDevice>, Address)> {
        (self.replicas).with(device, |replica| (replica.device.clone(), replica.address))
    }

    #[inline]
    pub fn is_resident(&self, device: &Arc<DeviceInner>) -> bool {
        self.replicas.get(self.keeper(device)).is_some()
    }

    /// Whether an append on `device` can use it without first making or moving anything.
    #[inline]
    pub fn is_at_hand(&self, device: &Arc<DeviceInner>) -> bool {
        self.is_resident(device) && !self.on_host.load(Relaxed)
    }

    /// Notes whether the host or a device touched it last.
    pub fn set_on_host(&self, on_host: bool) {
        if self.memory() == Memory::Shared {
            self.on_host.store(on_host, Relaxed);
        }
    }

    /// Where commands on `device` find it; null unless it is resident there.
    #[inline]
    pub fn address(&self, device: &Arc<DeviceInner>) -> Address {
        self.replicas
            .get(self.keeper(device))
            .map_or(Address::default(), |replica| replica.address)
    }

    pub fn image(&self, device: &Arc<DeviceInner>) -> ze_image_handle_t {
        ze_image_handle_t(self.address(device).0)
    }

    /// Gives it a replica for `device`, unless it is empty (C21). Only for the pool.
    pub async fn make_resident(self: &Arc<Self>, device: &Arc<DeviceInner>) -> Result<()> {
        if self.len == 0 || self.is_resident(device) {
            return Ok(());
        }
        let _alone = self.making.lock().await;
        if self.is_resident(device) {
            return Ok(());
        }
        let device = self.keeper(device);
        let (address, storage) = match &self.backing {
            Backing::Memory(_) => {
                let chunk = device
                    .allocator
                    .take(self.memory_on(device), self.len, self.align)
                    .await?;
                (chunk.address(), Storage::PooledBlock(chunk))
            }
            Backing::Image(desc) => {
                desc.check(device.info())?;
                let create = || ze::Image::new(&device.context.ze, &device.ze, *desc);
                let image = device.allocator.making_room(create).await?;
                (
                    Address(image.raw.0),
                    Storage::Image(image, Counted::new(&IMAGE_BYTES, self.len)),
                )
            }
            Backing::Variable {
                program,
                unit,
                name,
            } => {
                let module = program.built(device).await?.clone();
                (module.variable(*unit, name)?.0, Storage::Variable(module))
            }
        };
        self.add_replica(device, address, storage);
        if device.id != self.home.id {
            device.admit(self);
        }
        Ok(())
    }

    /// Lets go of a replica once the devices are past `users`.
    pub fn release(
        &self,
        Replica {
            device, storage, ..
        }: Replica,
        users: Vec<SyncPoint>,
    ) {
        match storage {
            storage if self.is_leaked.load(Relaxed) => std::mem::forget(storage),
            Storage::PooledBlock(mut chunk) => chunk.users = users,
            storage => device.context.platform.release(storage, users),
        }
    }

    /// Works on the hazards outside any queue. No lock of the runtime may be held.
    pub fn with_hazards<R>(&self, access: impl FnOnce(&mut Hazards) -> R) -> R {
        self.hazards.with(access)
    }

    /// Makes sure that its memory is never released.
    pub fn leak(&self) {
        self.is_leaked.store(true, Relaxed);
    }

    pub fn whole(self: &Arc<Self>) -> Region {
        Region {
            allocation: self.clone(),
            range: 0..self.len,
        }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if rt::is_forked() {
            return self.replicas.drain().for_each(std::mem::forget);
        }
        let mut hazards = self.hazards.take();
        let users = if self.len == 0 {
            Vec::new()
        } else {
            hazards.users(0..self.len)
        };
        for replica in self.replicas.drain() {
            self.release(replica, users.clone());
        }
    }
}
