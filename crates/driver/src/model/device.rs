//! Drivers and their devices. Several of these devices may be run by one of the engine's.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, Weak};

use level_zero_sys::*;
use parking_lot::Mutex;

use super::context::Loss;
use super::instance::{Header, Instance, Kind};
use super::profile::MAX_PATTERN;
use super::quirks::Ring;
use super::{Result, require};
use crate::engine::{DeviceIndex, DeviceInfo, Span};

#[repr(C)]
pub struct Driver {
    pub header: Header,
    pub uuid: [u8; 16],
    pub devices: Vec<Arc<Device>>,
}

impl Driver {
    pub fn new(instance: &'static Instance, uuid: [u8; 16]) -> Result<Arc<Self>> {
        let profile = &instance.profile;
        let count = profile.devices.unwrap_or(instance.engine.devices().len());
        let devices = (0..count).map(|index| {
            let physical = DeviceIndex(if profile.devices.is_some() { 0 } else { index });
            let family = Arc::new(Family {
                index,
                physical,
                info: &instance.engine.devices()[physical.0],
                epoch: instance.engine.now(physical)?,
                allocated: AtomicU64::new(0),
                hold: Mutex::new(Hold::Open),
                loss: OnceLock::new(),
                copy_ring: Ring::default(),
            });
            let device = |root, sub_devices| Device {
                header: Header::new(Kind::Device, instance),
                family: family.clone(),
                root,
                sub_devices,
            };
            Ok(Arc::new_cyclic(|root| {
                let part = |id| Arc::new(device(Some((root.clone(), id)), Vec::new()));
                device(None, (0..profile.sub_devices).map(part).collect())
            }))
        });
        Ok(Arc::new(Self {
            header: Header::new(Kind::Driver, instance),
            uuid,
            devices: devices.collect::<Result<_>>()?,
        }))
    }
}

/// What a root device shares with its sub-devices.
pub struct Family {
    /// The root's position in its driver.
    pub index: usize,
    pub physical: DeviceIndex,
    info: &'static DeviceInfo,
    /// The engine's clock when the timers began to count.
    epoch: u64,
    pub allocated: AtomicU64,
    pub hold: Mutex<Hold>,
    /// Set for good once a test has lost the device (C14).
    pub loss: OnceLock<Loss>,
    pub copy_ring: Ring,
}

/// Whether a test keeps new commands from starting.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Hold {
    Open,
    /// Only this many more may start.
    #[cfg_attr(not(feature = "testing"), expect(dead_code))]
    After(usize),
}

impl Family {
    /// Lets one command start, unless the device is held.
    pub fn admit(&self) -> bool {
        match &mut *self.hold.lock() {
            Hold::Open => true,
            Hold::After(left) => left.checked_sub(1).map(|fewer| *left = fewer).is_some(),
        }
    }
}

#[repr(C)]
pub struct Device {
    pub header: Header,
    pub family: Arc<Family>,
    /// For a sub-device, its root and its id there.
    pub root: Option<(Weak<Device>, u32)>,
    pub sub_devices: Vec<Arc<Device>>,
}

/// A group of engines. Its value is its ordinal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QueueGroup {
    Compute = 0,
    Copy = 1,
}

impl QueueGroup {
    pub const ALL: [Self; 2] = [Self::Compute, Self::Copy];

    pub fn from_ordinal(ordinal: u32) -> Result<Self> {
        require!((ordinal as usize) < Self::ALL.len(); C19: INVALID_ARGUMENT,
            "the device has no queue group {ordinal}");
        Ok(Self::ALL[ordinal as usize])
    }

    pub fn queues(self) -> u32 {
        match self {
            Self::Compute => 4,
            Self::Copy => 2,
        }
    }

    pub fn max_pattern(self, instance: &Instance) -> usize {
        match self {
            Self::Compute => MAX_PATTERN,
            Self::Copy => instance.profile.copy_engine_pattern,
        }
    }
}

impl Device {
    #[inline]
    pub fn physical(&self) -> DeviceIndex {
        self.family.physical
    }

    #[inline]
    pub fn info(&self) -> &'static DeviceInfo {
        self.family.info
    }

    /// Whether both are the same root device or parts of it.
    #[inline]
    pub fn is_related_to(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.family, &other.family)
    }

    pub fn memory(&self) -> u64 {
        let profile = &self.header.instance.profile;
        profile.memory.unwrap_or(self.info().memory)
    }

    /// The bytes that can still be allocated.
    pub fn free_memory(&self) -> Result<u64> {
        let unallocated = (self.memory()).saturating_sub(self.family.allocated.load(Relaxed));
        let free = self.header.instance.engine.free_memory(self.physical())?;
        Ok(free.min(unallocated))
    }

    pub fn max_allocation(&self) -> u64 {
        (self.memory()).min(self.header.instance.profile.max_allocation)
    }

    pub fn can_access(&self, peer: &Self) -> bool {
        let Instance {
            engine, profile, ..
        } = self.header.instance;
        if self.physical() != peer.physical() {
            return engine.can_access_peer(self.physical(), peer.physical());
        }
        self.is_related_to(peer) || !profile.separate_memory || profile.peer_access
    }

    /// Checks the groups of a launch, and says whether there are any.
    #[inline]
    pub fn check_group_count(&self, count: [u32; 3]) -> Result<bool> {
        let most = self.info().max_group_count;
        require!((0..3).all(|axis| count[axis] <= most[axis]); C35: INVALID_ARGUMENT,
            "{count:?} groups are more than the device's {most:?}");
        Ok(!count.contains(&0))
    }

    /// The device timer's reading.
    pub fn timestamp(&self) -> Result<u64> {
        let instance = self.header.instance;
        let now = instance.engine.now(self.physical())?;
        Ok(self.ticks(now, instance.profile.timer.device_bits))
    }

    pub fn kernel_timestamp(&self, span: Span) -> ze_kernel_timestamp_result_t {
        let bits = self.header.instance.profile.timer.kernel_bits;
        let ticks = ze_kernel_timestamp_data_t {
            kernelStart: self.ticks(span.start, bits),
            kernelEnd: self.ticks(span.end, bits),
        };
        ze_kernel_timestamp_result_t {
            global: ticks,
            context: ticks,
        }
    }

    fn ticks(&self, time: u64, bits: u32) -> u64 {
        let timer = &self.header.instance.profile.timer;
        timer.ticks(time.saturating_sub(self.family.epoch), bits)
    }
}
