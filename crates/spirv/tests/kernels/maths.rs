//! The floating-point functions, within the error bounds of the OpenCL specification.
//!
//! Halves and floats are held against the `libm` crate's doubles. Doubles are held against it where
//! a result is exact, and else against `maths.txt`.

use std::f64::consts::{LN_2, LOG10_2, PI};

use crate::device::{Module, input, output, value};
use crate::listed;

on_both_engines!(
    builds!("maths.spv"),
    [
        halves_are_within_bounds,
        floats_are_within_bounds,
        doubles_are_within_bounds,
        geometry_neither_overflows_nor_loses_digits,
        native_and_half_functions_are_close,
    ]
);

/// A floating-point type, whose numbers are held as doubles.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Float {
    pub name: &'static str,
    pub digits: i32,
    top: i32,
}

impl Float {
    pub const HALF: Self = Self {
        name: "half",
        digits: 11,
        top: 15,
    };
    pub const FLOAT: Self = Self {
        name: "float",
        digits: 24,
        top: 127,
    };
    pub const DOUBLE: Self = Self {
        name: "double",
        digits: 53,
        top: 1023,
    };

    pub fn ulp(self, x: f64) -> f64 {
        libm::ldexp(
            1.0,
            libm::ilogb(x).clamp(1 - self.top, self.top) + 1 - self.digits,
        )
    }

    pub fn largest(self) -> f64 {
        libm::ldexp(2.0 - self.ulp(1.0), self.top)
    }

    pub fn nearest(self, x: f64) -> f64 {
        let rounded = (x / self.ulp(x)).round_ties_even() * self.ulp(x);
        if rounded.abs() > self.largest() {
            x * f64::INFINITY
        } else {
            rounded
        }
    }

    /// [`SPECIAL`], then numbers of all sizes, most of them moderate.
    pub fn samples(self, count: usize, seed: u64) -> Vec<f64> {
        let mut random = fastrand::Rng::with_seed(seed);
        let randoms = std::iter::repeat_with(|| {
            let reach = [2, 2, 8, 8, 20, self.top + self.digits][random.usize(..6)];
            libm::ldexp(2.0 * random.f64() - 1.0, random.i32(-reach..=reach))
        });
        SPECIAL
            .into_iter()
            .chain(randoms)
            .take(count)
            .map(|x| self.nearest(x))
            .collect()
    }

    fn next(self, x: f64, y: f64) -> f64 {
        match x {
            _ if x.is_nan() || y.is_nan() => f64::NAN,
            _ if x == y => y,
            _ if x.is_infinite() => self.largest().copysign(x),
            _ => {
                let step = self
                    .ulp(libm::nextafter(x, y).abs().min(x.abs()))
                    .copysign(y - x);
                self.nearest(x + step)
                    .copysign(if x == 0.0 { y } else { x })
            }
        }
    }
}

const SPECIAL: [f64; 12] = [
    0.0,
    -0.0,
    1.0,
    -1.0,
    0.5,
    -0.5,
    2.0,
    -2.0,
    -3.0,
    f64::INFINITY,
    f64::NEG_INFINITY,
    f64::NAN,
];

fn sinpi(x: f64) -> f64 {
    let turn = libm::remainder(x, 2.0);
    let part = turn.abs().min(1.0 - turn.abs());
    if part == 0.0 {
        0f64.copysign(x)
    } else {
        (PI * part).sin().copysign(turn)
    }
}

fn cospi(x: f64) -> f64 {
    (PI * (0.5 - libm::remainder(x, 2.0).abs())).sin()
}

/// The low seven bits of the quotient that `remainder` rounds to.
fn quotient(x: f64, y: f64) -> Option<f64> {
    let part = x.abs() % (128.0 * y.abs());
    let bits = (part / y.abs() - libm::remainder(part, y.abs()) / y.abs()).round() % 128.0;
    bits.is_finite()
        .then(|| bits.copysign(x * y.signum()) + 0.0)
}

