//! Compares the kernels of any file, with arguments made up from their signatures.

use std::str::FromStr;

use async_ze_spirv::{
    AddressSpace, ImageAccess, ImageDimension, Kernel, ParameterKind, Scalar, Type,
};
use bytemuck::pod_read_unaligned;
use half::f16;
use level_zero_sys::*;

use crate::Result;
use crate::device::{Argument, Device, Grid};
use crate::pocl::Pocl;

pub fn run(device: &Device, mut options: pico_args::Arguments) -> Result<bool> {
    let size = options
        .opt_value_from_fn("--grid", axes)?
        .unwrap_or([1024, 1, 1]);
    let grid = Grid {
        group: options.opt_value_from_fn("--group", axes)?,
        ..Grid::new(size)
    };
    let only: Option<String> = options.opt_value_from_str("--kernel")?;
    let values = options
        .opt_value_from_fn("--values", list)?
        .unwrap_or(vec![16.0]);
    let bytes: usize = options.opt_value_from_str("--bytes")?.unwrap_or(1 << 20);
    let element = options
        .opt_value_from_fn("--element", element)?
        .unwrap_or(Scalar::Float);
    let tolerance = options.opt_value_from_str("--tolerance")?.unwrap_or(1e-5);
    let flags: String = options.opt_value_from_str("--flags")?.unwrap_or_default();
    let repeats: Option<usize> = options.opt_value_from_str("--time")?;
    let path = crate::path(options)?;

    let pocl = Pocl::build(
        &std::fs::read_to_string(&path).map_err(|e| format!("{}: {e}", path.display()))?,
        &flags,
    )?;
    let spirv = crate::compile(&path, &flags)?;
    let (signatures, module) = (
        async_ze_spirv::Module::parse(&spirv)?,
        device.build(&spirv, &[])?,
    );
    if let [import, ..] = signatures.imports() {
        return Err(format!("the module imports {import:?}").into());
    }
    let chosen = |kernel: &&Kernel| only.as_ref().is_none_or(|name| *name == kernel.name);
    let kernels: Vec<_> = signatures.kernels().iter().filter(chosen).collect();
    if kernels.is_empty() {
        return Err(format!("there is no such kernel in {signatures:?}").into());
    }
    let mut all_agree = true;
    for kernel in kernels {
        let (name, grid) = (
            &kernel.name,
            Grid {
                group: kernel.required_group_size.or(grid.group),
                ..grid
            },
        );
        let is_buffer = |kind| match kind {
            ParameterKind::Pointer { space, .. } => space != AddressSpace::Local,
            kind => matches!(kind, ParameterKind::Image(_)),
        };
        let count = kernel
            .parameters
            .iter()
            .filter(|parameter| is_buffer(parameter.kind))
            .count();
        let before: Vec<_> = (0..count)
            .map(|seed| random(element, bytes, seed as u64))
            .collect();
        let (mut ours, mut theirs) = (before.clone(), before.clone());
        module.run(name, grid, arguments(kernel, &values, &mut ours)?);
        pocl.time(name, grid, arguments(kernel, &values, &mut theirs)?, 1)?;
        let error = ours
            .iter()
            .zip(&theirs)
            .map(|(a, b)| difference(element, a, b))
            .fold(0.0, f64::max);
        let verdict = match (error <= tolerance, theirs == before) {
            (true, false) => "agrees",
            (true, true) => "agrees, but writes nothing",
            (false, _) => "DIFFERS",
        };
        all_agree &= error <= tolerance;
        print!("{name}: {verdict} ({error:.1e})");
        if let Some(repeats) = repeats {
            let ours = module.time(name, grid, arguments(kernel, &values, &mut ours)?, repeats);
            let theirs = pocl.time(
                name,
                grid,
                arguments(kernel, &values, &mut theirs)?,
                repeats,
            )?;
            print!(
                ", {ours:.2?} against PoCL's {theirs:.2?}: {:.2}x",
                theirs.div_duration_f64(ours)
            );
        }
        println!();
    }
    Ok(all_agree)
}

fn list<T: FromStr>(text: &str) -> std::result::Result<Vec<T>, T::Err> {
    text.split(',').map(|item| item.trim().parse()).collect()
}

fn axes(text: &str) -> std::result::Result<[u32; 3], &'static str> {
    match list(text).as_deref() {
        Ok(given @ ([_] | [_, _] | [_, _, _])) if !given.contains(&0) => {
            Ok([0, 1, 2].map(|axis| *given.get(axis).unwrap_or(&1)))
        }
        _ => Err("it takes one to three positive numbers"),
    }
}

