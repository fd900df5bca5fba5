//! Conversions in every rounding mode, against exact arithmetic.

use crate::device::{Module, input, output};
use crate::integers::Integer;
use crate::maths::Float;

on_both_engines!(
    builds!("conversions.spv"),
    [
        integers_wrap_or_saturate,
        integers_round_to_floats,
        floats_round_and_saturate_to_integers,
        floats_round_to_narrower_ones
    ]
);

const MODES: [fn(f64) -> f64; 4] = [f64::round_ties_even, f64::trunc, f64::ceil, f64::floor];
const SOURCES: [&str; 6] = ["char", "ushort", "int", "uint", "long", "ulong"];
const COUNT: usize = 1000;

/// `x` as a `ty`, where `mode` indexes [`MODES`].
fn round(x: f64, ty: Float, mode: usize) -> f64 {
    if !x.is_finite() {
        return x;
    }
    let rounded = MODES[mode](x / ty.ulp(x)) * ty.ulp(x);
    let towards_zero = [false, true, x < 0.0, x > 0.0][mode];
    match rounded.abs() > ty.largest() {
        true if towards_zero => ty.largest().copysign(x),
        true => f64::INFINITY.copysign(x),
        false => rounded,
    }
}

/// An integer as a `ty`. The bits that it drops are first reduced to two that round alike.
fn round_integer(x: i128, ty: Float, mode: usize) -> f64 {
    let dropped = (128 - x.abs().leading_zeros()).saturating_sub(ty.digits as u32);
    let (kept, rest) = (x >> dropped, x & ((1 << dropped) - 1));
    let up = match mode {
        0 => 2 * rest + (kept & 1) > 1 << dropped,
        1 => rest != 0 && x < 0,
        2 => rest != 0,
        _ => false,
    };
    round(((kept + i128::from(up)) << dropped) as f64, ty, mode)
}

fn integers_wrap_or_saturate(module: &Module<'_>) {
    for from in Integer::all().filter(|ty| SOURCES.contains(&ty.name)) {
        let (numbers, mut out) = (from.samples(COUNT), vec![[[0i64; 2]; 8]; COUNT]);
        module.run(
            &format!("{}_to_integers", from.name),
            COUNT,
            [input(&from.encode(&numbers)), output(&mut out)],
        );
        for (x, results) in numbers.into_iter().zip(out) {
            for (to, got) in Integer::all().zip(results) {
                assert_eq!(
                    got,
                    [to.wrap(x) as i64, to.saturate(x) as i64],
                    "{from:?} {x} to {to:?}"
                );
            }
        }
    }
}

fn integers_round_to_floats(module: &Module<'_>) {
    for from in Integer::all().filter(|ty| SOURCES.contains(&ty.name)) {
        let (numbers, mut out) = (from.samples(COUNT), vec![[[0f64; 4]; 3]; COUNT]);
        module.run(
            &format!("{}_to_floats", from.name),
            COUNT,
            [input(&from.encode(&numbers)), output(&mut out)],
        );
        for (x, results) in numbers.into_iter().zip(out) {
            for (to, got) in [Float::HALF, Float::FLOAT, Float::DOUBLE]
                .into_iter()
                .zip(results)
            {
                assert_eq!(
                    got,
                    [0, 1, 2, 3].map(|mode| round_integer(x, to, mode)),
                    "{from:?} {x} to {to:?}"
                );
            }
        }
    }
}

/// Random numbers of the type, and those around ties and around the ends of other types.
fn floats(ty: Float) -> Vec<f64> {
    let powers = [-25, -24, -14, 7, 8, 15, 16, 31, 32, 63, 64, 128].map(|power| 2f64.powi(power));
    let ties = [0.5, 1.5, 2.5, 2049.0, 65_520.0, 16_777_217.0];
    let near = powers
        .into_iter()
        .chain(ties)
        .flat_map(|x| [x - ty.ulp(x), x - 0.5, x, x + ty.ulp(x)]);
    near.flat_map(|x| [x, -x])
        .map(|x| ty.nearest(x))
        .chain(ty.samples(COUNT, 1))
        .collect()
}

fn floats_round_and_saturate_to_integers(module: &Module<'_>) {
    for from in [Float::FLOAT, Float::DOUBLE] {
        let numbers = floats(from);
        let mut out = vec![[[0i64; 4]; 8]; numbers.len()];
        module.run(
            &format!("{}_to_integers", from.name),
            numbers.len(),
            [input(&numbers), output(&mut out)],
        );
        for (x, results) in numbers.into_iter().zip(out) {
            for (to, got) in Integer::all().zip(results) {
                assert_eq!(
                    got,
                    MODES.map(|mode| to.saturate(mode(x) as i128) as i64),
                    "{from:?} {x} to {to:?}"
                );
            }
        }
    }
}

fn floats_round_to_narrower_ones(module: &Module<'_>) {
    let bits = |x: f64| (!x.is_nan()).then(|| x.to_bits());
    for from in [Float::FLOAT, Float::DOUBLE] {
        let numbers = floats(from);
        let mut out = vec![[[0f64; 4]; 3]; numbers.len()];
        module.run(
            &format!("{}_to_floats", from.name),
            numbers.len(),
            [input(&numbers), output(&mut out)],
        );
        for (x, results) in numbers.into_iter().zip(out) {
            for (to, got) in [Float::HALF, Float::FLOAT, Float::HALF]
                .into_iter()
                .zip(results)
            {
                let expected = [0, 1, 2, 3].map(|mode| round(x, to, mode));
                assert_eq!(
                    got.map(bits),
                    expected.map(bits),
                    "{from:?} {x:e} to {to:?}: {got:?}"
                );
            }
        }
    }
}
