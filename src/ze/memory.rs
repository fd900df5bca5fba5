//! Blocks of memory from the driver.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use level_zero_sys::*;

use super::call::{Reply, fetch};
use super::context::Handle;
use super::{Context, Device, Owned, Ownership};
use crate::error::{Error, Result};

/// Where a buffer's bytes live.
///
/// ```
/// # use async_ze::*;
/// # futures::executor::block_on(async {
/// # let device = async_ze::Device::best()?;
/// let staging = device.alloc_in::<u8>(Memory::Host, 1024).await?;
/// assert_eq!(staging.memory(), Memory::Host);
/// # Ok::<(), async_ze::Error>(()) }).unwrap();
/// ```
#[doc(alias("cudaMemoryType", "usm"))]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Memory {
    /// On the device: fastest for kernels.
    #[default]
    Device,
    /// Pinned on the host, and reachable by the device: mapped without a copy.
    Host,
    /// Moved by the driver between the host and the device as each touches it. Intel's driver does
    /// that in a signal handler, so copy a mapped slice before giving it to a system call.
    Shared,
}

/// An address in Level Zero's unified address space.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct Address(pub *mut c_void);

// SAFETY: an address is only a number. Reading or writing through it takes an `unsafe` block of its
// own.
unsafe impl Send for Address {}
// SAFETY: as for `Send`.
unsafe impl Sync for Address {}

impl Address {
    pub fn plus(self, bytes: usize) -> Self {
        Self(self.0.wrapping_byte_add(bytes))
    }

    /// # Safety
    ///
    /// The host can write `len` bytes here and read them at `from`, and nobody else does either.
    pub unsafe fn copy_from(self, from: Self, len: usize) {
        // SAFETY: the caller's promise.
        unsafe { std::ptr::copy_nonoverlapping(from.0.cast::<u8>(), self.0.cast(), len) }
    }
}

impl Handle for Address {
    unsafe fn destroy(self, context: &Context) -> Reply<'_> {
        // SAFETY: the caller's promise.
        unsafe { context.table.zeMemFree(context.raw, self.0) }
    }
}

/// The bytes of the blocks that the runtime has allocated, by [`Memory`].
static ALLOCATED: [AtomicUsize; 3] = [const { AtomicUsize::new(0) }; 3];

pub(crate) fn allocated_bytes() -> [usize; 3] {
    ALLOCATED.each_ref().map(|bytes| bytes.load(Relaxed))
}

/// One allocation of the driver's, which is freed when this is dropped.
pub(crate) struct Block {
    /// The size that counts as allocated, which is zero for an adopted block.
    allocated: usize,
    handle: Owned<Address>,
    pub memory: Memory,
}

impl Block {
    /// Allocates `size` bytes, which must not be zero. The call may take milliseconds.
    pub fn new(
        context: &Arc<Context>,
        device: &Device,
        memory: Memory,
        size: usize,
        align: usize,
    ) -> Result<Self> {
        // A size above the device's usual limit has to be asked for, by whichever extension it has.
        let standard = ze_relaxed_allocation_limits_ext_desc_t {
            flags: ZE_RELAXED_ALLOCATION_LIMITS_EXT_FLAG_MAX_SIZE,
            ..Default::default()
        };
        let experimental = ze_relaxed_allocation_limits_exp_desc_t {
            flags: ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE,
            ..Default::default()
        };
        let next: *const c_void = if size as u64 <= device.info.memory.max_allocation {
            std::ptr::null()
        } else if (context.driver).has_extension(ZE_RELAXED_ALLOCATION_LIMITS_EXT_NAME) {
            (&raw const standard).cast()
        } else {
            (&raw const experimental).cast()
        };
        let on_device = ze_device_mem_alloc_desc_t {
            pNext: next,
            ..Default::default()
        };
        let on_host = ze_host_mem_alloc_desc_t {
            pNext: next,
            ..Default::default()
        };
        let (driver, raw, device) = (context.driver, context.raw, context.member(device));
        // SAFETY: the handles are live, the descriptors are tagged, and `Address` is a pointer.
        let handle = context.create(|out: *mut Address| unsafe {
            match memory {
                Memory::Device => {
                    driver.zeMemAllocDevice(raw, &on_device, size, align, device, out.cast())
                }
                Memory::Host => {
                    driver.slowly(|| driver.zeMemAllocHost(raw, &on_host, size, align, out.cast()))
                }
                Memory::Shared => driver.slowly(|| {
                    driver.zeMemAllocShared(
                        raw,
                        &on_device,
                        &Default::default(),
                        size,
                        align,
                        device,
                        out.cast(),
                    )
                }),
            }
        })?;
        ALLOCATED[memory as usize].fetch_add(size, Relaxed);
        Ok(Self {
            allocated: size,
            handle,
            memory,
        })
    }

    /// Takes over `size` bytes at `address`, once the driver confirms that `device` can use them.
    ///
    /// # Safety
    ///
    /// As for [`Context::adopt`].
    pub unsafe fn adopt(
        context: &Arc<Context>,
        device: &Device,
        address: Address,
        size: usize,
        ownership: Ownership,
    ) -> Result<Self> {
        let (driver, raw) = (&context.table, context.raw);
        let (mut owner, mut base) = (ze_device_handle_t::default(), Address::default());
        // SAFETY: the context is live, any address may be asked about, and the outputs are valid.
        let properties = fetch(|out| unsafe {
            driver.zeMemGetAllocProperties(raw, address.0, out, &mut owner)
        })?;
        let memory = match properties.r#type {
            ZE_MEMORY_TYPE_DEVICE if owner == device.raw => Memory::Device,
            ZE_MEMORY_TYPE_HOST => Memory::Host,
            ZE_MEMORY_TYPE_SHARED => Memory::Shared,
            _ => {
                return Err(Error::invalid(
                    "the address is not in an allocation of this device and its context",
                ));
            }
        };
        // SAFETY: as above.
        let total =
            fetch(|out| unsafe { driver.zeMemGetAddressRange(raw, address.0, &mut base.0, out) })?;
        let offset = address.0.addr() - base.0.addr();
        if size > total - offset {
            let left = total - offset;
            return Err(Error::invalid(format_args!(
                "{size} bytes were asked for, and the allocation has {left}"
            )));
        }
        if ownership == Ownership::Transfer && offset != 0 {
            return Err(Error::invalid(
                "only the start of an allocation can be transferred",
            ));
        }
        Ok(Self {
            allocated: 0,
            // SAFETY: the caller's promise.
            handle: unsafe { context.adopt(address, ownership) },
            memory,
        })
    }

    pub fn address(&self) -> Address {
        self.handle.raw
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        ALLOCATED[self.memory as usize].fetch_sub(self.allocated, Relaxed);
        if self.memory != Memory::Device {
            self.handle.destroy_slowly();
        }
    }
}
