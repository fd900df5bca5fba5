//! Modules, in which kernels and variables are found.

use std::fmt;
use std::sync::Arc;

use bytemuck::Pod;

use super::{Args, Buffer, Device, Kernel};
use crate::device::DeviceInner;
use crate::error::Result;
use crate::module::{ModuleInner, Object};

/// Kernels that [`Device::module`] has built. They run on any device, and are built for another one at
/// their first launch there.
///
/// ```
/// # futures::executor::block_on(async {
/// # let device = async_ze::Device::best()?;
/// let module = device.module(std::fs::read("kernels/saxpy.spv").unwrap()).await?;
/// for name in module.kernel_names() {
///     println!("{name} is built for {}", module.device().info().name());
/// }
/// # Ok::<(), async_ze::Error>(()) }).unwrap();
/// ```
#[doc(alias("CUmodule", "kernel_bundle", "program"))]
#[derive(Clone)]
pub struct Module {
    pub(super) inner: Arc<ModuleInner>,
}

impl Module {
    /// Binds a kernel to the types of its arguments. This blocks briefly.
    ///
    /// ```
    /// # use async_ze::*;
    /// # futures::executor::block_on(async {
    /// # let device = async_ze::Device::best()?;
    /// # let module = device.module(std::fs::read("kernels/saxpy.spv").unwrap()).await?;
    /// // SAFETY: saxpy reads x[i] and updates y[i]; `only_if` keeps every i inside both.
    /// let saxpy: Kernel<(f32, In<f32>, InOut<f32>)> = unsafe { module.kernel("saxpy")? }
    ///     .only_if(|launch| launch.end() <= launch.len(1).min(launch.len(2)));
    /// assert_eq!(saxpy.name(), "saxpy");
    /// # Ok::<(), async_ze::Error>(()) }).unwrap();
    /// ```
    ///
    /// # Errors
    ///
    /// `InvalidArgument` if there is no such kernel, or the number, sizes, address spaces or element
    /// types of `A` are not those of its parameters. `Unsupported` if the kernel needs what the
    /// module's own device lacks, such as double precision or a newer version of SPIR-V.
    ///
    /// # Safety
    ///
    /// In every launch that its [`only_if`](Kernel::only_if) checks admit, the kernel must:
    ///
    /// - stay inside its arguments, its own variables, and the buffers that are declared with
    ///   [`reading`](Kernel::reading) or [`updating`](Kernel::updating);
    /// - write no [`In`](crate::In), and no buffer that is declared only with `reading`;
    /// - write all of each [`Out`](crate::Out).
    #[doc(alias("cuModuleGetFunction", "get_kernel", "urKernelCreate"))]
    pub unsafe fn kernel<A: Args>(&self, name: &str) -> Result<Kernel<A>> {
        let bound = self.inner.bind(name, &A::expected())?;
        Ok(Kernel::new(bound, &self.inner.home))
    }

    /// The names of the kernels, including any that the device cannot run.
    #[doc(alias = "get_kernel_ids")]
    pub fn kernel_names(&self) -> impl Iterator<Item = &str> {
        self.inner.kernel_names()
    }

    /// A program-scope variable in global memory, as a buffer.
    ///
    /// Every launch of the module's kernels is ordered as if it updated the variable. A failure passes
    /// through the variable only from and to the kernels that use it.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let device = async_ze::Device::best()?;
    /// # let queue = device.queue()?;
    /// # let spirv = std::fs::read("tests/runtime/kernels/variables.spv").unwrap();
    /// // global uint hits = 1;
    /// let module = device.module(spirv).await?;
    /// assert_eq!(queue.read(&module.variable::<u32>("hits")?).await?, [1]);
    /// # Ok::<(), async_ze::Error>(()) }).unwrap();
    /// ```
    ///
    /// # Errors
    ///
    /// `InvalidArgument` if there is no such variable, or it is not a whole number of `T`;
    /// `Unsupported` if the module's own device lacks its type.
    #[doc(alias("cuModuleGetGlobal", "cudaGetSymbolAddress"))]
    #[doc(alias = "device_global")]
    pub fn variable<T: Pod>(&self, name: &str) -> Result<Buffer<T>> {
        Buffer::over(self.inner.variable(name)?)
            .map_err(|error| error.during(format_args!("variable {name:?}")))
    }

    /// What the compiler wrote while it built the module for the module's own device.
    #[doc(alias = "nvrtcGetProgramLog")]
    pub fn log(&self) -> &str {
        &self.inner.log
    }

    /// The machine code for the module's own device, which [`Device::module_from_native`] loads.
    ///
    /// ```
    /// # use async_ze::*;
    /// # futures::executor::block_on(async {
    /// # let device = async_ze::Device::best()?;
    /// # let module = device.module(std::fs::read("kernels/saxpy.spv").unwrap()).await?;
    /// let binary = module.native_binary().await?;
    /// // SAFETY: the driver has just made the binary.
    /// let loaded = unsafe { device.module_from_native(binary, ModuleOptions::new()) }.await?;
    /// assert!(loaded.kernel_names().eq(module.kernel_names()));
    /// # Ok::<(), async_ze::Error>(()) }).unwrap();
    /// ```
    ///
    /// # Errors
    ///
    /// `Unsupported` if the module has several objects that the driver could only link dynamically.
    #[doc(alias = "nvrtcGetCUBIN")]
    pub fn native_binary(&self) -> impl Future<Output = Result<Vec<u8>>> + Send + use<> {
        let module = self.inner.clone();
        self.inner
            .home
            .run(async move { module.program.build(&module.home)?.native_binary() })
    }

    /// The module's own device, on which it was first built.
    pub fn device(&self) -> Device {
        Device::of(&self.inner.home)
    }

    /// Builds objects into one module. Only for the pool.
    pub(super) async fn link(home: &Arc<DeviceInner>, objects: &[Object]) -> Result<Self> {
        let inner = ModuleInner::build(home, || ModuleInner::link(home, objects)).await?;
        Ok(Self { inner })
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Module")
            .field(&self.kernel_names().collect::<Vec<_>>())
            .finish()
    }
}
