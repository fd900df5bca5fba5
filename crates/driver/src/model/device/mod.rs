//! Devices and sub-devices. Several of them may run on one device of the engine.

mod health;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, Weak};

use level_zero_sys::*;
use parking_lot::Mutex;

pub use self::health::{Cause, Health};
use super::instance::{Header, Hold, Instance, Kind, Loss, MAX_PATTERN};
use super::{Result, require};
use crate::engine::{DeviceIndex, DeviceInfo, EngineEvent, Stream, TimeSpan, Timestamps};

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
    /// Set for good once a test has lost the device (C14: a device stays lost, also for a new
    /// context).
    pub loss: OnceLock<Loss>,
}

#[repr(C)]
pub struct Device {
    pub header: Header,
    pub family: Arc<Family>,
    /// For a sub-device, its root device and its id within that root.
    pub root: Option<(Weak<Device>, u32)>,
    pub sub_devices: Vec<Arc<Device>>,
}

/// A group of a device's hardware queues. The value is the group's ordinal.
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
    /// Makes the root device at this position in its driver, with its sub-devices.
    pub fn new(instance: &'static Instance, index: usize) -> Result<Arc<Self>> {
        let profile = &instance.profile;
        let physical = DeviceIndex(if profile.devices.is_some() { 0 } else { index });
        let family = Arc::new(Family {
            index,
            physical,
            info: &instance.engine.devices()[physical.0],
            epoch: instance.engine.now(physical)?,
            allocated: AtomicU64::new(0),
            hold: Mutex::new(Hold::Open),
            loss: OnceLock::new(),
        });
        let device = |root, sub_devices| Self {
            header: Header::new(Kind::Device, instance),
            family: family.clone(),
            root,
            sub_devices,
        };
        Ok(Arc::new_cyclic(|root| {
            let part = |id| Arc::new(device(Some((root.clone(), id)), Vec::new()));
            device(None, (0..profile.sub_devices).map(part).collect())
        }))
    }

    pub fn physical(&self) -> DeviceIndex {
        self.family.physical
    }

    pub fn info(&self) -> &'static DeviceInfo {
        self.family.info
    }

    /// Whether both are the same root device or parts of it.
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

    /// Records a new event at the end of one of this device's streams.
    pub fn record_end(&self, stream: &mut dyn Stream) -> Result<Arc<dyn EngineEvent>> {
        let engine = self.header.instance.engine;
        let end = engine.event(self.physical(), Timestamps::Off)?;
        stream.record(&*end)?;
        Ok(end)
    }

    /// Blocks until one of this device's streams is idle.
    pub fn drain(&self, stream: &mut dyn Stream) -> Result {
        Ok(self.record_end(stream)?.wait(None).map(drop)?)
    }

    /// The device timer's reading.
    pub fn timestamp(&self) -> Result<u64> {
        let instance = self.header.instance;
        let now = instance.engine.now(self.physical())?;
        Ok(self.ticks(now, instance.profile.timer.device_bits))
    }

    pub fn kernel_timestamp(&self, span: TimeSpan) -> ze_kernel_timestamp_result_t {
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
