//! The common and the geometric functions, each within the specification's bound on its error.

use super::number::{FLOAT, FLOATS, Number, Scalar, Type};
use super::{Catalog, Expected, Input};

pub(super) fn add(catalog: &mut Catalog) {
    for scalar in FLOATS {
        add_common(catalog, scalar);
        (1..=4).for_each(|width| add_geometric(catalog, scalar.times(width)));
    }
}

/// Within `ulps` units in the last place, or anything if the type cannot hold the value.
fn within(scalar: Scalar, value: f64, ulps: f64) -> Expected {
    if value.is_nan() || value.abs() > scalar.largest() / 2.0 {
        return Expected::Anything;
    }
    // The formula, computed in doubles, has an error of its own.
    let relative = ulps * scalar.epsilon() + 2.0 * f64::EPSILON;
    Expected::Near(value, value.abs().max(scalar.least_normal()) * relative)
}

/// This value, but for the sign of a zero.
fn equal(value: f64) -> Expected {
    match value == 0.0 {
        true => Expected::Near(0.0, 0.0),
        false => Number::Float(value).into(),
    }
}

/// Values of up to `most` either way, and many zeros.
fn moderate(catalog: &mut Catalog, element: Type, most: f64) -> Input {
    catalog.drawn(element, |catalog, scalar| match catalog.random.u8(..6) {
        0 => Number::Float(0.0),
        _ => scalar.nearest((catalog.random.f64() * 2.0 - 1.0) * most),
    })
}

type Formula = fn(Scalar, &[f64]) -> Expected;

/// Each function, with a letter for each operand that says whether it may be a scalar beside
/// vectors (`s`) or not (`v`).
const COMMON: [(&str, &str, Formula); 9] = [
    ("clamp", "vss", |_, x| match x[1] <= x[2] {
        true => equal(x[0].max(x[1]).min(x[2])),
        false => Expected::Anything,
    }),
    ("degrees", "v", |t, x| within(t, x[0].to_degrees(), 2.0)),
    ("radians", "v", |t, x| within(t, x[0].to_radians(), 2.0)),
    ("max", "vs", |_, x| if_finite(x, x[0].max(x[1]))),
    ("min", "vs", |_, x| if_finite(x, x[0].min(x[1]))),
    ("mix", "vvs", |t, x| match (0.0..=1.0).contains(&x[2]) {
        true => Expected::Near(x[0] + (x[1] - x[0]) * x[2], 8.0 * t.epsilon()),
        false => Expected::Anything,
    }),
    ("step", "sv", |_, x| {
        equal(if x[1] < x[0] { 0.0 } else { 1.0 })
    }),
    ("smoothstep", "ssv", |t, x| {
        let part = ((x[2] - x[0]) / (x[1] - x[0])).clamp(0.0, 1.0);
        match x[0] < x[1] {
            true => Expected::Near(part * part * (3.0 - 2.0 * part), 16.0 * t.epsilon()),
            false => Expected::Anything,
        }
    }),
    ("sign", "v", |_, x| {
        let sign = match x[0] {
            value if value.is_nan() => 0.0,
            value if value == 0.0 => value,
            value => value.signum(),
        };
        Number::Float(sign).into()
    }),
];

fn if_finite(operands: &[f64], value: f64) -> Expected {
    match operands.iter().all(|operand| operand.is_finite()) {
        true => equal(value),
        false => Expected::Anything,
    }
}

fn floats(numbers: &[Number]) -> Vec<f64> {
    numbers.iter().map(|number| number.float()).collect()
}

fn add_common(catalog: &mut Catalog, scalar: Scalar) {
    for (function, operands, formula) in COMMON {
        let [_, width] = catalog.widths();
        let mixed = operands.contains('s').then_some([width, 1]);
        for [of_vectors, of_scalars] in [[1; 2], [width; 2]].into_iter().chain(mixed) {
            let input = |letter| {
                let element = scalar.times(if letter == 'v' {
                    of_vectors
                } else {
                    of_scalars
                });
                // The bounds of these two are absolute, and so hold for small operands.
                match function {
                    "mix" | "smoothstep" => moderate(catalog, element, 1.0),
                    _ => catalog.input(element),
                }
            };
            let inputs = operands.chars().map(input).collect();
            catalog.componentwise(function, inputs, scalar.times(of_vectors), |x| {
                formula(scalar, &floats(x))
            });
        }
    }
}

fn length(vector: &[f64]) -> f64 {
    vector
        .iter()
        .fold(0.0, |length, value| length.hypot(*value))
}

fn add_geometric(catalog: &mut Catalog, vector: Type) {
    const MOST: f64 = 8.0;
    let (scalar, n) = (vector.scalar, vector.width as f64);
    let pair =
        |catalog: &mut Catalog, most| [(); 2].map(|()| moderate(catalog, vector, most)).into();
    let product_error = MOST * MOST * scalar.epsilon();

    let inputs = pair(catalog, MOST);
    catalog.call("dot", inputs, scalar.times(1), |x| {
        let products = x[0].iter().zip(x[1]).map(|(a, b)| a.float() * b.float());
        vec![Expected::Near(
            products.sum(),
            (2.0 * n - 1.0) * product_error,
        )]
    });
    if vector.width >= 3 {
        let inputs = pair(catalog, MOST);
        catalog.call("cross", inputs, vector, |x| {
            let (a, b) = (floats(x[0]), floats(x[1]));
            let component = |index: usize| match (index, (index + 1) % 3, (index + 2) % 3) {
                (3, ..) => equal(0.0),
                (_, j, k) => Expected::Near(a[j] * b[k] - a[k] * b[j], 3.0 * product_error),
            };
            (0..vector.width).map(component).collect()
        });
    }

    // The precise forms must not overflow or underflow in their squares.
    let extremes = [MOST, scalar.largest() / 8.0, scalar.least_normal() * 64.0];
    let precise = extremes.map(|most| ("", most, 0.0));
    let fast = (scalar == FLOAT).then_some(("fast_", MOST, 8192.0));
    for (prefix, most, slack) in precise.into_iter().chain(fast) {
        let inputs = vec![moderate(catalog, vector, most)];
        catalog.call(&format!("{prefix}length"), inputs, scalar.times(1), |x| {
            vec![within(
                scalar,
                length(&floats(x[0])),
                slack + 2.75 + n / 2.0,
            )]
        });
        let inputs = pair(catalog, most);
        catalog.call(&format!("{prefix}distance"), inputs, scalar.times(1), |x| {
            let differences = x[0].iter().zip(x[1]).map(|(a, b)| a.float() - b.float());
            let distance = length(&differences.collect::<Vec<_>>());
            vec![within(scalar, distance, slack + 2.5 + 2.0 * n)]
        });
        let inputs = vec![moderate(catalog, vector, most)];
        catalog.call(&format!("{prefix}normalize"), inputs, vector, |x| {
            let (values, length) = (floats(x[0]), length(&floats(x[0])));
            let component = |value: &f64| match length == 0.0 {
                true => equal(0.0),
                false => within(scalar, value / length, slack + 2.0 + n),
            };
            values.iter().map(component).collect()
        });
    }
}
