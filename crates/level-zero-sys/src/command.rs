//! Command queues, fences and command lists, mutable ones included.

use crate::*;

declare! {
    /// A queue that runs closed lists.
    handle ze_command_queue_handle_t {}

    /// A regular or immediate list of commands.
    handle ze_command_list_handle_t {}

    /// Tells the host that one submission to a queue has ended.
    handle ze_fence_handle_t {}

    /// Options of a queue or an immediate list.
    flags ze_command_queue_flags_t {
        ZE_COMMAND_QUEUE_FLAG_EXPLICIT_ONLY = 1 << 0,
        ZE_COMMAND_QUEUE_FLAG_IN_ORDER = 1 << 1,
        ZE_COMMAND_QUEUE_FLAG_COPY_OFFLOAD_HINT = 1 << 2,
    }

    /// Whether submitting waits for the work.
    enum ze_command_queue_mode_t {
        ZE_COMMAND_QUEUE_MODE_DEFAULT = 0,
        ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS = 1,
        ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS = 2,
    }

    /// The urgency of a queue beside its neighbours.
    enum ze_command_queue_priority_t {
        ZE_COMMAND_QUEUE_PRIORITY_NORMAL = 0,
        ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_LOW = 1,
        ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_HIGH = 2,
    }

    /// Describes a queue or an immediate list to create.
    struct ze_command_queue_desc_t: ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC {
        pNext: *const c_void,
        ordinal: u32,
        index: u32,
        flags: ze_command_queue_flags_t,
        mode: ze_command_queue_mode_t,
        priority: ze_command_queue_priority_t,
    }

    /// Options of a regular list.
    flags ze_command_list_flags_t {
        ZE_COMMAND_LIST_FLAG_RELAXED_ORDERING = 1 << 0,
        ZE_COMMAND_LIST_FLAG_MAXIMIZE_THROUGHPUT = 1 << 1,
        ZE_COMMAND_LIST_FLAG_EXPLICIT_ONLY = 1 << 2,
        ZE_COMMAND_LIST_FLAG_IN_ORDER = 1 << 3,
        ZE_COMMAND_LIST_FLAG_EXP_CLONEABLE = 1 << 4,
        ZE_COMMAND_LIST_FLAG_COPY_OFFLOAD_HINT = 1 << 5,
    }

    /// Describes a regular list to create.
    struct ze_command_list_desc_t: ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC {
        pNext: *const c_void,
        commandQueueGroupOrdinal: u32,
        flags: ze_command_list_flags_t,
    }

    /// Options of a fence.
    flags ze_fence_flags_t {
        ZE_FENCE_FLAG_SIGNALED = 1 << 0,
    }

    /// Describes a fence to create.
    struct ze_fence_desc_t: ZE_STRUCTURE_TYPE_FENCE_DESC {
        pNext: *const c_void,
        flags: ze_fence_flags_t,
    }

    /// The parts of a recorded launch that can be changed.
    flags ze_mutable_command_exp_flags_t {
        ZE_MUTABLE_COMMAND_EXP_FLAG_KERNEL_ARGUMENTS = 1 << 0,
        ZE_MUTABLE_COMMAND_EXP_FLAG_GROUP_COUNT = 1 << 1,
        ZE_MUTABLE_COMMAND_EXP_FLAG_GROUP_SIZE = 1 << 2,
        ZE_MUTABLE_COMMAND_EXP_FLAG_GLOBAL_OFFSET = 1 << 3,
        ZE_MUTABLE_COMMAND_EXP_FLAG_SIGNAL_EVENT = 1 << 4,
        ZE_MUTABLE_COMMAND_EXP_FLAG_WAIT_EVENTS = 1 << 5,
        ZE_MUTABLE_COMMAND_EXP_FLAG_KERNEL_INSTRUCTION = 1 << 6,
        ZE_MUTABLE_COMMAND_EXP_FLAG_GRAPH_ARGUMENTS = 1 << 7,
    }

    /// Reserved.
    flags ze_mutable_command_list_exp_flags_t {
        ZE_MUTABLE_COMMAND_LIST_EXP_FLAG_RESERVED = 1 << 0,
    }

    /// Asks for the id of the next launch, and says what will change in it.
    struct ze_mutable_command_id_exp_desc_t: ZE_STRUCTURE_TYPE_MUTABLE_COMMAND_ID_EXP_DESC {
        pNext: *const c_void,
        flags: ze_mutable_command_exp_flags_t,
    }

    /// Chained to the device properties: what the device can change in a mutable list
    /// (C38: only these flags tell, since every Intel GPU lists the extension).
    struct ze_mutable_command_list_exp_properties_t:
        ZE_STRUCTURE_TYPE_MUTABLE_COMMAND_LIST_EXP_PROPERTIES {
        pNext: *mut c_void,
        mutableCommandListFlags: ze_mutable_command_list_exp_flags_t,
        mutableCommandFlags: ze_mutable_command_exp_flags_t,
    }

    /// Chained to a list's descriptor to make the list mutable.
    struct ze_mutable_command_list_exp_desc_t: ZE_STRUCTURE_TYPE_MUTABLE_COMMAND_LIST_EXP_DESC {
        pNext: *const c_void,
        flags: ze_mutable_command_list_exp_flags_t,
    }

    /// The head of a chain of changes.
    struct ze_mutable_commands_exp_desc_t: ZE_STRUCTURE_TYPE_MUTABLE_COMMANDS_EXP_DESC {
        pNext: *const c_void,
        flags: u32,
    }

    /// Changes one argument of a recorded launch.
    struct ze_mutable_kernel_argument_exp_desc_t:
        ZE_STRUCTURE_TYPE_MUTABLE_KERNEL_ARGUMENT_EXP_DESC {
        pNext: *const c_void,
        commandId: u64,
        argIndex: u32,
        argSize: usize,
        pArgValue: *const c_void,
    }

    /// Changes the number of groups of a recorded launch.
    struct ze_mutable_group_count_exp_desc_t: ZE_STRUCTURE_TYPE_MUTABLE_GROUP_COUNT_EXP_DESC {
        pNext: *const c_void,
        commandId: u64,
        pGroupCount: *const ze_group_count_t,
    }

    /// Changes the group size of a recorded launch.
    struct ze_mutable_group_size_exp_desc_t: ZE_STRUCTURE_TYPE_MUTABLE_GROUP_SIZE_EXP_DESC {
        pNext: *const c_void,
        commandId: u64,
        groupSizeX: u32,
        groupSizeY: u32,
        groupSizeZ: u32,
    }

    /// Changes the global offset of a recorded launch.
    struct ze_mutable_global_offset_exp_desc_t: ZE_STRUCTURE_TYPE_MUTABLE_GLOBAL_OFFSET_EXP_DESC {
        pNext: *const c_void,
        commandId: u64,
        offsetX: u32,
        offsetY: u32,
        offsetZ: u32,
    }
}
