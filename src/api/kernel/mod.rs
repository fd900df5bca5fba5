//! Kernels, bound to the types of their arguments.

mod args;

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

pub(super) use args::sealed::Args as SealedArgs;
pub use args::{Args, In, InOut, Local, Out, Param};
use bytemuck::Pod;

use super::Buffer;
use crate::command::{BoundKernel, Check, Grid, LaunchView};
use crate::device::DeviceInner;
use crate::error::Result;
use crate::info::KernelInfo;
use crate::memory::UserRef;
use crate::program::{DeviceKernel, Function};
use crate::rt::UserData;
use crate::sched::Access;

/// A kernel whose arguments are the tuple `A`, made by
/// [`CheckedModule::kernel`](crate::CheckedModule::kernel) or [`Module::kernel`](crate::Module::kernel).
///
/// Any number of threads can launch it at once, on any queues and devices.
///
/// ```
/// # use async_ze::*;
/// # futures::executor::block_on(async {
/// # let device = async_ze::Device::best()?;
/// # let queue = device.queue()?;
/// # let module = device.module(std::fs::read("kernels/saxpy.spv").unwrap()).await?;
/// # let (x, y) = (device.alloc::<f32>(2).await?, device.alloc::<f32>(2).await?);
/// // SAFETY: saxpy reads x[i] and updates y[i]; `only_if` keeps every i inside both.
/// let saxpy: Kernel<(f32, In<f32>, InOut<f32>)> = unsafe { module.kernel("saxpy")? }
///     .only_if(|launch| launch.end() <= launch.len(1).min(launch.len(2)));
/// queue.write(&x, [1.0, 2.0]).detach();
/// queue.launch(&saxpy, 2, (3.0, &x, &y)).detach();
/// assert_eq!(queue.read(&y).await?, [3.0, 6.0]);
/// # Ok::<(), async_ze::Error>(()) }).unwrap();
/// ```
#[doc(alias("CUfunction", "CudaFunction"))]
pub struct Kernel<A> {
    pub(super) bound: Arc<BoundKernel>,
    home: Arc<DeviceInner>,
    /// Keeps the buffers that the kernel reaches by address from counting as dropped.
    owners: Vec<UserRef>,
    arguments: PhantomData<fn(A)>,
}