fn element(name: &str) -> std::result::Result<Scalar, &'static str> {
    match name {
        "half" => Ok(Scalar::Half),
        "float" => Ok(Scalar::Float),
        "double" => Ok(Scalar::Double),
        "integer" => Ok(Scalar::Int8),
        _ => Err("the elements are float, double, half and integer"),
    }
}

fn encode(scalar: Scalar, number: f64) -> Vec<u8> {
    match scalar {
        Scalar::Half => f16::from_f64(number).to_le_bytes().into(),
        Scalar::Float => (number as f32).to_le_bytes().into(),
        Scalar::Double => number.to_le_bytes().into(),
        _ => (number as i64).to_le_bytes()[..scalar.size()].into(),
    }
}

/// Floats from 0.5 to 1.5, or any bytes. The period is a prime, so that no two rows are alike.
fn random(element: Scalar, bytes: usize, seed: u64) -> Vec<u8> {
    const PERIOD: usize = 65_521;
    let mut random = fastrand::Rng::with_seed(seed);
    let scale = if element.is_float() { 1.0 } else { 256.0 };
    let period: Vec<u8> = (0..PERIOD)
        .flat_map(|_| encode(element, scale * (0.5 + random.f64())))
        .collect();
    let mut all = period.repeat(bytes.div_ceil(period.len()));
    all.truncate(bytes);
    all
}

fn arguments<'a>(
    kernel: &Kernel,
    values: &[f64],
    buffers: &'a mut [Vec<u8>],
) -> Result<Vec<Argument<'a>>> {
    let (mut values, mut buffers, mut last) = (values.iter(), buffers.iter_mut(), 0.0);
    let mut number = || {
        last = *values.next().unwrap_or(&last);
        last
    };
    let each = kernel
        .parameters
        .iter()
        .map(|parameter| match parameter.kind {
            ParameterKind::Value(Type::Scalar(scalar)) => {
                Ok(Argument::Value(encode(scalar, number())))
            }
            ParameterKind::Pointer {
                space: AddressSpace::Local,
                ..
            } => Ok(Argument::Local(number() as usize)),
            ParameterKind::Pointer { .. } => Ok(Argument::InOut(
                buffers.next().ok_or("a buffer is missing")?,
            )),
            ParameterKind::Image(image)
                if image.dimension == ImageDimension::Two
                    && image.access == ImageAccess::Read
                    && !image.arrayed =>
            {
                let texels = buffers.next().ok_or("a buffer is missing")?;
                Ok(Argument::Image(square_image(texels.len()), texels))
            }
            kind => Err(format!("no argument can be made up for {kind:?}").into()),
        });
    each.collect()
}

/// The largest square of RGBA floats within `bytes`.
fn square_image(bytes: usize) -> ze_image_desc_t {
    let side = (bytes / 16).isqrt();
    let format = ze_image_format_t {
        layout: ZE_IMAGE_FORMAT_LAYOUT_32_32_32_32,
        r#type: ZE_IMAGE_FORMAT_TYPE_FLOAT,
        x: ZE_IMAGE_FORMAT_SWIZZLE_R,
        y: ZE_IMAGE_FORMAT_SWIZZLE_G,
        z: ZE_IMAGE_FORMAT_SWIZZLE_B,
        w: ZE_IMAGE_FORMAT_SWIZZLE_A,
    };
    ze_image_desc_t {
        r#type: ZE_IMAGE_TYPE_2D,
        format,
        width: side as u64,
        height: side as u32,
        depth: 1,
        ..Default::default()
    }
}

/// The largest difference, relative to the largest finite number that PoCL has.
fn difference(element: Scalar, ours: &[u8], theirs: &[u8]) -> f64 {
    let decode = match element {
        _ if ours == theirs => return 0.0,
        Scalar::Half => |bytes: &[u8]| pod_read_unaligned::<f16>(bytes).to_f64(),
        Scalar::Float => |bytes: &[u8]| pod_read_unaligned::<f32>(bytes).into(),
        Scalar::Double => pod_read_unaligned::<f64>,
        _ => return f64::INFINITY,
    };
    let (mut worst, mut largest) = (0.0, f64::MIN_POSITIVE);
    let [ours, theirs] = [ours, theirs].map(|bytes| bytes.chunks_exact(element.size()).map(decode));
    for (a, b) in ours.zip(theirs) {
        if a.is_finite() && b.is_finite() {
            (worst, largest) = ((a - b).abs().max(worst), b.abs().max(largest));
        } else if a != b && !(a.is_nan() && b.is_nan()) {
            return f64::INFINITY;
        }
    }
    worst / largest
}
