//! Giving back the memory that is kept for reuse, before an allocation fails.
//!
//! The host, integrated GPUs and all contexts of a device share their memory, so any allocator of the
//! process may be holding what an allocation lacks.

use std::sync::{Arc, LazyLock, Weak};

use super::allocator::Allocator;
use crate::error::{ErrorKind, Result};
use crate::rt::WaitGroup;
use crate::sync::Mutex;

/// Each allocator with the count of its frees, which can outlast it.
type Allocators = Vec<(Weak<Allocator>, Weak<WaitGroup>)>;

static ALLOCATORS: LazyLock<Mutex<Allocators>> = LazyLock::new(Mutex::default);

pub(crate) fn add_allocator(allocator: &Arc<Allocator>, frees: &Arc<WaitGroup>) {
    let mut allocators = ALLOCATORS.lock();
    if allocators.len() == allocators.capacity() {
        allocators.retain(|(_, frees)| frees.strong_count() > 0);
    }
    allocators.push((Arc::downgrade(allocator), Arc::downgrade(frees)));
}

fn each_allocator(visit: impl Fn(&Allocator)) {
    let allocators = ALLOCATORS.lock().clone();
    (allocators
        .iter()
        .filter_map(|(allocator, _)| allocator.upgrade()))
    .for_each(|allocator| visit(&allocator));
}

async fn trim_all() {
    each_allocator(Allocator::evict_all);
    let allocators = ALLOCATORS.lock().clone();
    for frees in allocators.iter().filter_map(|(_, frees)| frees.upgrade()) {
        frees.emptied().await;
    }
}

/// The attempts at one allocation.
pub(crate) struct Reclaim<'a> {
    allocator: &'a Allocator,
    failures: u8,
}

impl Reclaim<'_> {
    /// Gives back more memory if `result` says that it ran out, and returns whether to try again.
    pub async fn retries<T>(&mut self, result: &mut Result<T>) -> bool {
        if !matches!(result, Err(error) if error.kind() == ErrorKind::OutOfMemory) {
            return false;
        }
        self.failures += 1;
        match self.failures {
            1 => self.allocator.trim().await,
            // This step doesn't wait for the commands of other devices.
            2 => each_allocator(Allocator::free_idle),
            3 => trim_all().await,
            _ => return false,
        }
        true
    }
}

impl Allocator {
    /// Starts an allocation on this allocator's device or for it. Only for a thread that may block.
    pub fn reclaim(&self) -> Reclaim<'_> {
        Reclaim {
            allocator: self,
            failures: 0,
        }
    }

    /// Runs `allocate` until it finds memory, or until no allocator keeps any. This may block.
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
