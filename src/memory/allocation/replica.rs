//! An allocation's memory on each device: finding it, making it, and letting go of it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use level_zero_sys::ze_image_handle_t;

use super::{Allocation, Backing};
use crate::device::{DeviceInner, PooledBlock, WeakDevice};
use crate::diag::{Counted, IMAGE_BYTES};
use crate::error::Result;
use crate::sched::{DeviceOwned, Place, SyncPoint};
use crate::ze::{self, Address, Memory};

#[expect(dead_code, reason = "most is only kept alive")]
pub(super) enum Storage {
    Pooled(PooledBlock),
    Adopted(ze::Block),
    Image(ze::Image, Counted),
    /// A variable's memory belongs to its module.
    Variable(Address, Arc<ze::Module>),
}

impl Storage {
    /// The address of the memory, or the handle of the image.
    pub fn address(&self) -> Address {
        match self {
            Self::Pooled(block) => block.address(),
            Self::Adopted(block) => block.address(),
            Self::Image(image, _) => Address(image.raw.0),
            Self::Variable(address, _) => *address,
        }
    }
}

pub(super) struct Replica {
    pub device: Arc<WeakDevice>,
    /// The address of the storage.
    address: Address,
    storage: Storage,
    /// Whether a lost device of another context may still be copying from the storage.
    is_leaked: AtomicBool,
}

impl Allocation {
    /// The device whose replica commands on `device` use. The devices of a context share one replica
    /// in host memory (C20: they all reach it).
    pub fn replica_owner<'a>(&'a self, device: &'a Arc<DeviceInner>) -> &'a Arc<DeviceInner> {
        if self.memory() == Memory::Host && self.home.shares_context(device) {
            &self.home
        } else {
            device
        }
    }

    /// The kind of memory that commands on `device` use.
    pub fn memory_on(&self, device: &Arc<DeviceInner>) -> Memory {
        if self.replica_owner(device).id == self.home.id {
            self.memory()
        } else {
            Memory::Device
        }
    }

    /// The place where commands on `device` use the bytes.
    pub fn place(&self, device: &Arc<DeviceInner>) -> Place {
        Place::Device(self.replica_owner(device).id)
    }

    /// The device and the address of the replica on the device with this id, which may be gone.
    pub(super) fn replica(&self, device: u32) -> Option<(Arc<WeakDevice>, Address)> {
        (self.replicas).with(device, |replica| (replica.device.clone(), replica.address))
    }

    /// Whether the allocation has a replica for commands on `device`.
    pub fn is_resident(&self, device: &Arc<DeviceInner>) -> bool {
        self.replicas.get(self.replica_owner(device)).is_some()
    }

    /// Whether an append on `device` can use the allocation without first making or moving anything.
    pub fn is_at_hand(&self, device: &Arc<DeviceInner>) -> bool {
        self.is_resident(device) && !self.on_host.load(Relaxed)
    }

    /// Notes whether the host or a device touched shared memory last.
    pub fn set_on_host(&self, on_host: bool) {
        if self.memory() == Memory::Shared {
            self.on_host.store(on_host, Relaxed);
        }
    }

    /// Where commands on `device` find the allocation. This is null unless it is resident there.
    pub fn address(&self, device: &Arc<DeviceInner>) -> Address {
        let replica = self.replicas.get(self.replica_owner(device));
        replica.map_or(Address::default(), |replica| replica.address)
    }

    pub fn image(&self, device: &Arc<DeviceInner>) -> ze_image_handle_t {
        ze_image_handle_t(self.address(device).0)
    }

    /// Makes the replica for `device`. An empty allocation has none (C21: a size is above zero).
    /// Only for the pool.
    pub async fn make_resident(self: &Arc<Self>, device: &Arc<DeviceInner>) -> Result<()> {
        if self.len == 0 || self.is_resident(device) {
            return Ok(());
        }
        let _alone = self.making.lock().await;
        if self.is_resident(device) {
            return Ok(());
        }
        let device = self.replica_owner(device);
        let (allocator, memory) = (&device.allocator, self.memory_on(device));
        let storage = match &self.backing {
            Backing::Memory(_) => {
                Storage::Pooled(allocator.take(memory, self.len, self.align).await?)
            }
            Backing::Image(desc) => {
                let create = || ze::Image::new(&device.context.ze, &device.ze, *desc);
                let image = allocator.making_room(create).await?;
                Storage::Image(image, Counted::new(&IMAGE_BYTES, self.len))
            }
            Backing::Variable(program, unit, name) => {
                let module = program.built(device).await?.clone();
                Storage::Variable(module.variable(*unit, name)?.0, module)
            }
        };
        self.add_replica(device, storage);
        if device.id != self.home.id {
            device.evict_when_gone(self);
        }
        Ok(())
    }

    /// Has the pool make the replica on the allocation's own device.
    pub async fn make_resident_at_home(self: Arc<Self>) -> Result<Arc<Self>> {
        let home = self.home.clone();
        let make = async move { self.make_resident(&self.home).await.map(|()| self.clone()) };
        home.run(make).await
    }

    pub(super) fn add_replica(&self, device: &DeviceInner, storage: Storage) {
        let replica = Replica {
            device: device.weak.clone(),
            address: storage.address(),
            storage,
            is_leaked: AtomicBool::new(false),
        };
        self.replicas.insert(device, replica);
    }

    /// Makes sure that no replica is ever released, because a panic has left the users unknown.
    pub fn leak(&self) {
        self.is_leaked.store(true, Relaxed);
    }

    /// Makes sure that no replica in a lost context is released, because a user was lost in flight.
    pub fn leak_where_lost(&self) {
        self.has_lost_user.store(true, Relaxed);
    }

    /// Makes sure that the replica on the device with this id is never released.
    pub(super) fn leak_on(&self, device: u32) {
        (self.replicas).with(device, |replica| replica.is_leaked.store(true, Relaxed));
    }

    /// Lets go of a replica once the devices are past its `users`. It leaks if those are not known.
    ///
    /// A submitted command of another context is not waited for. That command can't reach the
    /// replica (C28: a command uses memory of its own context), and what it follows in the replica's
    /// context has passed or was lost (rule 6 of the queues).
    pub(super) fn release(&self, replica: Replica, users: Option<Vec<SyncPoint>>) {
        let health = &replica.device.context.health;
        let (is_unknown, mut users) = (users.is_none(), users.unwrap_or_default());
        users.retain(|user| {
            let is_foreign = (user.timeline()).is_some_and(|on| !Arc::ptr_eq(on.health(), health));
            !(is_foreign && user.is_submitted())
        });
        let is_leaked = is_unknown
            || self.is_leaked.load(Relaxed)
            || replica.is_leaked.load(Relaxed)
            || self.has_lost_user.load(Relaxed) && health.check().is_err();
        match replica.storage {
            storage if is_leaked => _ = DeviceOwned::new(storage),
            Storage::Pooled(mut block) => block.users = users,
            storage => replica.device.context.platform.release(storage, users),
        }
    }
}
