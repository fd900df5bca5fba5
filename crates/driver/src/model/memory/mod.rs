//! Allocations, and the table that finds one by any of its addresses.
//!
//! Outside strict mode no command looks anything up here.

mod charged;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::{Mutex, RwLock};

pub use self::charged::ChargedMemory;
use super::device::Device;
use super::instance::{Instance, Kind};
use super::usage::{Usage, UsedObjects};
use super::{Result, error, require};
use crate::engine::{Address, MemoryKind};

/// Strict mode keeps some freed blocks, to recognise a use after the free. These are their number
/// and their largest size.
const QUARANTINE: (usize, usize) = (16, 1 << 20);

/// Names the context that an allocation belongs to. No two contexts ever have the same id.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ContextId(pub u64);

/// One allocation of the caller's, or a module's program-scope variable.
pub struct Block {
    pub start: Address,
    pub size: usize,
    pub kind: MemoryKind,
    /// The owner of device memory, and of shared memory that has one.
    pub device: Option<Arc<Device>>,
    context: ContextId,
    pub id: u64,
    pub usage: Usage,
    /// The positions of the root devices on which the caller made the block resident (C23: memory
    /// that is not a pointer argument needs that, or indirect access).
    pub resident: Mutex<Vec<usize>>,
    /// The memory. It is `None` for a variable, whose memory belongs to the module.
    storage: Option<ChargedMemory>,
}

/// A request for memory.
pub struct AllocationRequest<'a> {
    pub kind: MemoryKind,
    pub device: Option<&'a Arc<Device>>,
    pub size: usize,
    pub alignment: usize,
    /// Whether the size may exceed the device's limit for one allocation.
    pub relaxed: bool,
}

#[derive(Default)]
pub struct AddressSpace {
    blocks: RwLock<BTreeMap<Address, Arc<Block>>>,
    quarantine: Mutex<VecDeque<Address>>,
    next_id: AtomicU64,
}

impl AddressSpace {
    /// Allocates on `device`. The caller has chosen that device, if the request names none.
    pub fn allocate(
        &self,
        context: ContextId,
        device: &Arc<Device>,
        request: &AllocationRequest<'_>,
    ) -> Result<Address> {
        let (kind, size, alignment) = (request.kind, request.size, request.alignment);
        let instance = device.header.instance;
        let limit = device.max_allocation();
        require!(size > 0; C21: UNSUPPORTED_SIZE, "the size is zero");
        require!(request.relaxed || size as u64 <= limit; C21: UNSUPPORTED_SIZE,
            "{size} bytes are more than the {limit} that one allocation may have");
        require!(alignment == 0 || alignment.is_power_of_two() || !instance.strict();
            C21: UNSUPPORTED_ALIGNMENT,
            "the alignment {alignment} is not a power of two");
        let alignment = alignment.checked_next_power_of_two().unwrap_or(alignment);
        let storage = ChargedMemory::new(device, kind, size, alignment)?;
        let start = storage.address();
        self.insert(Block {
            start,
            size,
            kind,
            device: request.device.cloned(),
            context,
            id: self.next_id.fetch_add(1, Relaxed) + 1,
            usage: Usage::new(instance, Kind::Memory),
            resident: Mutex::default(),
            storage: Some(storage),
        });
        instance.created(Kind::Memory);
        Ok(start)
    }

    /// Makes a program-scope variable known as device memory, until [`forget`](Self::forget).
    pub fn expose(
        &self,
        context: ContextId,
        device: &Arc<Device>,
        (start, size): (Address, usize),
        usage: &Usage,
    ) {
        self.insert(Block {
            start,
            size,
            kind: MemoryKind::Device,
            device: Some(device.clone()),
            context,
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

    /// The block that contains the address, even if the block is freed and in quarantine.
    fn containing(&self, address: Address) -> Option<Arc<Block>> {
        let blocks = self.blocks.read();
        let (_, block) = blocks.range(..=address).next_back()?;
        (address.0 - block.start.0 < block.size).then(|| block.clone())
    }

    pub fn find(&self, address: Address) -> Option<Arc<Block>> {
        (self.containing(address)).filter(|block| !block.usage.is_destroyed())
    }

    pub fn free(&self, instance: &Instance, context: ContextId, address: Address) -> Result {
        let block = self.find(address).filter(|block| block.start == address);
        let Some((block, storage)) =
            (block.as_ref()).and_then(|it| Some((it, it.storage.as_ref()?)))
        else {
            return Err(error!(C22: INVALID_ARGUMENT,
                "{:#x} is not the start of a live allocation", address.0));
        };
        require!(block.context == context || !instance.strict(); C28: INVALID_ARGUMENT,
            "the allocation belongs to another context");
        block.usage.destroy()?;
        storage.refund();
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

    /// The starts of a context's live allocations, without its modules' variables.
    pub fn allocations_of(&self, context: ContextId) -> Vec<Address> {
        let blocks = self.blocks.read();
        let own = blocks.values().filter(|block| block.context == context);
        let live = own.filter(|block| block.storage.is_some() && !block.usage.is_destroyed());
        live.map(|block| block.start).collect()
    }

    /// Checks that `device` may touch `len` bytes for a command of `context`, and notes the use.
    /// Memory that the driver doesn't know is the host's own, and gives `None`.
    pub fn access(
        &self,
        (context, device): (ContextId, &Device),
        address: Address,
        len: usize,
        uses: &mut UsedObjects,
    ) -> Result<Option<Arc<Block>>> {
        let Some(block) = self.containing(address) else {
            return Ok(None);
        };
        require!(!block.usage.is_destroyed(); C22: INVALID_ARGUMENT,
            "the allocation at {:#x} was freed", block.start.0);
        let offset = address.0 - block.start.0;
        require!(len <= block.size - offset; C25: INVALID_SIZE,
            "{len} bytes from offset {offset} overrun an allocation of {}", block.size);
        require!(block.context == context; C28: INVALID_ARGUMENT,
            "the allocation belongs to another context");
        require!(block.device.as_ref().is_none_or(|owner| device.can_access(owner));
            C20: INVALID_ARGUMENT,
            "the allocation belongs to another device, which this one has no peer access to");
        uses.add(&block.usage);
        Ok(Some(block))
    }
}