/// The result, unless the specification leaves it open, and the error allowed, in ulps.
fn definition(name: &str, ty: Float, [x, y, n]: [f64; 3]) -> (Option<f64>, f64) {
    let bits = |tests: &[bool]| {
        tests
            .iter()
            .rfold(0.0, |all, &test| 2.0 * all + f64::from(test))
    };
    let unless = |open: bool, result: f64| ((!open).then_some(result), 0.0);
    let (result, bound) = match name {
        "acos" => (libm::acos(x), 4),
        "acosh" => (if x < 1.0 { f64::NAN } else { libm::acosh(x) }, 4),
        "acospi" => (libm::acos(x) / PI, 5),
        "asin" => (libm::asin(x), 4),
        "asinh" => (libm::asinh(x), 4),
        "asinpi" => (libm::asin(x) / PI, 5),
        "atan" => (libm::atan(x), 5),
        "atanh" => (libm::atanh(x), 5),
        "atanpi" => (libm::atan(x) / PI, 5),
        "atan2" => (libm::atan2(x, y), 6),
        "atan2pi" => (libm::atan2(x, y) / PI, 6),
        "cbrt" => (libm::cbrt(x), 2),
        "cos" | "sincos_cos" => (libm::cos(x), 4),
        "cosh" => (libm::cosh(x), 4),
        "cospi" => (cospi(x), 4),
        "degrees" => (x.to_degrees(), 2),
        "erf" => (libm::erf(x), 16),
        "erfc" => (libm::erfc(x), 16),
        "exp" => (libm::exp(x), 3),
        "exp2" => (libm::exp2(x), 3),
        "exp10" => (libm::pow(10.0, x), 3),
        "expm1" => (libm::expm1(x), 3),
        "hypot" => (libm::hypot(x, y), 4),
        // It has no bound, and loses digits beside its zeros.
        "lgamma" => return ((x > 0.0).then(|| libm::lgamma(x)), 16.0),
        "log" => (libm::log(x), 3),
        "log2" => (libm::log2(x), 3),
        "log10" => (libm::log10(x), 3),
        "log1p" => (libm::log1p(x), 2),
        "pow" => (libm::pow(x, y), 16),
        "pown" => (libm::pow(x, n), 16),
        "powr" if (y * libm::log(x)).is_nan() => (f64::NAN, 16),
        "powr" => (libm::pow(x.abs(), y), 16),
        "radians" => (x.to_radians(), 2),
        "rootn" if n == 0.0 || x < 0.0 && n % 2.0 == 0.0 => (f64::NAN, 16),
        "rootn" => (
            libm::pow(x.abs(), 1.0 / n).copysign(if n % 2.0 == 0.0 { 1.0 } else { x }),
            16,
        ),
        "rsqrt" => (1.0 / x.sqrt(), 2),
        "sin" | "sincos_of" => (libm::sin(x), 4),
        "sinh" => (libm::sinh(x), 4),
        "sinpi" => (sinpi(x), 4),
        "tan" => (libm::tan(x), 5),
        "tanh" => (libm::tanh(x), 5),
        "tanpi" => (sinpi(x) / cospi(x), 6),
        "tgamma" => (libm::tgamma(x), 16),

        "ceil" => (x.ceil(), 0),
        "chain" => (ty.nearest(ty.nearest(x + y) / y) - x, 0),
        "classes" => {
            let normal = x.is_finite() && x.abs() >= libm::ldexp(1.0, 1 - ty.top);
            (
                bits(&[
                    x.is_nan(),
                    x.is_infinite(),
                    x.is_finite(),
                    normal,
                    x.is_sign_negative() && !x.is_nan(),
                ]),
                0,
            )
        }
        "copysign" => return unless(y.is_nan(), x.copysign(y)),
        "divide" => (x / y, 0),
        "fabs" => (x.abs(), 0),
        "fdim" => (libm::fdim(x, y), 0),
        "floor" | "fract_floor" => (x.floor(), 0),
        "maxmag" | "minmag" if x.abs() < y.abs() => (if name == "maxmag" { y } else { x }, 0),
        "maxmag" | "minmag" if x.abs() > y.abs() => (if name == "maxmag" { x } else { y }, 0),
        "fmax" | "maxmag" => return unless(x == 0.0 && y == 0.0, x.max(y)),
        "fmin" | "minmag" => return unless(x == 0.0 && y == 0.0, x.min(y)),
        "fmod" => (x % y, 0),
        "fract_of" if x == 0.0 || x.is_infinite() => (0f64.copysign(x), 0),
        "fract_of" => ((x - x.floor()).clamp(0.0, 1.0 - ty.ulp(0.5)), 0),
        "frexp_of" => (libm::frexp(x).0, 0),
        "frexp_exponent" => (libm::frexp(x).1.into(), 0),
        "ilogb" if x.is_nan() => return (Some(i32::MAX.into()), 0.0),
        "ilogb" => return (Some(libm::ilogb(x).into()), 0.0),
        "ldexp" => (libm::ldexp(x, n as i32), 0),
        "lgamma_sign" => {
            return unless(
                !x.is_finite() || x.fract() == 0.0,
                libm::lgamma_r(x).1.into(),
            );
        }
        "logb" if x == 0.0 || !x.is_finite() => (x.abs().log2(), 0),
        "logb" => (libm::ilogb(x).into(), 0),
        "modf_of" => (libm::modf(x).0, 0),
        "multiply_add" if ty == Float::FLOAT => ((x as f32).mul_add(y as f32, x as f32).into(), 0),
        "multiply_add" => (x.mul_add(y, x), 0),
        "nextafter" => (ty.next(x, y), 0),
        "order" => (
            bits(&[
                x < y,
                x >= y,
                x.partial_cmp(&y).is_some_and(|o| o.is_ne()),
                x.is_nan() || y.is_nan(),
                x != y,
            ]),
            0,
        ),
        "remainder" | "remquo_of" => (libm::remainder(x, y), 0),
        "remquo_quotient" => return (quotient(x, y), 0.0),
        "rint" => (x.round_ties_even(), 0),
        "round" => (x.round(), 0),
        "sign" => (
            if x.is_nan() {
                0.0
            } else if x == 0.0 {
                x
            } else {
                x.signum()
            },
            0,
        ),
        "sqrt" => (x.sqrt(), 0),
        "step" => (if y < x { 0.0 } else { 1.0 }, 0),
        "trunc" | "modf_whole" => (x.trunc(), 0),
        _ => panic!("{name} has no definition"),
    };
    match bound {
        0 => (Some(ty.nearest(result)), 0.0),
        // No function of halves may be off by more than 4, and the tightest bound is this.
        _ if ty == Float::HALF => (Some(result), 1.0),
        _ => (Some(result), bound.into()),
    }
}

