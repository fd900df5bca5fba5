//! What is particular to Intel's driver: its builds, and the generations of its GPUs.
//!
//! Features are told by the build (C2: the API version stayed at 1.6 or less while they were
//! added).

use level_zero_sys::*;

use super::Driver;
use crate::info::QueueGroup;

const VENDOR: u32 = 0x8086;
/// The high half of the driver's version. The low half is the build number.
const VERSION: u32 = 0x0103;

/// The first build that has `zeCommandListHostSynchronize`, of release 23.22.
const SYNCHRONIZES_LISTS: u32 = 26516;
/// The first build whose in-order lists Unified Runtime trusts (C16: other lists let commands
/// overlap).
const KEEPS_ORDER: u32 = 32149;
/// The first build that replays a closed list in order and with its output, of release 25.18 (C17:
/// earlier ones may start it too soon).
const REPLAYS_LISTS: u32 = 33578;
/// The first build that changes a launch's grid without writing past it, of release 25.44 (C38:
/// earlier ones can overwrite an argument).
const CHANGES_GRIDS: u32 = 36015;

/// A GPU's architecture and release, such as 12.55 for the Arc A-series.
type Generation = (u32, u32);

/// The first generation with compute engines. Older GPUs run kernels on the render engine.
const XE_HP: Generation = (12, 50);
/// The generation of Data Center GPU Max.
const XE_HPC: Generation = (12, 60);
/// The first generation that Linux serves with `xe` alone, and never with `i915`.
const XE2: Generation = (20, 0);

/// A GPU on Intel's driver.
#[derive(Clone, Copy)]
pub(crate) struct IntelGpu {
    build: u32,
    /// This is zero, and so older than any other, if the driver is too old to say.
    generation: Generation,
    is_integrated: bool,
}

impl IntelGpu {
    /// Returns `None` for a device of any other driver.
    pub(super) fn identify(
        driver: &Driver,
        properties: &ze_device_properties_t,
        ip_version: u32,
    ) -> Option<Self> {
        (properties.vendorId == VENDOR && driver.version >> 16 == VERSION).then_some(Self {
            build: driver.version & 0xffff,
            generation: (ip_version >> 22, ip_version >> 14 & 0xff),
            is_integrated: properties.flags & ZE_DEVICE_PROPERTY_FLAG_INTEGRATED != 0,
        })
    }

    pub(super) fn synchronizes_lists(self) -> bool {
        self.build >= SYNCHRONIZES_LISTS
    }

    pub(super) fn keeps_order(self) -> bool {
        self.build >= KEEPS_ORDER
    }

    pub(super) fn replays_lists(self) -> bool {
        self.build >= REPLAYS_LISTS
    }

    /// The changes to a closed list that are safe, where the device offers them.
    pub(super) fn safe_changes(self) -> ze_mutable_command_exp_flags_t {
        match self.build {
            CHANGES_GRIDS.. => !0,
            _ => ZE_MUTABLE_COMMAND_EXP_FLAG_KERNEL_ARGUMENTS,
        }
    }

    /// Whether a copy or fill that signals an event makes the next launch seem complete before it
    /// has run (C45: both take one value of the list's counter).
    pub fn miscounts_transfers(self, engines: &QueueGroup) -> bool {
        self.is_integrated && self.generation >= XE2 && engines.computes
    }

    /// Whether the driver makes every event of an in-order immediate list counter-based anyway (C10:
    /// it does on the Arc B-series and Max, which need no flush for the host).
    pub(super) fn converts_events(self) -> bool {
        !self.is_integrated && (self.generation == XE_HPC || self.generation.0 == XE2.0)
    }

    /// Whether an append to these engines may block once a few dozen are pending (C48: an append to
    /// a full ring blocks). Level Zero does not tell which kernel driver it runs on, so this holds
    /// wherever that may be `i915`.
    pub fn has_short_ring(self, engines: &QueueGroup) -> bool {
        let is_compute_engine = engines.computes && self.generation >= XE_HP;
        cfg!(target_os = "linux") && self.generation < XE2 && !is_compute_engine
    }
}
