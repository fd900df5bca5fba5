//! The names under which a driver lists its extensions.

use std::ffi::CStr;

declare! {
    /// A name in the answer of `zeDriverGetExtensionProperties`.
    names extensions {
        ZE_MODULE_PROGRAM_EXP_NAME = c"ZE_experimental_module_program",
        ZE_FLOAT_ATOMICS_EXT_NAME = c"ZE_extension_float_atomics",
        ZE_GLOBAL_OFFSET_EXP_NAME = c"ZE_experimental_global_offset",
        ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME = c"ZE_experimental_relaxed_allocation_limits",
        ZE_RELAXED_ALLOCATION_LIMITS_EXT_NAME = c"ZE_extension_relaxed_allocation_limits",
        ZE_LINKONCE_ODR_EXT_NAME = c"ZE_extension_linkonce_odr",
        ZE_SUBGROUPS_EXT_NAME = c"ZE_extension_subgroups",
        ZE_EU_COUNT_EXT_NAME = c"ZE_extension_eu_count",
        ZE_PCI_PROPERTIES_EXT_NAME = c"ZE_extension_pci_properties",
        ZE_IMAGE_COPY_EXT_NAME = c"ZE_extension_image_copy",
        ZE_MEMORY_FREE_POLICIES_EXT_NAME = c"ZE_extension_memory_free_policies",
        ZE_DEVICE_MEMORY_PROPERTIES_EXT_NAME = c"ZE_extension_device_memory_properties",
        ZE_DEVICE_IP_VERSION_EXT_NAME = c"ZE_extension_device_ip_version",
        ZE_DEVICE_USABLEMEM_SIZE_PROPERTIES_EXT_NAME =
            c"ZE_extension_device_usablemem_size_properties",
        ZE_KERNEL_MAX_GROUP_SIZE_PROPERTIES_EXT_NAME =
            c"ZE_extension_kernel_max_group_size_properties",
        ZE_EVENT_POOL_COUNTER_BASED_EXP_NAME = c"ZE_experimental_event_pool_counter_based",
        ZE_COMMAND_LIST_CLONE_EXP_NAME = c"ZE_experimental_command_list_clone",
        ZE_IMMEDIATE_COMMAND_LIST_APPEND_EXP_NAME =
            c"ZE_experimental_immediate_command_list_append",
        ZE_MUTABLE_COMMAND_LIST_EXP_NAME = c"ZE_experimental_mutable_command_list",
        ZE_DRIVER_DDI_HANDLES_EXT_NAME = c"ZE_extension_driver_ddi_handles",
    }
}
