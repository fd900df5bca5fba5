//! Seeded elements, and what the algorithms must make of them.

use std::cmp::Ordering;
use std::fmt::Debug;

use async_ze_algorithms::{Element, Op, Order};
use fastrand::Rng;

pub trait Number: Element + PartialOrd + Debug + Send + Sync {
    const IS_FLOAT: bool;
    const EDGES: &[Self];
    fn from_bits(bits: u64) -> Self;
    fn small(value: i8) -> Self;
    fn bits(self) -> u64;
    fn plus(self, other: Self) -> Self;
    fn total(&self, other: &Self) -> Ordering;

    fn is_nan(self) -> bool {
        self.partial_cmp(&self).is_none()
    }
}

macro_rules! numbers {
    ($($number:ident $word:ident: $is_float:literal, $plus:path, $total:ident, [$($edge:expr),*];)*) => {$(
        impl Number for $number {
            const IS_FLOAT: bool = $is_float;
            const EDGES: &[Self] = &[$number::MIN, $number::MAX, $($edge),*];
            fn from_bits(bits: u64) -> Self { bytemuck::cast(bits as $word) }
            fn small(value: i8) -> Self { value as Self }
            fn bits(self) -> u64 { bytemuck::cast::<_, $word>(self).into() }
            fn plus(self, other: Self) -> Self { $plus(self, other) }
            fn total(&self, other: &Self) -> Ordering { self.$total(other) }
        }
    )*};
}

numbers! {
    u32 u32: false, u32::wrapping_add, cmp, [1, 1 << 31];
    i32 u32: false, i32::wrapping_add, cmp, [0, -1];
    u64 u64: false, u64::wrapping_add, cmp, [1, 1 << 32, 1 << 63];
    i64 u64: false, i64::wrapping_add, cmp, [0, -1, 1 << 32];
    f32 u32: true, std::ops::Add::add, total_cmp, [0.0, -0.0, 1e-45, f32::INFINITY, -f32::INFINITY, f32::NAN, -f32::NAN];
    f64 u64: true, std::ops::Add::add, total_cmp, [0.0, -0.0, 5e-324, f64::INFINITY, -f64::INFINITY, f64::NAN, -f64::NAN];
}

/// Any bits, or few values, or only the edges of the type, or runs of those.
pub fn elements<T: Number>(rng: &mut Rng, len: usize) -> Vec<T> {
    let (style, longest_run) = (rng.u8(..4), [1, 1, 4, 9000][rng.usize(..4)]);
    let mut all = Vec::with_capacity(len);
    while all.len() < len {
        let element = match if style == 3 { rng.u8(..3) } else { style } {
            0 => T::from_bits(rng.u64(..)),
            1 => T::small(rng.i8(0..9)),
            _ => T::EDGES[rng.usize(..T::EDGES.len())],
        };
        all.resize(len.min(all.len() + rng.usize(1..=longest_run)), element);
    }
    all
}

/// Elements whose result is the same in any order. Floats that are summed are small integers.
pub fn operands<T: Number>(rng: &mut Rng, op: Op, len: usize) -> Vec<T> {
    match op == Op::Sum && T::IS_FLOAT {
        true => (0..len).map(|_| T::small(rng.i8(-3..=4))).collect(),
        false => elements(rng, len),
    }
}

pub fn compare<T: Number>(order: Order, a: &T, b: &T) -> Ordering {
    match order {
        Order::Ascending => a.total(b),
        Order::Descending => b.total(a),
    }
}

pub fn identity<T: Number>(op: Op) -> T {
    match op {
        Op::Sum => T::small(0),
        _ if T::IS_FLOAT => T::from_bits(u64::MAX),
        Op::Min => T::EDGES[1],
        Op::Max => T::EDGES[0],
    }
}

pub fn combine<T: Number>(op: Op, a: T, b: T) -> T {
    match op {
        Op::Sum => a.plus(b),
        _ if a.is_nan() => b,
        _ if b.is_nan() => a,
        Op::Min => std::cmp::min_by(a, b, T::total),
        Op::Max => std::cmp::max_by(a, b, T::total),
    }
}

pub fn fold<T: Number>(op: Op, all: &[T]) -> T {
    all.iter().fold(identity(op), |a, b| combine(op, a, *b))
}

/// The index of the first element that is the result of `op`, counted from `start`.
pub fn position<T: Number>(op: Op, all: &[T], start: usize) -> u64 {
    let best = fold(op, all);
    let found = all
        .iter()
        .position(|x| best.is_nan() || x.bits() == best.bits());
    found.map_or(u64::MAX, |index| (start + index) as u64)
}
