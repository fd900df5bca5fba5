//! Memory of every kind is the process's own.

use std::alloc::{self, Layout};

use crate::engine::{Address, Allocation, Error, MemoryKind, Result};

/// Blocks of at least two huge pages are aligned to them, which spares kernels most TLB misses.
const HUGE_PAGE: usize = 2 << 20;

pub struct Memory {
    address: Address,
    layout: Layout,
}

impl Memory {
    /// The size is not zero.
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

impl Allocation for Memory {
    fn address(&self) -> Address {
        self.address
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: it was allocated with this layout.
        unsafe { alloc::dealloc(self.address.pointer(), self.layout) };
    }
}