/// Whether `got` is within `bound` of the truth, which is `lacking` ulps above `expected`.
fn is_within(ty: Float, got: f64, expected: f64, lacking: f64, bound: f64) -> bool {
    match expected {
        _ if expected.is_nan() || got.is_nan() => expected.is_nan() && got.is_nan(),
        _ if bound == 0.0 || expected == 0.0 || expected.is_infinite() => {
            got.to_bits() == expected.to_bits()
        }
        _ if got.is_infinite() => {
            got == ty.nearest(expected + (bound * ty.ulp(expected)).copysign(expected))
        }
        _ => ((got - expected) / ty.ulp(expected) - lacking).abs() <= bound,
    }
}

/// Arguments at which the CPU's own functions of floats change their ways or lose the most digits.
fn hard_points(name: &str) -> Vec<[f64; 3]> {
    let around = |x: f64| {
        let bits = (x as f32).to_bits();
        let near = (bits - 2..=bits + 2).map(|bits| f64::from(f32::from_bits(bits)));
        near.flat_map(|x| [x, -x])
    };
    let steps = |step: f64, count: u32| (1..=count).map(move |i| f64::from(i) * step);
    let octaves = || (-294..=254).map(|halves| libm::exp2(f64::from(halves) / 2.0));
    let centres: Vec<f64> = match name {
        "exp" | "tanh" => steps(LN_2 / 4.0, 620).chain(octaves()).collect(),
        "exp2" => steps(0.5, 310).collect(),
        "exp10" => steps(LOG10_2 / 2.0, 310).collect(),
        "log" | "log2" | "log10" => steps(0.01, 200).chain(octaves()).collect(),
        "sin" | "cos" => (steps(PI / 2.0, 300).chain(steps(4999.0 * PI / 2.0, 300)))
            .chain(octaves())
            .collect(),
        "pow" | "powr" => steps(0.01, 200).chain(octaves()).collect(),
        _ => Vec::new(),
    };
    // The exponents take a power to each end of the floats, and every other one is a whole number.
    let points = centres.into_iter().flat_map(around).zip(0..);
    let with_exponent = |(x, index): (f64, i32)| {
        let y = Float::FLOAT.nearest(f64::from(index % 311 - 155) / libm::log2(x.abs()));
        [x, if index % 4 < 2 { y } else { y.round() }, 0.0]
    };
    points.map(with_exponent).collect()
}

