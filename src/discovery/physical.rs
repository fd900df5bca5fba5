//! The one record of each physical device, through which its handles share a context.

use std::sync::{Arc, LazyLock, Weak};

use level_zero_sys::ze_device_handle_t;

use super::context::open_context;
use crate::device::{DeviceInner, PlatformInner};
use crate::error::Result;
use crate::process;
use crate::sync::Mutex;
use crate::ze;

/// A device or sub-device of a driver. It lives as long as the process.
pub(crate) struct Physical {
    pub platform: &'static PlatformInner,
    pub device: Arc<ze::Device>,
    /// The inside that all `Device` handles of this device share, while there are any.
    opened: Mutex<Weak<DeviceInner>>,
}

impl Physical {
    /// The one record of a device, which is made on first use.
    ///
    /// # Safety
    ///
    /// `raw` is a device of the platform's driver.
    pub unsafe fn of(
        platform: &'static PlatformInner,
        raw: ze_device_handle_t,
    ) -> Result<&'static Self> {
        static ALL: LazyLock<Mutex<Vec<&'static Physical>>> = LazyLock::new(Mutex::default);
        process::check()?;
        let mut all = ALL.lock();
        let is_same =
            |known: &&&Self| std::ptr::eq(known.platform, platform) && known.device.raw == raw;
        if let Some(known) = all.iter().find(is_same) {
            return Ok(known);
        }
        // SAFETY: the caller's promise.
        let device = Arc::new(unsafe { ze::Device::new(&platform.driver, raw) }?);
        let physical = &*Box::leak(Box::new(Self {
            platform,
            device,
            opened: Mutex::default(),
        }));
        all.push(physical);
        Ok(physical)
    }

    /// The devices that a platform's driver lists.
    pub fn all_of(platform: &'static PlatformInner) -> Result<Vec<&'static Self>> {
        process::check()?;
        // SAFETY: the driver has just listed the handles.
        let of = |raw| unsafe { Self::of(platform, raw) };
        platform.driver.devices()?.into_iter().map(of).collect()
    }

    /// Opens the device. It gets a new context unless other handles have one that is not lost.
    pub fn open(&self) -> Result<Arc<DeviceInner>> {
        let mut shared = self.opened.lock();
        if let Some(opened) = shared.upgrade()
            && !opened.context.health.is_lost()
        {
            return Ok(opened);
        }
        let opened = ze::Context::new(&self.platform.driver, vec![self.device.clone()])
            .and_then(|context| Ok(open_context(self.platform, context)?.remove(0)))
            .map_err(|error| error.during(format_args!("opening {}", self.device.info.name())))?;
        *shared = Arc::downgrade(&opened);
        Ok(opened)
    }
}
