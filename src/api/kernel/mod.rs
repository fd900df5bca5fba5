//! Kernels, bound to the types of their arguments.

mod args;

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

pub use args::{Args, In, InOut, Local, Out, Param};
use bytemuck::Pod;

use super::Buffer;
use crate::command::{BoundKernel, Grid, LaunchView};
use crate::device::DeviceInner;
use crate::error::Result;
use crate::info::KernelInfo;
use crate::memory::UserRef;
use crate::program::DeviceKernel;
use crate::rt::UserData;
use crate::sched::Access;

/// A kernel whose arguments are the tuple `A`, made by [`Module::kernel`](crate::Module::kernel).
///
/// Any number of threads can launch it at once, on any queues and devices.
pub struct Kernel<A> {
    pub(super) bound: Arc<BoundKernel>,
    home: Arc<DeviceInner>,
    /// Of the buffers that it reaches by address.
    owners: Vec<UserRef>,
    arguments: PhantomData<fn(A)>,
}

impl<A: Args> Kernel<A> {
    /// Adds a check of the grid, scalars and lengths to every launch, recording and update. One
    /// that it refuses fails with `InvalidArgument`. It runs on the caller's thread, and is not
    /// asked about an empty grid.
    #[must_use]
    pub fn only_if(
        mut self,
        admits: impl Fn(&LaunchView<'_>) -> bool + Send + Sync + 'static,
    ) -> Self {
        let admits = UserData::new(admits);
        Arc::make_mut(&mut self.bound)
            .checks
            .push(Arc::new(move |launch| admits.get()(launch)));
        self
    }

    /// Declares that it also reads `buffer`, by a stored [address](Buffer::device_address). The
    /// kernel keeps the buffer alive, and then runs only on the buffer's own device.
    #[must_use]
    pub fn reading<T: Pod>(self, buffer: &Buffer<T>) -> Self {
        self.reaching(buffer, Access::Read)
    }

    /// Like [`reading`](Self::reading), for a buffer that it may write too.
    #[must_use]
    pub fn updating<T: Pod>(self, buffer: &Buffer<T>) -> Self {
        self.reaching(buffer, Access::Update)
    }

    /// Its name in the module.
    pub fn name(&self) -> &str {
        self.bound
            .function
            .name
            .to_str()
            .expect("it was made from a `str`")
    }

    /// Its properties on the module's own device.
    pub fn info(&self) -> KernelInfo {
        self.binding().info
    }

    /// The group that a launch on the module's own device has, if `grid` names none. This blocks
    /// briefly.
    ///
    /// # Errors
    ///
    /// If the driver fails.
    pub fn suggested_group(&self, grid: impl Into<Grid>) -> Result<[usize; 3]> {
        self.home.check()?;
        if let Some(required) = self.info().required_group {
            return Ok(required.map(|size| size as usize));
        }
        grid.into().suggested_group(|size| {
            let probe = self.binding().probe.lock();
            // SAFETY: the lock keeps the handle exclusive and alive.
            unsafe { probe.handle() }.suggest_group(size)
        })
    }

    fn reaching<T: Pod>(mut self, buffer: &Buffer<T>, access: Access) -> Self {
        Arc::make_mut(&mut self.bound)
            .reaches
            .push((buffer.region.clone(), access));
        self.owners.push(buffer.user_ref.clone());
        self
    }

    pub(super) fn binding(&self) -> &DeviceKernel {
        self.bound
            .function
            .binding(&self.home)
            .expect("a kernel is bound on its own device")
    }

    pub(super) fn new(bound: BoundKernel, home: &Arc<DeviceInner>) -> Self {
        Self {
            bound: Arc::new(bound),
            home: home.clone(),
            owners: Vec::new(),
            arguments: PhantomData,
        }
    }
}

impl<A> Clone for Kernel<A> {
    fn clone(&self) -> Self {
        Self {
            bound: self.bound.clone(),
            home: self.home.clone(),
            owners: self.owners.clone(),
            arguments: PhantomData,
        }
    }
}

impl<A> fmt::Debug for Kernel<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Kernel")
            .field(&self.bound.function.name)
            .finish()
    }
}
