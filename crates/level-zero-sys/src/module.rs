//! Modules, kernels and launch dimensions.

use crate::*;

declare! {
    /// Device code, built for one device.
    handle ze_module_handle_t {}

    /// The text of one build or link.
    handle ze_module_build_log_handle_t {}

    /// An entry point (C34: its arguments and group size are state that an append copies).
    handle ze_kernel_handle_t {}

    /// The length of a fixed array.
    const usize {
        ZE_MAX_KERNEL_UUID_SIZE = 16,
        ZE_MAX_MODULE_UUID_SIZE = 16,
    }

    /// Whether a module's bytes are SPIR-V or a native binary.
    enum ze_module_format_t {
        ZE_MODULE_FORMAT_IL_SPIRV = 0,
        ZE_MODULE_FORMAT_NATIVE = 1,
    }

    /// Values for specialisation constants (C30: the driver reads each constant's declared width).
    struct ze_module_constants_t {
        numConstants: u32,
        pConstantIds: *const u32,
        pConstantValues: *mut *const c_void,
    }

    /// Describes a module to build.
    struct ze_module_desc_t: ZE_STRUCTURE_TYPE_MODULE_DESC {
        pNext: *const c_void,
        format: ze_module_format_t,
        inputSize: usize,
        pInputModule: *const u8,
        pBuildFlags: *const c_char,
        pConstants: *const ze_module_constants_t,
    }

    /// Chained to a module's descriptor to link several SPIR-V modules into one.
    struct ze_module_program_exp_desc_t: ZE_STRUCTURE_TYPE_MODULE_PROGRAM_EXP_DESC {
        pNext: *const c_void,
        count: u32,
        inputSizes: *const usize,
        pInputModules: *mut *const u8,
        pBuildFlags: *mut *const c_char,
        pConstants: *mut *const ze_module_constants_t,
    }

    /// Traits of a module.
    flags ze_module_property_flags_t {
        ZE_MODULE_PROPERTY_FLAG_IMPORTS = 1 << 0,
    }

    /// What a built module still needs.
    struct ze_module_properties_t: ZE_STRUCTURE_TYPE_MODULE_PROPERTIES {
        pNext: *mut c_void,
        flags: ze_module_property_flags_t,
    }

    /// Options of a kernel.
    flags ze_kernel_flags_t {
        ZE_KERNEL_FLAG_FORCE_RESIDENCY = 1 << 0,
        ZE_KERNEL_FLAG_EXPLICIT_RESIDENCY = 1 << 1,
    }

    /// Names the kernel to create.
    struct ze_kernel_desc_t: ZE_STRUCTURE_TYPE_KERNEL_DESC {
        pNext: *const c_void,
        flags: ze_kernel_flags_t,
        pKernelName: *const c_char,
    }

    /// The kinds of allocation that a kernel reaches through stored pointers (C23: only pointer
    /// arguments are made resident).
    flags ze_kernel_indirect_access_flags_t {
        ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST = 1 << 0,
        ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE = 1 << 1,
        ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED = 1 << 2,
    }

    /// How on-chip memory is split between local memory and cache.
    flags ze_cache_config_flags_t {
        ZE_CACHE_CONFIG_FLAG_LARGE_SLM = 1 << 0,
        ZE_CACHE_CONFIG_FLAG_LARGE_DATA = 1 << 1,
    }

    /// Identifies a kernel and its module.
    struct ze_kernel_uuid_t {
        kid: [u8; ZE_MAX_KERNEL_UUID_SIZE],
        mid: [u8; ZE_MAX_MODULE_UUID_SIZE],
    }

    /// A kernel's argument count, required sizes and memory use.
    struct ze_kernel_properties_t: ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES {
        pNext: *mut c_void,
        numKernelArgs: u32,
        requiredGroupSizeX: u32,
        requiredGroupSizeY: u32,
        requiredGroupSizeZ: u32,
        requiredNumSubGroups: u32,
        requiredSubgroupSize: u32,
        maxSubgroupSize: u32,
        maxNumSubgroups: u32,
        localMemSize: u32,
        privateMemSize: u32,
        spillMemSize: u32,
        uuid: ze_kernel_uuid_t,
    }

    /// Chained to the kernel properties: the best multiple for a group's size.
    struct ze_kernel_preferred_group_size_properties_t:
        ZE_STRUCTURE_TYPE_KERNEL_PREFERRED_GROUP_SIZE_PROPERTIES {
        pNext: *mut c_void,
        preferredMultiple: u32,
    }

    /// Chained to the kernel properties: the largest group.
    struct ze_kernel_max_group_size_properties_ext_t:
        ZE_STRUCTURE_TYPE_KERNEL_MAX_GROUP_SIZE_EXT_PROPERTIES {
        pNext: *mut c_void,
        maxGroupSize: u32,
    }

    /// The number of groups of a launch.
    struct ze_group_count_t {
        groupCountX: u32,
        groupCountY: u32,
        groupCountZ: u32,
    }

    /// The number of work-items in a group.
    struct ze_group_size_t {
        groupSizeX: u32,
        groupSizeY: u32,
        groupSizeZ: u32,
    }

    /// Chained to a launch whose groups must all run at once.
    struct ze_command_list_append_launch_kernel_param_cooperative_desc_t:
        ZE_STRUCTURE_TYPE_COMMAND_LIST_APPEND_PARAM_COOPERATIVE_DESC {
        pNext: *const c_void,
        isCooperative: ze_bool_t,
    }
}
