//! Devices, which make everything else.

use std::fmt;
use std::sync::Arc;

use bytemuck::Pod;

use super::{Buffer, Image, Module, Platform, Queue, QueueOptions, Recorder, Sampler};
use crate::device::DeviceInner;
use crate::discovery::{Physical, select};
use crate::error::Result;
use crate::info::DeviceInfo;
use crate::module::{ModuleInner, ModuleOptions, Object, copying};
use crate::pixels::{ImageDesc, ImageFormat, ImageShape, SamplerOptions};
use crate::rt;
use crate::settings::{self, Settings};
use crate::ze::Memory;

/// A device in a context.
///
/// All handles that are opened for one device share its context, until that is
/// [lost](Self::is_lost). Buffers, images, kernels and events of one device work on any other.
#[derive(Clone)]
pub struct Device {
    pub(super) inner: Arc<DeviceInner>,
}

impl Device {
    /// The device that `ASYNC_ZE_DEVICE` names, else a GPU, discrete ones first, else the CPU.
    /// This blocks while it is opened.
    ///
    /// # Errors
    ///
    /// As for [`select`](Self::select).
    pub fn best() -> Result<Self> {
        match &Settings::get()?.device {
            Some(name) => Self::select(name).map_err(|error| error.during(settings::DEVICE)),
            None => Self::open(select::best()?),
        }
    }

    /// Every device of every platform, each once. This blocks while they are opened.
    ///
    /// # Errors
    ///
    /// If a driver fails, or one of the `ASYNC_ZE_*` variables has a wrong value.
    pub fn all() -> Result<Vec<Self>> {
        select::all()?.into_iter().map(Self::open).collect()
    }

    /// The device called `cpu`, `cuda`, `level_zero` (one of the system's loader) or `gpu`, with an
    /// optional `:index`. Case and spaces don't matter. This blocks while it is opened.
    ///
    /// # Errors
    ///
    /// `NoDevice`, with a list of the devices and the reason for each kind that is missing.
    pub fn select(name: &str) -> Result<Self> {
        Self::open(select::named(name)?)
    }

    /// How many GPUs there are to [`select`](Self::select) as `gpu:index`. This opens none of
    /// them, and blocks while their drivers start.
    ///
    /// # Errors
    ///
    /// As for [`all`](Self::all).
    pub fn gpu_count() -> Result<usize> {
        Ok(select::gpus()?.len())
    }

    /// What it is and what it can do.
    pub fn info(&self) -> &DeviceInfo {
        self.inner.info()
    }

    /// How many bytes of its memory can still be allocated, or `None` if its driver cannot tell.
    /// What is kept for reuse counts as taken: the runtime's until a [`trim`](Self::trim), and a
    /// driver's for as long as it keeps it. This blocks briefly.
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
    pub fn free_memory(&self) -> Result<Option<u64>> {
        self.inner.check()?;
        self.inner.ze.free_memory()
    }

    /// Its driver.
    pub fn platform(&self) -> Platform {
        Platform {
            inner: self.inner.platform(),
        }
    }

    /// Its tiles, if it has several. This blocks while they are opened.
    ///
    /// # Errors
    ///
    /// If the driver fails.
    pub fn sub_devices(&self) -> Result<Vec<Self>> {
        self.inner.check()?;
        // SAFETY: the driver has just listed the handles.
        let open = |raw| Self::open(unsafe { Physical::of(self.inner.platform(), raw) }?);
        (self.inner.ze.sub_devices.iter().copied())
            .map(open)
            .collect()
    }

    /// Whether data comes here from `peer` directly, and not through host memory.
    pub fn can_access_peer(&self, peer: &Self) -> bool {
        self.inner.ze.can_access(&peer.inner.ze)
    }

    /// Whether commands here wait for those of `other` on the device, and not through the host.
    /// They do within one [`Context`](crate::Context).
    pub fn synchronizes_with(&self, other: &Self) -> bool {
        self.inner.shares_context(&other.inner)
    }

    /// Whether its context is lost, so that nothing can run on it any more. Opening the device
    /// again gives a new context if the driver has recovered. After a GPU has hung or faulted,
    /// neither Intel's nor NVIDIA's does: opening fails until the process is restarted.
    pub fn is_lost(&self) -> bool {
        self.inner.check().is_err()
    }

    /// A new queue with the default options. This blocks briefly.
    ///
    /// # Errors
    ///
    /// If the driver fails.
    pub fn queue(&self) -> Result<Queue> {
        self.queue_with(QueueOptions::new())
    }

    /// A new queue. This blocks briefly.
    ///
    /// # Errors
    ///
    /// `Unsupported` if the device has no such engine, and `InvalidArgument` for a wrong index.
    pub fn queue_with(&self, options: QueueOptions) -> Result<Queue> {
        let create = || Queue::create(&self.inner, options.clone());
        rt::block_on(self.inner.allocator.making_room(create))
    }

