//! The caching allocator of one device.

use std::sync::Arc;

use super::cache::{BlockCache, Class, PooledBlock};
use super::context::ContextInner;
use super::reclaim::{self, Reclaim};
use crate::error::{Error, ErrorKind, Result};
use crate::info::Feature;
use crate::ze::{self, Memory};

/// This alignment is enough for any vector type, and for a GPU's widest loads.
pub(crate) const LEAST_ALIGNMENT: usize = 256;
/// The cache holds an eighth of the device's memory, and at most this much.
const MOST_CACHED: u64 = 2 << 30;

pub(crate) struct Allocator {
    context: Arc<ContextInner>,
    device: Arc<ze::Device>,
    pub cache: Arc<BlockCache>,
}

impl Allocator {
    pub fn new(context: &Arc<ContextInner>, device: &Arc<ze::Device>) -> Arc<Self> {
        let capacity = (device.info.memory.total / 8).min(MOST_CACHED);
        let cache = BlockCache::new(context.platform, capacity as usize);
        reclaim::register(&cache);
        Arc::new(Self {
            context: context.clone(),
            device: device.clone(),
            cache,
        })
    }

    /// The class that serves a request, if the device can have such a block at all.
    pub fn class(&self, memory: Memory, size: usize, align: usize) -> Result<Class> {
        let info = &self.device.info;
        let total = info.memory.total;
        if memory == Memory::Shared {
            info.require(Feature::SharedMemory)?;
        }
        if memory != Memory::Host && size as u64 > total {
            let name = info.name();
            let text = format_args!("{size} bytes are more than the {total} that {name} has");
            return Err(Error::new(ErrorKind::OutOfMemory, text));
        }
        if size as u64 > info.memory.max_allocation {
            info.require(Feature::LargeAllocations)?;
        }
        // Eight classes to each power of two waste at most an eighth.
        let step = (1 << size.max(1).ilog2().saturating_sub(3)).max(LEAST_ALIGNMENT);
        let most = (self.cache.capacity as u64).min(info.memory.max_allocation);
        let rounded = size.checked_next_multiple_of(step);
        Ok(Class {
            memory,
            align: align.max(LEAST_ALIGNMENT),
            // A block that is too large to be cached is not rounded up.
            size: rounded.filter(|size| *size as u64 <= most).unwrap_or(size),
        })
    }

    /// Takes an idle block, if the cache has one.
    pub fn try_take(&self, memory: Memory, size: usize) -> Option<PooledBlock> {
        Some(self.cache.reuse(self.class(memory, size, 1).ok()?, None)?.0)
    }

    /// Takes an idle block of at least `size` bytes, which is not zero. Only for the pool.
    pub async fn take(&self, memory: Memory, size: usize, align: usize) -> Result<PooledBlock> {
        let class = self.class(memory, size, align)?;
        if let Some((block, _)) = self.cache.reuse(class, None) {
            return Ok(block);
        }
        // Only the first attempt rounds the size up.
        let (context, mut rounded) = (&self.context.ze, Some(class));
        let allocate = || {
            let class = rounded.take().unwrap_or(Class { size, ..class });
            let block = ze::Block::new(context, &self.device, memory, class.size, class.align)?;
            Ok(self.cache.lend(class, block))
        };
        self.making_room(allocate).await
    }

    /// Starts the attempts at something that takes memory. Only for a thread that may block.
    pub fn reclaim(&self) -> Reclaim<'_> {
        Reclaim::new(&self.cache)
    }

    /// Runs `allocate` until it finds memory, or until no cache keeps any. This may block.
    pub async fn making_room<T>(&self, mut allocate: impl FnMut() -> Result<T>) -> Result<T> {
        let mut reclaim = self.reclaim();
        loop {
            let mut result = allocate();
            if !reclaim.retries(&mut result).await {
                return result;
            }
        }
    }
}
