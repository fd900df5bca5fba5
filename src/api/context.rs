//! Contexts that a user forms from chosen devices.

use std::sync::Arc;

use super::Device;

use crate::device::PlatformInner;
use crate::discovery::{check_members, open_context};
use crate::error::Result;
use crate::ze;

/// Devices of one platform that wait for each other without the host, share
/// [host memory](crate::Memory::Host) without copies, and are lost together.
///
/// ```
/// # use async_ze::{Context, Device};
/// let devices = Device::best()?.platform().devices()?;
/// let context = Context::new(&devices.iter().collect::<Vec<_>>())?;
/// let first = &context.devices()[0];
/// assert!(context.devices().iter().all(|other| first.synchronizes_with(other)));
/// # Ok::<(), async_ze::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Context {
    devices: Arc<[Device]>,
}

impl Context {
    /// A new context of these devices. This blocks while it is opened.
    ///
    /// # Errors
    ///
    /// `InvalidArgument` if there is no device, one is named twice, or their platforms differ.
    pub fn new(devices: &[&Device]) -> Result<Self> {
        let members: Vec<_> = devices
            .iter()
            .map(|device| device.inner.ze.clone())
            .collect();
        check_members(&members)?;
        let platform = devices[0].inner.platform();
        let context = ze::Context::new(&platform.driver, members)
            .and_then(|context| Self::open(platform, context));
        context.map_err(|error| error.during("opening a context"))
    }

    /// The handles that work in this context, in the order given. The given ones stay in their own.
    pub fn devices(&self) -> &[Device] {
        &self.devices
    }

    pub(super) fn open(platform: &'static PlatformInner, context: ze::Context) -> Result<Self> {
        let devices = open_context(platform, context)?.into_iter();
        Ok(Self {
            devices: devices.map(|inner| Device { inner }).collect(),
        })
    }
}
