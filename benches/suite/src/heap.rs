//! The global allocator, which counts while it is asked to and otherwise costs one load.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicBool, AtomicIsize, Ordering::Relaxed};

static COUNTING: AtomicBool = AtomicBool::new(false);
static ALLOCATIONS: AtomicIsize = AtomicIsize::new(0);
static BYTES: AtomicIsize = AtomicIsize::new(0);
static PEAK: AtomicIsize = AtomicIsize::new(0);

/// What all threads did to the heap.
pub struct Change {
    pub allocations: f64,
    /// Those allocated, less those freed.
    pub bytes: f64,
    /// The most that `bytes` has been.
    pub peak: f64,
}

pub fn watch(work: impl FnOnce()) -> Change {
    COUNTING.store(true, Relaxed);
    work();
    COUNTING.store(false, Relaxed);
    Change {
        allocations: ALLOCATIONS.swap(0, Relaxed) as f64,
        bytes: BYTES.swap(0, Relaxed) as f64,
        peak: PEAK.swap(0, Relaxed) as f64,
    }
}

fn count(allocations: isize, bytes: isize) {
    if COUNTING.load(Relaxed) {
        ALLOCATIONS.fetch_add(allocations, Relaxed);
        PEAK.fetch_max(BYTES.fetch_add(bytes, Relaxed) + bytes, Relaxed);
    }
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every method passes its arguments to the system's allocator and returns its answer.
#[expect(
    clippy::undocumented_unsafe_blocks,
    reason = "the line above covers them all"
)]
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(1, layout.size() as isize);
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(1, layout.size() as isize);
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count(1, size as isize - layout.size() as isize);
        unsafe { System.realloc(block, layout, size) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(0, -(layout.size() as isize));
        unsafe { System.dealloc(block, layout) }
    }
}
