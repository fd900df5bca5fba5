//! Choosing among the machine's devices. Only the drivers that a choice needs are started.

use std::fmt::Write;

use super::kind::{PlatformKind, letters};
use super::physical::Physical;
use super::platforms::{engine_of, platforms, present};
use crate::error::{Error, ErrorKind, Result};
use crate::info::DeviceKind;

const SPELLING: &str =
    "a device is `cpu`, `cuda`, `level_zero` or `gpu`, with an optional `:index`";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Class {
    From(PlatformKind),
    Gpu,
}

fn parse(name: &str) -> Option<(Class, usize)> {
    let (class, index) = name.split_once(':').unwrap_or((name, "0"));
    let class = PlatformKind::named(class)
        .map(Class::From)
        .or((letters(class) == "gpu").then_some(Class::Gpu))?;
    Some((class, index.trim().parse().ok()?))
}

fn of_kind(kind: PlatformKind) -> Result<Vec<&'static Physical>> {
    let mut devices = Vec::new();
    for platform in platforms(kind)? {
        devices.extend(Physical::all_of(platform)?);
    }
    Ok(devices)
}

/// The devices of `kinds`. The loader's copy of an engine is left out if the embedded driver has that
/// engine too.
fn distinct(kinds: &[PlatformKind]) -> Result<Vec<&'static Physical>> {
    let mut devices = Vec::new();
    for &kind in kinds {
        for platform in present(kind)? {
            let twin = engine_of(platform).filter(|engine| *engine != kind);
            if twin.is_none_or(|engine| platforms(engine).is_err()) {
                devices.extend(Physical::all_of(platform)?);
            }
        }
    }
    Ok(devices)
}

pub(crate) fn all() -> Result<Vec<&'static Physical>> {
    distinct(PlatformKind::ALL)
}

/// The GPUs, discrete ones first.
pub(crate) fn gpus() -> Result<Vec<&'static Physical>> {
    let mut gpus = distinct(&[PlatformKind::LevelZero, PlatformKind::Cuda])?;
    gpus.retain(|physical| physical.device.info.kind == DeviceKind::Gpu);
    gpus.sort_by_key(|physical| physical.device.info.is_integrated);
    Ok(gpus)
}

pub(crate) fn best() -> Result<&'static Physical> {
    match gpus()?.first() {
        Some(gpu) => Ok(gpu),
        None => all()?
            .first()
            .copied()
            .ok_or_else(|| missing("there is no device")),
    }
}

pub(crate) fn named(name: &str) -> Result<&'static Physical> {
    let Some((class, index)) = parse(name) else {
        return Err(missing(format_args!(
            "there is no device {name:?}: {SPELLING}"
        )));
    };
    let candidates = match class {
        Class::From(kind) if present(kind)?.is_empty() => Vec::new(),
        Class::From(kind) => of_kind(kind)?,
        Class::Gpu => gpus()?,
    };
    let absent = || missing(format_args!("there is no device {name:?}"));
    candidates.get(index).copied().ok_or_else(absent)
}

/// A `NoDevice` error that lists the machine's devices, and says why each missing kind is missing.
fn missing(problem: impl std::fmt::Display) -> Error {
    let mut text = format!("{problem}. This machine has:");
    for &kind in PlatformKind::ALL {
        let name = kind.name();
        match of_kind(kind) {
            Ok(devices) => devices.iter().enumerate().for_each(|(index, physical)| {
                _ = write!(text, "\n  {name}:{index}  {}", physical.device.info.name());
            }),
            Err(cause) => _ = write!(text, "\n  no {name} device: {cause}"),
        }
    }
    Error::new(ErrorKind::NoDevice, text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_read_as_people_type_them() {
        assert_eq!(
            parse(" CUDA : 1\r\n"),
            Some((Class::From(PlatformKind::Cuda), 1))
        );
        assert_eq!(
            parse("Level Zero"),
            Some((Class::From(PlatformKind::LevelZero), 0))
        );
        assert_eq!(
            parse("level-zero:2"),
            Some((Class::From(PlatformKind::LevelZero), 2))
        );
        assert_eq!(parse("gpu"), Some((Class::Gpu, 0)));
        for wrong in [
            "",
            "tpu",
            "cpu:",
            "cpu:-1",
            "cpu:0:0",
            "gpu:99999999999999999999",
        ] {
            assert_eq!(parse(wrong), None, "{wrong}");
        }
    }
}
