//! The numbers and structures of Linux's `i915_drm.h` that Intel's driver uses.

use bytemuck::NoUninit;

// The requests.
pub const GETPARAM: u8 = 0x06;
pub const GEM_CREATE: u8 = 0x1b;
pub const GEM_SET_DOMAIN: u8 = 0x1f;
pub const GEM_SET_TILING: u8 = 0x21;
pub const GEM_MMAP_OFFSET: u8 = 0x24;
pub const GEM_EXECBUFFER2: u8 = 0x29;
pub const GEM_WAIT: u8 = 0x2c;
pub const GEM_CONTEXT_CREATE: u8 = 0x2d;
pub const GEM_CONTEXT_DESTROY: u8 = 0x2e;
pub const REG_READ: u8 = 0x31;
pub const GET_RESET_STATS: u8 = 0x32;
pub const GEM_USERPTR: u8 = 0x33;
pub const GEM_CONTEXT_GETPARAM: u8 = 0x34;
pub const GEM_CONTEXT_SETPARAM: u8 = 0x35;
pub const QUERY: u8 = 0x39;
pub const GEM_VM_CREATE: u8 = 0x3a;
pub const GEM_VM_DESTROY: u8 = 0x3b;
pub const GEM_CREATE_EXT: u8 = 0x3c;

pub const PARAM_CHIPSET_ID: i32 = 4;
pub const PARAM_REVISION: i32 = 32;
pub const PARAM_SUBSLICE_TOTAL: i32 = 33;
pub const PARAM_EU_TOTAL: i32 = 34;
pub const PARAM_HAS_EXEC_SOFTPIN: i32 = 37;
pub const PARAM_MMAP_GTT_VERSION: i32 = 40;
pub const PARAM_HAS_SCHEDULER: i32 = 41;
pub const PARAM_CS_TIMESTAMP_FREQUENCY: i32 = 51;

pub const SCHEDULER_CAP_ENABLED: u32 = 1 << 0;
pub const SCHEDULER_CAP_PRIORITY: u32 = 1 << 1;
pub const SCHEDULER_CAP_PREEMPTION: u32 = 1 << 2;

/// The first `PARAM_MMAP_GTT_VERSION` that has `GEM_MMAP_OFFSET`.
pub const HAS_MMAP_OFFSET: u32 = 4;

/// `struct drm_i915_getparam`.
#[repr(C)]
pub struct GetParam {
    pub param: i32,
    pub value: *mut u32,
}

/// `struct drm_i915_query`.
#[repr(C)]
pub struct Query {
    pub num_items: u32,
    pub flags: u32,
    pub items_ptr: *mut QueryItem,
}

pub const QUERY_TOPOLOGY_INFO: u64 = 1;
pub const QUERY_ENGINE_INFO: u64 = 2;
pub const QUERY_MEMORY_REGIONS: u64 = 4;
pub const QUERY_HWCONFIG_BLOB: u64 = 5;

/// `struct drm_i915_query_item`.
#[repr(C)]
pub struct QueryItem {
    pub query_id: u64,
    /// It is negative for an error.
    pub length: i32,
    pub flags: u32,
    pub data_ptr: u64,
}

/// What a reply starts with if it is a list.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
pub struct ListHeader {
    pub count: u32,
    pub reserved: [u32; 3],
}

/// `struct drm_i915_query_topology_info`. The masks of slices, subslices and EUs follow it.
#[derive(Clone, Copy, Default, NoUninit)]
#[repr(C)]
pub struct TopologyInfo {
    pub flags: u16,
    pub max_slices: u16,
    pub max_subslices: u16,
    pub max_eus_per_subslice: u16,
    pub subslice_offset: u16,
    pub subslice_stride: u16,
    pub eu_offset: u16,
    pub eu_stride: u16,
}

/// `struct i915_engine_class_instance`. A memory region is named in the same way.
#[derive(Clone, Copy, Default, NoUninit)]
#[repr(C)]
pub struct ClassInstance {
    pub class: u16,
    pub instance: u16,
}

/// `struct drm_i915_engine_info`.
#[derive(Clone, Copy, Default, NoUninit)]
#[repr(C)]
pub struct EngineInfo {
    pub engine: ClassInstance,
    pub rsvd0: u32,
    pub flags: u64,
    pub capabilities: u64,
    pub logical_instance: u16,
    pub rsvd1: [u16; 3],
    pub rsvd2: [u64; 3],
}

