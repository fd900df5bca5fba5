//! Devices and their properties.

use crate::*;

declare! {
    /// A device or sub-device.
    handle ze_device_handle_t {}

    /// The length of a fixed array.
    const usize {
        ZE_MAX_DEVICE_UUID_SIZE = 16,
        ZE_MAX_DEVICE_NAME = 256,
        ZE_SUBGROUPSIZE_COUNT = 8,
        ZE_MAX_NATIVE_KERNEL_UUID_SIZE = 16,
    }

    /// The class of a device.
    enum ze_device_type_t {
        ZE_DEVICE_TYPE_GPU = 1,
        ZE_DEVICE_TYPE_CPU = 2,
        ZE_DEVICE_TYPE_FPGA = 3,
        ZE_DEVICE_TYPE_MCA = 4,
        ZE_DEVICE_TYPE_VPU = 5,
    }

    /// Identifies a device across processes.
    struct ze_device_uuid_t {
        id: [u8; ZE_MAX_DEVICE_UUID_SIZE],
    }

    /// General traits of a device.
    flags ze_device_property_flags_t {
        ZE_DEVICE_PROPERTY_FLAG_INTEGRATED = 1 << 0,
        ZE_DEVICE_PROPERTY_FLAG_SUBDEVICE = 1 << 1,
        ZE_DEVICE_PROPERTY_FLAG_ECC = 1 << 2,
        ZE_DEVICE_PROPERTY_FLAG_ONDEMANDPAGING = 1 << 3,
    }

    /// Identity, size and timers of a device. The tag decides the unit of `timerResolution` (C12:
    /// nanoseconds, or hertz under the tag `DEVICE_PROPERTIES_1_2`).
    struct ze_device_properties_t: ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES {
        pNext: *mut c_void,
        r#type: ze_device_type_t,
        vendorId: u32,
        deviceId: u32,
        flags: ze_device_property_flags_t,
        subdeviceId: u32,
        coreClockRate: u32,
        maxMemAllocSize: u64,
        maxHardwareContexts: u32,
        maxCommandQueuePriority: u32,
        numThreadsPerEU: u32,
        physicalEUSimdWidth: u32,
        numEUsPerSubslice: u32,
        numSubslicesPerSlice: u32,
        numSlices: u32,
        timerResolution: u64,
        timestampValidBits: u32,
        kernelTimestampValidBits: u32,
        uuid: ze_device_uuid_t,
        name: [c_char; ZE_MAX_DEVICE_NAME],
    }

    /// Limits on groups, local memory and sub-groups.
    struct ze_device_compute_properties_t: ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES {
        pNext: *mut c_void,
        maxTotalGroupSize: u32,
        maxGroupSizeX: u32,
        maxGroupSizeY: u32,
        maxGroupSizeZ: u32,
        maxGroupCountX: u32,
        maxGroupCountY: u32,
        maxGroupCountZ: u32,
        maxSharedLocalMemory: u32,
        numSubGroupSizes: u32,
        subGroupSizes: [u32; ZE_SUBGROUPSIZE_COUNT],
    }

    /// Identifies the format of a device's native binaries.
    struct ze_native_kernel_uuid_t {
        id: [u8; ZE_MAX_NATIVE_KERNEL_UUID_SIZE],
    }

    /// Optional features that kernels may use.
    flags ze_device_module_flags_t {
        ZE_DEVICE_MODULE_FLAG_FP16 = 1 << 0,
        ZE_DEVICE_MODULE_FLAG_FP64 = 1 << 1,
        ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS = 1 << 2,
        ZE_DEVICE_MODULE_FLAG_DP4A = 1 << 3,
    }

    /// How one floating-point width behaves.
    flags ze_device_fp_flags_t {
        ZE_DEVICE_FP_FLAG_DENORM = 1 << 0,
        ZE_DEVICE_FP_FLAG_INF_NAN = 1 << 1,
        ZE_DEVICE_FP_FLAG_ROUND_TO_NEAREST = 1 << 2,
        ZE_DEVICE_FP_FLAG_ROUND_TO_ZERO = 1 << 3,
        ZE_DEVICE_FP_FLAG_ROUND_TO_INF = 1 << 4,
        ZE_DEVICE_FP_FLAG_FMA = 1 << 5,
        ZE_DEVICE_FP_FLAG_ROUNDED_DIVIDE_SQRT = 1 << 6,
        ZE_DEVICE_FP_FLAG_SOFT_FLOAT = 1 << 7,
    }

    /// What a device accepts in a module.
    struct ze_device_module_properties_t: ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES {
        pNext: *mut c_void,
        spirvVersionSupported: u32,
        flags: ze_device_module_flags_t,
        fp16flags: ze_device_fp_flags_t,
        fp32flags: ze_device_fp_flags_t,
        fp64flags: ze_device_fp_flags_t,
        maxArgumentsSize: u32,
        printfBufferSize: u32,
        nativeKernelSupported: ze_native_kernel_uuid_t,
    }

    /// The kinds of command that a queue group runs.
    flags ze_command_queue_group_property_flags_t {
        ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE = 1 << 0,
        ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY = 1 << 1,
        ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COOPERATIVE_KERNELS = 1 << 2,
        ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_METRICS = 1 << 3,
    }

    /// One group of engines; its position in the query is its ordinal.
    struct ze_command_queue_group_properties_t: ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES {
        pNext: *mut c_void,
        flags: ze_command_queue_group_property_flags_t,
        maxMemoryFillPatternSize: usize,
        numQueues: u32,
    }

    /// Reserved.
    flags ze_device_memory_property_flags_t {
        ZE_DEVICE_MEMORY_PROPERTY_FLAG_TBD = 1 << 0,
    }

    /// One memory that is local to a device.
    struct ze_device_memory_properties_t: ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES {
        pNext: *mut c_void,
        flags: ze_device_memory_property_flags_t,
        maxClockRate: u32,
        maxBusWidth: u32,
        totalSize: u64,
        name: [c_char; ZE_MAX_DEVICE_NAME],
    }

    /// How a device may access one kind of allocation.
    flags ze_memory_access_cap_flags_t {
        ZE_MEMORY_ACCESS_CAP_FLAG_RW = 1 << 0,
        ZE_MEMORY_ACCESS_CAP_FLAG_ATOMIC = 1 << 1,
        ZE_MEMORY_ACCESS_CAP_FLAG_CONCURRENT = 1 << 2,
        ZE_MEMORY_ACCESS_CAP_FLAG_CONCURRENT_ATOMIC = 1 << 3,
    }

    /// A device's access to each kind of allocation.
    struct ze_device_memory_access_properties_t:
        ZE_STRUCTURE_TYPE_DEVICE_MEMORY_ACCESS_PROPERTIES {
        pNext: *mut c_void,
        hostAllocCapabilities: ze_memory_access_cap_flags_t,
        deviceAllocCapabilities: ze_memory_access_cap_flags_t,
        sharedSingleDeviceAllocCapabilities: ze_memory_access_cap_flags_t,
        sharedCrossDeviceAllocCapabilities: ze_memory_access_cap_flags_t,
        sharedSystemAllocCapabilities: ze_memory_access_cap_flags_t,
    }

    /// Traits of a cache.
    flags ze_device_cache_property_flags_t {
        ZE_DEVICE_CACHE_PROPERTY_FLAG_USER_CONTROL = 1 << 0,
    }

    /// One cache of a device.
    struct ze_device_cache_properties_t: ZE_STRUCTURE_TYPE_DEVICE_CACHE_PROPERTIES {
        pNext: *mut c_void,
        flags: ze_device_cache_property_flags_t,
        cacheSize: usize,
    }

    /// Limits on images and samplers (C40: limits of zero mean that the device has no images).
    struct ze_device_image_properties_t: ZE_STRUCTURE_TYPE_DEVICE_IMAGE_PROPERTIES {
        pNext: *mut c_void,
        maxImageDims1D: u32,
        maxImageDims2D: u32,
        maxImageDims3D: u32,
        maxImageBufferSize: u64,
        maxImageArraySlices: u32,
        maxSamplers: u32,
        maxReadImageArgs: u32,
        maxWriteImageArgs: u32,
    }

    /// Operating-system objects that can back an allocation.
    flags ze_external_memory_type_flags_t {
        ZE_EXTERNAL_MEMORY_TYPE_FLAG_OPAQUE_FD = 1 << 0,
        ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF = 1 << 1,
        ZE_EXTERNAL_MEMORY_TYPE_FLAG_OPAQUE_WIN32 = 1 << 2,
        ZE_EXTERNAL_MEMORY_TYPE_FLAG_OPAQUE_WIN32_KMT = 1 << 3,
        ZE_EXTERNAL_MEMORY_TYPE_FLAG_D3D11_TEXTURE = 1 << 4,
        ZE_EXTERNAL_MEMORY_TYPE_FLAG_D3D11_TEXTURE_KMT = 1 << 5,
        ZE_EXTERNAL_MEMORY_TYPE_FLAG_D3D12_HEAP = 1 << 6,
        ZE_EXTERNAL_MEMORY_TYPE_FLAG_D3D12_RESOURCE = 1 << 7,
    }

    /// Which external memory a device imports and exports.
    struct ze_device_external_memory_properties_t:
        ZE_STRUCTURE_TYPE_DEVICE_EXTERNAL_MEMORY_PROPERTIES {
        pNext: *mut c_void,
        memoryAllocationImportTypes: ze_external_memory_type_flags_t,
        memoryAllocationExportTypes: ze_external_memory_type_flags_t,
        imageImportTypes: ze_external_memory_type_flags_t,
        imageExportTypes: ze_external_memory_type_flags_t,
    }

    /// What one device may do to another's memory.
    flags ze_device_p2p_property_flags_t {
        ZE_DEVICE_P2P_PROPERTY_FLAG_ACCESS = 1 << 0,
        ZE_DEVICE_P2P_PROPERTY_FLAG_ATOMICS = 1 << 1,
    }

    /// The link from one device to another.
    struct ze_device_p2p_properties_t: ZE_STRUCTURE_TYPE_DEVICE_P2P_PROPERTIES {
        pNext: *mut c_void,
        flags: ze_device_p2p_property_flags_t,
    }

    /// Optional features of counter-based events.
    flags ze_device_event_properties_flags_t {
        ZE_DEVICE_EVENT_PROPERTIES_FLAG_COUNTER_BASED_EXTERNAL_AGGREGATE_STORAGE = 1 << 0,
        ZE_DEVICE_EVENT_PROPERTIES_FLAG_COUNTER_BASED_IPC = 1 << 1,
        ZE_DEVICE_EVENT_PROPERTIES_FLAG_COUNTER_BASED_EXTERNAL_SYNC_ALLOCATION = 1 << 2,
        ZE_DEVICE_EVENT_PROPERTIES_FLAG_COUNTER_BASED_EXTERNAL_INTERRUPT_WAIT = 1 << 3,
    }

    /// Chained to the device properties: event features.
    struct ze_device_event_properties_t: ZE_STRUCTURE_TYPE_DEVICE_EVENT_PROPERTIES {
        pNext: *mut c_void,
        flags: ze_device_event_properties_flags_t,
    }

    /// Atomic operations on one floating-point width.
    flags ze_device_fp_atomic_ext_flags_t {
        ZE_DEVICE_FP_ATOMIC_EXT_FLAG_GLOBAL_LOAD_STORE = 1 << 0,
        ZE_DEVICE_FP_ATOMIC_EXT_FLAG_GLOBAL_ADD = 1 << 1,
        ZE_DEVICE_FP_ATOMIC_EXT_FLAG_GLOBAL_MIN_MAX = 1 << 2,
        ZE_DEVICE_FP_ATOMIC_EXT_FLAG_LOCAL_LOAD_STORE = 1 << 16,
        ZE_DEVICE_FP_ATOMIC_EXT_FLAG_LOCAL_ADD = 1 << 17,
        ZE_DEVICE_FP_ATOMIC_EXT_FLAG_LOCAL_MIN_MAX = 1 << 18,
    }

    /// Chained to the module properties: floating-point atomics.
    struct ze_float_atomic_ext_properties_t: ZE_STRUCTURE_TYPE_FLOAT_ATOMIC_EXT_PROPERTIES {
        pNext: *mut c_void,
        fp16Flags: ze_device_fp_atomic_ext_flags_t,
        fp32Flags: ze_device_fp_atomic_ext_flags_t,
        fp64Flags: ze_device_fp_atomic_ext_flags_t,
    }

    /// Chained to the device properties: the number of execution units.
    struct ze_eu_count_ext_t: ZE_STRUCTURE_TYPE_EU_COUNT_EXT {
        pNext: *const c_void,
        numTotalEUs: u32,
    }

    /// Chained to the device properties: the hardware generation.
    struct ze_device_ip_version_ext_t: ZE_STRUCTURE_TYPE_DEVICE_IP_VERSION_EXT {
        pNext: *const c_void,
        ipVersion: u32,
    }

    /// Chained to the device properties: the memory that can still be allocated.
    struct ze_device_usablemem_size_ext_properties_t:
        ZE_STRUCTURE_TYPE_DEVICE_USABLEMEM_SIZE_EXT_PROPERTIES {
        pNext: *mut c_void,
        currUsableMemSize: u64,
    }

    /// A memory technology.
    enum ze_device_memory_ext_type_t {
        ZE_DEVICE_MEMORY_EXT_TYPE_HBM = 0,
        ZE_DEVICE_MEMORY_EXT_TYPE_HBM2 = 1,
        ZE_DEVICE_MEMORY_EXT_TYPE_DDR = 2,
        ZE_DEVICE_MEMORY_EXT_TYPE_DDR2 = 3,
        ZE_DEVICE_MEMORY_EXT_TYPE_DDR3 = 4,
        ZE_DEVICE_MEMORY_EXT_TYPE_DDR4 = 5,
        ZE_DEVICE_MEMORY_EXT_TYPE_DDR5 = 6,
        ZE_DEVICE_MEMORY_EXT_TYPE_LPDDR = 7,
        ZE_DEVICE_MEMORY_EXT_TYPE_LPDDR3 = 8,
        ZE_DEVICE_MEMORY_EXT_TYPE_LPDDR4 = 9,
        ZE_DEVICE_MEMORY_EXT_TYPE_LPDDR5 = 10,
        ZE_DEVICE_MEMORY_EXT_TYPE_SRAM = 11,
        ZE_DEVICE_MEMORY_EXT_TYPE_L1 = 12,
        ZE_DEVICE_MEMORY_EXT_TYPE_L3 = 13,
        ZE_DEVICE_MEMORY_EXT_TYPE_GRF = 14,
        ZE_DEVICE_MEMORY_EXT_TYPE_SLM = 15,
        ZE_DEVICE_MEMORY_EXT_TYPE_GDDR4 = 16,
        ZE_DEVICE_MEMORY_EXT_TYPE_GDDR5 = 17,
        ZE_DEVICE_MEMORY_EXT_TYPE_GDDR5X = 18,
        ZE_DEVICE_MEMORY_EXT_TYPE_GDDR6 = 19,
        ZE_DEVICE_MEMORY_EXT_TYPE_GDDR6X = 20,
        ZE_DEVICE_MEMORY_EXT_TYPE_GDDR7 = 21,
        ZE_DEVICE_MEMORY_EXT_TYPE_HBM2E = 22,
        ZE_DEVICE_MEMORY_EXT_TYPE_HBM3 = 23,
        ZE_DEVICE_MEMORY_EXT_TYPE_HBM3E = 24,
        ZE_DEVICE_MEMORY_EXT_TYPE_HBM4 = 25,
        ZE_DEVICE_MEMORY_EXT_TYPE_LPDDR5X = 26,
        ZE_DEVICE_MEMORY_EXT_TYPE_LPDDR6 = 27,
    }

    /// Chained to the memory properties: technology and bandwidth.
    struct ze_device_memory_ext_properties_t: ZE_STRUCTURE_TYPE_DEVICE_MEMORY_EXT_PROPERTIES {
        pNext: *mut c_void,
        r#type: ze_device_memory_ext_type_t,
        physicalSize: u64,
        readBandwidth: u32,
        writeBandwidth: u32,
        bandwidthUnit: ze_bandwidth_unit_t,
    }

    /// A place on the PCI bus.
    struct ze_pci_address_ext_t {
        domain: u32,
        bus: u32,
        device: u32,
        function: u32,
    }

    /// The speed of a PCI link; -1 where it is unknown.
    struct ze_pci_speed_ext_t {
        genVersion: i32,
        width: i32,
        maxBandwidth: i64,
    }

    /// A device's PCI address and link.
    struct ze_pci_ext_properties_t: ZE_STRUCTURE_TYPE_PCI_EXT_PROPERTIES {
        pNext: *mut c_void,
        address: ze_pci_address_ext_t,
        maxSpeed: ze_pci_speed_ext_t,
    }
}
