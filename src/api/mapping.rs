//! The guards through which the host reads and changes a buffer.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use bytemuck::Pod;
use futures_util::TryFutureExt;

use crate::error::Result;
use crate::memory::{HostAccess, Region};
use crate::sched::Access;

/// A buffer's elements, lent to the host to read by [`Buffer::map`](crate::Buffer::map).
///
/// ```
/// # use async_ze::*;
/// # futures::executor::block_on(async {
/// # let device = async_ze::Device::best()?;
/// # let queue = device.queue()?;
/// let buffer = device.alloc::<u32>(2).await?;
/// let guard = buffer.map().await?;
/// assert_eq!(*guard, [0, 0]);
/// assert_eq!(queue.fill(&buffer, 1).await.unwrap_err().kind(), ErrorKind::Busy);
/// # Ok::<(), async_ze::Error>(()) }).unwrap();
/// ```
///
/// The elements can't be kept past the guard:
///
/// ```compile_fail,E0505
/// fn keep(guard: async_ze::Mapped<u32>) -> u32 {
///     let elements: &[u32] = &guard;
///     drop(guard);
///     elements[0]
/// }
/// ```
#[doc(alias = "host_accessor")]
pub struct Mapped<T> {
    claim: HostAccess,
    element: PhantomData<fn() -> T>,
}

/// A buffer's elements, lent to the host to change by [`Buffer::map_mut`](crate::Buffer::map_mut).
///
/// ```
/// # use async_ze::{Device, Memory};
/// # futures::executor::block_on(async {
/// let device = Device::best()?;
/// let buffer = device.alloc_in::<u16>(Memory::Host, 3).await?;
/// buffer.map_mut().await?[1] = 7;
/// assert_eq!(device.queue()?.read(&buffer).await?, [0, 7, 0]);
/// # Ok::<(), async_ze::Error>(()) }).unwrap();
/// ```
pub struct MappedMut<T>(Mapped<T>);

impl<T: Pod> Mapped<T> {
    pub(super) fn new(
        region: &Region,
        access: Access,
    ) -> impl Future<Output = Result<Self>> + Send + use<T> {
        let element = PhantomData;
        HostAccess::for_host(region, access).map_ok(move |claim| Self { claim, element })
    }
}

impl<T: Pod> MappedMut<T> {
    pub(super) fn new(region: &Region) -> impl Future<Output = Result<Self>> + Send + use<T> {
        Mapped::new(region, Access::Update).map_ok(Self)
    }
}

impl<T: Pod> Deref for Mapped<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the claim keeps the bytes alive, initialised and host-visible, and keeps out every
        // other writer. Any bytes are a `Pod`.
        unsafe { self.claim.elements().as_ref() }
    }
}

impl<T: Pod> Deref for MappedMut<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T: Pod> DerefMut for MappedMut<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as for `Mapped`, and this claim keeps out every reader too.
        unsafe { self.0.claim.elements().as_mut() }
    }
}

impl<T: Pod> AsRef<[T]> for Mapped<T> {
    fn as_ref(&self) -> &[T] {
        self
    }
}

impl<T: Pod> AsRef<[T]> for MappedMut<T> {
    fn as_ref(&self) -> &[T] {
        self
    }
}

impl<T: Pod> AsMut<[T]> for MappedMut<T> {
    fn as_mut(&mut self) -> &mut [T] {
        self
    }
}

impl<T: Pod + fmt::Debug> fmt::Debug for Mapped<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

impl<T: Pod + fmt::Debug> fmt::Debug for MappedMut<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
