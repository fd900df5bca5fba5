//! The memory of the `Vec` that a read resolves to.

use std::alloc::Layout;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, OnceLock};

use bytemuck::Pod;

use super::host_bytes::{VecStorage, count_of, out_of_memory};
use crate::error::{Error, ErrorKind, Result};
use crate::rt;
use crate::ze::Address;

pub(crate) struct ReadResult {
    /// The layout of exactly the items that are read.
    layout: Layout,
    storage: OnceLock<VecStorage>,
    /// How many bytes have been written.
    delivered: AtomicUsize,
    is_taken: AtomicBool,
}

impl ReadResult {
    /// Makes room for `bytes` of items, in the memory of `vec` if that is large enough. If the host
    /// has no memory now, [`allocate`](Self::allocate) tries again later.
    pub fn new<T: Pod>(bytes: usize, vec: Vec<T>) -> Result<Arc<Self>> {
        let layout = |len| Layout::array::<T>(len).map_err(|_| out_of_memory(bytes));
        let len = count_of::<T>(bytes)?;
        let mut result = Self {
            layout: layout(len)?,
            storage: OnceLock::new(),
            delivered: AtomicUsize::new(0),
            is_taken: AtomicBool::new(false),
        };
        if vec.capacity() >= len {
            let layout = layout(vec.capacity())?;
            let address = Address(ManuallyDrop::new(vec).as_mut_ptr().cast());
            result.storage = VecStorage(address, layout).into();
        } else {
            drop(vec);
            _ = result.allocate();
        }
        Ok(Arc::new(result))
    }

    pub fn len(&self) -> usize {
        self.layout.size()
    }

    /// Makes sure that the result has its memory.
    pub fn allocate(&self) -> Result<()> {
        if self.storage.get().is_none() {
            // SAFETY: the size is not zero, or the caller's `Vec` would have been large enough.
            let start = unsafe { std::alloc::alloc(self.layout) };
            if start.is_null() {
                return Err(out_of_memory(self.len()));
            }
            _ = (self.storage).set(VecStorage(Address(start.cast()), self.layout));
        }
        Ok(())
    }

    /// Copies the bytes at `from` into `piece` of the result.
    ///
    /// # Safety
    ///
    /// The piece is within the result and is delivered once, and the host can read as much at
    /// `from`.
    pub unsafe fn deliver(&self, piece: Range<usize>, from: Address) {
        let storage = self.storage.get().expect("a read allocates first");
        // SAFETY: the caller's promise.
        unsafe { storage.0.plus(piece.start).copy_from(from, piece.len()) };
        self.delivered.fetch_add(piece.len(), Release);
    }

    /// Takes the items, unless a panic has kept some from arriving.
    ///
    /// # Safety
    ///
    /// `T` is that of [`new`](Self::new), and this is called only once.
    pub unsafe fn take<T: Pod>(&self) -> Result<Vec<T>> {
        let is_whole = self.delivered.load(Acquire) == self.len();
        let Some(VecStorage(start, layout)) = self.storage.get().filter(|_| is_whole) else {
            let cause = "a bug in async-ze: the copy of a read's bytes panicked";
            return Err(Error::new(ErrorKind::Panicked, cause));
        };
        self.is_taken.store(true, Relaxed);
        let size = size_of::<T>();
        // SAFETY: the memory has a `Vec<T>`'s layout, is written in full, and is not freed here.
        Ok(unsafe { Vec::from_raw_parts(start.0.cast(), self.len() / size, layout.size() / size) })
    }
}

impl Drop for ReadResult {
    fn drop(&mut self) {
        match self.storage.take() {
            // Freeing much memory takes long.
            Some(storage) if !*self.is_taken.get_mut() => rt::discard(storage),
            taken => std::mem::forget(taken),
        }
    }
}
