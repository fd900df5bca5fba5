//! Reports every device of this machine, as text or with `--json` for programs.

#[macro_use]
#[path = "common/output.rs"]
mod output;

use std::process::ExitCode;

use async_ze::{Device, FloatInfo, Platform, PlatformKind, Result};
use serde_json::{Value, json};

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let as_json = match &arguments[..] {
        [] => false,
        [flag] if flag == "--json" => true,
        _ => {
            return fail(format_args!(
                "unknown arguments {arguments:?}; the only one is --json"
            ));
        }
    };
    let mut text = String::new();
    match machine() {
        Ok(report) if as_json => text = format!("{report:#}\n"),
        Ok(report) => render(&report, 0, &mut text),
        Err(error) => return fail(error),
    }
    output::print(format_args!("{text}"));
    ExitCode::SUCCESS
}

fn fail(cause: impl std::fmt::Display) -> ExitCode {
    complain!("error: {cause}");
    ExitCode::FAILURE
}

fn machine() -> Result<Value> {
    let platforms = Platform::all()?;
    let why_absent = |&kind: &PlatformKind| {
        Some(json!({ "name": kind.to_string(), "reason": Platform::why_absent(kind)?.to_string() }))
    };
    Ok(json!({
        "platforms": platforms.iter().map(platform).collect::<Result<Vec<_>>>()?,
        "absent": PlatformKind::ALL.iter().filter_map(why_absent).collect::<Vec<_>>(),
        "best": Device::best()?.info().name(),
    }))
}

fn platform(platform: &Platform) -> Result<Value> {
    let devices = platform.devices()?;
    Ok(json!({
        "name": platform.kind().to_string(),
        "api_version": version(platform.api_version()),
        "driver_version": platform.driver_version(),
        "devices": devices.iter().map(|each| device(each, &devices)).collect::<Result<Vec<_>>>()?,
    }))
}

fn device(device: &Device, siblings: &[Device]) -> Result<Value> {
    let (info, parts) = (device.info(), device.sub_devices()?);
    let (compute, memory, timer) = (info.compute(), info.memory(), info.timer());
    let is_peer =
        |index: &usize| siblings[*index] != *device && device.can_access_peer(&siblings[*index]);
    let queue_groups = info.queue_groups().iter().map(|group| {
        json!({
            "name": if group.computes() { "compute" } else if group.copies() { "copy" } else { "other" },
            "engines": group.engines(),
            "max_fill_pattern_bytes": group.max_fill_pattern(),
        })
    });
    let extensions = info
        .extensions()
        .iter()
        .map(|each| (each.name().to_owned(), version(each.version())));
    Ok(json!({
        "name": info.name(),
        "kind": format!("{:?}", info.kind()).to_lowercase(),
        "vendor_id": format!("{:#06x}", info.vendor_id()),
        "device_id": format!("{:#06x}", info.device_id()),
        "uuid": format!("{:032x}", u128::from_be_bytes(info.uuid())),
        "pci_address": info.pci_address().map(|address| address.to_string()),
        "integrated": info.is_integrated(),
        "features": info.features().iter().map(|feature| format!("{feature:?}")).collect::<Vec<_>>(),
        "compute": {
            "units": compute.units(),
            "threads_per_unit": compute.threads_per_unit(),
            "simd_width": compute.simd_width(),
            "clock_mhz": compute.clock_mhz(),
            "max_group_items": compute.max_group_items(),
            "max_group_size": compute.max_group_size(),
            "max_group_count": compute.max_group_count(),
            "sub_group_sizes": compute.sub_group_sizes(),
            "local_memory_bytes": compute.local_memory(),
            "max_argument_bytes": compute.max_argument_bytes(),
            "printf_bytes": compute.printf_bytes(),
            "spirv_version": version(compute.spirv_version()),
        },
        "memory": {
            "total_bytes": memory.total(),
            "free_bytes": device.free_memory()?,
            "max_allocation_bytes": memory.max_allocation(),
            "cache_bytes": memory.caches(),
            "clock_mhz": memory.clock_mhz(),
            "bus_width": memory.bus_width(),
            "ecc": memory.has_ecc(),
            "concurrent_sharing": memory.has_concurrent_sharing(),
        },
        "floating_point": {
            "half": info.half().map(float),
            "single": float(info.single()),
            "double": info.double().map(float),
        },
        "images": info.images().map(|limits| json!({
            "max_edge_1d_2d_3d": limits.max_edge(),
            "max_layers": limits.max_layers(),
            "max_samplers": limits.max_samplers(),
        })),
        "timer": { "hertz": timer.frequency(), "bits": timer.bits(), "kernel_bits": timer.kernel_bits() },
        "queue_groups": queue_groups.collect::<Vec<_>>(),
        "peers": (0..siblings.len()).filter(is_peer).collect::<Vec<_>>(),
        "extensions": extensions.collect::<Value>(),
        "sub_devices": parts.iter().map(|part| self::device(part, &parts)).collect::<Result<Vec<_>>>()?,
    }))
}

fn float(info: FloatInfo) -> Value {
    let abilities = [
        ("subnormals", info.has_subnormals()),
        ("inf_nan", info.has_inf_nan()),
        ("fma", info.has_fma()),
        ("directed_rounding", info.has_directed_rounding()),
        ("rounded_divide_sqrt", info.has_rounded_divide_sqrt()),
        ("emulated", info.is_emulated()),
    ];
    abilities
        .into_iter()
        .filter_map(|(name, has)| has.then_some(name))
        .collect()
}

fn version((major, minor): (u16, u16)) -> String {
    format!("{major}.{minor}")
}

/// Writes an object's fields one to a line. An object in a list goes under its name.
fn render(object: &Value, depth: usize, text: &mut String) {
    let indent = "  ".repeat(depth);
    for (key, value) in object
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(key, _)| *key != "name")
    {
        let label = if key.starts_with("ZE") {
            key.clone()
        } else {
            key.trim_end_matches("_bytes").replace('_', " ")
        };
        match value {
            Value::Object(_) => {
                *text += &format!("{indent}{label}\n");
                render(value, depth + 1, text);
            }
            Value::Array(items) if items.iter().any(Value::is_object) => {
                for (index, item) in items.iter().enumerate() {
                    *text += &format!(
                        "{indent}{} {index}: {}\n",
                        label.trim_end_matches('s'),
                        plain(&item["name"], false)
                    );
                    render(item, depth + 1, text);
                }
            }
            _ => {
                *text += &format!(
                    "{:<51} {}\n",
                    indent.clone() + &label,
                    plain(value, key.ends_with("_bytes"))
                )
            }
        }
    }
}

fn plain(value: &Value, in_bytes: bool) -> String {
    match value {
        Value::Array(items) if !items.is_empty() => items
            .iter()
            .map(|item| plain(item, in_bytes))
            .collect::<Vec<_>>()
            .join(", "),
        Value::Array(_) | Value::Null => "none".into(),
        Value::Bool(yes) => if *yes { "yes" } else { "no" }.into(),
        Value::String(text) => text.clone(),
        _ if in_bytes => indicatif::BinaryBytes(value.as_u64().unwrap_or(0)).to_string(),
        _ => value.to_string(),
    }
}
