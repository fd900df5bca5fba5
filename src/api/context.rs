//! Contexts that a user forms from chosen devices.

use std::sync::Arc;

use super::Device;
use crate::device::{ContextInner, DeviceInner, PlatformInner};
use crate::error::{Error, Result};
use crate::queue::InternalQueues;
use crate::rt;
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
#[derive(Clone, Debug)]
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
        rt::check_process()?;
        let members: Vec<_> = devices
            .iter()
            .map(|device| device.inner.ze.clone())
            .collect();
        Self::check_members(&members)?;
        let platform = devices[0].inner.platform();
        let context = ze::Context::new(&platform.driver, members)
            .and_then(|context| Self::open(platform, context));
        context.map_err(|error| error.during("opening a context"))
    }

    /// The handles that work in this context, in the order given. The given ones stay in their own.
    pub fn devices(&self) -> &[Device] {
        &self.devices
    }

    pub(super) fn check_members(members: &[Arc<ze::Device>]) -> Result<()> {
        let first = members
            .first()
            .ok_or_else(|| Error::invalid("a context needs at least one device"))?;
        for (index, member) in members.iter().enumerate() {
            let name = member.info.name();
            if !std::ptr::eq(member.driver, first.driver) {
                let other = first.info.name();
                return Err(Error::invalid(format_args!(
                    "a context has one platform, and {name} is not of that of {other}"
                )));
            }
            if members[..index]
                .iter()
                .any(|earlier| earlier.raw == member.raw)
            {
                return Err(Error::invalid(format_args!(
                    "device {index} of the context, {name}, is named twice"
                )));
            }
        }
        Ok(())
    }

    pub(super) fn open(platform: &'static PlatformInner, context: ze::Context) -> Result<Self> {
        let context = ContextInner::new(platform, context);
        let open = |member: &Arc<ze::Device>| {
            DeviceInner::open(&context, member.clone(), InternalQueues::open)
                .map(|device| Device { inner: device })
        };
        Ok(Self {
            devices: context.ze.devices.iter().map(open).collect::<Result<_>>()?,
        })
    }
}
