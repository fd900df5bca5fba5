//! Buffer objects.
//!
//! All objects of a GPU are ranges of one sparse file in memory, and the descriptor of the GPU is a
//! descriptor of that file. So the driver's `mmap` of an object needs no help from us.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};
use std::ptr::null_mut;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::PAGE;
use crate::gpu::GIB;

/// The system memory that a GPU is said to reach.
pub const SYSTEM_BYTES: u64 = 16 * GIB;
/// The size of the file. Its ranges are never reused, so that a new object always reads as zero.
const FILE_BYTES: u64 = 1 << 56;
/// The inaccessible bytes on each side of our mapping of an object. A kernel that overruns the
/// object crashes there, and a pointer just outside it cannot be taken for one into another.
const GUARD: u64 = PAGE;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    System,
    Vram,
}

/// The file behind the objects of one GPU.
#[derive(Debug)]
pub struct Storage {
    pub file: File,
    /// The offset of the next object. The first page is the one that serves as a PCI barrier.
    next_offset: AtomicU64,
    vram: u64,
    vram_used: AtomicU64,
}

impl Storage {
    pub fn new(vram: u64) -> io::Result<Arc<Self>> {
        // SAFETY: the name is a C string.
        let fd = unsafe { libc::memfd_create(c"intel-stand-in".as_ptr(), libc::MFD_CLOEXEC) };
        if fd < 0 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: nothing else owns the new descriptor.
        let file = unsafe { File::from_raw_fd(fd) };
        file.set_len(FILE_BYTES)?;
        Ok(Arc::new(Self {
            file,
            next_offset: AtomicU64::new(PAGE),
            vram,
            vram_used: AtomicU64::new(0),
        }))
    }

    pub fn vram_used(&self) -> u64 {
        self.vram_used.load(Relaxed)
    }

    /// Makes an object of `size` bytes, a multiple of the page, unless there is no room for it.
    pub fn allocate(self: &Arc<Self>, size: u64, placement: Placement) -> Option<Object> {
        let vram = if placement == Placement::Vram {
            size
        } else {
            0
        };
        if size - vram > SYSTEM_BYTES {
            return None;
        }
        let with_it = |used: u64| used.checked_add(vram).filter(|&used| used <= self.vram);
        self.vram_used
            .fetch_update(Relaxed, Relaxed, with_it)
            .ok()?;
        let range = FileRange {
            storage: self.clone(),
            offset: self.next_offset.fetch_add(size, Relaxed),
            size,
            vram,
        };
        Some(Object {
            host: range.map()?,
            size,
            range: Some(range),
        })
    }
}

/// A part of the file, which is given back when this is dropped.
#[derive(Debug)]
struct FileRange {
    storage: Arc<Storage>,
    offset: u64,
    size: u64,
    /// The bytes that count against the card's memory.
    vram: u64,
}

impl FileRange {
    /// Maps the range between two guards, and returns its address.
    fn map(&self) -> Option<u64> {
        use libc::*;
        let (size, whole) = (self.size as usize, (self.size + 2 * GUARD) as usize);
        // SAFETY: the first mapping is new, and the second replaces only the middle of the first.
        unsafe {
            let guarded = mmap(
                null_mut(),
                whole,
                PROT_NONE,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
                -1,
                0,
            );
            if guarded == MAP_FAILED {
                return None;
            }
            let (start, fd) = (
                guarded.byte_add(GUARD as usize),
                self.storage.file.as_raw_fd(),
            );
            if mmap(
                start,
                size,
                PROT_READ | PROT_WRITE,
                MAP_SHARED | MAP_FIXED,
                fd,
                self.offset as i64,
            ) == MAP_FAILED
            {
                munmap(guarded, whole);
                return None;
            }
            Some(start as u64)
        }
    }
}

impl Drop for FileRange {
    fn drop(&mut self) {
        let mode = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
        // SAFETY: the call takes no pointer, and no other object has this range.
        unsafe {
            libc::fallocate(
                self.storage.file.as_raw_fd(),
                mode,
                self.offset as i64,
                self.size as i64,
            )
        };
        self.storage.vram_used.fetch_sub(self.vram, Relaxed);
    }
}

/// Memory that can be bound into an address space.
#[derive(Debug)]
pub struct Object {
    /// Where we find it in this process.
    host: u64,
    size: u64,
    /// A user pointer has no range: it is the program's own memory.
    range: Option<FileRange>,
}

impl Object {
    /// Lends the program's own memory to the GPU.
    ///
    /// # Safety
    ///
    /// The memory is valid whenever a command touches it. Linux would pin it instead; here, a
    /// program that frees it too early makes an invalid access that valgrind reports.
    pub unsafe fn user_pointer(host: u64, size: u64) -> Self {
        Self {
            host,
            size,
            range: None,
        }
    }

    pub fn host(&self) -> u64 {
        self.host
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// The offset at which the GPU's descriptor maps it.
    pub fn mmap_offset(&self) -> Option<u64> {
        self.range.as_ref().map(|range| range.offset)
    }

    /// How far outside the object a host address still belongs to nothing else.
    pub(super) fn guard(&self) -> u64 {
        if self.range.is_some() { GUARD } else { 0 }
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        if self.range.is_some() {
            // SAFETY: this is the mapping that `map` made, and each user of it holds the object.
            unsafe {
                libc::munmap(
                    (self.host - GUARD) as *mut _,
                    (self.size + 2 * GUARD) as usize,
                )
            };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cards_memory_runs_out_and_comes_back() {
        let storage = Storage::new(3 * PAGE).unwrap();
        let first = storage.allocate(2 * PAGE, Placement::Vram).unwrap();
        assert!(storage.allocate(2 * PAGE, Placement::Vram).is_none());
        assert!(storage.allocate(2 * PAGE, Placement::System).is_some());
        assert_eq!(storage.vram_used(), 2 * PAGE);
        drop(first);
        assert!(storage.allocate(3 * PAGE, Placement::Vram).is_some());
    }
}
