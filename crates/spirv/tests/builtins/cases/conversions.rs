//! `convert_T` between all types, with every rounding, and with and without saturation.

use super::number::{Number, ROUNDINGS, Rounding, Scalar, scalars};
use super::{Catalog, Expected, ITEMS, VECTOR_WIDTHS};

pub(super) fn add(catalog: &mut Catalog) {
    for (from, to) in scalars().flat_map(|from| scalars().map(move |to| (from, to))) {
        let edges = edges(from, to);
        for (saturation, saturates) in [("", false), ("_sat", true)] {
            if saturates && to.is_float() {
                continue;
            }
            let scalar_forms = ROUNDINGS.map(|rounding| (1, rounding));
            let vector_forms = [ROUNDINGS[0], catalog.choose(&ROUNDINGS[1..])]
                .map(|rounding| (catalog.choose(&VECTOR_WIDTHS), rounding));
            for (width, (suffix, rounding)) in scalar_forms.into_iter().chain(vector_forms) {
                let (input, result) = (
                    catalog.input_with(from.times(width), ITEMS, &edges),
                    to.times(width),
                );
                let function = format!("convert_{result}{saturation}{suffix}");
                catalog.componentwise(&function, vec![input], result, |operands| {
                    convert(operands[0], to, saturates, rounding)
                });
            }
        }
    }
}

fn convert(number: Number, to: Scalar, saturates: bool, rounding: Option<Rounding>) -> Expected {
    if to.is_float() {
        return Number::Float(to.round(number, rounding.unwrap_or(Rounding::NearestEven))).into();
    }
    match number {
        Number::Integer(value) if saturates => to.saturate(value).into(),
        Number::Integer(value) => to.wrap(value).into(),
        Number::Float(value) => {
            // Rust's cast saturates, and makes zero of a NaN, as OpenCL's saturation does.
            let whole = rounding.unwrap_or(Rounding::TowardZero).to_whole(value) as i128;
            let is_in_range = !value.is_nan() && to.saturate(whole) == whole;
            match saturates || is_in_range {
                true => to.saturate(whole).into(),
                false => Expected::Anything,
            }
        }
    }
}

/// The edges of `from`, and its values around the limits and the ties of `to`.
pub(super) fn edges(from: Scalar, to: Scalar) -> Vec<Number> {
    let targets: Vec<f64> = if to.is_float() {
        let (whole, least) = (2.0 / to.epsilon(), to.least_normal() * to.epsilon());
        let overflow = to.largest() * (1.0 + to.epsilon() / 4.0);
        let ties = [
            whole + 1.0,
            whole + 3.0,
            whole * 512.0 + 512.0,
            least / 2.0,
            least * 1.5,
        ];
        let magnitudes = ties.into_iter().chain([to.largest(), overflow]);
        magnitudes.flat_map(|value| [value, -value]).collect()
    } else {
        let around = |limit: i128| [-1.0, -0.5, 0.0, 0.5, 1.0].map(|step| limit as f64 + step);
        [to.min(), to.max()].into_iter().flat_map(around).collect()
    };
    let mut edges = from.edges();
    for target in targets {
        // A value just past a tie shows a conversion that rounds twice.
        edges.extend([-1, 0, 1].map(|step| match from.is_float() {
            true => from.nearest(target * (1.0 + f64::from(step) * from.epsilon())),
            false => Number::Integer(from.saturate((target as i128).saturating_add(step.into()))),
        }));
    }
    edges
}
