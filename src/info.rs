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
    DeviceInfo {
        /// Whether it is a processor or a GPU.
        kind: DeviceKind,
        /// The maker's PCI id.
        vendor_id: u32,
        /// The model's PCI id.
        device_id: u32,
        /// Identifies the device across processes.
        uuid: [u8; 16],
        /// Where it is on the PCI bus, if the driver says.
        pci_address: Option<PciAddress>,
        /// Whether it shares the host's memory.
        is_integrated: bool,
        /// Its index within its parent, if it is a sub-device.
        sub_device_index: Option<u32>,
        /// Half-precision arithmetic, if it has any.
        half: Option<FloatInfo>,
        /// Single-precision arithmetic.
        single: FloatInfo,
        /// Double-precision arithmetic, if it has any.
        double: Option<FloatInfo>,
        /// The limits of images, if it has any.
        images: Option<ImageLimits>,
        /// The clock that profiling reads.
        timer: TimerInfo,
    } ref {
        /// The model's name.
        name: String => str,
        /// The limits of kernels.
        compute: ComputeInfo => ComputeInfo,
        /// Its memory.
        memory: MemoryInfo => MemoryInfo,
        /// Its groups of engines.
        queue_groups: Vec<QueueGroup> => [QueueGroup],
        /// The optional features that it has.
        features: Vec<Feature> => [Feature],
        /// The driver's extensions.
        extensions: Vec<Extension> => [Extension],
    }
}

impl DeviceInfo {
    /// Whether the device has an optional feature.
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

/// Something that not every device can do. Using it regardless is an `Unsupported` error, unless
/// the variant says that it only makes things faster.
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
    /// Updating a command buffer's arguments without recording it again. Only faster.
    MutableArguments,
    /// Replaying a command buffer with one driver call. Only faster.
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
        /// The newest SPIR-V that it takes, as major and minor version.
        spirv_version: (u16, u16),
    } ref {
        /// The sub-group sizes that kernels can have.
        sub_group_sizes: Vec<u32> => [u32],
    }
}

description! {
    /// A device's memory.
    MemoryInfo {
        /// Its size in bytes.
        total: u64,
        /// The largest ordinary allocation, in bytes. See [`Feature::LargeAllocations`].
        max_allocation: u64,
        /// The clock rate in MHz, or zero if the driver doesn't say.
        clock_mhz: u32,
        /// The width of the bus in bits, or zero if the driver doesn't say.
        bus_width: u32,
        /// Whether it corrects errors.
        has_ecc: bool,
        /// Whether host and device can use different parts of one shared allocation at once.
        has_concurrent_sharing: bool,
    } ref {
        /// The sizes of its caches, in bytes.
        caches: Vec<usize> => [usize],
    }
}

description! {
    /// What a floating-point type can do.
    #[derive(Copy)]
    FloatInfo {
        /// Whether subnormal numbers are kept.
        has_subnormals: bool,
        /// Whether it has infinities and NaNs.
        has_inf_nan: bool,
        /// Whether it has a fused multiply-add.
        has_fma: bool,
        /// Whether it can round towards zero and towards the infinities.
        has_directed_rounding: bool,
        /// Whether division and square root can be correctly rounded.
        has_rounded_divide_sqrt: bool,
        /// Whether it is emulated in software.
        is_emulated: bool,
    }
}

description! {
    /// The largest images of a device.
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
    #[derive(Copy)]
    QueueGroup {
        /// Whether they run kernels.
        computes: bool,
        /// Whether they copy.
        copies: bool,
        /// How many there are.
        engines: u32,
        /// The largest pattern that they fill with by themselves, in bytes.
        max_fill_pattern: usize,
    }
}

description! {
    /// An extension of a driver.
    Extension {
        /// Its major and minor version.
        version: (u16, u16),
    } ref {
        /// Its name.
        name: String => str,
    }
}

description! {
    /// A place on the PCI bus. It displays as `lspci -D` writes it.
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
    #[derive(Copy)]
    KernelInfo {
        /// The number of its parameters.
        parameters: u32,
        /// The only group size that it can be launched with, if it states one.
        required_group: Option<[u32; 3]>,
        /// The most work-items in a group.
        max_group_items: u32,
        /// The size of its largest sub-group.
        max_sub_group: u32,
        /// The bytes of local memory that it declares.
        local_memory: u32,
        /// The bytes of private memory of a work-item.
        private_memory: u32,
        /// The bytes of registers that a work-item spills.
        spill_memory: u32,
    }
}
