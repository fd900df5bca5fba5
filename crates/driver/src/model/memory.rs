//! Allocations, and the table that finds one by any of its addresses.
//!
//! Outside strict mode no command looks anything up here.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::{Mutex, RwLock};

use super::context::{Context, Parent};
use super::device::Device;
use super::instance::Kind;
use super::lane::drain;
use super::usage::{Usage, Uses};
use super::{Result, error, require};
use crate::engine::{Address, Allocation, MemoryKind, Pattern, Priority, Transfer};

/// Enough for any OpenCL type.
const MIN_ALIGNMENT: usize = 128;
/// What strict mode leaves in fresh memory, and how much of it at each end.
const GARBAGE: (u8, usize) = (0xa5, 8 << 20);
/// How many freed blocks strict mode keeps to recognise their addresses, and up to what size.
const QUARANTINE: (usize, usize) = (16, 1 << 20);

/// Memory from the engine, charged to a device's capacity until it is dropped.
pub struct Storage {
    allocation: Box<dyn Allocation>,
    _charge: Charge,
}

struct Charge(Arc<Device>, u64);

impl Drop for Charge {
    fn drop(&mut self) {
        self.0.family.allocated.fetch_sub(self.1, Relaxed);
    }
}

impl Storage {
    pub fn new(device: &Arc<Device>, kind: MemoryKind, size: usize, align: usize) -> Result<Self> {
        let instance = device.header.instance;
        let charged = match kind {
            MemoryKind::Host => 0,
            MemoryKind::Device | MemoryKind::Shared => size as u64,
        };
        let capacity = device.memory();
        let fits = |used: u64| used.checked_add(charged).filter(|&sum| sum <= capacity);
        if let Err(used) = (device.family.allocated).fetch_update(Relaxed, Relaxed, fits) {
            return Err(error!(
                OUT_OF_DEVICE_MEMORY,
                "{size} bytes do not fit: {used} of the device's {capacity} are allocated"
            ));
        }
        let charge = Charge(device.clone(), charged);
        let align = align.max(MIN_ALIGNMENT);
        let storage = Self {
            allocation: (instance.engine).allocate(device.physical(), kind, size, align)?,
            _charge: charge,
        };
        if instance.strict() {
            storage.spoil(device, kind, size)?;
        }
        Ok(storage)
    }

    pub fn address(&self) -> Address {
        self.allocation.address()
    }

    fn spoil(&self, device: &Device, kind: MemoryKind, size: usize) -> Result {
        let len = size.min(GARBAGE.1);
        let ends = [self.address(), self.address().offset(size - len)];
        let ends = &ends[..if len < size { 2 } else { 1 }];
        if kind == MemoryKind::Host || device.info().integrated {
            for to in ends {
                // SAFETY: the bytes are inside a new allocation that the host can reach.
                unsafe { to.pointer::<u8>().write_bytes(GARBAGE.0, len) };
            }
            return Ok(());
        }
        let engine = device.header.instance.engine;
        let mut stream = engine.stream(device.physical(), Priority::Normal)?;
        for &to in ends {
            let pattern = Pattern::from_slice(&[GARBAGE.0]);
            stream.transfer(&Transfer::Fill { to, len, pattern })?;
        }
        drain(device, &mut *stream)
    }
}

/// One allocation of the caller's, or a module's program-scope variable.
pub struct Block {
    pub start: Address,
    pub size: usize,
    pub kind: MemoryKind,
    /// The owner of device memory, and of shared memory that has one.
    pub device: Option<Arc<Device>>,
    pub context: Arc<Context>,
    pub id: u64,
    pub usage: Usage,
    /// The root devices on which the caller made it resident, by position (C23).
    pub resident: Mutex<Vec<usize>>,
    /// `None` for a variable, which its module owns.
    storage: Option<(Allocated, Parent)>,
}

struct Allocated {
    _allocation: Box<dyn Allocation>,
    charge: Mutex<Option<Charge>>,
}

/// A request for memory.
pub struct Request<'a> {
    pub kind: MemoryKind,
    pub device: Option<&'a Arc<Device>>,
    pub size: usize,
    pub alignment: usize,
    /// Whether it may exceed the device's limit for one allocation.
    pub relaxed: bool,
}

#[derive(Default)]
pub struct AddressSpace {
    blocks: RwLock<BTreeMap<Address, Arc<Block>>>,
    quarantine: Mutex<VecDeque<Address>>,
    next_id: AtomicU64,
}

