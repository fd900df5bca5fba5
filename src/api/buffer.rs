//! Typed buffers.

use std::any::type_name;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

use bytemuck::Pod;

use super::{BufferRect, Device, Mapped, MappedMut};
use crate::device::DeviceInner;
use crate::error::{Error, ErrorKind, Result};
use crate::memory::{Allocation, MOST_ALIGNMENT, Region, UserRef, count_of};
use crate::sched::{Access, Timeline};
use crate::ze::Memory;

/// Elements of type `T` that commands on any device can use.
///
/// Clones and slices share the bytes. The memory is released, or kept for reuse, once the last
/// handle is dropped and the last command on it has ended.
///
/// ```
/// # futures::executor::block_on(async {
/// # let device = async_ze::Device::best()?;
/// # let queue = device.queue()?;
/// let buffer = device.alloc::<u32>(4).await?;
/// queue.write(&buffer, [1, 2, 3, 4]).detach();
/// assert_eq!(queue.read(&buffer).await?, [1, 2, 3, 4]);
/// # Ok::<(), async_ze::Error>(()) }).unwrap();
/// ```
#[doc(alias("CUdeviceptr", "CudaSlice", "USM"))]
pub struct Buffer<T> {
    pub(super) region: Region,
    pub(super) user_ref: UserRef,
    element: PhantomData<fn() -> T>,
}

