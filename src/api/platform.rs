//! Platforms: where drivers come from, and the one record of each driver and physical device.

use std::fmt;
use std::sync::{Arc, LazyLock, OnceLock, Weak};

use level_zero_sys::{Api, LOADER_NAME, ze_device_handle_t, ze_driver_handle_t};

use super::Device;
use crate::error::{Error, ErrorKind, Result};
use crate::exec::{Domain, Hub, Site, threads};
use crate::sched::sync::Mutex;
use crate::settings::{self, Settings};
use crate::ze;

/// One Level Zero driver: one that the system's loader found, or an engine of the embedded driver.
#[derive(Clone)]
pub struct Platform {
    pub(super) hub: &'static Hub,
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
        for origin in Origin::ALL {
            all.extend_from_slice(origin.present()?);
        }
        Ok(all)
    }

    /// Why there is no platform of this [`name`](Self::name), such as a compiler to install; `None`
    /// if there is one. This blocks while its driver starts.
    pub fn why_absent(name: &str) -> Option<Error> {
        match Origin::named(name) {
            Some(origin) => origin.platforms().err(),
            None => Some(Error::invalid(format_args!(
                "a platform is `cpu`, `cuda` or `level_zero`, not {name:?}"
            ))),
        }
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

    /// How [`Device::select`] spells it: `cpu`, `cuda` or `level_zero`.
    pub fn name(&self) -> &'static str {
        self.origin().name()
    }

    /// The version of Level Zero that the driver implements, major and minor.
    pub fn api_version(&self) -> (u16, u16) {
        ze::split_version(self.hub.driver.api_version.0)
    }

    /// The driver's own version, which grows from one release to the next.
    pub fn driver_version(&self) -> u32 {
        self.hub.driver.version
    }

    /// # Safety
    ///
    /// As for [`ze::Driver::new`].
    pub(super) unsafe fn of(api: &'static Api, raw: ze_driver_handle_t) -> Result<Self> {
        static HUBS: LazyLock<Mutex<Vec<&'static Hub>>> = LazyLock::new(Mutex::default);
        threads::check_process()?;
        let mut hubs = HUBS.lock();
        let known = hubs
            .iter()
            .find(|hub| std::ptr::eq(hub.driver.api, api) && hub.driver.raw == raw);
        if let Some(hub) = known {
            return Ok(Self { hub });
        }
        // SAFETY: the caller's promise.
        let hub = Hub::new(unsafe { ze::Driver::new(ze::Table::new(api)?, raw) }?);
        hubs.push(hub);
        Ok(Self { hub })
    }

    pub(super) fn origin(&self) -> Origin {
        #[cfg(feature = "embedded")]
        if std::ptr::eq(self.hub.driver.api, async_ze_driver::api()) {
            return self.engine().unwrap_or(Origin::Loader);
        }
        Origin::Loader
    }

    /// The engine behind it, if it is this project's driver, whether embedded or not.
    pub(super) fn engine(&self) -> Option<Origin> {
        #[cfg(feature = "embedded")]
        if let Some(engine) = async_ze_driver::EngineKind::from_uuid(self.hub.driver.uuid) {
            return Some(if engine == async_ze_driver::EngineKind::Cpu {
                Origin::Cpu
            } else {
                Origin::Cuda
            });
        }
        None
    }

    pub(super) fn physical_devices(&self) -> Result<Vec<&'static Physical>> {
        threads::check_process()?;
        // SAFETY: the driver has just listed the handles.
        self.hub
            .driver
            .devices()?
            .into_iter()
            .map(|raw| unsafe { Physical::of(self.hub, raw) })
            .collect()
    }
}

impl PartialEq for Platform {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.hub, other.hub)
    }
}

impl Eq for Platform {}

impl fmt::Debug for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Platform").field(&self.name()).finish()
    }
}

/// Where platforms come from. Each is started at most once, when it is first asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    Loader,
    Cuda,
    Cpu,
}

impl Origin {
    pub const ALL: [Self; 3] = [Self::Loader, Self::Cuda, Self::Cpu];

    pub fn name(self) -> &'static str {
        match self {
            Self::Loader => "level_zero",
            Self::Cuda => "cuda",
            Self::Cpu => "cpu",
        }
    }

    /// Case, spaces, hyphens and underscores don't matter.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|origin| letters(origin.name()) == letters(name))
    }

    /// Its platforms, or as `NoDevice` why there are none.
    pub fn platforms(self) -> Result<&'static [Platform]> {
        static STARTED: [OnceLock<Result<Vec<Platform>>>; 3] = [const { OnceLock::new() }; 3];
        threads::check_process()?;
        Settings::get()?;
        let start = || {
            if self == Self::Loader {
                start_loader()
            } else {
                start_engine(self)
            }
        };
        STARTED[self as usize]
            .get_or_init(start)
            .as_deref()
            .map_err(Error::clone)
    }

    /// Its platforms, if it has any.
    pub fn present(self) -> Result<&'static [Platform]> {
        match self.platforms() {
            Err(error) if error.kind() == ErrorKind::NoDevice => Ok(&[]),
            result => result,
        }
    }
}

