//! Choosing among the machine's devices. Only the drivers that a choice needs are started.

use std::fmt::Write;

use super::platform::{Origin, Physical, letters};
use crate::error::{Error, ErrorKind, Result};
use crate::info::DeviceKind;

const SPELLING: &str =
    "a device is `cpu`, `cuda`, `level_zero` or `gpu`, with an optional `:index`";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Class {
    From(Origin),
    Gpu,
}

fn parse(name: &str) -> Option<(Class, usize)> {
    let (class, index) = name.split_once(':').unwrap_or((name, "0"));
    let class = Origin::named(class)
        .map(Class::From)
        .or((letters(class) == "gpu").then_some(Class::Gpu))?;
    Some((class, index.trim().parse().ok()?))
}

fn from_origin(origin: Origin) -> Result<Vec<&'static Physical>> {
    let mut devices = Vec::new();
    for platform in origin.platforms()? {
        devices.extend(platform.physical_devices()?);
    }
    Ok(devices)
}

/// The devices of `origins`, less those that the loader offers and the embedded driver has too.
fn distinct(origins: &[Origin]) -> Result<Vec<&'static Physical>> {
    let mut devices = Vec::new();
    for &origin in origins {
        for platform in origin.present()? {
            let twin = platform.engine().filter(|engine| *engine != origin);
            if twin.is_none_or(|engine| engine.platforms().is_err()) {
                devices.extend(platform.physical_devices()?);
            }
        }
    }
    Ok(devices)
}

pub(super) fn all() -> Result<Vec<&'static Physical>> {
    distinct(&Origin::ALL)
}

/// Discrete ones first.
fn gpus() -> Result<Vec<&'static Physical>> {
    let mut gpus = distinct(&[Origin::Loader, Origin::Cuda])?;
    gpus.retain(|physical| physical.device.info.kind == DeviceKind::Gpu);
    gpus.sort_by_key(|physical| physical.device.info.is_integrated);
    Ok(gpus)
}

pub(super) fn best() -> Result<&'static Physical> {
    match gpus()?.first() {
        Some(gpu) => Ok(gpu),
        None => all()?
            .first()
            .copied()
            .ok_or_else(|| missing("there is no device")),
    }
}

pub(super) fn named(name: &str) -> Result<&'static Physical> {
    let Some((class, index)) = parse(name) else {
        return Err(missing(format_args!(
            "there is no device {name:?}: {SPELLING}"
        )));
    };
    let candidates = match class {
        Class::From(origin) if origin.present()?.is_empty() => Vec::new(),
        Class::From(origin) => from_origin(origin)?,
        Class::Gpu => gpus()?,
    };
    let absent = || missing(format_args!("there is no device {name:?}"));
    candidates.get(index).copied().ok_or_else(absent)
}

/// An error that goes on to list the devices, and why each origin without any has none.
fn missing(problem: impl std::fmt::Display) -> Error {
    let mut text = format!("{problem}. This machine has:");
    for origin in Origin::ALL {
        let name = origin.name();
        match from_origin(origin) {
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
        assert_eq!(parse(" CUDA : 1\r\n"), Some((Class::From(Origin::Cuda), 1)));
        assert_eq!(parse("Level Zero"), Some((Class::From(Origin::Loader), 0)));
        assert_eq!(
            parse("level-zero:2"),
            Some((Class::From(Origin::Loader), 2))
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
