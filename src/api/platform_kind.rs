//! Where platforms come from. Each kind is started at most once, when it is first asked for.

use std::fmt;
use std::sync::OnceLock;
use std::time::Instant;

use level_zero_sys::{Api, LOADER_NAME};

use super::Platform;
use crate::error::{Error, ErrorKind, Result};
use crate::log::log;
use crate::rt;
use crate::settings::{self, Settings};
use crate::ze;

/// Where a [`Platform`] comes from. It displays as [`Device::select`](crate::Device::select) spells it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PlatformKind {
    /// The system's Level Zero loader, which has Intel's GPUs.
    LevelZero,
    /// The embedded driver's engine for NVIDIA GPUs.
    Cuda,
    /// The embedded driver's engine for the processor.
    Cpu,
}

impl fmt::Display for PlatformKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl PlatformKind {
    /// Every kind, whether or not this machine has it.
    pub const ALL: &[Self] = &[Self::LevelZero, Self::Cuda, Self::Cpu];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::LevelZero => "level_zero",
            Self::Cuda => "cuda",
            Self::Cpu => "cpu",
        }
    }

    /// Case, spaces, hyphens and underscores don't matter.
    pub(super) fn named(name: &str) -> Option<Self> {
        Self::ALL
            .iter()
            .copied()
            .find(|kind| letters(kind.name()) == letters(name))
    }

    /// Its platforms, or as `NoDevice` why there are none.
    pub(super) fn platforms(self) -> Result<&'static [Platform]> {
        static STARTED: [OnceLock<Result<Vec<Platform>>>; PlatformKind::ALL.len()] =
            [const { OnceLock::new() }; _];
        rt::check_process()?;
        Settings::get()?;
        let start = || {
            if self == Self::LevelZero {
                start_loader()
            } else {
                start_engine(self)
            }
        };
        let is_new = STARTED[self as usize].get().is_none();
        let started = STARTED[self as usize].get_or_init(start);
        if is_new {
            // A program that finds no platform may end at once, and should have said why by then.
            crate::log::flush(Instant::now() + rt::EXIT_GRACE);
        }
        started.as_deref().map_err(Error::clone)
    }

    /// Its platforms, if it has any.
    pub(super) fn present(self) -> Result<&'static [Platform]> {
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
            .inspect_err(|error| log!(warn, "a driver is left out: {error}"))
            .ok()
    };
    let platforms: Vec<_> = platforms.filter_map(usable).collect();
    if platforms.is_empty() {
        return Err(Error::new(ErrorKind::NoDevice, "the loader has no driver"));
    }
    Ok(platforms)
}

#[cfg(any(feature = "cpu", feature = "cuda"))]
fn start_engine(kind: PlatformKind) -> Result<Vec<Platform>> {
    use async_ze_driver::{EngineKind, OpenError};

    match async_ze_driver::open(if kind == PlatformKind::Cpu {
        EngineKind::Cpu
    } else {
        EngineKind::Cuda
    }) {
        // SAFETY: the handle is this table's, and valid until the process ends.
        Ok(raw) => Ok(vec![unsafe { Platform::of(async_ze_driver::api(), raw) }?]),
        Err(OpenError::BadSetting(cause)) => Err(Error::invalid(cause)),
        Err(OpenError::Absent(cause)) => Err(Error::new(ErrorKind::NoDevice, cause)),
        Err(cause) => {
            log!(warn, "the {} platform is left out: {cause}", kind.name());
            Err(Error::new(ErrorKind::NoDevice, cause))
        }
    }
}

#[cfg(not(any(feature = "cpu", feature = "cuda")))]
fn start_engine(kind: PlatformKind) -> Result<Vec<Platform>> {
    Err(Error::new(
        ErrorKind::NoDevice,
        format_args!("async-ze was built without its feature `{}`", kind.name()),
    ))
}