pub(super) fn letters(name: &str) -> String {
    name.to_ascii_lowercase().replace(
        |letter: char| letter.is_whitespace() || "-_".contains(letter),
        "",
    )
}

fn start_loader() -> Result<Vec<Platform>> {
    let chosen = Settings::get()?.loader.as_deref();
    // SAFETY: it is the system's loader, or the one that the user has named.
    let api =
        unsafe { Api::load(chosen.unwrap_or(LOADER_NAME.as_ref())) }.map_err(
            |cause| match chosen {
                Some(_) => Error::invalid(format_args!(
                    "{} takes the path of a Level Zero loader: {cause}",
                    settings::LOADER
                )),
                None => Error::new(ErrorKind::NoDevice, cause),
            },
        )?;
    static API: OnceLock<Api> = OnceLock::new();
    let api = API.get_or_init(|| api);
    let absent = |error: Error| {
        error
            .as_kind(ErrorKind::NoDevice)
            .during("the loader has no driver")
    };
    let drivers = ze::Table::new(api)?.drivers().map_err(absent)?;
    // SAFETY: the loader has just listed the handles, and is never unloaded.
    let platforms = drivers
        .into_iter()
        .map(|raw| unsafe { Platform::of(api, raw) });
    let usable = |platform: Result<_>| {
        platform
            .inspect_err(|error| tracing::warn!("a driver is left out: {error}"))
            .ok()
    };
    let platforms: Vec<_> = platforms.filter_map(usable).collect();
    if platforms.is_empty() {
        return Err(Error::new(ErrorKind::NoDevice, "the loader has no driver"));
    }
    Ok(platforms)
}

#[cfg(feature = "embedded")]
fn start_engine(origin: Origin) -> Result<Vec<Platform>> {
    use async_ze_driver::{EngineKind, OpenError};

    match async_ze_driver::open(if origin == Origin::Cpu {
        EngineKind::Cpu
    } else {
        EngineKind::Cuda
    }) {
        // SAFETY: the handle is this table's, and valid until the process ends.
        Ok(raw) => Ok(vec![unsafe { Platform::of(async_ze_driver::api(), raw) }?]),
        Err(OpenError::BadSetting(cause)) => Err(Error::invalid(cause)),
        Err(OpenError::Absent(cause)) => Err(Error::new(ErrorKind::NoDevice, cause)),
        Err(cause) => {
            tracing::warn!("the {} platform is left out: {cause}", origin.name());
            Err(Error::new(ErrorKind::NoDevice, cause))
        }
    }
}

#[cfg(not(feature = "embedded"))]
fn start_engine(origin: Origin) -> Result<Vec<Platform>> {
    Err(Error::new(
        ErrorKind::NoDevice,
        format_args!("async-ze was built without its feature `{}`", origin.name()),
    ))
}

/// A device or sub-device of a driver. It lives as long as the process.
pub(super) struct Physical {
    pub hub: &'static Hub,
    pub device: Arc<ze::Device>,
    /// What its `Device` handles share.
    site: Mutex<Weak<Site>>,
}

impl Physical {
    /// # Safety
    ///
    /// `raw` is a device of the hub's driver.
    pub unsafe fn of(hub: &'static Hub, raw: ze_device_handle_t) -> Result<&'static Self> {
        static ALL: LazyLock<Mutex<Vec<&'static Physical>>> = LazyLock::new(Mutex::default);
        threads::check_process()?;
        let mut all = ALL.lock();
        if let Some(known) = all
            .iter()
            .find(|known| std::ptr::eq(known.hub, hub) && known.device.raw == raw)
        {
            return Ok(known);
        }
        // SAFETY: the caller's promise.
        let device = Arc::new(unsafe { ze::Device::new(&hub.driver, raw) }?);
        let physical = &*Box::leak(Box::new(Self {
            hub,
            device,
            site: Mutex::default(),
        }));
        all.push(physical);
        Ok(physical)
    }

    /// A handle to it, in a new context unless other handles have one that is not lost.
    pub fn open(&self) -> Result<Device> {
        let mut shared = self.site.lock();
        if let Some(site) = shared
            .upgrade()
            .filter(|site| !site.domain.health.is_lost())
        {
            return Ok(Device { site });
        }
        let site = ze::Context::new(&self.hub.driver, vec![self.device.clone()])
            .and_then(|context| Site::open(&Domain::new(self.hub, context), self.device.clone()))
            .map_err(|error| error.during(format_args!("opening {}", self.device.info.name())))?;
        *shared = Arc::downgrade(&site);
        Ok(Device { site })
    }
}
