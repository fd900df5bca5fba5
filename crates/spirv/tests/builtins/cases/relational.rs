//! The relational functions, and the ways to select.

use super::number::{Class, FLOATS, INT, Number, Scalar, integers, scalars};
use super::{Catalog, Expected};

type Predicate = fn(Scalar, &[f64]) -> bool;

/// Each predicate with its number of operands.
const PREDICATES: [(&str, usize, Predicate); 14] = [
    ("isequal", 2, |_, x| x[0] == x[1]),
    ("isnotequal", 2, |_, x| x[0] != x[1]),
    ("isgreater", 2, |_, x| x[0] > x[1]),
    ("isgreaterequal", 2, |_, x| x[0] >= x[1]),
    ("isless", 2, |_, x| x[0] < x[1]),
    ("islessequal", 2, |_, x| x[0] <= x[1]),
    ("islessgreater", 2, |_, x| {
        x[0].partial_cmp(&x[1]).is_some_and(|order| order.is_ne())
    }),
    ("isordered", 2, |_, x| x[0].partial_cmp(&x[1]).is_some()),
    ("isunordered", 2, |_, x| x[0].partial_cmp(&x[1]).is_none()),
    ("isfinite", 1, |_, x| x[0].is_finite()),
    ("isinf", 1, |_, x| x[0].is_infinite()),
    ("isnan", 1, |_, x| x[0].is_nan()),
    ("isnormal", 1, |t, x| {
        x[0].is_finite() && x[0].abs() >= t.least_normal()
    }),
    ("signbit", 1, |_, x| x[0].is_sign_negative()),
];

pub(super) fn add(catalog: &mut Catalog) {
    FLOATS
        .into_iter()
        .for_each(|scalar| add_predicates(catalog, scalar));
    for scalar in integers().filter(|scalar| scalar.class == Class::Signed) {
        add_any_and_all(catalog, scalar);
    }
    scalars().for_each(|scalar| add_selections(catalog, scalar));
}

fn add_predicates(catalog: &mut Catalog, scalar: Scalar) {
    for (function, operands, predicate) in PREDICATES {
        for width in catalog.widths() {
            let mut inputs: Vec<_> = (0..operands)
                .map(|_| catalog.input(scalar.times(width)))
                .collect();
            // Random operands are seldom equal.
            if let [first, second] = &mut inputs[..] {
                let pairs = second.numbers.iter_mut().zip(&first.numbers);
                pairs
                    .step_by(5)
                    .for_each(|(second, first)| *second = *first);
            }
            let (result, truth) = match width {
                1 => (INT, 1),
                _ => (scalar.with_class(Class::Signed), -1),
            };
            catalog.componentwise(function, inputs, result.times(width), |operands| {
                let x: Vec<_> = operands.iter().map(|number| number.float()).collect();
                (truth * i128::from(predicate(scalar, &x))).into()
            });
        }
    }
    for width in catalog.widths() {
        let inputs = [(); 3].map(|()| catalog.input(scalar.times(width))).into();
        catalog.componentwise("bitselect", inputs, scalar.times(width), |x| {
            let [a, b, mask] = [0, 1, 2].map(|index| scalar.encode(x[index]));
            scalar.decode(a & !mask | b & mask).into()
        });
    }
}

/// Both look only at each component's sign.
fn add_any_and_all(catalog: &mut Catalog, scalar: Scalar) {
    for width in [1].into_iter().chain(super::VECTOR_WIDTHS) {
        for (function, decisive) in [("any", true), ("all", false)] {
            // The sign that decides is rare enough for both answers to occur.
            let input = catalog.drawn(scalar.times(width), |catalog, scalar| {
                let magnitude = catalog.random.i128(0..=scalar.max());
                let is_negative = (catalog.random.usize(..=width) == 0) == decisive;
                Number::Integer(if is_negative { !magnitude } else { magnitude })
            });
            catalog.call(function, vec![input], INT.times(1), |x| {
                let is_decided = x[0].iter().any(|number| (number.integer() < 0) == decisive);
                vec![i128::from(is_decided == decisive).into()]
            });
        }
    }
}

fn add_selections(catalog: &mut Catalog, scalar: Scalar) {
    for class in [Class::Signed, Class::Unsigned] {
        let mask = scalar.with_class(class);
        for width in catalog.widths() {
            let inputs = [scalar, scalar, mask].map(|scalar| catalog.input(scalar.times(width)));
            catalog.componentwise("select", inputs.into(), scalar.times(width), |x| {
                // A scalar asks whether the mask is zero, and a vector looks at its highest bit.
                let ignored_bits = if width == 1 { 0 } else { mask.bits - 1 };
                x[usize::from(mask.encode(x[2]) >> ignored_bits != 0)].into()
            });
        }
    }
    let vector = scalar.times(catalog.widths()[1]);
    let inputs = [vector, vector, INT.times(1)].map(|element| catalog.input(element));
    catalog.expression("c[i] < 0 ? b[i] : a[i]", inputs.into(), vector, |x| {
        let chosen = x[usize::from(x[2][0].integer() < 0)];
        chosen.iter().copied().map(Expected::from).collect()
    });
}
