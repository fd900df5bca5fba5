//! The caching allocator of one device.
//!
//! A block comes back with the sync points of those who may still use it. It is handed out again once
//! they have passed, or at once to the queue that they are all on. All of those sync points are
//! submitted, so waiting for them never waits for a user.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::context::ContextInner;
use super::platform::PlatformInner;
use super::reclaim::add_allocator;
use crate::diag::CACHED_BYTES;
use crate::error::{Error, ErrorKind, Result};
use crate::info::Feature;
use crate::panics::contain_async;
use crate::rt::{self, WaitGroup};
use crate::sched::{SyncPoint, Timeline};
use crate::sync::Mutex;
use crate::ze::{self, Address, Memory};

/// Enough for any vector type, and for a GPU's widest loads.
pub(crate) const LEAST_ALIGNMENT: usize = 256;
/// The cache holds an eighth of the device's memory, and at most this much.
const MOST_BYTES: u64 = 2 << 30;
const MOST_BLOCKS: usize = 4096;
/// How many blocks of a class are looked at, from each end, before allocating instead.
const SEARCH: usize = 16;

/// Blocks of one class can stand in for each other.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Class {
    memory: Memory,
    align: usize,
    size: usize,
}

struct Spare {
    block: ze::Block,
    users: Vec<SyncPoint>,
}

#[derive(Default)]
struct Cache {
    spares: BTreeMap<(Class, u64), Spare>,
    /// The class of each spare, oldest first.
    ages: BTreeMap<u64, Class>,
    given: u64,
    bytes: usize,
}

impl Cache {
    fn remove(&mut self, age: u64) -> Option<Spare> {
        let class = self.ages.remove(&age)?;
        self.bytes -= class.size;
        CACHED_BYTES.fetch_sub(class.size, Relaxed);
        self.spares.remove(&(class, age))
    }

    fn remove_oldest(&mut self) -> Option<Spare> {
        self.remove(*self.ages.first_key_value()?.0)
    }
}

pub(crate) struct Allocator {
    context: Arc<ContextInner>,
    device: Arc<ze::Device>,
    cache: Mutex<Cache>,
    capacity: usize,
    frees: Arc<WaitGroup>,
}

impl Allocator {
    pub fn new(context: &Arc<ContextInner>, device: &Arc<ze::Device>) -> Arc<Self> {
        let allocator = Arc::new(Self {
            context: context.clone(),
            device: device.clone(),
            cache: Mutex::default(),
            capacity: (device.info.memory.total / 8).min(MOST_BYTES) as usize,
            frees: Arc::new(WaitGroup::new()),
        });
        add_allocator(&allocator, &allocator.frees);
        allocator
    }

    /// The class that serves a request, if the device can have such a block at all.
    pub fn class(&self, memory: Memory, size: usize, align: usize) -> Result<Class> {
        let info = &self.device.info;
        let total = info.memory.total;
        if memory == Memory::Shared {
            info.require(Feature::SharedMemory)?;
        }
        if memory != Memory::Host && size as u64 > total {
            let text = format_args!(
                "{size} bytes are more than the {total} that {} has",
                info.name
            );
            return Err(Error::new(ErrorKind::OutOfMemory, text));
        }
        if size as u64 > info.memory.max_allocation {
            info.require(Feature::LargeAllocations)?;
        }
        // Eight classes to each power of two waste at most an eighth.
        let step = (1 << size.max(1).ilog2().saturating_sub(3)).max(LEAST_ALIGNMENT);
        let is_cached = |rounded: &usize| {
            *rounded <= self.capacity && *rounded as u64 <= info.memory.max_allocation
        };
        let size = size
            .checked_next_multiple_of(step)
            .filter(is_cached)
            .unwrap_or(size);
        Ok(Class {
            memory,
            align: align.max(LEAST_ALIGNMENT),
            size,
        })
    }

    /// A cached block that is idle, or else in use only on `queue`, with its last user there.
    pub fn reuse(
        self: &Arc<Self>,
        class: Class,
        queue: Option<&Arc<Timeline>>,
    ) -> Option<(PooledBlock, Option<SyncPoint>)> {
        let is_ordered =
            |user: &SyncPoint| user.has_passed() || queue.is_some_and(|queue| user.is_on(queue));
        let mut cache = self.cache.lock();
        let spares = cache.spares.range((class, 0)..=(class, u64::MAX));
        let mut candidates = spares.clone().take(SEARCH).chain(spares.rev().take(SEARCH));
        let (&(_, age), _) = candidates.find(|(_, spare)| spare.users.iter().all(is_ordered))?;
        let Spare { block, users } = cache.remove(age)?;
        drop(cache);
        let last = users
            .iter()
            .filter(|user| !user.has_passed())
            .map(SyncPoint::position)
            .max();
        let previous = queue
            .zip(last)
            .map(|(queue, last)| SyncPoint::at(queue, last));
        if let Some((queue, last)) = queue.zip(last) {
            queue.scratch.remove((last, block.address().0.addr()));
        }
        Some((self.chunk(class, block), previous))
    }

    /// An idle block, if the cache has one.
    pub fn try_take(self: &Arc<Self>, memory: Memory, size: usize) -> Option<PooledBlock> {
        Some(self.reuse(self.class(memory, size, 1).ok()?, None)?.0)
    }

