//! Device, pinned and managed memory. Device memory comes from a pool in stream order, and the rest
//! is freed through [`deferred`]. Both ways avoid stalling other threads.

pub mod deferred;
pub mod peers;

use std::ptr::{from_mut, null_mut};

use self::deferred::{Resource, ResourceKind};
use crate::cuda::context::{Context, RawStream};
use crate::cuda::device::Device;
use crate::cuda::library::{Handle, ask, call};
use crate::cuda::sys::*;
use crate::engine::{Address, EngineMemory, Error, MemoryKind, Priority, Result};

/// What CUDA aligns every allocation to.
const ALIGNMENT: usize = 256;

/// The allocator of one GPU.
pub struct Allocator {
    context: Context,
    pool: Option<Handle<CUmemoryPool>>,
    /// The stream that orders the pool's allocations and frees. It never has work that the GPU must
    /// run.
    pub stream: RawStream,
}

impl Allocator {
    pub fn new(context: Context, device: Device) -> Result<Self> {
        let _entered = context.enter()?;
        Ok(Self {
            context,
            pool: device
                .has_pools()
                .then(|| pool(context, device))
                .transpose()?,
            stream: RawStream::new(context, Priority::High)?,
        })
    }

    /// Whether `user` can reach this allocator's device memory. The first call asks CUDA to allow
    /// that.
    pub fn open_to(&self, user: Device) -> bool {
        self.pool.is_some_and(|pool| peers::grant(user, pool))
    }

    pub fn allocate(
        &'static self,
        kind: MemoryKind,
        size: usize,
        align: usize,
    ) -> Result<CudaMemory> {
        let padding = if align > ALIGNMENT { align } else { 0 };
        let size = match (size.checked_add(padding)).filter(|&size| size <= isize::MAX as usize) {
            Some(size) if kind == MemoryKind::Host => size_class(size),
            Some(size) => size,
            None => return Err(exhausted(kind, size)),
        };
        let _entered = self.context.enter()?;
        let base = match self.take(kind, size) {
            Err(Error::OutOfDeviceMemory(_)) => {
                self.give_back().and_then(|()| self.take(kind, size))
            }
            other => other,
        };
        match base {
            Ok(base) => Ok(CudaMemory {
                allocator: self,
                kind,
                base,
                size,
                align,
            }),
            Err(Error::OutOfDeviceMemory(_)) => Err(exhausted(kind, size)),
            Err(error) => Err(error),
        }
    }

    fn take(&self, kind: MemoryKind, size: usize) -> Result<Address> {
        let address = |pointer: CUdeviceptr| Address(pointer as usize);
        // SAFETY: each call only writes its answers, and the pool and the stream are live.
        unsafe {
            match (kind, self.pool) {
                (MemoryKind::Device, Some(pool)) => {
                    let pointer =
                        ask!(cuMemAllocFromPoolAsync(_, size, pool.0, self.stream.raw()))?;
                    // Every stream may use the memory once this stream has passed the allocation.
                    call!(cuStreamSynchronize(self.stream.raw()))?;
                    Ok(address(pointer))
                }
                (MemoryKind::Device, None) => ask!(cuMemAlloc_v2(_, size)).map(address),
                (MemoryKind::Host, _) => match deferred::reuse_pinned(size) {
                    Some(block) => Ok(block),
                    None => {
                        let flags = CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP;
                        ask!(cuMemHostAlloc(_, size, flags)).map(Address::from)
                    }
                },
                (MemoryKind::Shared, _) => {
                    // CUDA would hand out more managed memory than the GPU has, and touching that
                    // can hang the GPU.
                    if size > unreserved_bytes()? {
                        return Err(exhausted(kind, size));
                    }
                    let flags = CU_MEM_ATTACH_GLOBAL.0;
                    ask!(cuMemAllocManaged(_, size, flags)).map(address)
                }
            }
        }
    }

