//! The blocks of memory that one device keeps for reuse.
//!
//! A block comes back with the sync points of those who may still use it. It is handed out again once
//! they have passed, or at once to the queue that they are all on. All of those sync points are
//! submitted, so waiting for them never waits for user code.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashMap;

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
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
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
    /// The spares of each class, oldest first. Each has a serial, which orders those of all classes.
    by_class: FxHashMap<Class, VecDeque<(u64, Spare)>>,
    last_serial: u64,
    count: usize,
    bytes: usize,
}

impl Spares {
    fn insert(&mut self, class: Class, spare: Spare) {
        self.last_serial += 1;
        let alike = self.by_class.entry(class).or_default();
        alike.push_back((self.last_serial, spare));
        self.count += 1;
        self.bytes += class.size;
        CACHED_BYTES.fetch_add(class.size, Relaxed);
    }

    /// Removes a spare that `fits`, from among the oldest and the newest of the class.
    fn remove(&mut self, class: Class, fits: impl Fn(&Spare) -> bool) -> Option<Spare> {
        let alike = self.by_class.get_mut(&class)?;
        let all = 0..alike.len();
        let mut candidates = all.clone().take(SEARCH).chain(all.rev().take(SEARCH));
        let (_, spare) = alike.remove(candidates.find(|index| fits(&alike[*index].1))?)?;
        self.note_removal(class);
        Some(spare)
    }

    fn note_removal(&mut self, class: Class) {
        self.count -= 1;
        self.bytes -= class.size;
        CACHED_BYTES.fetch_sub(class.size, Relaxed);
    }

    /// This looks at every class, which takes less time than the free that follows.
    fn remove_oldest(&mut self) -> Option<Spare> {
        self.by_class.retain(|_, alike| !alike.is_empty());
        let (class, _) = self.by_class.iter().min_by_key(|(_, alike)| alike[0].0)?;
        self.remove(*class, |_| true)
    }

    fn remove_idle(&mut self) -> Vec<Spare> {
        let mut idle = Vec::new();
        for (class, alike) in std::mem::take(&mut self.by_class) {
            for (serial, spare) in alike {
                if spare.is_idle() {
                    self.note_removal(class);
                    idle.push(spare);
                } else {
                    (self.by_class.entry(class).or_default()).push_back((serial, spare));
                }
            }
        }
        idle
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
        let fits = |spare: &Spare| spare.users.iter().all(is_ordered);
        let Spare { block, users } = self.spares.lock().remove(class, fits)?;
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
        while spares.bytes > self.capacity || spares.count > MOST_BLOCKS {
            excess.extend(spares.remove_oldest());
        }
        drop(spares);
        if !excess.is_empty() {
            self.free(excess);
        }
    }

    /// Frees the blocks that no command uses, on this thread. This may block.
    pub(super) fn free_idle(&self) {
        let _freeing = Member::of(&*self.frees);
        let idle = self.spares.lock().remove_idle();
        drop(idle);
    }

    /// Starts to free all blocks.
    pub fn free_all(&self) {
        // The free is counted first, so that a trim finds either the blocks or their free.
        let _freeing = Member::of(&*self.frees);
        let spares = std::mem::take(&mut *self.spares.lock());
        CACHED_BYTES.fetch_sub(spares.bytes, Relaxed);
        let all = spares.by_class.into_values().flatten();
        self.free(all.map(|(_, spare)| spare).collect());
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
