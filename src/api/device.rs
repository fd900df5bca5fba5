//! Devices, which make everything else.

use std::fmt;
use std::sync::Arc;

use bytemuck::Pod;

use super::{
    Buffer, CheckedModule, Image, Module, Platform, Queue, QueueOptions, Recorder, Sampler,
};
use crate::device::DeviceInner;
use crate::discovery::{Physical, select};
use crate::error::Result;
use crate::info::DeviceInfo;
use crate::module::{ModuleInner, ModuleOptions, Object, copying};
use crate::pixels::{ImageDesc, ImageFormat, ImageShape, SamplerOptions};
use crate::rt;
use crate::settings::{self, Settings};
use crate::ze::Memory;

/// A GPU or processor, which makes queues, buffers, images and modules.
///
/// All handles that are opened for one device share a context, until that context is
/// [lost](Self::is_lost). Buffers, images, kernels and events of one device work on any other.
///
/// ```
/// # use async_ze::*;
/// # futures::executor::block_on(async {
/// let device = Device::best()?;
/// let (queue, buffer) = (device.queue()?, device.alloc::<u8>(2).await?);
/// assert_eq!(queue.read(&buffer).await?, [0, 0]);
/// # Ok::<(), async_ze::Error>(()) }).unwrap();
/// ```
#[doc(alias("CUdevice", "CudaContext"))]
#[derive(Clone)]
pub struct Device {
    pub(super) inner: Arc<DeviceInner>,
}

impl Device {
    /// Opens the device that `ASYNC_ZE_DEVICE` names. Without that variable it opens a GPU, discrete
    /// ones first, or else the processor. This blocks while the device is opened.
    ///
    /// ```
    /// # use async_ze::*;
    /// let device = Device::best()?;
    /// println!("running on {}", device.info().name());
    /// # Ok::<(), async_ze::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`select`](Self::select).
    #[doc(alias = "default_selector_v")]
    pub fn best() -> Result<Self> {
        match &Settings::get()?.device {
            Some(name) => Self::select(name).map_err(|error| error.during(settings::DEVICE)),
            None => Self::open(select::best()?),
        }
    }

    /// Opens every device of every platform, each once. This blocks while they are opened.
    ///
    /// ```
    /// # use async_ze::*;
    /// for each in Device::all()? {
    ///     println!("{}: {}", each.platform().kind(), each.info().name());
    /// }
    /// # Ok::<(), async_ze::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If a driver fails, or one of the `ASYNC_ZE_*` variables has a wrong value.
    #[doc(alias("get_devices", "urDeviceGet"))]
    pub fn all() -> Result<Vec<Self>> {
        select::all()?.into_iter().map(Self::open).collect()
    }

    /// Opens a device by name: `cpu`, `cuda`, `level_zero` (a device of the system's loader) or `gpu`,
    /// with an optional `:index`. Case and spaces don't matter. This blocks while the device is opened.
    ///
    /// ```
    /// # use async_ze::*;
    /// assert_eq!(Device::select("cpu")?.info().kind(), DeviceKind::Cpu);
    /// assert_eq!(Device::select("gpu:99").unwrap_err().kind(), ErrorKind::NoDevice);
    /// # Ok::<(), async_ze::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// `NoDevice`, with a list of the devices and the reason for each kind that is missing.
    #[doc(alias("cudaSetDevice", "cuDeviceGet", "gpu_selector_v"))]
    #[doc(alias = "cpu_selector_v")]
    pub fn select(name: &str) -> Result<Self> {
        Self::open(select::named(name)?)
    }

    /// How many GPUs there are to [`select`](Self::select) as `gpu:index`. This opens none of
    /// them, and blocks while their drivers start.
    ///
    /// # Errors
    ///
    /// As for [`all`](Self::all).
    #[doc(alias("cudaGetDeviceCount", "cuDeviceGetCount"))]
    pub fn gpu_count() -> Result<usize> {
        Ok(select::gpus()?.len())
    }

    /// What the device is and what it can do.
    #[doc(alias("cudaGetDeviceProperties", "cuDeviceGetAttribute"))]
    #[doc(alias = "get_info")]
    pub fn info(&self) -> &DeviceInfo {
        self.inner.info()
    }

    /// How many bytes of the device's memory can still be allocated, or `None` if its driver cannot
    /// tell. Memory that the runtime or the driver keeps for reuse counts as taken;
    /// [`trim`](Self::trim) gives back the runtime's. This blocks briefly.
    ///
    /// ```
    /// let device = async_ze::Device::best()?;
    /// if let Some(free) = device.free_memory()? {
    ///     println!("{free} of {} bytes are free", device.info().memory().total());
    /// }
    /// # Ok::<(), async_ze::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the device is lost, or the driver fails.
    #[doc(alias("cudaMemGetInfo", "cuMemGetInfo"))]
    pub fn free_memory(&self) -> Result<Option<u64>> {
        self.inner.check()?;
        self.inner.ze.free_memory()
    }