fn check_all(module: &Module<'_>, ty: Float) {
    let names = listed(
        include_str!("maths.cl"),
        &["ONE", "TWO", "WITH_INT", "SECOND"],
    );
    assert_eq!(names.len(), 78);
    let (xs, ys) = (ty.samples(2000, 1), ty.samples(2000, 2));
    let special = (0..144).map(|i| [SPECIAL[i % 12], SPECIAL[i / 12], (i / 12) as f64 - 6.0]);
    let points: Vec<_> = special
        .chain((0..2000).map(|i| [xs[i], ys[i], (i % 81) as f64 - 40.0]))
        .collect();
    let mut failures = Vec::new();
    for (index, &name) in (0i32..).zip(&names) {
        let hard = (ty == Float::FLOAT).then(|| hard_points(name));
        let mut cases: Vec<_> = (points.iter().chain(hard.iter().flatten()))
            .filter_map(|&point| {
                let (expected, bound) = definition(name, ty, point);
                let is_known =
                    |expected: &f64| ty != Float::DOUBLE || bound == 0.0 || !expected.is_normal();
                Some((point, expected.filter(is_known)?, 0.0, bound))
            })
            .collect();
        let table = include_str!("maths.txt")
            .lines()
            .filter_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
        for line in table.filter(|_| ty == Float::DOUBLE) {
            let numbers: Vec<f64> = line
                .split(' ')
                .map(|number| number.parse().unwrap())
                .collect();
            let point = [numbers[0], numbers[1], numbers[1]];
            cases.push((point, numbers[2], numbers[3], definition(name, ty, point).1));
        }
        let (inputs, mut out): (Vec<_>, _) = (
            cases.iter().map(|case| case.0).collect(),
            vec![0f64; cases.len()],
        );
        module.run(
            &format!("of_{}", ty.name),
            cases.len(),
            [value(index), input(&inputs), output(&mut out)],
        );
        let wrong = cases
            .iter()
            .zip(out)
            .find(|&(&(_, expected, lacking, bound), got)| {
                !is_within(ty, got, expected, lacking, bound)
            });
        failures.extend(wrong.map(|((point, expected, ..), got)| {
            format!("{name}{point:?} is {got:?}, not {expected:?}")
        }));
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

fn halves_are_within_bounds(module: &Module<'_>) {
    check_all(module, Float::HALF);
}

fn floats_are_within_bounds(module: &Module<'_>) {
    check_all(module, Float::FLOAT);
}

fn doubles_are_within_bounds(module: &Module<'_>) {
    check_all(module, Float::DOUBLE);
}

fn assert_close(got: &[f32], expected: &[f32], tolerance: f32) {
    let close = got
        .iter()
        .zip(expected)
        .all(|(a, b)| (a - b).abs() <= tolerance * b.abs());
    assert!(
        close && got.len() == expected.len(),
        "{got:?} is not {expected:?}"
    );
}

fn geometry_neither_overflows_nor_loses_digits(module: &Module<'_>) {
    let vectors = [
        [1.0, 2.0, 3.0, 0.0],
        [4.0, 6.0, 12.0, 0.0],
        [3e30, 0.0, -4e30, 0.0f32],
    ];
    let mut out = [0f32; 20];
    module.run("geometry", 1, [input(&vectors), output(&mut out)]);
    let expected = [
        [6.0, 0.0, -2.0, 0.0],
        [0.6, 0.0, -0.8, 0.0],
        [4.0 / 14.0, 6.0 / 14.0, 12.0 / 14.0, 0.0],
        [52.0, 5e30, 5.0, 14.0],
        [2.25, 0.104, 3.0, 12.0],
    ];
    assert_close(&out, expected.as_flattened(), 4.0 * f32::EPSILON);
}

fn native_and_half_functions_are_close(module: &Module<'_>) {
    let (x, mut out) = (0.7f32, [0f32; 28]);
    module.run("rough", 1, [value(x), output(&mut out)]);
    let expected = [
        x.cos(),
        x.sin(),
        x.tan(),
        x.exp(),
        x.exp2(),
        10f32.powf(x),
        x.ln(),
        x.log2(),
        x.log10(),
        x.sqrt(),
        1.0 / x.sqrt(),
        1.0 / x,
        x.powf(x),
        1.0 / x,
    ];
    assert_close(
        &out,
        expected.map(|result| [result; 2]).as_flattened(),
        1e-5,
    );
}
