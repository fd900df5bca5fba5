//! Events, their pools and kernel timestamps.

use crate::*;

declare! {
    /// Storage for a fixed number of events.
    handle ze_event_pool_handle_t {}

    /// A flag that commands and the host signal and wait for.
    handle ze_event_handle_t {}

    /// What the events of a pool can do.
    flags ze_event_pool_flags_t {
        ZE_EVENT_POOL_FLAG_HOST_VISIBLE = 1 << 0,
        ZE_EVENT_POOL_FLAG_IPC = 1 << 1,
        ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP = 1 << 2,
        ZE_EVENT_POOL_FLAG_KERNEL_MAPPED_TIMESTAMP = 1 << 3,
    }

    /// Describes a pool to create.
    struct ze_event_pool_desc_t: ZE_STRUCTURE_TYPE_EVENT_POOL_DESC {
        pNext: *const c_void,
        flags: ze_event_pool_flags_t,
        count: u32,
    }

    /// How far caches are flushed at a signal, or invalidated at a wait.
    flags ze_event_scope_flags_t {
        ZE_EVENT_SCOPE_FLAG_SUBDEVICE = 1 << 0,
        ZE_EVENT_SCOPE_FLAG_DEVICE = 1 << 1,
        ZE_EVENT_SCOPE_FLAG_HOST = 1 << 2,
    }

    /// Describes an event to create in a pool.
    struct ze_event_desc_t: ZE_STRUCTURE_TYPE_EVENT_DESC {
        pNext: *const c_void,
        index: u32,
        signal: ze_event_scope_flags_t,
        wait: ze_event_scope_flags_t,
    }

    /// The kinds of list that signal a counter-based pool's events.
    flags ze_event_pool_counter_based_exp_flags_t {
        ZE_EVENT_POOL_COUNTER_BASED_EXP_FLAG_IMMEDIATE = 1 << 0,
        ZE_EVENT_POOL_COUNTER_BASED_EXP_FLAG_NON_IMMEDIATE = 1 << 1,
    }

    /// Chained to a pool's descriptor to make its events counter-based (C9: they are born
    /// complete, and the host can neither reset nor signal them).
    struct ze_event_pool_counter_based_exp_desc_t:
        ZE_STRUCTURE_TYPE_COUNTER_BASED_EVENT_POOL_EXP_DESC {
        pNext: *const c_void,
        flags: ze_event_pool_counter_based_exp_flags_t,
    }

    /// Options of a counter-based event.
    flags ze_event_counter_based_flags_t {
        ZE_EVENT_COUNTER_BASED_FLAG_IMMEDIATE = 1 << 0,
        ZE_EVENT_COUNTER_BASED_FLAG_NON_IMMEDIATE = 1 << 1,
        ZE_EVENT_COUNTER_BASED_FLAG_HOST_VISIBLE = 1 << 2,
        ZE_EVENT_COUNTER_BASED_FLAG_IPC = 1 << 3,
        ZE_EVENT_COUNTER_BASED_FLAG_DEVICE_TIMESTAMP = 1 << 4,
        ZE_EVENT_COUNTER_BASED_FLAG_HOST_TIMESTAMP = 1 << 5,
        ZE_EVENT_COUNTER_BASED_FLAG_GRAPH_EXTERNAL = 1 << 6,
    }

    /// Describes a counter-based event, which needs no pool.
    struct ze_event_counter_based_desc_t: ZE_STRUCTURE_TYPE_EVENT_COUNTER_BASED_DESC {
        pNext: *const c_void,
        flags: ze_event_counter_based_flags_t,
        signal: ze_event_scope_flags_t,
        wait: ze_event_scope_flags_t,
    }

    /// How the host waits for an event.
    flags ze_event_sync_mode_flags_t {
        ZE_EVENT_SYNC_MODE_FLAG_LOW_POWER_WAIT = 1 << 0,
        ZE_EVENT_SYNC_MODE_FLAG_SIGNAL_INTERRUPT = 1 << 1,
        ZE_EVENT_SYNC_MODE_FLAG_EXTERNAL_INTERRUPT_WAIT = 1 << 2,
    }

    /// Chained to an event's descriptor to choose how the host waits.
    struct ze_event_sync_mode_desc_t: ZE_STRUCTURE_TYPE_EVENT_SYNC_MODE_DESC {
        pNext: *const c_void,
        syncModeFlags: ze_event_sync_mode_flags_t,
        externalInterruptId: u32,
    }

    /// The ticks at which a command began and ended.
    struct ze_kernel_timestamp_data_t {
        kernelStart: u64,
        kernelEnd: u64,
    }

    /// A command's wall-clock (`global`) and active (`context`) ticks.
    struct ze_kernel_timestamp_result_t {
        global: ze_kernel_timestamp_data_t,
        context: ze_kernel_timestamp_data_t,
    }
}