pub const MEMORY_CLASS_SYSTEM: u16 = 0;
pub const MEMORY_CLASS_DEVICE: u16 = 1;

/// `struct drm_i915_memory_region_info`.
#[derive(Clone, Copy, Default, NoUninit)]
#[repr(C)]
pub struct MemoryRegionInfo {
    pub region: ClassInstance,
    pub rsvd0: u32,
    pub probed_size: u64,
    pub unallocated_size: u64,
    pub probed_cpu_visible_size: u64,
    pub unallocated_cpu_visible_size: u64,
    pub rsvd1: [u64; 6],
}

/// `struct i915_user_extension`.
#[repr(C)]
pub struct UserExtension {
    pub next_extension: *const UserExtension,
    pub name: u32,
    pub flags: u32,
    pub rsvd: [u32; 4],
}

/// `struct drm_i915_gem_create`.
#[repr(C)]
pub struct GemCreate {
    pub size: u64,
    pub handle: u32,
    pub flags: u32,
}

/// `struct drm_i915_gem_create_ext`.
#[repr(C)]
pub struct GemCreateExt {
    pub base: GemCreate,
    pub extensions: *const UserExtension,
}

pub const GEM_CREATE_EXT_MEMORY_REGIONS: u32 = 0;

/// `struct drm_i915_gem_create_ext_memory_regions`.
#[repr(C)]
pub struct MemoryRegions {
    pub base: UserExtension,
    pub pad: u32,
    pub num_regions: u32,
    pub regions: u64,
}

/// `struct drm_i915_gem_userptr`.
#[repr(C)]
pub struct GemUserptr {
    pub user_ptr: u64,
    pub user_size: u64,
    pub flags: u32,
    pub handle: u32,
}

/// `struct drm_i915_gem_mmap_offset`.
#[repr(C)]
pub struct GemMmapOffset {
    pub handle: u32,
    pub pad: u32,
    pub offset: u64,
}

/// `struct drm_i915_gem_vm_control`.
#[repr(C)]
pub struct VmControl {
    pub extensions: u64,
    pub flags: u32,
    pub vm_id: u32,
}

/// `struct drm_i915_gem_context_create`. `struct drm_i915_gem_context_destroy` is the same.
#[repr(C)]
pub struct ContextId {
    pub ctx_id: u32,
    pub flags: u32,
}

pub const CONTEXT_PARAM_GTT_SIZE: u64 = 0x3;
pub const CONTEXT_PARAM_SSEU: u64 = 0x7;
pub const CONTEXT_PARAM_VM: u64 = 0x9;
pub const CONTEXT_PARAM_ENGINES: u64 = 0xa;
pub const CONTEXT_PARAM_PERSISTENCE: u64 = 0xb;

/// `struct drm_i915_gem_context_param`.
#[repr(C)]
pub struct ContextParam {
    pub ctx_id: u32,
    pub size: u32,
    pub param: u64,
    pub value: u64,
}

/// `struct drm_i915_reg_read`.
#[repr(C)]
pub struct RegRead {
    pub offset: u64,
    pub val: u64,
}

/// `struct drm_i915_reset_stats`.
#[repr(C)]
pub struct ResetStats {
    pub ctx_id: u32,
    pub flags: u32,
    pub reset_count: u32,
    pub batch_active: u32,
    pub batch_pending: u32,
    pub pad: u32,
}

/// `struct drm_i915_gem_execbuffer2`.
#[repr(C)]
pub struct Execbuffer {
    /// The last of these objects holds the batch.
    pub buffers_ptr: u64,
    pub buffer_count: u32,
    pub batch_start_offset: u32,
    pub batch_len: u32,
    pub dr1: u32,
    pub dr4: u32,
    pub num_cliprects: u32,
    pub cliprects_ptr: u64,
    pub flags: u64,
    pub context: u64,
    pub rsvd2: u64,
}

/// `struct drm_i915_gem_exec_object2`.
#[repr(C)]
pub struct ExecObject {
    pub handle: u32,
    pub relocation_count: u32,
    pub relocs_ptr: u64,
    pub alignment: u64,
    /// This is the address that the driver has chosen for the object.
    pub offset: u64,
    pub flags: u64,
    pub rsvd: [u64; 2],
}

/// `struct drm_i915_gem_wait`.
#[repr(C)]
pub struct GemWait {
    pub bo_handle: u32,
    pub flags: u32,
    pub timeout_ns: i64,
}