impl AddressSpace {
    pub fn allocate(&self, context: &Arc<Context>, request: &Request<'_>) -> Result<Address> {
        let &Request {
            kind,
            size,
            alignment,
            ..
        } = request;
        let instance = context.header.instance;
        let device = request.device.unwrap_or(&context.devices[0]);
        context.health.check()?;
        context.require_device(device)?;
        let limit = device.max_allocation();
        require!(size > 0; C21: UNSUPPORTED_SIZE, "the size is zero");
        require!(request.relaxed || size as u64 <= limit; C21: UNSUPPORTED_SIZE,
            "{size} bytes are more than the {limit} that one allocation may have");
        require!(alignment == 0 || alignment.is_power_of_two() || !instance.strict();
            C21: UNSUPPORTED_ALIGNMENT,
            "the alignment {alignment} is not a power of two");
        let alignment = alignment.checked_next_power_of_two().unwrap_or(alignment);
        let storage = Storage::new(device, kind, size, alignment)?;
        let start = storage.address();
        let allocated = Allocated {
            _allocation: storage.allocation,
            charge: Mutex::new(Some(storage._charge)),
        };
        self.insert(Block {
            start,
            size,
            kind,
            device: request.device.cloned(),
            context: context.clone(),
            id: self.next_id.fetch_add(1, Relaxed) + 1,
            usage: Usage::new(instance, Kind::Memory),
            resident: Mutex::default(),
            storage: Some((allocated, context.adopt()?)),
        });
        instance.created(Kind::Memory);
        Ok(start)
    }

    /// Makes a program-scope variable known as device memory, until [`forget`](Self::forget).
    pub fn expose(
        &self,
        context: &Arc<Context>,
        device: &Arc<Device>,
        (start, size): (Address, usize),
        usage: &Usage,
    ) {
        self.insert(Block {
            start,
            size,
            kind: MemoryKind::Device,
            device: Some(device.clone()),
            context: context.clone(),
            id: self.next_id.fetch_add(1, Relaxed) + 1,
            usage: usage.clone(),
            resident: Mutex::default(),
            storage: None,
        });
    }

    fn insert(&self, block: Block) {
        self.blocks.write().insert(block.start, Arc::new(block));
    }

    pub fn forget(&self, start: Address) {
        // Freeing can be slow, so it happens after the lock is released.
        let block = self.blocks.write().remove(&start);
        drop(block);
    }

    /// The block that contains the address, even one that is freed but still remembered.
    fn containing(&self, address: Address) -> Option<Arc<Block>> {
        let blocks = self.blocks.read();
        let (_, block) = blocks.range(..=address).next_back()?;
        (address.0 - block.start.0 < block.size).then(|| block.clone())
    }

    pub fn find(&self, address: Address) -> Option<Arc<Block>> {
        (self.containing(address)).filter(|block| !block.usage.is_destroyed())
    }

    pub fn free(&self, context: &Context, address: Address) -> Result {
        let instance = context.header.instance;
        let block = self.find(address).filter(|block| block.start == address);
        let Some((block, (allocated, parent))) =
            (block.as_ref()).and_then(|block| Some((block, block.storage.as_ref()?)))
        else {
            return Err(error!(C22: INVALID_ARGUMENT,
                "{:#x} is not the start of a live allocation", address.0));
        };
        require!(parent.serves(context); C28: INVALID_ARGUMENT,
            "the allocation belongs to another context");
        block.usage.destroy()?;
        allocated.charge.lock().take();
        parent.leave();
        if instance.strict() && block.size <= QUARANTINE.1 {
            self.quarantine.lock().push_back(address);
            self.shrink_quarantine(QUARANTINE.0);
        } else {
            self.forget(address);
        }
        instance.destroyed(Kind::Memory);
        Ok(())
    }

    pub fn shrink_quarantine(&self, keep: usize) {
        let mut quarantine = self.quarantine.lock();
        let excess = quarantine.len().saturating_sub(keep);
        let oldest: Vec<_> = quarantine.drain(..excess).collect();
        drop(quarantine);
        oldest.into_iter().for_each(|start| self.forget(start));
    }

    pub fn free_all_of(&self, context: &Context) {
        let blocks: Vec<_> = self.blocks.read().values().cloned().collect();
        for block in blocks.iter().filter(|b| std::ptr::eq(&*b.context, context)) {
            // A module's variables refuse, and stay with their module.
            let _ = self.free(context, block.start);
        }
    }

    /// Checks that `device` may touch `len` bytes for a command of `context`, and notes the use.
    /// Memory that the driver doesn't know is the host's own, and gives `None`.
    pub fn access(
        &self,
        (context, device): (&Context, &Device),
        address: Address,
        len: usize,
        uses: &mut Uses,
    ) -> Result<Option<Arc<Block>>> {
        let Some(block) = self.containing(address) else {
            return Ok(None);
        };
        require!(!block.usage.is_destroyed(); C22: INVALID_ARGUMENT,
            "the allocation at {:#x} was freed", block.start.0);
        let offset = address.0 - block.start.0;
        require!(len <= block.size - offset; C25: INVALID_SIZE,
            "{len} bytes from offset {offset} overrun an allocation of {}", block.size);
        require!(std::ptr::eq(&*block.context, context); C28: INVALID_ARGUMENT,
            "the allocation belongs to another context");
        require!(block.device.as_ref().is_none_or(|owner| device.can_access(owner));
            C20: INVALID_ARGUMENT,
            "the allocation belongs to another device, which this one has no peer access to");
        uses.add(&block.usage);
        Ok(Some(block))
    }
}
