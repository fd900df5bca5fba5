//! Giving back the memory that is kept for reuse, before an allocation fails.
//!
//! The host, integrated GPUs and all contexts of a device share their memory, so any heap of the
//! process may be holding what an allocation lacks.

use std::sync::{Arc, LazyLock, Weak};

use super::heap::Heap;
use super::threads::Tally;
use crate::error::{ErrorKind, Result};
use crate::sync::Mutex;

/// Each heap with the count of its frees, which can outlast it.
type Heaps = Vec<(Weak<Heap>, Weak<Tally>)>;

static HEAPS: LazyLock<Mutex<Heaps>> = LazyLock::new(Mutex::default);

pub(super) fn enrol(heap: &Arc<Heap>, frees: &Arc<Tally>) {
    let mut heaps = HEAPS.lock();
    if heaps.len() == heaps.capacity() {
        heaps.retain(|(_, frees)| frees.strong_count() > 0);
    }
    heaps.push((Arc::downgrade(heap), Arc::downgrade(frees)));
}

fn each_heap(visit: impl Fn(&Heap)) {
    let heaps = HEAPS.lock().clone();
    (heaps.iter().filter_map(|(heap, _)| heap.upgrade())).for_each(|heap| visit(&heap));
}

async fn trim_all() {
    each_heap(Heap::evict_all);
    let heaps = HEAPS.lock().clone();
    for frees in heaps.iter().filter_map(|(_, frees)| frees.upgrade()) {
        frees.emptied().await;
    }
}

/// The attempts at one allocation.
pub(crate) struct Reclaim<'a> {
    heap: &'a Heap,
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
            1 => self.heap.trim().await,
            // This step doesn't wait for the commands of other devices.
            2 => each_heap(Heap::free_idle),
            3 => trim_all().await,
            _ => return false,
        }
        true
    }
}

impl Heap {
    /// Starts an allocation on this heap's device or for it. Only for a thread that may block.
    pub fn reclaim(&self) -> Reclaim<'_> {
        Reclaim {
            heap: self,
            failures: 0,
        }
    }

    /// Runs `allocate` until it finds memory, or until no heap keeps any. This may block.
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
