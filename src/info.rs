//! Plain descriptions of devices and kernels.

use std::fmt;

/// Declares a struct whose fields are private and have getters. `ref` fields are borrowed.
macro_rules! description {
    (
        $(#[$meta:meta])* $name:ident {
            $($(#[$doc:meta])* $field:ident: $type:ty,)*
        } $(ref { $($(#[$ref_doc:meta])* $ref_field:ident: $owned:ty => $borrowed:ty,)* })?
    ) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq, Eq, Hash)]
        pub struct $name {
            $(pub(crate) $field: $type,)*
            $($(pub(crate) $ref_field: $owned,)*)?
        }

        impl $name {
            $($(#[$doc])* pub fn $field(&self) -> $type { self.$field })*
            $($($(#[$ref_doc])* pub fn $ref_field(&self) -> &$borrowed { &self.$ref_field })*)?
        }
    };
}

description! {
    /// What a device is and what it can do.
    ///
    /// ```
    /// # let device = async_ze::Device::best()?;
    /// let info = device.info();
    /// println!("{}: {} units, {} bytes", info.name(), info.compute().units(), info.memory().total());
    /// # Ok::<(), async_ze::Error>(())
    /// ```
    #[doc(alias = "cudaDeviceProp")]
    DeviceInfo {
        /// Whether the device is a processor or a GPU.
        kind: DeviceKind,
        /// The maker's PCI id.
        vendor_id: u32,
        /// The model's PCI id.
        device_id: u32,
        /// Identifies the device across processes.
        uuid: [u8; 16],
        /// Where the device is on the PCI bus, if the driver says.
        pci_address: Option<PciAddress>,
        /// Whether the device shares the host's memory.
        is_integrated: bool,
        /// The device's index within its parent, if it is a sub-device.
        sub_device_index: Option<u32>,
        /// Half-precision arithmetic, if the device has any.
        half: Option<FloatInfo>,
        /// Single-precision arithmetic.
        single: FloatInfo,
        /// Double-precision arithmetic, if the device has any.
        double: Option<FloatInfo>,
        /// The limits of images, if the device has any.
        images: Option<ImageLimits>,
        /// The clock that profiling reads.
        timer: TimerInfo,
    } ref {
        /// The model's name.
        name: String => str,
        /// The limits of kernels.
        compute: ComputeInfo => ComputeInfo,
        /// The device's memory.
        memory: MemoryInfo => MemoryInfo,
        /// The device's groups of engines.
        queue_groups: Vec<QueueGroup> => [QueueGroup],
        /// The optional features that the device has.
        features: Vec<Feature> => [Feature],
        /// The driver's extensions.
        extensions: Vec<Extension> => [Extension],
    }
}

impl DeviceInfo {
    /// Whether the device has an optional feature.
    #[doc(alias = "has")]
    pub fn supports(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    pub(crate) fn require(&self, feature: Feature) -> crate::Result<()> {
        if self.supports(feature) {
            return Ok(());
        }
        Err(crate::Error::unsupported(format_args!(
            "{} does not support {feature}",
            self.name
        )))
    }
}

/// The class of a device.
///
/// ```
/// # use async_ze::*;
/// assert_eq!(Device::select("cpu")?.info().kind(), DeviceKind::Cpu);
/// # Ok::<(), async_ze::Error>(())
/// ```
#[doc(alias = "device_type")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DeviceKind {
    /// The host's processor.
    Cpu,
    /// A GPU.
    Gpu,
    /// Any other accelerator.
    Other,
}

/// Something that not every device can do. Using a missing feature is an `Unsupported` error, except
/// for those that only make things faster.
///
/// ```
/// # use async_ze::*;
/// # let device = async_ze::Device::best()?;
/// let file = if device.info().supports(Feature::Double) { "double.spv" } else { "float.spv" };
/// # Ok::<(), async_ze::Error>(())
/// ```
#[doc(alias = "aspect")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Feature {
    /// Kernels that compute in half precision.
    Half,
    /// Kernels that compute in double precision.
    Double,
    /// Atomics on 64-bit integers.
    Int64Atomics,
    /// Images and samplers.
    Images,
    /// Grids with an offset.
    GlobalOffset,
    /// [`Memory::Shared`](crate::Memory::Shared).
    SharedMemory,
    /// Buffers larger than [`MemoryInfo::max_allocation`].
    LargeAllocations,
    /// Queues on [`Engine::Copy`](crate::Engine::Copy).
    CopyEngine,
    /// Updating a command buffer's arguments without recording it again. This only saves time.
    MutableArguments,
    /// Replaying a command buffer with one driver call. This only saves time.
    ListReplay,
}

impl fmt::Display for Feature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Half => "half precision",
            Self::Double => "double precision",
            Self::Int64Atomics => "64-bit atomics",
            Self::Images => "images",
            Self::GlobalOffset => "global offsets",
            Self::SharedMemory => "shared memory",
            Self::LargeAllocations => "buffers above its allocation limit",
            Self::CopyEngine => "queues on a copy engine",
            Self::MutableArguments => "mutable kernel arguments",
            Self::ListReplay => "replaying closed lists",
        })
    }
}

description! {
    /// A device's limits for kernels.
    ///
    /// ```
    /// # use async_ze::*;
    /// # let device = async_ze::Device::best()?;
    /// let group = device.info().compute().max_group_items().min(256) as usize;
    /// let grid = Grid::new(group * 8).group(group);
    /// # Ok::<(), async_ze::Error>(())
    /// ```
    ComputeInfo {
        /// The number of execution units, multiprocessors or cores.
        units: u32,
        /// The hardware threads of one unit.
        threads_per_unit: u32,
        /// The lanes of one hardware thread.
        simd_width: u32,
        /// The clock rate in MHz.
        clock_mhz: u32,
        /// The most work-items in a group.
        max_group_items: u32,
        /// The largest group, in each dimension.
        max_group_size: [u32; 3],
        /// The most groups in a grid, in each dimension.
        max_group_count: [u32; 3],
        /// The bytes of local memory that a group can have.
        local_memory: u32,
        /// The most bytes that a kernel's arguments can take.
        max_argument_bytes: u32,
        /// The bytes that one launch can print.
        printf_bytes: u32,
        /// The newest SPIR-V that the driver takes, as major and minor version.
        spirv_version: (u16, u16),
    } ref {
        /// The sub-group sizes that kernels can have.
        sub_group_sizes: Vec<u32> => [u32],
    }
}

description! {
    /// A device's memory.
    ///
    /// ```
    /// # let device = async_ze::Device::best()?;
    /// let memory = device.info().memory();
    /// println!("{} bytes, at most {} at once", memory.total(), memory.max_allocation());
    /// # Ok::<(), async_ze::Error>(())
    /// ```
    MemoryInfo {
        /// The size in bytes.
        total: u64,
        /// The largest ordinary allocation, in bytes. See [`Feature::LargeAllocations`].
        max_allocation: u64,
        /// The clock rate in MHz, or zero if the driver doesn't say.
        clock_mhz: u32,
        /// The width of the bus in bits, or zero if the driver doesn't say.
        bus_width: u32,
        /// Whether the memory corrects errors.
        has_ecc: bool,
        /// Whether host and device can use different parts of one shared allocation at once.
        has_concurrent_sharing: bool,
    } ref {
        /// The sizes of the device's caches, in bytes.
        caches: Vec<usize> => [usize],
    }
}

description! {
    /// What a floating-point type can do.
    ///
    /// ```
    /// # let device = async_ze::Device::best()?;
    /// let has_fast_doubles = device.info().double().is_some_and(|double| !double.is_emulated());
    /// # Ok::<(), async_ze::Error>(())
    /// ```
    #[derive(Copy)]
    FloatInfo {
        /// Whether subnormal numbers are kept.
        has_subnormals: bool,
        /// Whether the type has infinities and NaNs.
        has_inf_nan: bool,
        /// Whether the type has a fused multiply-add.
        has_fma: bool,
        /// Whether the type can round towards zero and towards the infinities.
        has_directed_rounding: bool,
        /// Whether division and square root can be correctly rounded.
        has_rounded_divide_sqrt: bool,
        /// Whether the type is emulated in software.
        is_emulated: bool,
    }
}

description! {
    /// The largest images of a device.
    ///
    /// ```
    /// # let device = async_ze::Device::best()?;
    /// let takes_4k = device.info().images().is_some_and(|limits| limits.max_edge()[1] >= 3840);
    /// # Ok::<(), async_ze::Error>(())
    /// ```
    #[derive(Copy)]
    ImageLimits {
        /// The most pixels along an edge, for one, two and three dimensions.
        max_edge: [u32; 3],
        /// The most layers of an array.
        max_layers: u32,
        /// The most samplers of one kernel.
        max_samplers: u32,
    }
}

description! {
    /// A device's clock.
    ///
    /// ```
    /// # let device = async_ze::Device::best()?;
    /// println!("a tick takes {} ns", 1e9 / device.info().timer().frequency() as f64);
    /// # Ok::<(), async_ze::Error>(())
    /// ```
    #[derive(Copy)]
    TimerInfo {
        /// Ticks a second.
        frequency: u64,
        /// The width of the device's counter.
        bits: u32,
        /// The width of a command's timestamps.
        kernel_bits: u32,
    }
}

description! {
    /// Engines of one kind.
    ///
    /// ```
    /// # let device = async_ze::Device::best()?;
    /// assert!(device.info().queue_groups().iter().any(|group| group.computes()));
    /// # Ok::<(), async_ze::Error>(())
    /// ```
    #[derive(Copy)]
    QueueGroup {
        /// Whether these engines run kernels.
        computes: bool,
        /// Whether these engines copy.
        copies: bool,
        /// How many engines there are.
        engines: u32,
        /// The largest pattern that these engines fill with natively, in bytes.
        max_fill_pattern: usize,
    }
}

description! {
    /// An extension of a driver.
    ///
    /// ```
    /// # let device = async_ze::Device::best()?;
    /// for extension in device.info().extensions() {
    ///     println!("{} {:?}", extension.name(), extension.version());
    /// }
    /// # Ok::<(), async_ze::Error>(())
    /// ```
    Extension {
        /// The extension's major and minor version.
        version: (u16, u16),
    } ref {
        /// The extension's name.
        name: String => str,
    }
}

description! {
    /// A place on the PCI bus. It displays as `lspci -D` writes it.
    ///
    /// ```
    /// # let device = async_ze::Device::best()?;
    /// if let Some(address) = device.info().pci_address() {
    ///     println!("lspci -s {address}");
    /// }
    /// # Ok::<(), async_ze::Error>(())
    /// ```
    #[doc(alias = "cudaDeviceGetPCIBusId")]
    #[derive(Copy, PartialOrd, Ord)]
    PciAddress {
        /// The domain.
        domain: u32,
        /// The bus.
        bus: u32,
        /// The device on the bus.
        device: u32,
        /// The function of the device.
        function: u32,
    }
}

impl fmt::Display for PciAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            domain,
            bus,
            device,
            function,
        } = self;
        write!(f, "{domain:04x}:{bus:02x}:{device:02x}.{function:x}")
    }
}

description! {
    /// A kernel's properties on one device.
    ///
    /// ```
    /// # use async_ze::*;
    /// # futures::executor::block_on(async {
    /// # let device = async_ze::Device::best()?;
    /// # let module = device.module(std::fs::read("kernels/saxpy.spv").unwrap()).await?;
    /// # let saxpy: Kernel<(f32, In<f32>, InOut<f32>)> = unsafe { module.kernel("saxpy")? };
    /// assert_eq!(saxpy.info().parameters(), 3);
    /// # Ok::<(), async_ze::Error>(()) }).unwrap();
    /// ```
    #[doc(alias("cudaFuncAttributes", "kernel_device_specific"))]
    #[derive(Copy)]
    KernelInfo {
        /// The number of the kernel's parameters.
        parameters: u32,
        /// The only group size that the kernel can be launched with, if it states one.
        required_group: Option<[u32; 3]>,
        /// The most work-items in a group.
        max_group_items: u32,
        /// The size of the kernel's largest sub-group.
        max_sub_group: u32,
        /// The bytes of local memory that the kernel declares.
        local_memory: u32,
        /// The bytes of private memory of a work-item.
        private_memory: u32,
        /// The bytes of registers that a work-item spills.
        spill_memory: u32,
    }
}