    /// The driver that the device belongs to.
    #[doc(alias = "get_platform")]
    pub fn platform(&self) -> Platform {
        Platform {
            inner: self.inner.platform(),
        }
    }

    /// Opens the device's tiles, if it has several. This blocks while they are opened.
    ///
    /// # Errors
    ///
    /// If the driver fails.
    #[doc(alias = "create_sub_devices")]
    pub fn sub_devices(&self) -> Result<Vec<Self>> {
        self.inner.check()?;
        // SAFETY: the driver has just listed the handles.
        let open = |&raw| Self::open(unsafe { Physical::of(self.inner.platform(), raw) }?);
        self.inner.ze.sub_devices.iter().map(open).collect()
    }

    /// Whether data comes from `peer` to this device directly, and not through host memory.
    #[doc(alias("cudaDeviceCanAccessPeer", "ext_oneapi_can_access_peer"))]
    pub fn can_access_peer(&self, peer: &Self) -> bool {
        self.inner.ze.can_access(&peer.inner.ze)
    }

    /// Whether this device's commands wait for those of `other` without the host's help. That is so
    /// within one [`Context`](crate::Context).
    pub fn synchronizes_with(&self, other: &Self) -> bool {
        self.inner.shares_context(&other.inner)
    }

    /// Whether the device's context is lost, so that nothing can run in it any more.
    ///
    /// Opening the device again gives a new context if the driver has recovered. Neither Intel's driver
    /// nor NVIDIA's recovers after a GPU has hung or faulted, so then opening fails until the process
    /// is restarted.
    pub fn is_lost(&self) -> bool {
        self.inner.check().is_err()
    }

    /// Makes a new queue with the default options. This blocks briefly.
    ///
    /// ```
    /// # let device = async_ze::Device::best()?;
    /// let (uploads, kernels) = (device.queue()?, device.queue()?);
    /// assert_ne!(uploads, kernels);
    /// # Ok::<(), async_ze::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the driver fails.
    #[doc(alias("cudaStreamCreate", "cuStreamCreate", "urQueueCreate"))]
    pub fn queue(&self) -> Result<Queue> {
        self.queue_with(QueueOptions::new())
    }

    /// Makes a new queue with these options. This blocks briefly.
    ///
    /// # Errors
    ///
    /// `Unsupported` if the device has no such engine, and `InvalidArgument` for a wrong index.
    #[doc(alias = "cudaStreamCreateWithPriority")]
    pub fn queue_with(&self, options: QueueOptions) -> Result<Queue> {
        let create = || Queue::create(&self.inner, options.clone());
        rt::block_on(self.inner.allocator.making_room(create))
    }

    /// Allocates `len` zeros in the device's memory.
    ///
    /// ```
    /// # use async_ze::*;
    /// # futures::executor::block_on(async {
    /// # let device = async_ze::Device::best()?;
    /// let buffer = device.alloc::<f32>(1024).await?;
    /// assert_eq!((buffer.len(), buffer.memory()), (1024, Memory::Device));
    /// # Ok::<(), async_ze::Error>(()) }).unwrap();
    /// ```
    ///
    /// # Errors
    ///
    /// `OutOfMemory`, after the memory that was kept for reuse has been given back.
    #[doc(alias("cudaMalloc", "cuMemAlloc", "malloc_device"))]
    pub fn alloc<T: Pod>(
        &self,
        len: usize,
    ) -> impl Future<Output = Result<Buffer<T>>> + Send + use<T> {
        self.alloc_in(Memory::Device, len)
    }

