//! The numbers and structures of Linux's `xe_drm.h` that Intel's driver uses.

use bytemuck::NoUninit;

// The requests.
pub const DEVICE_QUERY: u8 = 0x00;
pub const GEM_CREATE: u8 = 0x01;
pub const GEM_MMAP_OFFSET: u8 = 0x02;
pub const VM_CREATE: u8 = 0x03;
pub const VM_DESTROY: u8 = 0x04;
pub const VM_BIND: u8 = 0x05;
pub const EXEC_QUEUE_CREATE: u8 = 0x06;
pub const EXEC_QUEUE_DESTROY: u8 = 0x07;
pub const EXEC_QUEUE_GET_PROPERTY: u8 = 0x08;
pub const EXEC: u8 = 0x09;
pub const WAIT_USER_FENCE: u8 = 0x0a;

pub const QUERY_ENGINES: u32 = 0;
pub const QUERY_MEM_REGIONS: u32 = 1;
pub const QUERY_CONFIG: u32 = 2;
pub const QUERY_GT_LIST: u32 = 3;
pub const QUERY_HWCONFIG: u32 = 4;
pub const QUERY_GT_TOPOLOGY: u32 = 5;
pub const QUERY_ENGINE_CYCLES: u32 = 6;

/// `struct drm_xe_device_query`.
#[repr(C)]
pub struct DeviceQuery {
    pub extensions: u64,
    pub query: u32,
    pub size: u32,
    pub data: u64,
    pub reserved: [u64; 2],
}

/// What a reply starts with if it is a list.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
pub struct ListHeader {
    pub count: u32,
    pub pad: u32,
}

/// `struct drm_xe_engine`.
#[derive(Clone, Copy, Default, NoUninit)]
#[repr(C)]
pub struct Engine {
    pub engine_class: u16,
    pub engine_instance: u16,
    pub gt_id: u16,
    pub pad: u16,
    pub reserved: [u64; 3],
}

pub const MEM_REGION_CLASS_SYSMEM: u16 = 0;
pub const MEM_REGION_CLASS_VRAM: u16 = 1;

/// `struct drm_xe_mem_region`.
#[derive(Clone, Copy, Default, NoUninit)]
#[repr(C)]
pub struct MemRegion {
    pub mem_class: u16,
    pub instance: u16,
    pub min_page_size: u32,
    pub total_size: u64,
    pub used: u64,
    pub cpu_visible_size: u64,
    pub cpu_visible_used: u64,
    pub reserved: [u64; 6],
}

pub const CONFIG_FLAG_HAS_VRAM: u64 = 1 << 0;
pub const EXEC_QUEUE_PRIORITY_HIGH: u64 = 2;

/// `struct drm_xe_query_config`. These are its parameters, which follow their count.
#[derive(Clone, Copy, Default, NoUninit)]
#[repr(C)]
pub struct Config {
    pub rev_and_device_id: u64,
    pub flags: u64,
    pub min_alignment: u64,
    pub va_bits: u64,
    pub max_exec_queue_priority: u64,
}

/// `struct drm_xe_gt`.
#[derive(Clone, Copy, Default, NoUninit)]
#[repr(C)]
pub struct Gt {
    pub kind: u16,
    pub tile_id: u16,
    pub gt_id: u16,
    pub pad: [u16; 3],
    pub reference_clock: u32,
    pub near_mem_regions: u64,
    pub far_mem_regions: u64,
    pub ip_ver_major: u16,
    pub ip_ver_minor: u16,
    pub ip_ver_rev: u16,
    pub pad2: u16,
    pub reserved: [u64; 7],
}

pub const TOPO_DSS_GEOMETRY: u16 = 1;
pub const TOPO_DSS_COMPUTE: u16 = 2;
pub const TOPO_L3_BANK: u16 = 3;
pub const TOPO_EU_PER_DSS: u16 = 4;
pub const TOPO_SIMD16_EU_PER_DSS: u16 = 5;

/// `struct drm_xe_query_topology_mask`.
#[derive(Clone, Copy, Default, NoUninit)]
#[repr(C)]
pub struct TopologyMask {
    pub gt_id: u16,
    pub kind: u16,
    pub num_bytes: u32,
    pub mask: u64,
}

/// `struct drm_xe_query_engine_cycles`.
#[derive(Clone, Copy, Default, NoUninit)]
#[repr(C)]
pub struct EngineCycles {
    pub engine: [u16; 4],
    pub clockid: i32,
    pub width: u32,
    pub engine_cycles: u64,
    pub cpu_timestamp: u64,
    pub cpu_delta: u64,
}

