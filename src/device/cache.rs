//! The blocks of memory that one device keeps for reuse.
//!
//! A block comes back with the sync points of those who may still use it. It is handed out again once
//! they have passed, or at once to the queue that they are all on. All of those sync points are
//! submitted, so waiting for them never waits for user code.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::platform::PlatformInner;
use crate::diag::CACHED_BYTES;
use crate::panics::contain_async;
use crate::rt::{Member, WaitGroup};
use crate::sched::{DeviceOwned, SyncPoint, Timeline};
use crate::sync::Mutex;
use crate::ze::{self, Address, Memory};

const MOST_BLOCKS: usize = 4096;
/// How many blocks of a class are looked at, from each end, before a new one is allocated instead.
const SEARCH: usize = 16;

/// Blocks of one class can stand in for each other.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Class {
    pub(super) memory: Memory,
    pub(super) align: usize,
    pub(super) size: usize,
}

/// A block that nobody holds, with those who may still use it.
struct Spare {
    block: ze::Block,
    users: Vec<SyncPoint>,
}

impl Spare {
    fn is_idle(&self) -> bool {
        self.users.iter().all(SyncPoint::has_passed)
    }
}

#[derive(Default)]
struct Spares {
    /// The spares by their class, and then by their serial.
    by_class: BTreeMap<(Class, u64), Spare>,
    /// The class of each spare by its serial, and so oldest first.
    by_serial: BTreeMap<u64, Class>,
    last_serial: u64,
    bytes: usize,
}

impl Spares {
    fn insert(&mut self, class: Class, spare: Spare) {
        self.last_serial += 1;
        self.by_class.insert((class, self.last_serial), spare);
        self.by_serial.insert(self.last_serial, class);
        self.bytes += class.size;
        CACHED_BYTES.fetch_add(class.size, Relaxed);
    }

    fn remove(&mut self, serial: u64) -> Option<Spare> {
        let class = self.by_serial.remove(&serial)?;
        self.bytes -= class.size;
        CACHED_BYTES.fetch_sub(class.size, Relaxed);
        self.by_class.remove(&(class, serial))
    }

    fn remove_oldest(&mut self) -> Option<Spare> {
        self.remove(*self.by_serial.first_key_value()?.0)
    }
}

pub(crate) struct BlockCache {
    platform: &'static PlatformInner,
    /// The most bytes that are kept.
    pub(super) capacity: usize,
    spares: Mutex<Spares>,
    /// The frees that are under way. They can outlast the cache.
    pub(super) frees: Arc<WaitGroup>,
}

impl BlockCache {
    pub(super) fn new(platform: &'static PlatformInner, capacity: usize) -> Arc<Self> {
        Arc::new(Self {
            platform,
            capacity,
            spares: Mutex::default(),
            frees: Arc::default(),
        })
    }

    /// Takes a block that is idle, or else in use only on `queue`. Also returns its last user there.
    pub fn reuse(
        self: &Arc<Self>,
        class: Class,
        queue: Option<&Arc<Timeline>>,
    ) -> Option<(PooledBlock, Option<SyncPoint>)> {
        let is_ordered =
            |user: &SyncPoint| user.has_passed() || queue.is_some_and(|queue| user.is_on(queue));
        let mut spares = self.spares.lock();
        let alike = spares.by_class.range((class, 0)..=(class, u64::MAX));
        let mut candidates = alike.clone().take(SEARCH).chain(alike.rev().take(SEARCH));
        let (&(_, serial), _) = candidates.find(|(_, spare)| spare.users.iter().all(is_ordered))?;
        let Spare { block, users } = spares.remove(serial)?;
        drop(spares);
        let pending = users.iter().filter(|user| !user.has_passed());
        let last = pending.map(SyncPoint::position).max();
        let previous = queue.zip(last).map(|(queue, last)| {
            queue.scratch.remove((last, block.address().0.addr()));
            SyncPoint::at(queue, last)
        });
        Some((self.lend(class, block), previous))
    }

    /// Wraps a block, so that it comes back to this cache.
    pub(super) fn lend(self: &Arc<Self>, class: Class, block: ze::Block) -> PooledBlock {
        PooledBlock {
            address: block.address(),
            block: Some(block),
            class,
            cache: self.clone(),
            users: Vec::new(),
        }
    }

    fn put_back(&self, class: Class, spare: Spare) {
        if class.size > self.capacity {
            return self.free(vec![spare]);
        }
        let (mut spares, mut excess) = (self.spares.lock(), Vec::new());
        spares.insert(class, spare);
        while spares.bytes > self.capacity || spares.by_serial.len() > MOST_BLOCKS {
            excess.extend(spares.remove_oldest());
        }
        drop(spares);
        self.free(excess);
    }

    /// Frees the blocks that no command uses, on this thread. This may block.
    pub(super) fn free_idle(&self) {
        let (_freeing, mut spares) = (Member::of(&*self.frees), self.spares.lock());
        let idle = spares.by_class.iter().filter(|(_, spare)| spare.is_idle());
        let serials: Vec<_> = idle.map(|((_, serial), _)| *serial).collect();
        let idle: Vec<_> = serials.iter().map(|each| spares.remove(*each)).collect();
        drop(spares);
        drop(idle);
    }

    /// Starts to free all blocks.
    pub fn free_all(&self) {
        // The free is counted first, so that a trim finds either the blocks or their free.
        let _freeing = Member::of(&*self.frees);
        let spares = std::mem::take(&mut *self.spares.lock());
        CACHED_BYTES.fetch_sub(spares.bytes, Relaxed);
        self.free(spares.by_class.into_values().collect());
    }

    /// Gives all blocks back to the driver, and waits for every free that is under way.
    pub async fn trim(&self) {
        self.free_all();
        self.frees.emptied().await;
    }

    /// Frees blocks on the pool, each once its users have passed.
    fn free(&self, mut spares: Vec<Spare>) {
        if spares.is_empty() {
            return;
        }
        let freeing = Member::of(self.frees.clone());
        // The idle blocks don't wait behind those that are in use.
        spares.sort_by_cached_key(|spare| !spare.is_idle());
        let free = async move {
            for Spare { block, users } in spares {
                let block = DeviceOwned::new(block);
                let free = async { drop(block.release(SyncPoint::all_passed(&users).await)) };
                // After a panic, the other blocks must still wait for their users.
                _ = contain_async(free).await;
            }
            drop(freeing);
        };
        self.platform.spawn(free).detach();
    }
}

impl Drop for BlockCache {
    fn drop(&mut self) {
        self.free_all();
    }
}

/// A block that goes back to its cache when this is dropped.
pub(crate) struct PooledBlock {
    address: Address,
    block: Option<ze::Block>,
    class: Class,
    cache: Arc<BlockCache>,
    /// Who may still use the block when this is dropped.
    pub users: Vec<SyncPoint>,
}

impl PooledBlock {
    pub fn address(&self) -> Address {
        self.address
    }
}

impl Drop for PooledBlock {
    fn drop(&mut self) {
        if let Some(block) = self.block.take() {
            let users = std::mem::take(&mut self.users);
            self.cache.put_back(self.class, Spare { block, users });
        }
    }
}
