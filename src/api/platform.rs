//! Platforms, of which each driver has one.

use std::fmt;

use super::Device;
use crate::device::PlatformInner;
use crate::discovery::{self, Physical, PlatformKind};
use crate::error::{Error, Result};
use crate::ze;

/// One Level Zero driver: one that the system's loader found, or an engine of the embedded driver.
///
/// ```
/// # use async_ze::*;
/// for platform in Platform::all()? {
///     println!("{} has {} devices", platform.kind(), platform.devices()?.len());
/// }
/// # Ok::<(), async_ze::Error>(())
/// ```
#[doc(alias("driver", "adapter"))]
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
    #[doc(alias("get_platforms", "cuInit"))]
    pub fn all() -> Result<Vec<Self>> {
        let mut all = Vec::new();
        for &kind in PlatformKind::ALL {
            let platforms = discovery::present(kind)?;
            all.extend(platforms.iter().map(|&inner| Self { inner }));
        }
        Ok(all)
    }

    /// Why the machine has no platform of this kind, or `None` if it has one. The error says what to
    /// install, where that would help. This blocks while the driver starts.
    ///
    /// ```
    /// # use async_ze::*;
    /// if let Some(reason) = Platform::why_absent(PlatformKind::Cuda) {
    ///     println!("no NVIDIA GPU can be used: {reason}");
    /// }
    /// ```
    pub fn why_absent(kind: PlatformKind) -> Option<Error> {
        discovery::platforms(kind).err()
    }

    /// Opens the platform's devices. This blocks while they are opened.
    ///
    /// # Errors
    ///
    /// If the driver fails.
    #[doc(alias = "get_devices")]
    pub fn devices(&self) -> Result<Vec<Device>> {
        let devices = Physical::all_of(self.inner)?;
        devices.into_iter().map(Device::open).collect()
    }

    /// Where the platform comes from.
    #[doc(alias = "get_backend")]
    pub fn kind(&self) -> PlatformKind {
        discovery::kind_of(self.inner)
    }

    /// The version of Level Zero that the driver implements, major and minor.
    pub fn api_version(&self) -> (u16, u16) {
        ze::split_version(self.inner.driver.api_version.0)
    }

    /// The driver's own version, which grows from one release to the next.
    #[doc(alias = "cuDriverGetVersion")]
    pub fn driver_version(&self) -> u32 {
        self.inner.driver.version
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