/// `struct drm_xe_gem_create`.
#[repr(C)]
pub struct GemCreate {
    pub extensions: u64,
    pub size: u64,
    /// One bit for the instance of each region that may hold it.
    pub placement: u32,
    pub flags: u32,
    pub vm_id: u32,
    pub handle: u32,
    pub cpu_caching: u16,
    pub pad: [u16; 3],
    pub reserved: [u64; 2],
}

pub const MMAP_OFFSET_FLAG_PCI_BARRIER: u32 = 1 << 0;

/// `struct drm_xe_gem_mmap_offset`.
#[repr(C)]
pub struct GemMmapOffset {
    pub extensions: u64,
    pub handle: u32,
    pub flags: u32,
    pub offset: u64,
    pub reserved: [u64; 2],
}

pub const VM_CREATE_FLAG_FAULT_MODE: u32 = 1 << 2;

/// `struct drm_xe_vm_create`.
#[repr(C)]
pub struct VmCreate {
    pub extensions: u64,
    pub flags: u32,
    pub vm_id: u32,
    pub reserved: [u64; 2],
}

/// `struct drm_xe_vm_destroy`. `struct drm_xe_exec_queue_destroy` is the same.
#[repr(C)]
pub struct Destroy {
    pub id: u32,
    pub pad: u32,
    pub reserved: [u64; 2],
}

pub const VM_BIND_OP_MAP: u32 = 0;
pub const VM_BIND_OP_UNMAP: u32 = 1;
pub const VM_BIND_OP_MAP_USERPTR: u32 = 2;
pub const VM_BIND_OP_PREFETCH: u32 = 4;

/// `struct drm_xe_vm_bind_op`.
#[repr(C)]
pub struct VmBindOp {
    pub extensions: u64,
    pub obj: u32,
    pub pat_index: u16,
    pub pad: u16,
    pub offset_or_userptr: u64,
    pub range: u64,
    pub addr: u64,
    pub op: u32,
    pub flags: u32,
    pub prefetch_mem_region_instance: u32,
    pub pad2: u32,
    pub reserved: [u64; 3],
}

/// `struct drm_xe_vm_bind`.
#[repr(C)]
pub struct VmBind {
    pub extensions: u64,
    pub vm_id: u32,
    pub exec_queue_id: u32,
    pub pad: u32,
    pub num_binds: u32,
    /// With several operations the first field of this is the address of their array.
    pub bind: VmBindOp,
    pub pad2: u32,
    pub num_syncs: u32,
    pub syncs: u64,
    pub reserved: [u64; 2],
}

pub const SYNC_TYPE_USER_FENCE: u32 = 2;

/// `struct drm_xe_sync`.
#[repr(C)]
pub struct SyncPoint {
    pub extensions: u64,
    pub kind: u32,
    pub flags: u32,
    /// It is an address of the program for a bind and of the GPU for a batch.
    pub addr: u64,
    pub timeline_value: u64,
    pub reserved: [u64; 2],
}

/// `struct drm_xe_exec_queue_create`.
#[repr(C)]
pub struct ExecQueueCreate {
    pub extensions: u64,
    pub width: u16,
    pub num_placements: u16,
    pub vm_id: u32,
    pub flags: u32,
    pub exec_queue_id: u32,
    pub instances: u64,
    pub reserved: [u64; 2],
}

pub const EXEC_QUEUE_GET_PROPERTY_BAN: u32 = 0;

/// `struct drm_xe_exec_queue_get_property`.
#[repr(C)]
pub struct ExecQueueGetProperty {
    pub extensions: u64,
    pub exec_queue_id: u32,
    pub property: u32,
    pub value: u64,
    pub reserved: [u64; 2],
}

/// `struct drm_xe_exec`.
#[repr(C)]
pub struct Exec {
    pub extensions: u64,
    pub exec_queue_id: u32,
    pub num_syncs: u32,
    pub syncs: u64,
    pub address: u64,
    pub num_batch_buffer: u16,
    pub pad: [u16; 3],
    pub reserved: [u64; 2],
}

/// `struct drm_xe_wait_user_fence`.
#[repr(C)]
pub struct WaitUserFence {
    pub extensions: u64,
    pub addr: u64,
    pub op: u16,
    pub flags: u16,
    pub pad: u32,
    pub value: u64,
    pub mask: u64,
    pub timeout: i64,
    pub exec_queue_id: u32,
    pub pad2: u32,
    pub reserved: [u64; 2],
}