impl<A: Args> Kernel<A> {
    /// Adds a check of the grid, the scalars and the buffers' lengths to every launch, recording and
    /// update of this kernel. If `admits` returns `false`, the launch fails with `InvalidArgument`.
    ///
    /// The check runs on the thread that enqueues. It is skipped for an empty grid.
    ///
    /// ```
    /// # use async_ze::*;
    /// # futures::executor::block_on(async {
    /// # let device = async_ze::Device::best()?;
    /// # let queue = device.queue()?;
    /// # let module = device.module(std::fs::read("kernels/saxpy.spv").unwrap()).await?;
    /// # let saxpy: Kernel<(f32, In<f32>, InOut<f32>)> = unsafe { module.kernel("saxpy")? };
    /// # let (x, y) = (device.alloc::<f32>(2).await?, device.alloc::<f32>(2).await?);
    /// let checked = saxpy.only_if(|launch| launch.end() <= launch.len(1).min(launch.len(2)));
    /// let too_wide = queue.launch(&checked, x.len() + 1, (1.0, &x, &y)).await;
    /// assert_eq!(too_wide.unwrap_err().kind(), ErrorKind::InvalidArgument);
    /// # Ok::<(), async_ze::Error>(()) }).unwrap();
    /// ```
    #[must_use]
    pub fn only_if(
        mut self,
        admits: impl Fn(&LaunchView<'_>) -> bool + Send + Sync + 'static,
    ) -> Self {
        Arc::make_mut(&mut self.bound).checks.push(check_of(admits));
        self
    }

    /// Declares that the kernel reads `buffer` through an [address](Buffer::device_address), and not as
    /// a buffer argument.
    ///
    /// Every launch is then ordered as a reader of the buffer. The kernel keeps the buffer alive, and
    /// runs only on the device that the buffer was allocated on.
    ///
    /// ```
    /// # use async_ze::*;
    /// # futures::executor::block_on(async {
    /// # let device = async_ze::Device::best()?;
    /// # let module = device.module(std::fs::read("kernels/saxpy.spv").unwrap()).await?;
    /// # let saxpy: Kernel<(f32, In<f32>, InOut<f32>)> = unsafe { module.kernel("saxpy")? };
    /// let table = device.alloc::<f32>(256).await?;
    /// let kernel = saxpy.reading(&table);
    /// let address: u64 = table.device_address(); // to pass in an argument, or store in a buffer
    /// # Ok::<(), async_ze::Error>(()) }).unwrap();
    /// ```
    #[doc(alias = "urKernelSetExecInfo")]
    #[must_use]
    pub fn reading<T: Pod>(self, buffer: &Buffer<T>) -> Self {
        self.reaching(buffer, Access::Read)
    }

    /// Like [`reading`](Self::reading), for a buffer that the kernel may also write.
    #[must_use]
    pub fn updating<T: Pod>(self, buffer: &Buffer<T>) -> Self {
        self.reaching(buffer, Access::Update)
    }

    /// Lets the kernel [take its grid from a buffer](crate::Queue::launch_indirect), as a checked one can.
    ///
    /// # Safety
    ///
    /// [`only_if`](Self::only_if) sees only the largest grid of such a launch. Where it admits that, the
    /// promise of [`Module::kernel`](crate::Module::kernel) must also hold with fewer groups, except
    /// that an [`Out`](crate::Out) need not be written.
    #[must_use]
    pub unsafe fn allow_indirect(mut self) -> Self {
        Arc::make_mut(&mut self.bound).allows_indirect = true;
        self
    }

    /// The kernel's name in its module.
    pub fn name(&self) -> &str {
        let name = &self.bound.function.name;
        name.to_str().expect("it was made from a `str`")
    }

    /// The kernel's properties on the device that its module was built on.
    #[doc(alias("cudaFuncGetAttributes", "cuFuncGetAttribute"))]
    pub fn info(&self) -> KernelInfo {
        KernelInfo {
            parameters: self.bound.slots.len() as u32,
            ..self.on_home(&self.bound.function).info
        }
    }

    /// The group size that the driver picks for `grid` on the module's own device. A launch has that
    /// size unless its grid names one. This blocks briefly.
    ///
    /// ```
    /// # use async_ze::*;
    /// # futures::executor::block_on(async {
    /// # let device = async_ze::Device::best()?;
    /// # let module = device.module(std::fs::read("kernels/saxpy.spv").unwrap()).await?;
    /// # let saxpy: Kernel<(f32, In<f32>, InOut<f32>)> = unsafe { module.kernel("saxpy")? };
    /// let [width, ..] = saxpy.suggested_group(1024)?;
    /// assert_eq!(1024 % width, 0);
    /// # Ok::<(), async_ze::Error>(()) }).unwrap();
    /// ```
    ///
    /// # Errors
    ///
    /// If the driver fails.
    #[doc(alias = "cudaOccupancyMaxPotentialBlockSize")]
    pub fn suggested_group(&self, grid: impl Into<Grid>) -> Result<[usize; 3]> {
        self.home.check()?;
        if let Some(required) = self.info().required_group {
            return Ok(required.map(|size| size as usize));
        }
        grid.into().suggested_group(|size| {
            let probe = self.on_home(&self.bound.function).probe.lock();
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

    /// The kernel whose handle other Level Zero code gets.
    pub(super) fn device_kernel(&self) -> &DeviceKernel {
        self.on_home(self.bound.original.as_ref().unwrap_or(&self.bound.function))
    }

    fn on_home<'a>(&'a self, function: &'a Function) -> &'a DeviceKernel {
        let on_home = function.on_device(&self.home);
        on_home.expect("a kernel is bound on its own device")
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

/// A user's predicate as a check, which is dropped as a user's data is.
pub(super) fn check_of(admits: impl Fn(&LaunchView<'_>) -> bool + Send + Sync + 'static) -> Check {
    let admits = UserData::new(admits);
    Arc::new(move |launch| admits.get()(launch))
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