    /// An idle block of `size` bytes or more, not zero. Only for the pool, since it may block.
    pub async fn take(
        self: &Arc<Self>,
        memory: Memory,
        size: usize,
        align: usize,
    ) -> Result<PooledBlock> {
        let class = self.class(memory, size, align)?;
        if let Some((chunk, _)) = self.reuse(class, None) {
            return Ok(chunk);
        }
        // Later tries go without the rounding.
        let mut rounded = Some(class);
        self.making_room(|| {
            let class = rounded.take().unwrap_or(Class { size, ..class });
            let block = ze::Block::new(
                &self.context.ze,
                &self.device,
                memory,
                class.size,
                class.align,
            )?;
            Ok(self.chunk(class, block))
        })
        .await
    }

    /// Gives all cached memory back to the driver, and waits for every free under way.
    pub async fn trim(&self) {
        self.evict_all();
        self.frees.emptied().await;
    }

    fn chunk(self: &Arc<Self>, class: Class, block: ze::Block) -> PooledBlock {
        PooledBlock {
            address: block.address(),
            block: Some(block),
            class,
            allocator: self.clone(),
            users: Vec::new(),
        }
    }

    fn give(&self, class: Class, spare: Spare) {
        if class.size > self.capacity {
            return self.free(vec![spare]);
        }
        let mut cache = self.cache.lock();
        cache.given += 1;
        let age = cache.given;
        cache.spares.insert((class, age), spare);
        cache.ages.insert(age, class);
        cache.bytes += class.size;
        CACHED_BYTES.fetch_add(class.size, Relaxed);
        let mut evicted = Vec::new();
        while cache.bytes > self.capacity || cache.ages.len() > MOST_BLOCKS {
            evicted.extend(cache.remove_oldest());
        }
        drop(cache);
        self.free(evicted);
    }

    /// Frees the cached blocks that no command uses. This may block.
    pub fn free_idle(&self) {
        let mut cache = self.cache.lock();
        let idle = (cache.spares.iter())
            .filter(|(_, spare)| spare.users.iter().all(SyncPoint::has_passed));
        let ages: Vec<_> = idle.map(|((_, age), _)| *age).collect();
        let idle: Vec<_> = ages.into_iter().map(|age| cache.remove(age)).collect();
        let _freeing = Freeing::new(&self.frees);
        drop(cache);
        drop(idle);
    }

    pub fn evict_all(&self) {
        // Counted first, so that another trim can't find neither the blocks nor their free.
        let _freeing = Freeing::new(&self.frees);
        let cache = std::mem::take(&mut *self.cache.lock());
        CACHED_BYTES.fetch_sub(cache.bytes, Relaxed);
        self.free(cache.spares.into_values().collect());
    }

    fn free(&self, spares: Vec<Spare>) {
        if spares.is_empty() {
            return;
        }
        let (freeing, mut spares) = (Freeing::new(&self.frees), spares);
        // The idle blocks don't wait behind those that are in use.
        spares.sort_by_cached_key(|spare| !spare.users.iter().all(SyncPoint::has_passed));
        let free = async move {
            for Spare { block, users } in spares {
                // After a panic, the other blocks must still wait for their users.
                _ = contain_async(drop_when_passed(block, &users)).await;
            }
            drop(freeing);
        };
        self.context.platform.spawn(free).detach();
    }
}

/// A free that is under way, which a trim waits for.
struct Freeing(Arc<WaitGroup>);

impl Freeing {
    fn new(frees: &Arc<WaitGroup>) -> Self {
        frees.add();
        Self(frees.clone())
    }
}

impl Drop for Freeing {
    fn drop(&mut self) {
        self.0.remove();
    }
}

impl Drop for Allocator {
    fn drop(&mut self) {
        if rt::is_forked() {
            // The child of a fork frees nothing, and may find the lock of `frees` taken.
            return std::mem::forget(std::mem::take(&mut self.cache));
        }
        self.evict_all();
    }
}

/// Drops `value` once the devices are past all `users`, or leaks it if that can't be proved (C22).
async fn drop_when_passed<T>(value: T, users: &[SyncPoint]) {
    let value = std::mem::ManuallyDrop::new(value);
    for user in users {
        user.passed().await;
    }
    if users.iter().all(SyncPoint::has_passed) {
        drop(std::mem::ManuallyDrop::into_inner(value));
    }
}

impl PlatformInner {
    /// Drops `value` on the pool once the devices are past all `users`.
    pub fn release<T: Send + 'static>(&'static self, value: T, users: Vec<SyncPoint>) {
        self.spawn(async move { drop_when_passed(value, &users).await })
            .detach();
    }
}

/// A block on loan from a allocator.
pub(crate) struct PooledBlock {
    address: Address,
    block: Option<ze::Block>,
    class: Class,
    allocator: Arc<Allocator>,
    /// Who may still use it when it is dropped.
    pub users: Vec<SyncPoint>,
}

impl PooledBlock {
    #[inline]
    pub fn address(&self) -> Address {
        self.address
    }
}

impl Drop for PooledBlock {
    fn drop(&mut self) {
        if let Some(block) = self.block.take() {
            self.allocator.give(
                self.class,
                Spare {
                    block,
                    users: std::mem::take(&mut self.users),
                },
            );
        }
    }
}
