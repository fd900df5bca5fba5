//! Platforms, of which each driver has one.

use std::fmt;
use std::sync::LazyLock;

use level_zero_sys::{Api, ze_driver_handle_t};

use super::physical::Physical;
use super::{Device, PlatformKind};
use crate::device::PlatformInner;
use crate::error::{Error, Result};
use crate::rt;
use crate::sync::Mutex;
use crate::ze;

/// One Level Zero driver: one that the system's loader found, or an engine of the embedded driver.
#[derive(Clone)]
pub struct Platform {
    pub(super) inner: &'static PlatformInner,
}

impl Platform {
    /// Every platform of this machine. This blocks while their drivers start.
    ///
    /// A machine without a loader, a driver for it, or an NVIDIA GPU has no such platform.
    /// [`why_absent`](Self::why_absent) says why.
    ///
    /// # Errors
    ///
    /// `InvalidArgument` if one of the `ASYNC_ZE_*` variables has a wrong value.
    pub fn all() -> Result<Vec<Self>> {
        let mut all = Vec::new();
        for kind in PlatformKind::ALL {
            all.extend_from_slice(kind.present()?);
        }
        Ok(all)
    }

    /// Why there is no platform of this kind, such as a compiler to install; `None` if there is one.
    /// This blocks while its driver starts.
    pub fn why_absent(kind: PlatformKind) -> Option<Error> {
        kind.platforms().err()
    }

    /// Its devices. This blocks while they are opened.
    ///
    /// # Errors
    ///
    /// If the driver fails.
    pub fn devices(&self) -> Result<Vec<Device>> {
        self.physical_devices()?
            .iter()
            .map(|physical| physical.open())
            .collect()
    }

    /// Where it comes from.
    pub fn kind(&self) -> PlatformKind {
        #[cfg(any(feature = "cpu", feature = "cuda"))]
        if std::ptr::eq(self.inner.driver.api, async_ze_driver::api()) {
            return self.engine().unwrap_or(PlatformKind::LevelZero);
        }
        PlatformKind::LevelZero
    }

    /// The version of Level Zero that the driver implements, major and minor.
    pub fn api_version(&self) -> (u16, u16) {
        ze::split_version(self.inner.driver.api_version.0)
    }

    /// The driver's own version, which grows from one release to the next.
    pub fn driver_version(&self) -> u32 {
        self.inner.driver.version
    }

    /// # Safety
    ///
    /// As for [`ze::Driver::new`].
    pub(super) unsafe fn of(api: &'static Api, raw: ze_driver_handle_t) -> Result<Self> {
        static PLATFORMS: LazyLock<Mutex<Vec<&'static PlatformInner>>> =
            LazyLock::new(Mutex::default);
        rt::check_process()?;
        let mut platforms = PLATFORMS.lock();
        let known = platforms
            .iter()
            .find(|platform| std::ptr::eq(platform.driver.api, api) && platform.driver.raw == raw);
        if let Some(platform) = known {
            return Ok(Self { inner: platform });
        }
        // SAFETY: the caller's promise.
        let platform = PlatformInner::new(unsafe { ze::Driver::new(ze::Table::new(api)?, raw) }?);
        platforms.push(platform);
        Ok(Self { inner: platform })
    }

    /// The engine behind it, if it is this project's driver, whether embedded or not.
    pub(super) fn engine(&self) -> Option<PlatformKind> {
        #[cfg(any(feature = "cpu", feature = "cuda"))]
        if let Some(engine) = async_ze_driver::EngineKind::from_uuid(self.inner.driver.uuid) {
            return Some(if engine == async_ze_driver::EngineKind::Cpu {
                PlatformKind::Cpu
            } else {
                PlatformKind::Cuda
            });
        }
        None
    }

    pub(super) fn physical_devices(&self) -> Result<Vec<&'static Physical>> {
        rt::check_process()?;
        // SAFETY: the driver has just listed the handles.
        self.inner
            .driver
            .devices()?
            .into_iter()
            .map(|raw| unsafe { Physical::of(self.inner, raw) })
            .collect()
    }
}

impl PartialEq for Platform {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.inner, other.inner)
    }
}

impl Eq for Platform {}

impl std::hash::Hash for Platform {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.inner, state);
    }
}

impl fmt::Debug for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Platform").field(&self.kind()).finish()
    }
}
