//! What a driver instance presents on top of its engine: version, extensions, limits and quirks.

use std::ffi::CStr;

use level_zero_sys::*;

/// An Intel GPU whose limits and quirks the driver can take on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Personality {
    /// Arc A-series on `i915`: no mutable arguments, a 32-bit kernel timer, no double precision,
    /// and a copy engine that blocks an append behind 32 others.
    Arc,
    /// Data Center GPU Max: no images, and two sub-devices.
    Max,
    /// Arc B-series: 64-bit timers, and larger copies that block.
    Battlemage,
    /// Lunar Lake: integrated, and a copy that signals an event spoils the event of the next
    /// launch.
    LunarLake,
}

impl Personality {
    /// The architecture and release of the GPU, as Intel's driver packs them.
    pub(crate) fn ip_version(self) -> u32 {
        let (architecture, release) = match self {
            Self::Arc => (12, 55),
            Self::Max => (12, 60),
            Self::Battlemage => (20, 1),
            Self::LunarLake => (20, 4),
        };
        architecture << 22 | release << 14
    }
}

/// The build of Intel's driver that a personality reports by default. It is that of release 26.27.
const NEWEST_INTEL_BUILD: u16 = 39122;

macro_rules! extensions {
    ($($(#[$doc:meta])* $variant:ident = $name:ident $major:literal.$minor:literal,)*) => {
        /// An extension that the driver implements.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Extension {
            $(#[doc = concat!("The one named by `", stringify!($name), "`.")] $variant,)*
        }

        impl Extension {
            /// Every extension, with the name and version under which it is listed.
            pub(crate) const ALL: &[(Self, &CStr, u32)] =
                &[$((Self::$variant, $name, ZE_MAKE_VERSION($major, $minor)),)*];
        }
    };
}

extensions! {
    ModuleProgram = ZE_MODULE_PROGRAM_EXP_NAME 1 . 0,
    FloatAtomics = ZE_FLOAT_ATOMICS_EXT_NAME 1 . 0,
    GlobalOffset = ZE_GLOBAL_OFFSET_EXP_NAME 1 . 0,
    RelaxedAllocationLimits = ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME 1 . 0,
    StandardRelaxedAllocationLimits = ZE_RELAXED_ALLOCATION_LIMITS_EXT_NAME 1 . 0,
    IpVersion = ZE_DEVICE_IP_VERSION_EXT_NAME 1 . 0,
    UsableMemory = ZE_DEVICE_USABLEMEM_SIZE_PROPERTIES_EXT_NAME 1 . 0,
    EuCount = ZE_EU_COUNT_EXT_NAME 1 . 0,
    PciProperties = ZE_PCI_PROPERTIES_EXT_NAME 1 . 0,
    ImageCopy = ZE_IMAGE_COPY_EXT_NAME 1 . 0,
    MemoryFreePolicies = ZE_MEMORY_FREE_POLICIES_EXT_NAME 1 . 0,
    KernelMaxGroupSize = ZE_KERNEL_MAX_GROUP_SIZE_PROPERTIES_EXT_NAME 1 . 0,
    CounterBasedEventPools = ZE_EVENT_POOL_COUNTER_BASED_EXP_NAME 1 . 0,
    ImmediateAppend = ZE_IMMEDIATE_COMMAND_LIST_APPEND_EXP_NAME 1 . 0,
    MutableCommandList = ZE_MUTABLE_COMMAND_LIST_EXP_NAME 1 . 1,
}

/// A device's timers, which count the engine's time at their own rate (C12: the kernel and device
/// timers have separate widths, and wrap).
#[derive(Clone, Copy, Debug)]
pub struct Timer {
    pub hertz: u64,
    pub device_bits: u32,
    pub kernel_bits: u32,
    /// The reading when the driver is made.
    pub first_tick: u64,
}

impl Timer {
    pub fn ticks(&self, nanoseconds: u64, bits: u32) -> u64 {
        let elapsed = u128::from(nanoseconds) * u128::from(self.hertz) / 1_000_000_000;
        self.first_tick.wrapping_add(elapsed as u64) & (u64::MAX >> (64 - bits))
    }
}

/// The largest copies that block an append to an immediate list (C24: Intel's driver makes small
/// copies on the calling thread).
#[derive(Clone, Copy, Debug)]
pub struct BlockingCopies {
    pub pageable_upload: usize,
    pub pinned_upload: usize,
    pub pinned_download: usize,
}

#[derive(Clone, Debug)]
pub struct DriverProfile {
    pub personality: Option<Personality>,
    /// If this is set, the driver reports itself as this build of Intel's.
    pub intel_build: Option<u16>,
    pub api_version: ze_api_version_t,
    pub hidden: Vec<Extension>,
    /// Whether every device is reported as a GPU. Unified Runtime ignores other devices.
    pub as_gpu: bool,
    /// If this is set, the driver lists this many devices, and the engine's first device runs them
    /// all.
    pub devices: Option<usize>,
    pub sub_devices: u32,
    /// Whether each device acts as if it had memory of its own, which other devices cannot reach.
    pub separate_memory: bool,
    /// Whether devices with separate memory reach each other's after all, if one device of the
    /// engine runs both.
    pub peer_access: bool,
    pub memory: Option<u64>,
    pub max_allocation: u64,
    pub mutable: ze_mutable_command_exp_flags_t,
    pub timer: Timer,
    pub images: bool,
    pub fp16: bool,
    pub fp64: bool,
    pub int64_atomics: bool,
    /// The newest SPIR-V that devices accept, as major and minor version.
    pub spirv_version: (u8, u8),
    pub concurrent_shared_access: bool,
    pub copy_engine_pattern: usize,
    pub blocking_copies: Option<BlockingCopies>,
}

/// The largest fill pattern on a compute engine.
pub const MAX_PATTERN: usize = 128;

impl DriverProfile {
    /// The profile with all that the engine can do.
    pub fn plain() -> Self {
        Self {
            personality: None,
            intel_build: None,
            api_version: ZE_API_VERSION_1_17,
            hidden: Vec::new(),
            as_gpu: false,
            devices: None,
            sub_devices: 0,
            separate_memory: false,
            peer_access: false,
            memory: None,
            max_allocation: u64::MAX,
            mutable: (ZE_MUTABLE_COMMAND_EXP_FLAG_KERNEL_INSTRUCTION << 1) - 1,
            timer: Timer {
                hertz: 1_000_000_000,
                device_bits: 64,
                kernel_bits: 64,
                first_tick: 0,
            },
            images: true,
            fp16: true,
            fp64: true,
            int64_atomics: true,
            spirv_version: (1, 6),
            concurrent_shared_access: true,
            copy_engine_pattern: MAX_PATTERN,
            blocking_copies: None,
        }
    }

    /// The profile with every feature, but with the limits that Intel's GPUs have in common.
    pub fn intel_like() -> Self {
        Self {
            max_allocation: 4 << 30,
            concurrent_shared_access: false,
            copy_engine_pattern: 1,
            blocking_copies: Some(BlockingCopies {
                pageable_upload: 4 << 20,
                pinned_upload: 50 << 10,
                pinned_download: 1 << 10,
            }),
            ..Self::plain()
        }
    }

    pub fn of(personality: Personality) -> Self {
        let mut profile = Self {
            personality: Some(personality),
            intel_build: Some(NEWEST_INTEL_BUILD),
            separate_memory: true,
            ..Self::intel_like()
        };
        let timer = |hertz, device_bits, kernel_bits| Timer {
            hertz,
            device_bits,
            kernel_bits,
            first_tick: 0,
        };
        match personality {
            Personality::Arc => {
                profile.mutable &= !ZE_MUTABLE_COMMAND_EXP_FLAG_KERNEL_ARGUMENTS;
                profile.timer = timer(19_200_000, 36, 32);
                profile.fp64 = false;
                profile.copy_engine_pattern = 16;
            }
            Personality::Max => {
                profile.timer = timer(12_500_000, 36, 32);
                profile.images = false;
                profile.sub_devices = 2;
            }
            Personality::Battlemage => {
                profile.timer = timer(19_200_000, 64, 64);
                profile.blocking_copies = Some(BlockingCopies {
                    pageable_upload: 10 << 20,
                    pinned_upload: 64 << 10,
                    pinned_download: 64 << 10,
                });
            }
            Personality::LunarLake => {
                profile.timer = timer(19_200_000, 64, 64);
                profile.separate_memory = false;
                profile.blocking_copies = None;
            }
        }
        profile
    }

    /// Whether lists can be in order (C16: that came with API 1.7, and works in Intel's driver from
    /// build 32149).
    pub fn has_in_order_lists(&self) -> bool {
        self.api_version >= ZE_API_VERSION_1_7 || self.intel_build >= Some(32149)
    }

    pub fn offers(&self, extension: Extension) -> bool {
        // These are the first builds that list each extension.
        let is_built = |first| self.intel_build.is_none_or(|build| build >= first);
        !self.hidden.contains(&extension)
            && match extension {
                Extension::StandardRelaxedAllocationLimits => {
                    self.api_version >= ZE_API_VERSION_1_17
                        && self.offers(Extension::RelaxedAllocationLimits)
                }
                Extension::IpVersion => self.personality.is_some() && is_built(26032),
                Extension::ImmediateAppend => is_built(32224),
                Extension::MutableCommandList => is_built(34303),
                Extension::UsableMemory => is_built(38308),
                _ => true,
            }
    }
}
