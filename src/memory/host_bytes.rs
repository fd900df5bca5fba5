//! Ordinary host memory that commands own: a user's data, or a mapping's replica.

use std::alloc::Layout;
use std::any::Any;
use std::ptr::NonNull;
use std::sync::Arc;

use bytemuck::Pod;

use crate::error::{Error, ErrorKind, Result};
use crate::rt;
use crate::sync::Mutex;
use crate::ze::Address;

/// Bytes that stay where they are until this is dropped or their owner is taken out.
pub(crate) struct HostBytes {
    address: Address,
    len: usize,
    owner: Mutex<Option<Boxed>>,
}

/// A box that is only reached by pointer, because the bytes may lie within it.
struct Boxed(NonNull<dyn Any + Send>);

// SAFETY: the box owns a value that is `Send`.
unsafe impl Send for Boxed {}

/// The allocation of a `Vec`, or of nothing if its size is zero.
pub(crate) struct VecStorage(pub Address, pub Layout);

impl Drop for VecStorage {
    fn drop(&mut self) {
        if self.1.size() != 0 {
            // SAFETY: the global allocator made it with this layout.
            unsafe { std::alloc::dealloc(self.0.0.cast(), self.1) }
        }
    }
}

pub(crate) fn out_of_memory(bytes: usize) -> Error {
    let cause = format_args!("the host can't allocate {bytes} bytes");
    Error::new(ErrorKind::OutOfMemory, cause)
}

/// How many `T` these bytes are, if that is a whole number.
pub(crate) fn count_of<T>(bytes: usize) -> Result<usize> {
    let (name, size) = (std::any::type_name::<T>(), size_of::<T>());
    match bytes.checked_rem(size) {
        Some(0) => Ok(bytes / size),
        Some(_) => Err(Error::invalid(format_args!(
            "{bytes} bytes are not a whole number of `{name}`, which has {size}"
        ))),
        None => Err(Error::invalid(format_args!(
            "`{name}` has no bytes, so it can't be an element"
        ))),
    }
}

impl HostBytes {
    fn new<O: Send + 'static>(owner: O, bytes: impl FnOnce(&O) -> (Address, usize)) -> Arc<Self> {
        let owner = NonNull::from(Box::leak(Box::new(owner)));
        let mut this = Self {
            address: Address::default(),
            len: 0,
            owner: Mutex::new(Some(Boxed(owner))),
        };
        // SAFETY: `this` keeps the value alive and in place, and nothing else refers to it.
        (this.address, this.len) = bytes(unsafe { owner.as_ref() });
        Arc::new(this)
    }

    /// Holds a user's data, which is only ever read. `as_ref` is called once.
    pub fn holding<T: Pod>(data: impl AsRef<[T]> + Send + 'static) -> Arc<Self> {
        Self::new(data, |data| {
            let items = data.as_ref();
            let address = Address(items.as_ptr().cast_mut().cast());
            (address, size_of_val(items))
        })
    }

    /// Zeros that take up memory only where they are touched.
    pub fn zeroed(len: usize, align: usize) -> Result<Arc<Self>> {
        // The allocator would clear, and so commit, memory that it had to align.
        let layout =
            Layout::array::<u8>(len.saturating_add(align)).map_err(|_| out_of_memory(len))?;
        // SAFETY: the size is not zero, since `align` isn't.
        let start = NonNull::new(unsafe { std::alloc::alloc_zeroed(layout) })
            .ok_or_else(|| out_of_memory(len))?;
        let storage = VecStorage(Address(start.as_ptr().cast()), layout);
        let aligned = storage.0.plus(start.addr().get().wrapping_neg() % align);
        Ok(Self::new(storage, |_| (aligned, len)))
    }

    pub fn address(&self) -> Address {
        self.address
    }

    pub fn len(&self) -> usize {
        self.len
    }

    fn take_owner(&self) -> Option<Box<dyn Any + Send>> {
        let owner = self.owner.lock().take()?;
        // SAFETY: the pointer came from a box, and is taken out once.
        Some(unsafe { Box::from_raw(owner.0.as_ptr()) })
    }

    /// Takes back what this is [`holding`](Self::holding).
    ///
    /// # Safety
    ///
    /// The bytes are not used again, and this is called only once.
    pub unsafe fn take<O: 'static>(&self) -> O {
        let owner = self.take_owner().and_then(|owner| owner.downcast().ok());
        *owner.expect("the owner is taken once, as its own type")
    }
}

impl Drop for HostBytes {
    fn drop(&mut self) {
        if let Some(owner) = self.take_owner() {
            rt::discard(owner);
        }
    }
}
