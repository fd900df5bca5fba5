//! Memory on the CPU. Every kind comes from the process's allocator.

use std::alloc::{self, Layout};

use crate::engine::{Address, EngineMemory, Error, MemoryKind, Result};

/// Blocks of at least two huge pages are aligned to them, which spares kernels most TLB misses.
const HUGE_PAGE: usize = 2 << 20;

pub struct CpuMemory {
    address: Address,
    layout: Layout,
}

impl CpuMemory {
    /// Allocates at least one byte.
    pub fn new(kind: MemoryKind, size: usize, align: usize) -> Result<Self> {
        let huge = size >= 2 * HUGE_PAGE;
        let layout =
            Layout::from_size_align(size.max(1), align.max(if huge { HUGE_PAGE } else { 1 }));
        // SAFETY: the layout's size is not zero.
        let block = layout.map(|layout| (unsafe { alloc::alloc(layout) }, layout));
        let Some((pointer, layout)) = block.ok().filter(|(pointer, _)| !pointer.is_null()) else {
            let text = format!("the system refused {size} bytes");
            return Err(match kind {
                MemoryKind::Host => Error::OutOfHostMemory(text),
                MemoryKind::Device | MemoryKind::Shared => Error::OutOfDeviceMemory(text),
            });
        };
        #[cfg(target_os = "linux")]
        if huge {
            // SAFETY: the range is this allocation, and the advice changes no contents.
            unsafe { libc::madvise(pointer.cast(), size, libc::MADV_HUGEPAGE) };
        }
        let address = pointer.into();
        Ok(Self { address, layout })
    }

    pub fn size(&self) -> usize {
        self.layout.size()
    }
}

impl EngineMemory for CpuMemory {
    fn address(&self) -> Address {
        self.address
    }
}

impl Drop for CpuMemory {
    fn drop(&mut self) {
        // SAFETY: the memory was allocated with this layout.
        unsafe { alloc::dealloc(self.address.pointer(), self.layout) };
    }
}
