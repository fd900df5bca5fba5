//! A driver: its devices, and what all contexts on them share.

use std::sync::Arc;

use super::Result;
use super::device::Device;
use super::instance::{Header, Instance, Kind};
use super::memory::AddressSpace;
use super::stream::CopyRing;

#[repr(C)]
pub struct Driver {
    pub header: Header,
    pub uuid: [u8; 16],
    pub devices: Vec<Arc<Device>>,
    pub memory: AddressSpace,
    /// There is one ring for each of `devices`.
    pub copy_rings: Vec<CopyRing>,
}

impl Driver {
    pub fn new(instance: &'static Instance, uuid: [u8; 16]) -> Result<Arc<Self>> {
        let count = (instance.profile.devices).unwrap_or(instance.engine.devices().len());
        let devices = (0..count).map(|index| Device::new(instance, index));
        Ok(Arc::new(Self {
            header: Header::new(Kind::Driver, instance),
            uuid,
            devices: devices.collect::<Result<_>>()?,
            memory: AddressSpace::default(),
            copy_rings: (0..count).map(|_| CopyRing::default()).collect(),
        }))
    }
}