    /// `len` zeros in the device's memory.
    ///
    /// # Errors
    ///
    /// `OutOfMemory`, after the memory that was kept for reuse has been given back.
    pub fn alloc<T: Pod>(
        &self,
        len: usize,
    ) -> impl Future<Output = Result<Buffer<T>>> + Send + use<T> {
        self.alloc_in(Memory::Device, len)
    }

    /// `len` zeros in the given kind of memory.
    ///
    /// # Errors
    ///
    /// As for [`alloc`](Self::alloc), and `Unsupported` if the device has no such memory.
    pub fn alloc_in<T: Pod>(
        &self,
        memory: Memory,
        len: usize,
    ) -> impl Future<Output = Result<Buffer<T>>> + Send + use<T> {
        self.alloc_aligned(memory, len, 1)
    }

    /// `len` zeros at an address that is a multiple of `align` bytes. Any buffer has at least 256.
    ///
    /// # Errors
    ///
    /// As for [`alloc_in`](Self::alloc_in), and `InvalidArgument` unless `align` is a power of two
    /// up to 2 MiB.
    pub fn alloc_aligned<T: Pod>(
        &self,
        memory: Memory,
        len: usize,
        align: usize,
    ) -> impl Future<Output = Result<Buffer<T>>> + Send + use<T> {
        Buffer::allocate(self.inner.clone(), (memory, len, align), None)
    }

    /// Gives the memory that is kept for reuse back to the driver, once no command uses it.
    pub fn trim(&self) -> impl Future<Output = ()> + Send + use<> {
        let allocator = self.inner.allocator.clone();
        let trimmed = self.inner.platform().run(async move {
            allocator.cache.trim().await;
            Ok(())
        });
        async { _ = trimmed.await }
    }

    /// An image whose bytes are zero.
    ///
    /// # Errors
    ///
    /// `Unsupported` without [`Feature::Images`](crate::Feature::Images) or past the
    /// [limits](DeviceInfo::images), `InvalidArgument` without pixels, and `OutOfMemory`.
    pub fn image(
        &self,
        shape: ImageShape,
        format: ImageFormat,
    ) -> impl Future<Output = Result<Image>> + Send + use<> {
        Image::allocate(self.inner.clone(), ImageDesc { shape, format })
    }

    /// A sampler, for kernels that read images.
    ///
    /// # Errors
    ///
    /// `Unsupported` without [`Feature::Images`](crate::Feature::Images), and `InvalidArgument` if
    /// it is to repeat without normalised coordinates.
    pub fn sampler(
        &self,
        options: SamplerOptions,
    ) -> impl Future<Output = Result<Sampler>> + Send + use<> {
        Sampler::create(&self.inner, options)
    }

    /// Builds a module from SPIR-V.
    ///
    /// # Errors
    ///
    /// `Build` if the bytes are not a module of kernels or don't compile, with the compiler's log;
    /// `Unsupported` if none of its kernels can run on the device. Where only some cannot, binding
    /// those fails.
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
    pub fn module_with<B: AsRef<[u8]> + Send + 'static>(
        &self,
        spirv: B,
        options: ModuleOptions,
    ) -> impl Future<Output = Result<Module>> + Send + use<B> {
        let (device, object) = (self.inner.clone(), Object::reading(spirv, options));
        self.inner.run(async move {
            let objects = [object()?];
            let inner =
                ModuleInner::build(&device, || ModuleInner::link(&device, &objects)).await?;
            Ok(Module { inner })
        })
    }

    /// Checks SPIR-V that may import from other objects, for a later [`link`](Self::link). As in
    /// Level Zero, code is generated only then.
    ///
    /// # Errors
    ///
    /// As for [`module_with`](Self::module_with).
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
    pub fn link(&self, objects: &[&Object]) -> impl Future<Output = Result<Module>> + Send + use<> {
        let objects: Vec<_> = objects.iter().copied().cloned().collect();
        let device = self.inner.clone();
        self.inner.run(async move {
            let inner =
                ModuleInner::build(&device, || ModuleInner::link(&device, &objects)).await?;
            Ok(Module { inner })
        })
    }

    /// Loads a [native binary](Module::native_binary). It has no signatures, so only the number of
    /// a kernel's arguments is checked, and its variables are unknown to the runtime.
    ///
    /// # Errors
    ///
    /// `Build` if the driver rejects it, as after an upgrade: build from SPIR-V again.
    ///
    /// # Safety
    ///
    /// The bytes are machine code, which loading may run. They come from a source that you trust.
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

    /// Starts recording a command buffer.
    pub fn record(&self) -> Recorder {
        Recorder::new(&self.inner)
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
