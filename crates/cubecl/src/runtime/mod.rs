//! A CubeCL runtime over a [`Device`].
//!
//! CubeCL's client sends its work to a thread that owns a [`Server`]. Each of CubeCL's streams is a
//! queue there, and each page of its pools a buffer. The server orders nothing itself, since a handle
//! is a slice of a page and async-ze orders commands by their bytes.

mod capture;
mod clamp;
mod compiled;
mod errors;
mod launch;
mod marks;
mod memory;
mod server;
mod sharing;
mod storage;

use std::sync::{Mutex, PoisonError};

use async_ze::Device;
use cubecl::client::Client;
use cubecl::ir::TargetProperties;
use cubecl::zspace::striding::has_contiguous_row_major_strides;
use cubecl::zspace::{Shape, Strides};
use cubecl_common::device::DeviceId;
use cubecl_server::runtime::Runtime;

pub use self::server::Server;
use self::sharing::SharedHandles;
pub use self::sharing::{Lent, buffer, handle};

/// The CubeCL runtime, for code that is generic over one. Other code needs only a [`client`].
#[derive(Clone, Copy, Debug)]
pub struct ZeRuntime;

/// A [`Device`] as CubeCL names it. The default is [`Device::best`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ZeDevice(u16);

/// The devices that CubeCL knows, by their index. As on its other runtimes, they are never closed.
static DEVICES: Mutex<Vec<(Device, SharedHandles)>> = Mutex::new(Vec::new());

fn with_devices<R>(then: impl FnOnce(&mut Vec<(Device, SharedHandles)>) -> R) -> R {
    let mut devices = DEVICES.lock().unwrap_or_else(PoisonError::into_inner);
    if devices.is_empty() {
        devices.extend(Device::best().map(|best| (best, SharedHandles::default())));
    }
    then(&mut devices)
}

fn device_of(id: DeviceId) -> (Device, SharedHandles) {
    let known = with_devices(|devices| devices.get(usize::from(id.index_id)).cloned());
    // CubeCL gives a runtime no way to fail here.
    known.unwrap_or_else(|| match Device::best() {
        Ok(_) => panic!("async-ze has no device {id}"),
        Err(error) => panic!("{error}"),
    })
}

impl From<&Device> for ZeDevice {
    fn from(device: &Device) -> Self {
        let index = with_devices(|devices| {
            devices
                .iter()
                .position(|(known, _)| known == device)
                .unwrap_or_else(|| {
                    devices.push((device.clone(), SharedHandles::default()));
                    devices.len() - 1
                })
        });
        Self(
            index
                .try_into()
                .expect("CubeCL names at most 65,536 devices"),
        )
    }
}

impl cubecl_common::device::Device for ZeDevice {
    fn from_id(id: DeviceId) -> Self {
        Self(id.index_id)
    }

    fn to_id(&self) -> DeviceId {
        DeviceId::new(0, self.0)
    }
}

/// CubeCL's client for `device`, which then stays open until the process ends.
pub fn client(device: &Device) -> Client {
    ZeRuntime::client(&device.into())
}

impl Runtime for ZeRuntime {
    type Server = Server;
    type Device = ZeDevice;

    fn can_read_tensor(shape: &Shape, strides: &Strides) -> bool {
        has_contiguous_row_major_strides(shape, strides)
    }

    fn target_properties() -> TargetProperties {
        TargetProperties::default()
    }

    fn enumerate_devices(type_id: u16) -> Vec<DeviceId> {
        let devices = Device::all().into_iter().flatten().filter(|_| type_id == 0);
        devices
            .map(|device| DeviceId::new(0, ZeDevice::from(&device).0))
            .collect()
    }
}