    /// Allocates `len` zeros in the given kind of memory.
    ///
    /// ```
    /// # use async_ze::*;
    /// # futures::executor::block_on(async {
    /// # let device = async_ze::Device::best()?;
    /// let pinned = device.alloc_in::<u8>(Memory::Host, 2).await?;
    /// assert_eq!(*pinned.map().await?, [0, 0]);
    /// # Ok::<(), async_ze::Error>(()) }).unwrap();
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`alloc`](Self::alloc), and `Unsupported` if the device has no such memory.
    #[doc(alias("cudaMallocHost", "cudaHostAlloc", "cudaMallocManaged"))]
    #[doc(alias("malloc_host", "malloc_shared"))]
    pub fn alloc_in<T: Pod>(
        &self,
        memory: Memory,
        len: usize,
    ) -> impl Future<Output = Result<Buffer<T>>> + Send + use<T> {
        self.alloc_aligned(memory, len, 1)
    }

    /// Allocates `len` zeros at an address that is a multiple of `align` bytes. Every allocation is
    /// aligned to at least 256 bytes.
    ///
    /// # Errors
    ///
    /// As for [`alloc_in`](Self::alloc_in), and `InvalidArgument` unless `align` is a power of two
    /// up to 2 MiB.
    #[doc(alias = "aligned_alloc_device")]
    pub fn alloc_aligned<T: Pod>(
        &self,
        memory: Memory,
        len: usize,
        align: usize,
    ) -> impl Future<Output = Result<Buffer<T>>> + Send + use<T> {
        Buffer::allocate(self.inner.clone(), (memory, len, align), None)
    }

    /// Gives the memory that is kept for reuse back to the driver, once no command uses it.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let device = async_ze::Device::best()?;
    /// drop(device.alloc::<u8>(1 << 20).await?);
    /// device.trim().await;
    /// # Ok::<(), async_ze::Error>(()) }).unwrap();
    /// ```
    #[doc(alias = "cudaMemPoolTrimTo")]
    pub fn trim(&self) -> impl Future<Output = ()> + Send + use<> {
        let allocator = self.inner.allocator.clone();
        let trimmed = self.inner.platform().run(async move {
            allocator.cache.trim().await;
            Ok(())
        });
        async { _ = trimmed.await }
    }

    /// Allocates an image whose bytes are zero. [`Image`] has an example.
    ///
    /// # Errors
    ///
    /// `Unsupported` without [`Feature::Images`](crate::Feature::Images) or past the
    /// [limits](DeviceInfo::images), `InvalidArgument` for an empty shape, and `OutOfMemory`.
    #[doc(alias("cudaMallocArray", "cudaMalloc3DArray"))]
    pub fn image(
        &self,
        shape: ImageShape,
        format: ImageFormat,
    ) -> impl Future<Output = Result<Image>> + Send + use<> {
        Image::allocate(self.inner.clone(), ImageDesc { shape, format })
    }

    /// Makes a sampler, for kernels that read images.
    ///
    /// # Errors
    ///
    /// `Unsupported` without [`Feature::Images`](crate::Feature::Images), and `InvalidArgument` if
    /// the sampler is to repeat without normalised coordinates.
    #[doc(alias = "cudaCreateTextureObject")]
    pub fn sampler(
        &self,
        options: SamplerOptions,
    ) -> impl Future<Output = Result<Sampler>> + Send + use<> {
        Sampler::create(&self.inner, options)
    }

    /// Builds a module from SPIR-V, with checks that make its kernels safe to bind. [`CheckedModule`]
    /// has an example.
    ///
    /// # Errors
    ///
    /// As for [`module`](Self::module), and `Unsupported` if none of the kernels can be checked. If
    /// some can, the error comes when another one is bound.
    pub fn checked_module<B: AsRef<[u8]> + Send + 'static>(
        &self,
        spirv: B,
    ) -> impl Future<Output = Result<CheckedModule>> + Send + use<B> {
        self.checked_module_with(spirv, ModuleOptions::new())
    }

    /// Builds a checked module from SPIR-V, with compiler flags or specialisation constants.
    ///
    /// # Errors
    ///
    /// As for [`checked_module`](Self::checked_module) and [`module_with`](Self::module_with), and
    /// `Unsupported` for a flag that is not known to leave the checks alone.
    pub fn checked_module_with<B: AsRef<[u8]> + Send + 'static>(
        &self,
        spirv: B,
        options: ModuleOptions,
    ) -> impl Future<Output = Result<CheckedModule>> + Send + use<B> {
        let (device, object) = (self.inner.clone(), Object::reading(spirv, options));
        (self.inner).run(async move { CheckedModule::link(&device, &[object()?]).await })
    }

    /// Builds one checked module from several objects, which [`compile`](Self::compile) makes.
    ///
    /// # Errors
    ///
    /// As for [`checked_module_with`](Self::checked_module_with), and `Build` names an import that
    /// several objects export. A kernel that needs an import which none exports can't be checked.
    pub fn checked_link(
        &self,
        objects: &[&Object],
    ) -> impl Future<Output = Result<CheckedModule>> + Send + use<> {
        let objects: Vec<_> = objects.iter().copied().cloned().collect();
        let device = self.inner.clone();
        (self.inner).run(async move { CheckedModule::link(&device, &objects).await })
    }

    /// Builds a module from SPIR-V as it is. Binding its kernels is `unsafe`.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let device = async_ze::Device::best()?;
    /// let module = device.module(std::fs::read("kernels/saxpy.spv").unwrap()).await?;
    /// assert!(module.kernel_names().eq(["saxpy"]));
    /// # Ok::<(), async_ze::Error>(()) }).unwrap();
    /// ```
    ///
    /// # Errors
    ///
    /// `Build` if the bytes are not a module of kernels, or don't compile; see
    /// [`Error::build_log`](crate::Error::build_log). `Unsupported` if the device can run none of the
    /// kernels. If it can run some, the error comes when another one is bound.
    #[doc(alias("cuModuleLoadData", "urProgramBuild"))]
    pub fn module<B: AsRef<[u8]> + Send + 'static>(
        &self,
        spirv: B,
    ) -> impl Future<Output = Result<Module>> + Send + use<B> {
        self.module_with(spirv, ModuleOptions::new())
    }

    /// Builds a module from SPIR-V, with compiler flags or specialisation constants.
    ///
    /// # Errors
    ///
    /// As for [`module`](Self::module), and `InvalidArgument` for a constant that the module lacks
    /// or that has another width.
    #[doc(alias = "cuModuleLoadDataEx")]
    pub fn module_with<B: AsRef<[u8]> + Send + 'static>(
        &self,
        spirv: B,
        options: ModuleOptions,
    ) -> impl Future<Output = Result<Module>> + Send + use<B> {
        let (device, object) = (self.inner.clone(), Object::reading(spirv, options));
        self.inner
            .run(async move { Module::link(&device, &[object()?]).await })
    }

    /// Reads and checks SPIR-V that may import from other objects, for a later [`link`](Self::link).
    /// Machine code is generated only by the link. [`Object`] has an example.
    ///
    /// # Errors
    ///
    /// As for [`module_with`](Self::module_with).
    #[doc(alias = "urProgramCompile")]
    pub fn compile<B: AsRef<[u8]> + Send + 'static>(
        &self,
        spirv: B,
        options: ModuleOptions,
    ) -> impl Future<Output = Result<Object>> + Send + use<B> {
        let object = Object::reading(spirv, options);
        self.inner.run(async { object() })
    }

    /// Builds one module from several objects.
    ///
    /// # Errors
    ///
    /// As for [`module`](Self::module); `Build` names an import that no object or several export.
    #[doc(alias("cuLinkComplete", "urProgramLink"))]
    pub fn link(&self, objects: &[&Object]) -> impl Future<Output = Result<Module>> + Send + use<> {
        let objects: Vec<_> = objects.iter().copied().cloned().collect();
        let device = self.inner.clone();
        (self.inner).run(async move { Module::link(&device, &objects).await })
    }

    /// Loads a [native binary](Module::native_binary). A binary has no signatures, so only the number
    /// of a kernel's arguments is checked, and the runtime does not know its variables.
    ///
    /// # Errors
    ///
    /// `Build` if the driver rejects the binary, as it may after an upgrade. Build from SPIR-V then.
    ///
    /// # Safety
    ///
    /// The bytes must come from a source that you trust. They are machine code, which loading may run.
    #[doc(alias("cuModuleLoadFatBinary", "urProgramCreateWithBinary"))]
    pub unsafe fn module_from_native<B: AsRef<[u8]> + Send + 'static>(
        &self,
        binary: B,
        options: ModuleOptions,
    ) -> impl Future<Output = Result<Module>> + Send + use<B> {
        let (device, binary) = (self.inner.clone(), copying(binary));
        self.inner.run(async move {
            let binary = binary()?;
            let load = || ModuleInner::load(&device, binary.clone(), &options);
            let inner = ModuleInner::build(&device, load).await?;
            Ok(Module { inner })
        })
    }

    /// Starts recording a command buffer. [`Recorder`] has an example.
    #[doc(alias("cudaGraphCreate", "cudaStreamBeginCapture"))]
    #[doc(alias = "begin_recording")]
    pub fn record(&self) -> Recorder {
        Recorder::new(&self.inner)
    }

    pub(super) fn of(inner: &Arc<DeviceInner>) -> Self {
        let inner = inner.clone();
        Self { inner }
    }

    pub(super) fn open(physical: &Physical) -> Result<Self> {
        physical.open().map(|inner| Self { inner })
    }
}

#[cfg(test)]
impl Device {
    pub(crate) fn failpoints(&self) -> &crate::panics::Failpoints {
        &self.inner.context.health.failpoints
    }
}

/// Handles are equal if they are of one device in one context.
impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        self.inner.id == other.inner.id
    }
}

impl Eq for Device {}

impl std::hash::Hash for Device {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.inner.id.hash(state);
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Device").field(&self.info().name()).finish()
    }
}
