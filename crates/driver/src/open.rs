//! Starting engines, and the drivers that the whole process shares. Each starts at most once.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use level_zero_sys::ze_api_version_t;

use crate::engine::{DryRun, Engine, EngineKind, OpenError};
use crate::model::driver::Driver;
use crate::model::instance::{DriverProfile, Instance, Strictness};
use crate::model::{Result, error};
use crate::{lifetime, settings};

/// Drivers that are opened from now on abort at a violation.
pub static ENFORCE_STRICT: AtomicBool = AtomicBool::new(false);
/// The API version of the loader that drivers are opened for, if there is one.
pub static LOADER: OnceLock<ze_api_version_t> = OnceLock::new();

type PerEngine<T> = [OnceLock<Result<T, OpenError>>; EngineKind::ALL.len()];
static ENGINES: PerEngine<Box<dyn Engine>> = [const { OnceLock::new() }; _];
static DRIVERS: PerEngine<Arc<Driver>> = [const { OnceLock::new() }; _];

fn start(kind: EngineKind) -> Result<Box<dyn Engine>, OpenError> {
    lifetime::end_at_fork();
    match kind {
        #[cfg(feature = "cpu")]
        EngineKind::Cpu => crate::cpu::open(),
        #[cfg(feature = "cuda")]
        EngineKind::Cuda => crate::cuda::open(),
        #[allow(unreachable_patterns, reason = "it depends on the features")]
        _ => Err(OpenError::Absent(format!(
            "this build has no {kind:?} engine"
        ))),
    }
}

pub fn engine(kind: EngineKind) -> Result<&'static dyn Engine, OpenError> {
    lifetime::check().map_err(|error| OpenError::Failed(error.0.text))?;
    match ENGINES[kind as usize].get_or_init(|| start(kind)) {
        Ok(engine) => Ok(&**engine),
        Err(error) => Err(error.clone()),
    }
}

pub fn dry_run_of(engine: &'static dyn Engine) -> &'static dyn Engine {
    Box::leak(Box::new(DryRun(engine)))
}

pub fn strictness() -> Result<Strictness, OpenError> {
    let setting = settings::strictness()?.unwrap_or(Strictness::Off);
    Ok(match ENFORCE_STRICT.load(Relaxed) {
        true => Strictness::Abort,
        false => setting,
    })
}

pub fn driver(kind: EngineKind) -> Result<Arc<Driver>, OpenError> {
    let strictness = strictness()?;
    let (personality, dry_run) = (settings::personality()?, settings::dry_run()?);
    let engine = engine(kind)?;
    let make = || {
        let mut profile = match (personality, strictness) {
            (Some(personality), _) => DriverProfile::of(personality),
            (None, Strictness::Off) => DriverProfile::plain(),
            (None, _) => DriverProfile::intel_like(),
        };
        if let Some(&version) = LOADER.get() {
            profile.as_gpu = true;
            profile.api_version = profile.api_version.min(version);
        } else if strictness != Strictness::Off {
            lifetime::end_at_exit();
        }
        let engine = if dry_run == Some(true) {
            dry_run_of(engine)
        } else {
            engine
        };
        new_driver(kind, Instance::new(engine, profile, strictness, None))
    };
    DRIVERS[kind as usize].get_or_init(make).clone()
}

pub fn new_driver(kind: EngineKind, instance: &'static Instance) -> Result<Arc<Driver>, OpenError> {
    Driver::new(instance, kind.uuid()).map_err(|error| OpenError::Failed(error.0.text))
}

/// One driver for each engine that starts.
pub fn all() -> Result<Vec<Arc<Driver>>> {
    let only = settings::engine().map_err(|cause| error!(UNINITIALIZED, "{cause}"))?;
    let (mut drivers, mut causes) = (Vec::new(), Vec::new());
    for &kind in EngineKind::ALL
        .iter()
        .filter(|&&kind| only.is_none_or(|only| only == kind))
    {
        match driver(kind) {
            Ok(driver) => drivers.push(driver),
            Err(cause) => causes.push(cause.to_string()),
        }
    }
    causes.dedup();
    match drivers.is_empty() {
        true => Err(error!(UNINITIALIZED, "{}", causes.join("; "))),
        false => Ok(drivers),
    }
}

pub fn is_initialised() -> bool {
    DRIVERS.iter().any(|driver| driver.get().is_some())
}