    /// The bytes that can be allocated, including those that the pool keeps for reuse.
    pub fn free_bytes(&self) -> Result<u64> {
        let _entered = self.context.enter()?;
        let mut spare = 0;
        if let Some(pool) = self.pool {
            let bytes = |attribute| {
                let mut bytes = 0_u64;
                let place = (&raw mut bytes).cast();
                // SAFETY: the pool is live, and these attributes have 64 bits.
                unsafe { call!(cuMemPoolGetAttribute(pool.0, attribute, place)) }.map(|()| bytes)
            };
            let reserved = bytes(CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT)?;
            spare = reserved.saturating_sub(bytes(CU_MEMPOOL_ATTR_USED_MEM_CURRENT)?);
        }
        Ok(unreserved_bytes()? as u64 + spare)
    }

    /// Returns to the system all memory that is only kept for reuse.
    fn give_back(&self) -> Result<()> {
        deferred::release_all();
        // SAFETY: the pool and the stream are live.
        self.pool.map_or(Ok(()), |pool| unsafe {
            call!(cuStreamSynchronize(self.stream.raw()))?;
            call!(cuMemPoolTrimTo(pool.0, 0))
        })
    }
}

fn pool(context: Context, device: Device) -> Result<Handle<CUmemoryPool>> {
    let properties = CUmemPoolProps {
        allocType: CU_MEM_ALLOCATION_TYPE_PINNED,
        handleTypes: CU_MEM_HANDLE_TYPE_NONE,
        location: device.location(),
        win32SecurityAttributes: null_mut(),
        maxSize: 0,
        reserved: [0; 56],
    };
    // The pool keeps this many free bytes. With CUDA's default of none, every synchronize would
    // unmap what was just freed.
    let mut kept = device.memory()? as u64 / 32;
    let threshold = CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
    // SAFETY: the structures outlive the calls, and the threshold is a `u64`.
    unsafe {
        let pool = ask!(cuMemPoolCreate(_, &properties))?;
        let value = from_mut(&mut kept).cast();
        call!(cuMemPoolSetAttribute(pool, threshold, value))?;
        peers::register(Handle(pool), device, context);
        Ok(Handle(pool))
    }
}

/// Rounds up by at most an eighth, or to a page, so that pinned blocks can be reused.
fn size_class(size: usize) -> usize {
    size.next_multiple_of((1 << size.ilog2() >> 3).max(4096))
}

/// The bytes of the current context's GPU that no process has reserved.
fn unreserved_bytes() -> Result<usize> {
    let (mut free, mut total) = (0, 0);
    // SAFETY: the call only writes its answers.
    unsafe { call!(cuMemGetInfo_v2(&mut free, &mut total)) }?;
    Ok(free)
}

fn exhausted(kind: MemoryKind, size: usize) -> Error {
    match kind {
        MemoryKind::Host => Error::OutOfHostMemory(format!("cannot pin {size} more bytes")),
        _ => Error::OutOfDeviceMemory(format!("the GPU has no room for {size} more bytes")),
    }
}

pub struct CudaMemory {
    allocator: &'static Allocator,
    kind: MemoryKind,
    /// The address that CUDA returned, before alignment. `size` is the size that CUDA was asked
    /// for.
    base: Address,
    size: usize,
    align: usize,
}

impl EngineMemory for CudaMemory {
    fn address(&self) -> Address {
        Address(self.base.0.next_multiple_of(self.align))
    }
}

impl Drop for CudaMemory {
    fn drop(&mut self) {
        let (context, size) = (self.allocator.context, self.size);
        let kind = match self.kind {
            MemoryKind::Device if self.allocator.pool.is_some() => {
                let stream = self.allocator.stream.raw();
                // SAFETY: no stream uses the memory any more.
                return context
                    .release(|| unsafe { call!(cuMemFreeAsync(self.base.0 as u64, stream)) });
            }
            MemoryKind::Device | MemoryKind::Shared => ResourceKind::Unpooled(self.base),
            MemoryKind::Host => ResourceKind::Pinned(self.base),
        };
        let resource = Resource {
            context,
            kind,
            size,
        };
        // SAFETY: this was the only owner, and no stream uses the memory any more.
        unsafe { deferred::release(resource) };
    }
}
