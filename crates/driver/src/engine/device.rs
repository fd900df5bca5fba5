//! What an engine says about its devices.

/// A position in [`Engine::devices`](super::Engine::devices).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DeviceIndex(pub usize);

/// The sort of processor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeviceKind {
    /// The host's own.
    Cpu,
    /// A graphics processor.
    Gpu,
}

/// A place on the PCI bus.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PciAddress {
    /// The domain, or segment.
    pub domain: u32,
    /// The bus.
    pub bus: u32,
    /// The device on that bus.
    pub device: u32,
    /// The function of that device.
    pub function: u32,
}

/// The facts from which every Level Zero device query is answered. Sizes are in bytes.
#[derive(Clone, Debug)]
pub struct DeviceInfo {
    /// The maker's name for the device.
    pub name: String,
    /// The sort of processor.
    pub kind: DeviceKind,
    /// The maker's PCI vendor id.
    pub vendor_id: u32,
    /// The PCI device id, or zero.
    pub device_id: u32,
    /// An id that is the same in every process on this machine.
    pub uuid: [u8; 16],
    /// The device's place on the PCI bus, if it has one.
    pub pci: Option<PciAddress>,
    /// Whether the device's memory is the host's.
    pub integrated: bool,
    /// Whether the device's memory corrects errors.
    pub ecc: bool,
    /// The core clock in MHz, or zero if unknown.
    pub clock_mhz: u32,
    /// Cores or multiprocessors.
    pub compute_units: u32,
    /// Hardware threads (warps) on each compute unit.
    pub threads_per_unit: u32,
    /// 32-bit lanes in one instruction.
    pub simd_width: u32,
    /// Work-items in a sub-group.
    pub sub_group_size: u32,
    /// The most work-items in a group.
    pub max_group_size: u32,
    /// The largest extent of a group in each dimension.
    pub max_group_extent: [u32; 3],
    /// The group size to suggest when the grid allows it.
    pub preferred_group_size: u32,
    /// The most groups in each dimension.
    pub max_group_count: [u32; 3],
    /// Local memory for one group, static and dynamic together.
    pub local_memory: u32,
    /// The largest argument block.
    pub max_arguments_size: u32,
    /// Device memory.
    pub memory: u64,
    /// The memory clock in MHz, or zero if unknown.
    pub memory_clock_mhz: u32,
    /// The width of the memory bus in bits, or zero if unknown.
    pub memory_bus_width: u32,
    /// The last-level cache.
    pub cache: u64,
    /// Whether the host may touch shared memory while a kernel does.
    pub concurrent_shared_access: bool,
}
