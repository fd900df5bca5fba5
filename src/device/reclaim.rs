//! Giving back the memory that is kept for reuse, before an allocation fails.
//!
//! The host, integrated GPUs and all contexts of a device share their memory. So any cache of the
//! process may be holding what an allocation lacks.

use std::sync::{Arc, LazyLock, Weak};

use super::cache::BlockCache;
use crate::error::{ErrorKind, Result};
use crate::rt::WaitGroup;
use crate::sync::Mutex;

/// Each cache with the count of its frees, which can outlast it.
type Caches = Vec<(Weak<BlockCache>, Weak<WaitGroup>)>;

static CACHES: LazyLock<Mutex<Caches>> = LazyLock::new(Mutex::default);

pub(super) fn register(cache: &Arc<BlockCache>) {
    let mut caches = CACHES.lock();
    if caches.len() == caches.capacity() {
        caches.retain(|(_, frees)| frees.strong_count() > 0);
    }
    caches.push((Arc::downgrade(cache), Arc::downgrade(&cache.frees)));
}

fn each_cache(visit: impl Fn(&BlockCache)) {
    let caches = CACHES.lock().clone();
    for cache in caches.iter().filter_map(|(cache, _)| cache.upgrade()) {
        visit(&cache);
    }
}

async fn trim_all() {
    each_cache(BlockCache::free_all);
    let caches = CACHES.lock().clone();
    for frees in caches.iter().filter_map(|(_, frees)| frees.upgrade()) {
        frees.emptied().await;
    }
}

/// The attempts at one allocation.
pub(crate) struct Reclaim<'a> {
    own: &'a BlockCache,
    failures: u8,
}

impl<'a> Reclaim<'a> {
    pub(super) fn new(own: &'a BlockCache) -> Self {
        Self { own, failures: 0 }
    }

    /// Gives back more memory if `result` says that it ran out, and returns whether to try again.
    pub async fn retries<T>(&mut self, result: &mut Result<T>) -> bool {
        if !matches!(result, Err(error) if error.kind() == ErrorKind::OutOfMemory) {
            return false;
        }
        self.failures += 1;
        match self.failures {
            1 => self.own.trim().await,
            // This step doesn't wait for the commands of other devices.
            2 => each_cache(BlockCache::free_idle),
            3 => trim_all().await,
            _ => return false,
        }
        true
    }
}
