//! Fits a program's SPIR-V to one device, and says why a kernel or variable is missing there (C29:
//! a device takes only some versions and features of SPIR-V).

use std::sync::Arc;

use async_ze_spirv::rewrite::{self, Need, Target};
use async_ze_spirv::{self as spirv, Input};

use crate::device::DeviceInner;
use crate::error::{Error, ErrorKind, Result};
use crate::info::Feature;
use crate::ze;

/// The kernels and variables that were left out of each unit of a program, for one device.
#[derive(Default)]
pub(crate) struct Omissions(Vec<rewrite::Fitted>);

/// Returns the units in a form that the device's driver takes, and what was left out of them.
/// `modules` has the SPIR-V of each unit, or nothing for a native binary.
pub(crate) fn fit(
    device: &DeviceInner,
    units: &[ze::Unit],
    modules: &[Arc<spirv::Module>],
) -> Result<(Vec<ze::Unit>, Omissions)> {
    let mut units = units.to_vec();
    if modules.is_empty() {
        return Ok((units, Omissions::default()));
    }
    let inputs: Vec<_> = (modules.iter().zip(&units))
        .map(|(module, unit)| Input {
            module,
            constants: &unit.constants,
        })
        .collect();
    let mut fitted = rewrite::fit(&inputs, &target(device)?).map_err(|error| {
        module_error(&error).during(format_args!("fitting a module to {}", device.info().name()))
    })?;
    // A program that keeps none of its kernels is of no use there, and fails as a whole.
    let kernels: usize = modules.iter().map(|module| module.kernels().len()).sum();
    let lost: Vec<_> = fitted.iter().flat_map(|unit| &unit.lost_kernels).collect();
    if let Some((name, need)) = lost.first().filter(|_| lost.len() == kernels) {
        return Err(unmet(device, need).during(format_args!("kernel {name:?}")));
    }
    for (unit, fitted) in units.iter_mut().zip(&mut fitted) {
        if let Some(code) = fitted.code.take() {
            unit.code = code.into();
            unit.constants = std::mem::take(&mut fitted.constants);
        }
    }
    Ok((units, Omissions(fitted)))
}

impl Omissions {
    pub fn check_kernel(&self, device: &DeviceInner, unit: usize, name: &str) -> Result<()> {
        let lost = self.0.get(unit).map(|unit| &unit.lost_kernels[..]);
        check(device, lost.unwrap_or_default(), name)
    }

    pub fn check_variable(&self, device: &DeviceInner, unit: usize, name: &str) -> Result<()> {
        let lost = self.0.get(unit).map(|unit| &unit.lost_variables[..]);
        check(device, lost.unwrap_or_default(), name)
    }
}

fn check(device: &DeviceInner, lost: &[(String, Need)], name: &str) -> Result<()> {
    match lost.iter().find(|(other, _)| other == name) {
        Some((_, need)) => Err(unmet(device, need)),
        None => Ok(()),
    }
}

fn target(device: &DeviceInner) -> Result<Target> {
    let info = device.info();
    let (major, minor) = info.compute.spirv_version;
    if major == 0 {
        let name = info.name();
        return Err(Error::unsupported(format_args!("{name} takes no SPIR-V")));
    }
    let narrow = |number| u8::try_from(number).unwrap_or(u8::MAX);
    Ok(Target {
        version: (narrow(major), narrow(minor)),
        fp16: info.supports(Feature::Half),
        fp64: info.supports(Feature::Double),
        int64_atomics: info.supports(Feature::Int64Atomics),
        images: info.supports(Feature::Images),
        sub_group_sizes: (info.compute.sub_group_sizes.iter()).fold(0, |all, size| all | size),
    })
}

fn unmet(device: &DeviceInner, need: &Need) -> Error {
    let device_name = device.info().name();
    let feature = match need {
        Need::Fp16 => Feature::Half,
        Need::Fp64 => Feature::Double,
        Need::Int64Atomics => Feature::Int64Atomics,
        Need::Images => Feature::Images,
        Need::SubGroupSize(size) => {
            let sizes = &device.info().compute.sub_group_sizes;
            return Error::unsupported(format_args!(
                "it needs sub-groups of {size} work-items, and those of {device_name} have {sizes:?}"
            ));
        }
        Need::Version { construct, since } => {
            let driver = device.platform().driver.version;
            let newest = device.info().compute.spirv_version;
            return Error::unsupported(format_args!(
                "it uses {construct} of SPIR-V {}.{}, which has no older form, and the driver of \
                 {device_name} (version {driver:#x}) takes up to SPIR-V {}.{}",
                since.0, since.1, newest.0, newest.1
            ));
        }
    };
    Error::unsupported(format_args!(
        "it needs {feature}, which {device_name} does not support"
    ))
}

/// The runtime's error for a module that could not be rewritten.
pub(crate) fn module_error(error: &spirv::Error) -> Error {
    let kind = match error.kind() {
        spirv::ErrorKind::Unsupported => ErrorKind::Unsupported,
        spirv::ErrorKind::Invalid => ErrorKind::Build,
    };
    Error::new(kind, error)
}
