//! Contexts that a user forms from chosen devices.

use std::sync::Arc;

use super::Device;

use crate::device::PlatformInner;
use crate::discovery::{check_members, open_context};
use crate::error::Result;
use crate::ze;

/// A group of devices of one platform. They wait for each other without the host, share [host
/// memory](crate::Memory::Host) without copies, and are lost together.
///
/// ```
/// # use async_ze::{Context, Device};
/// let devices = Device::best()?.platform().devices()?;
/// let context = Context::new(&devices.iter().collect::<Vec<_>>())?;
/// let first = &context.devices()[0];
/// assert!(context.devices().iter().all(|other| first.synchronizes_with(other)));
/// # Ok::<(), async_ze::Error>(())
/// ```
#[doc(alias = "CUcontext")]
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Context {
    devices: Arc<[Device]>,
}

impl Context {
    /// Opens a new context of these devices. This blocks while the context is opened.
    ///
    /// # Errors
    ///
    /// `InvalidArgument` if there is no device, one is named twice, or their platforms differ.
    #[doc(alias("cuCtxCreate", "urContextCreate"))]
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

    /// A handle in this context for each device, in the order given. The handles that were passed to
    /// [`new`](Self::new) stay in their own contexts.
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
