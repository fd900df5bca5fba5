//! Initialisation, drivers and contexts.

use crate::*;

declare! {
    /// A driver: one platform and its devices.
    handle ze_driver_handle_t {}

    /// A context: the scope in which lists, events, modules and memory can be mixed.
    handle ze_context_handle_t {}

    /// The length of a fixed array.
    const usize {
        ZE_MAX_DRIVER_UUID_SIZE = 16,
        ZE_MAX_EXTENSION_NAME = 256,
    }

    /// Which drivers `zeInit` starts; zero means all.
    flags ze_init_flags_t {
        ZE_INIT_FLAG_GPU_ONLY = 1 << 0,
        ZE_INIT_FLAG_VPU_ONLY = 1 << 1,
    }

    /// Which drivers `zeInitDrivers` starts; zero means none.
    flags ze_init_driver_type_flags_t {
        ZE_INIT_DRIVER_TYPE_FLAG_GPU = 1 << 0,
        ZE_INIT_DRIVER_TYPE_FLAG_NPU = 1 << 1,
    }

    /// The request of `zeInitDrivers`.
    struct ze_init_driver_type_desc_t: ZE_STRUCTURE_TYPE_INIT_DRIVER_TYPE_DESC {
        pNext: *const c_void,
        flags: ze_init_driver_type_flags_t,
    }

    /// An API version, as made by [`ZE_MAKE_VERSION`].
    enum ze_api_version_t {
        ZE_API_VERSION_1_0 = ZE_MAKE_VERSION(1, 0),
        ZE_API_VERSION_1_1 = ZE_MAKE_VERSION(1, 1),
        ZE_API_VERSION_1_2 = ZE_MAKE_VERSION(1, 2),
        ZE_API_VERSION_1_3 = ZE_MAKE_VERSION(1, 3),
        ZE_API_VERSION_1_4 = ZE_MAKE_VERSION(1, 4),
        ZE_API_VERSION_1_5 = ZE_MAKE_VERSION(1, 5),
        ZE_API_VERSION_1_6 = ZE_MAKE_VERSION(1, 6),
        ZE_API_VERSION_1_7 = ZE_MAKE_VERSION(1, 7),
        ZE_API_VERSION_1_8 = ZE_MAKE_VERSION(1, 8),
        ZE_API_VERSION_1_9 = ZE_MAKE_VERSION(1, 9),
        ZE_API_VERSION_1_10 = ZE_MAKE_VERSION(1, 10),
        ZE_API_VERSION_1_11 = ZE_MAKE_VERSION(1, 11),
        ZE_API_VERSION_1_12 = ZE_MAKE_VERSION(1, 12),
        ZE_API_VERSION_1_13 = ZE_MAKE_VERSION(1, 13),
        ZE_API_VERSION_1_14 = ZE_MAKE_VERSION(1, 14),
        ZE_API_VERSION_1_15 = ZE_MAKE_VERSION(1, 15),
        ZE_API_VERSION_1_16 = ZE_MAKE_VERSION(1, 16),
        ZE_API_VERSION_1_17 = ZE_MAKE_VERSION(1, 17),
    }

    /// Identifies one build of a driver.
    struct ze_driver_uuid_t {
        id: [u8; ZE_MAX_DRIVER_UUID_SIZE],
    }

    /// A driver's identity and version.
    struct ze_driver_properties_t: ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES {
        pNext: *mut c_void,
        uuid: ze_driver_uuid_t,
        driverVersion: u32,
    }

    /// What can be shared between processes.
    flags ze_ipc_property_flags_t {
        ZE_IPC_PROPERTY_FLAG_MEMORY = 1 << 0,
        ZE_IPC_PROPERTY_FLAG_EVENT_POOL = 1 << 1,
        ZE_IPC_PROPERTY_FLAG_FABRIC_ACCESSIBLE = 1 << 2,
    }

    /// A driver's support for sharing between processes.
    struct ze_driver_ipc_properties_t: ZE_STRUCTURE_TYPE_DRIVER_IPC_PROPERTIES {
        pNext: *mut c_void,
        flags: ze_ipc_property_flags_t,
    }

    /// The name and version of one extension.
    struct ze_driver_extension_properties_t {
        name: [c_char; ZE_MAX_EXTENSION_NAME],
        version: u32,
    }

    /// Whether a driver's handles begin with its dispatch tables.
    flags ze_driver_ddi_handle_ext_flags_t {
        ZE_DRIVER_DDI_HANDLE_EXT_FLAG_DDI_HANDLE_EXT_SUPPORTED = 1 << 0,
    }

    /// Chained to the driver properties by loaders that dispatch through handles.
    struct ze_driver_ddi_handles_ext_properties_t:
        ZE_STRUCTURE_TYPE_DRIVER_DDI_HANDLES_EXT_PROPERTIES {
        pNext: *mut c_void,
        flags: ze_driver_ddi_handle_ext_flags_t,
    }

    /// Reserved.
    flags ze_context_flags_t {
        ZE_CONTEXT_FLAG_TBD = 1 << 0,
    }

    /// Describes a context to create.
    struct ze_context_desc_t: ZE_STRUCTURE_TYPE_CONTEXT_DESC {
        pNext: *const c_void,
        flags: ze_context_flags_t,
    }
}