impl<T: Pod> Buffer<T> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.region.len() / size_of::<T>()
    }

    /// Whether the buffer has no elements.
    pub fn is_empty(&self) -> bool {
        self.region.range.is_empty()
    }

    /// The kind of memory that the buffer has on its own device.
    pub fn memory(&self) -> Memory {
        self.region.allocation.memory()
    }

    /// The device that the buffer was allocated on.
    pub fn device(&self) -> Device {
        Device::of(&self.region.allocation.home)
    }

    /// Gives the buffer a name for errors and traces. Its clones and slices share the name.
    #[must_use]
    pub fn labelled(self, label: &str) -> Self {
        *self.region.allocation.label.lock() = Some(label.into());
        self
    }

    /// A buffer over a range of these elements. Commands on slices that don't overlap don't wait for
    /// each other.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let device = async_ze::Device::best()?;
    /// # let queue = device.queue()?;
    /// let buffer = device.alloc::<u8>(4).await?;
    /// queue.fill(&buffer.slice(1..3)?, 7).detach();
    /// assert_eq!(queue.read(&buffer).await?, [0, 7, 7, 0]);
    /// # Ok::<(), async_ze::Error>(()) }).unwrap();
    /// ```
    ///
    /// # Errors
    ///
    /// `InvalidArgument` if the range is not within the buffer.
    #[doc(alias("sub_buffer", "urMemBufferPartition"))]
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Self> {
        let start = match range.start_bound() {
            Bound::Included(start) => *start as u128,
            Bound::Excluded(start) => *start as u128 + 1,
            Bound::Unbounded => 0,
        };
        let (len, size) = (self.len() as u128, size_of::<T>());
        let end = match range.end_bound() {
            Bound::Included(end) => *end as u128 + 1,
            Bound::Excluded(end) => *end as u128,
            Bound::Unbounded => len,
        };
        if start > end || end > len {
            return Err(Error::invalid(format_args!(
                "the range {start}..{end} is out of bounds for a buffer of {len} elements"
            )));
        }
        let region = self.region.part(start as usize * size..end as usize * size);
        Self::shared_with(self.user_ref.clone(), region)
    }

    /// A buffer over the same bytes, with elements of another type.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let device = async_ze::Device::best()?;
    /// # let queue = device.queue()?;
    /// let floats = device.alloc::<f32>(1).await?;
    /// queue.fill(&floats, 1.0).detach();
    /// assert_eq!(queue.read(&floats.cast::<u32>()?).await?, [1_f32.to_bits()]);
    /// # Ok::<(), async_ze::Error>(()) }).unwrap();
    /// ```
    ///
    /// # Errors
    ///
    /// `InvalidArgument` unless the bytes are a whole number of `U`, and aligned for `U`.
    #[doc(alias = "reinterpret")]
    pub fn cast<U: Pod>(&self) -> Result<Buffer<U>> {
        Buffer::shared_with(self.user_ref.clone(), self.region.clone())
    }

    /// A box of `extent` elements at `origin`. The buffer is taken as an array of `shape` whose first
    /// coordinate varies fastest. `N` is 2 or 3. [`BufferRect`] has an example.
    ///
    /// # Errors
    ///
    /// `InvalidArgument` if the box is not within the shape or the shape within the buffer, or if
    /// one two-dimensional slice of the box spans 4 GiB or more.
    pub fn rect<const N: usize>(
        &self,
        shape: [usize; N],
        origin: [usize; N],
        extent: [usize; N],
    ) -> Result<BufferRect<T>> {
        BufferRect::new(self, shape, origin, extent)
    }

    /// Waits for the commands that write the buffer, and lends its elements to the host to read.
    /// [Device memory](Memory::Device) is copied for that; other memory is not.
    ///
    /// From this call until the guard or the future is dropped, a command that writes these bytes fails
    /// with `Busy`. In shared memory so does any command on the same allocation, unless the device has
    /// [concurrent sharing](crate::MemoryInfo::has_concurrent_sharing).
    ///
    /// ```
    /// # use async_ze::*;
    /// # futures::executor::block_on(async {
    /// # let device = async_ze::Device::best()?;
    /// # let queue = device.queue()?;
    /// let buffer = device.alloc_in::<u32>(Memory::Host, 3).await?;
    /// queue.fill(&buffer, 2).detach();
    /// assert_eq!(buffer.map().await?.iter().sum::<u32>(), 6);
    /// # Ok::<(), async_ze::Error>(()) }).unwrap();
    /// ```
    ///
    /// # Errors
    ///
    /// The error of a failed command that should have written the bytes, or `Busy` while they are
    /// mapped mutably.
    #[doc(alias("host_accessor", "urEnqueueMemBufferMap"))]
    pub fn map(&self) -> impl Future<Output = Result<Mapped<T>>> + Send + use<T> {
        Mapped::new(&self.region, Access::Read)
    }

    /// Waits for all commands on the buffer, and lends its elements to the host to change. Until the
    /// guard or the future is dropped, any command on these bytes fails with `Busy`.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let device = async_ze::Device::best()?;
    /// # let queue = device.queue()?;
    /// let buffer = device.alloc::<u32>(2).await?;
    /// buffer.map_mut().await?.copy_from_slice(&[4, 2]);
    /// assert_eq!(queue.read(&buffer).await?, [4, 2]);
    /// # Ok::<(), async_ze::Error>(()) }).unwrap();
    /// ```
    ///
    /// # Errors
    ///
    /// The error of a failed command that should have written the bytes, or `Busy` while they are mapped.
    #[doc(alias = "host_accessor")]
    pub fn map_mut(&self) -> impl Future<Output = Result<MappedMut<T>>> + Send + use<T> {
        MappedMut::new(&self.region)
    }

    /// The buffer's address on its own device, or zero if the buffer is empty or is a parameter. Scratch
    /// may have none either. A kernel that follows
    /// the address must declare the buffer with [`reading`](crate::Kernel::reading) or
    /// [`updating`](crate::Kernel::updating).
    pub fn device_address(&self) -> u64 {
        self.region.address(&self.region.allocation.home).0.addr() as u64
    }

    /// Whether the two buffers have a byte in common. A [`Parameter`](crate::Parameter) overlaps only
    /// itself here, whatever its value; [`keep_apart`](crate::Recorder::keep_apart) covers that too.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let device = async_ze::Device::best()?;
    /// let all = device.alloc::<u32>(4).await?;
    /// assert!(all.overlaps(&all.slice(3..)?.cast::<f32>()?));
    /// assert!(!all.slice(..3)?.overlaps(&all.slice(3..)?));
    /// assert_eq!(all, all.slice(..)?);
    /// # Ok::<(), async_ze::Error>(()) }).unwrap();
    /// ```
    pub fn overlaps<U>(&self, other: &Buffer<U>) -> bool {
        !(self.is_empty() || other.region.range.is_empty()) && self.region.overlaps(&other.region)
    }

    /// The first handle to scratch of `len` elements, whose bytes `make` gives.
    pub(super) fn scratch(len: usize, make: impl FnOnce() -> Result<Region>) -> Result<Self> {
        (make().and_then(Self::over))
            .map_err(|error| error.during(format_args!("scratch of {len} `{}`", type_name::<T>())))
    }

    /// The first handle to an allocation.
    pub(super) fn over(region: Region) -> Result<Self> {
        Self::shared_with(UserRef::new(&region.allocation), region)
    }

    fn shared_with(user_ref: UserRef, region: Region) -> Result<Self> {
        count_of::<T>(region.len())?;
        let (start, align) = (region.range.start, align_of::<T>());
        if !region.is_aligned(align) {
            let name = type_name::<T>();
            return Err(Error::invalid(format_args!(
                "the bytes start at {start}, and `{name}` needs an alignment of {align}"
            )));
        }
        Ok(Self {
            region,
            user_ref,
            element: PhantomData,
        })
    }

    pub(super) async fn allocate(
        device: Arc<DeviceInner>,
        (memory, len, align): (Memory, usize, usize),
        queue: Option<Arc<Timeline>>,
    ) -> Result<Self> {
        let allocate = async {
            if !align.is_power_of_two() || align.max(align_of::<T>()) > MOST_ALIGNMENT {
                return Err(Error::invalid(format_args!(
                    "the alignment {align} is not a power of two up to {MOST_ALIGNMENT}"
                )));
            }
            let request = (memory, bytes_of::<T>(len)?, align.max(align_of::<T>()));
            let allocation = Allocation::allocate(&device, request, queue.as_ref()).await?;
            Self::over(Region::whole(allocation))
        };
        allocate.await.map_err(|error| {
            error.during(format_args!("allocation of {len} `{}`", type_name::<T>()))
        })
    }
}

/// The size of `len` elements, in bytes.
pub(super) fn bytes_of<T>(len: usize) -> Result<usize> {
    let bytes = std::alloc::Layout::array::<T>(len).map(|layout| layout.size());
    let cause = "that is more than the address space holds";
    bytes.map_err(|_| Error::new(ErrorKind::OutOfMemory, cause))
}

impl<T> Clone for Buffer<T> {
    fn clone(&self) -> Self {
        Self {
            region: self.region.clone(),
            user_ref: self.user_ref.clone(),
            element: PhantomData,
        }
    }
}

/// Buffers are equal if they are the same bytes, and not if they only hold equal elements.
impl<T> PartialEq for Buffer<T> {
    fn eq(&self, other: &Self) -> bool {
        self.region == other.region
    }
}

impl<T> Eq for Buffer<T> {}

impl<T: Pod> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, len, memory) = (type_name::<T>(), self.len(), self.memory());
        write!(f, "Buffer([{name}; {len}] in {memory:?} memory)")
    }
}
