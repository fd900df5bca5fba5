//! The integer functions.

use super::number::{Class, Number, Scalar, integers};
use super::{Catalog, Expected};

/// The exact result for a type, which is then wrapped to it.
type Formula = fn(Scalar, &[i128]) -> i128;

/// Each function with its number of operands.
const FUNCTIONS: [(&str, usize, Formula); 17] = [
    ("abs", 1, |_, x| x[0].abs()),
    ("abs_diff", 2, |_, x| (x[0] - x[1]).abs()),
    ("add_sat", 2, |t, x| t.saturate(x[0] + x[1])),
    ("sub_sat", 2, |t, x| t.saturate(x[0] - x[1])),
    ("hadd", 2, |_, x| (x[0] + x[1]) >> 1),
    ("rhadd", 2, |_, x| (x[0] + x[1] + 1) >> 1),
    ("clamp", 3, |_, x| x[0].max(x[1]).min(x[2])),
    ("max", 2, |_, x| x[0].max(x[1])),
    ("min", 2, |_, x| x[0].min(x[1])),
    ("clz", 1, |t, x| {
        (pattern(t, x[0]).leading_zeros() - (128 - t.bits)).into()
    }),
    ("ctz", 1, |t, x| x[0].trailing_zeros().min(t.bits).into()),
    ("popcount", 1, |t, x| pattern(t, x[0]).count_ones().into()),
    ("mul_hi", 2, high_half),
    ("mad_hi", 3, |t, x| high_half(t, x) + x[2]),
    ("mad_sat", 3, |t, x| {
        t.saturate(x[0].saturating_mul(x[1]).saturating_add(x[2]))
    }),
    ("rotate", 2, rotate),
    ("bitselect", 3, |_, x| x[0] & !x[2] | x[1] & x[2]),
];

/// The bits of a value, without the sign's extension.
fn pattern(scalar: Scalar, value: i128) -> u128 {
    scalar.encode(Number::Integer(value)).into()
}

/// The product of two `ulong`s can wrap here, which leaves the bits that are wanted as they are.
fn high_half(scalar: Scalar, x: &[i128]) -> i128 {
    x[0].wrapping_mul(x[1]) >> scalar.bits
}

fn rotate(scalar: Scalar, x: &[i128]) -> i128 {
    let shifted = pattern(scalar, x[0]) << x[1].rem_euclid(scalar.bits.into());
    (shifted | shifted >> scalar.bits) as i128
}

pub(super) fn add(catalog: &mut Catalog) {
    for scalar in integers() {
        for (function, operands, formula) in FUNCTIONS {
            let [_, width] = catalog.widths();
            let mut forms = vec![[1; 2], [width; 2]];
            if ["clamp", "max", "min"].contains(&function) {
                forms.push([width, 1]);
            }
            let result = match function.starts_with("abs") {
                true => scalar.with_class(Class::Unsigned),
                false => scalar,
            };
            for [first, others] in forms {
                let widths = [first, others, others].into_iter().take(operands);
                let inputs = widths
                    .map(|width| catalog.input(scalar.times(width)))
                    .collect();
                catalog.componentwise(function, inputs, result.times(first), |operands| {
                    let x: Vec<_> = operands.iter().map(|number| number.integer()).collect();
                    match function == "clamp" && x[1] > x[2] {
                        true => Expected::Anything,
                        false => result.wrap(formula(scalar, &x)).into(),
                    }
                });
            }
        }
        if scalar.bits < 64 {
            add_upsample(catalog, scalar);
        }
        if scalar.bits == 32 {
            add_24_bits(catalog, scalar);
        }
    }
}

fn add_upsample(catalog: &mut Catalog, high: Scalar) {
    let wide = Scalar {
        bits: 2 * high.bits,
        ..high
    };
    for width in catalog.widths() {
        let halves = [high, high.with_class(Class::Unsigned)];
        let inputs = halves.map(|half| catalog.input(half.times(width))).into();
        catalog.componentwise("upsample", inputs, wide.times(width), |x| {
            (x[0].integer() << high.bits | x[1].integer()).into()
        });
    }
}

/// `mul24` and `mad24`, whose factors must fit 24 bits.
fn add_24_bits(catalog: &mut Catalog, scalar: Scalar) {
    let narrow = Scalar { bits: 24, ..scalar };
    for (function, operands) in [("mul24", 2), ("mad24", 3)] {
        for width in catalog.widths() {
            let mut factor = || {
                catalog.drawn(scalar.times(width), |catalog, _| {
                    let random = narrow.decode(catalog.random.u64(..));
                    let edge = catalog.choose(&narrow.edges());
                    catalog.choose(&[random, edge])
                })
            };
            let mut inputs = vec![factor(), factor(), catalog.input(scalar.times(width))];
            inputs.truncate(operands);
            catalog.componentwise(function, inputs, scalar.times(width), |x| {
                let addend = x.get(2).map_or(0, |number| number.integer());
                scalar.wrap(x[0].integer() * x[1].integer() + addend).into()
            });
        }
    }
}
