//! The registry of platforms. Each kind is started at most once, when it is first asked for.

use std::sync::{LazyLock, OnceLock};
use std::time::Instant;

use level_zero_sys::{Api, LOADER_NAME, ze_driver_handle_t};

use super::kind::PlatformKind;
use crate::device::PlatformInner;
use crate::error::{Error, ErrorKind, Result};
use crate::log::log;
use crate::process;
use crate::settings::{LOADER, Settings};
use crate::sync::Mutex;
use crate::ze;

type Platforms = Vec<&'static PlatformInner>;

/// The one record of a driver, which is made on first use.
///
/// # Safety
///
/// As for [`ze::Driver::new`].
pub(crate) unsafe fn platform_of(
    api: &'static Api,
    raw: ze_driver_handle_t,
) -> Result<&'static PlatformInner> {
    static PLATFORMS: LazyLock<Mutex<Platforms>> = LazyLock::new(Mutex::default);
    process::check()?;
    let mut platforms = PLATFORMS.lock();
    let known = platforms
        .iter()
        .find(|platform| std::ptr::eq(platform.driver.api, api) && platform.driver.raw == raw);
    if let Some(platform) = known {
        return Ok(platform);
    }
    // SAFETY: the caller's promise.
    let platform = PlatformInner::new(unsafe { ze::Driver::new(ze::Table::new(api)?, raw) }?);
    platforms.push(platform);
    Ok(platform)
}

/// The engine behind a platform whose driver is this project's, be it embedded or behind the loader.
#[allow(
    unused_variables,
    reason = "a build without an engine has nothing to look for"
)]
pub(super) fn engine_of(platform: &PlatformInner) -> Option<PlatformKind> {
    #[cfg(any(feature = "cpu", feature = "cuda"))]
    if let Some(engine) = async_ze_driver::EngineKind::from_uuid(platform.driver.uuid) {
        return Some(match engine {
            async_ze_driver::EngineKind::Cpu => PlatformKind::Cpu,
            _ => PlatformKind::Cuda,
        });
    }
    None
}

/// Where a platform comes from.
pub(crate) fn kind_of(platform: &PlatformInner) -> PlatformKind {
    let engine = engine_of(platform);
    #[cfg(any(feature = "cpu", feature = "cuda"))]
    let engine = engine.filter(|_| std::ptr::eq(platform.driver.api, async_ze_driver::api()));
    engine.unwrap_or(PlatformKind::LevelZero)
}

/// The platforms of a kind, or a `NoDevice` error that says why there are none.
pub(crate) fn platforms(kind: PlatformKind) -> Result<&'static [&'static PlatformInner]> {
    static STARTED: [OnceLock<Result<Platforms>>; PlatformKind::ALL.len()] =
        [const { OnceLock::new() }; _];
    process::check()?;
    Settings::get()?;
    let start = || match kind {
        PlatformKind::LevelZero => start_loader(),
        _ => start_engine(kind),
    };
    let is_new = STARTED[kind as usize].get().is_none();
    let started = STARTED[kind as usize].get_or_init(start);
    if is_new {
        // A program that finds no platform may end at once, so the log with the reason is flushed now.
        crate::log::flush(Instant::now() + crate::exit::EXIT_GRACE);
    }
    started.as_deref().map_err(Error::clone)
}

/// The platforms of a kind, which may be none.
pub(crate) fn present(kind: PlatformKind) -> Result<&'static [&'static PlatformInner]> {
    match platforms(kind) {
        Err(error) if error.kind() == ErrorKind::NoDevice => Ok(&[]),
        result => result,
    }
}

fn start_loader() -> Result<Platforms> {
    const NO_DRIVER: &str = "the loader has no driver";
    let chosen = Settings::get()?.loader.as_deref();
    // SAFETY: it is the system's loader, or the one that the user has named.
    let api = unsafe { Api::load(chosen.unwrap_or(LOADER_NAME.as_ref())) };
    let api = api.map_err(|cause| match chosen {
        Some(_) => Error::invalid(format_args!(
            "{LOADER} takes the path of a Level Zero loader: {cause}"
        )),
        None => Error::new(ErrorKind::NoDevice, cause),
    })?;
    static API: OnceLock<Api> = OnceLock::new();
    let api = API.get_or_init(|| api);
    let drivers = ze::Driver::handles(&ze::Table::new(api)?);
    let drivers = drivers.map_err(|error| error.as_kind(ErrorKind::NoDevice).during(NO_DRIVER))?;
    let mut platforms = Vec::new();
    for raw in drivers {
        // SAFETY: the loader has just listed the handle, and is never unloaded.
        match unsafe { platform_of(api, raw) } {
            Ok(platform) => platforms.push(platform),
            Err(error) => log!(warn, "a driver is left out: {error}"),
        }
    }
    if platforms.is_empty() {
        return Err(Error::new(ErrorKind::NoDevice, NO_DRIVER));
    }
    Ok(platforms)
}

#[cfg(any(feature = "cpu", feature = "cuda"))]
fn start_engine(kind: PlatformKind) -> Result<Platforms> {
    use async_ze_driver::{EngineKind, OpenError};

    let engine = match kind {
        PlatformKind::Cpu => EngineKind::Cpu,
        _ => EngineKind::Cuda,
    };
    match async_ze_driver::open(engine) {
        // SAFETY: the handle is this table's, and valid until the process ends.
        Ok(raw) => Ok(vec![unsafe { platform_of(async_ze_driver::api(), raw) }?]),
        Err(OpenError::BadSetting(cause)) => Err(Error::invalid(cause)),
        Err(OpenError::Absent(cause)) => Err(Error::new(ErrorKind::NoDevice, cause)),
        Err(cause) => {
            log!(warn, "the {} platform is left out: {cause}", kind.name());
            Err(Error::new(ErrorKind::NoDevice, cause))
        }
    }
}

#[cfg(not(any(feature = "cpu", feature = "cuda")))]
fn start_engine(kind: PlatformKind) -> Result<Platforms> {
    Err(Error::new(
        ErrorKind::NoDevice,
        format_args!("async-ze was built without its feature `{}`", kind.name()),
    ))
}
