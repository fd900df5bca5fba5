//! The integer functions, against their definitions in 128-bit arithmetic.

use crate::device::{Module, input, output};
use crate::listed;

on_both_engines!(
    builds!("integers.spv", "../clang22/integers.spv"),
    [
        every_function_is_exact_at_every_width,
        widening_functions_keep_the_sign,
        dot_products_extend_each_side_by_its_sign
    ]
);

/// An integer type of OpenCL C.
#[derive(Clone, Copy, Debug)]
pub struct Integer {
    pub name: &'static str,
    pub bits: u32,
}

impl Integer {
    pub fn all() -> impl Iterator<Item = Self> {
        let names = [
            "char", "uchar", "short", "ushort", "int", "uint", "long", "ulong",
        ];
        (0..).zip(names).map(|(index, name)| Self {
            name,
            bits: 8 << (index / 2),
        })
    }

    fn least(self) -> i128 {
        if self.name.starts_with('u') {
            0
        } else {
            -(1 << (self.bits - 1))
        }
    }

    pub fn saturate(self, x: i128) -> i128 {
        x.clamp(self.least(), self.least() + (1 << self.bits) - 1)
    }

    pub fn wrap(self, x: i128) -> i128 {
        (x.wrapping_sub(self.least()) & ((1 << self.bits) - 1)) + self.least()
    }

    /// The ends of its range and what lies beside them, then random numbers of all sizes.
    pub fn samples(self, count: usize) -> Vec<i128> {
        let (mut random, half) = (fastrand::Rng::with_seed(1), 1 << (self.bits - 1));
        let randoms = std::iter::repeat_with(|| i128::from(random.i64(..) >> random.u32(..64)));
        let all = [0, 1, 2, -1, -2, half, half - 1, half + 1]
            .into_iter()
            .chain(randoms);
        all.take(count).map(|x| self.wrap(x)).collect()
    }

    pub fn encode(self, numbers: &[i128]) -> Vec<u8> {
        numbers
            .iter()
            .flat_map(|x| x.to_le_bytes().into_iter().take(self.bits as usize / 8))
            .collect()
    }

    pub fn decode(self, bytes: &[u8]) -> Vec<i128> {
        let number = |bytes: &[u8]| bytes.iter().rfold(0, |x, &byte| x << 8 | i128::from(byte));
        bytes
            .chunks(self.bits as usize / 8)
            .map(|bytes| self.wrap(number(bytes)))
            .collect()
    }

    fn evaluate(self, function: &str, [a, b, c]: [i128; 3]) -> i128 {
        let (width, unsigned) = (i128::from(self.bits), a & ((1 << self.bits) - 1));
        // A scalar is promoted to an `int` before it is shifted.
        let (turn, shift) = (b.rem_euclid(width), b.rem_euclid(width.max(32)));
        self.wrap(match function {
            "abs" => a.abs(),
            "clz" => i128::from(unsigned.leading_zeros()) - (128 - width),
            "ctz" => width.min(a.trailing_zeros().into()),
            "popcount" => unsigned.count_ones().into(),
            "abs_diff" => (a - b).abs(),
            "add_sat" => self.saturate(a + b),
            "sub_sat" => self.saturate(a - b),
            "hadd" => (a + b) >> 1,
            "rhadd" => (a + b + 1) >> 1,
            "min" => a.min(b),
            "max" => a.max(b),
            "mul_hi" => a.wrapping_mul(b) >> width,
            "rotate" => unsigned << turn | unsigned >> (width - turn),
            "shift_left" => a << shift,
            "shift_right" => a >> shift,
            "mad_hi" => (a.wrapping_mul(b) >> width) + c,
            "mad_sat" => self.saturate(a.saturating_mul(b).saturating_add(c)),
            "ordered_clamp" => a.clamp(b.min(c), b.max(c)),
            "bitselect" => a & !c | b & c,
            "select" if c != 0 => b,
            "select" => a,
            _ => panic!("{function} has no definition"),
        })
    }
}

fn every_function_is_exact_at_every_width(module: &Module<'_>) {
    let functions = listed(include_str!("integers.cl"), &["ONE", "TWO", "THREE"]);
    assert_eq!(functions.len(), 20);
    for ty in Integer::all() {
        let samples = ty.samples(3000);
        let corners = (0..512).map(|i| [i % 8, i / 8 % 8, i / 64].map(|at| samples[at]));
        let triples: Vec<[i128; 3]> = corners
            .chain(samples.as_chunks().0.iter().copied())
            .collect();
        let mut out = vec![0u8; triples.len() * 4 * ty.bits as usize];
        let arguments = ty.encode(triples.as_flattened());
        module.run(
            &format!("of_{}", ty.name),
            triples.len(),
            [input(&arguments), output(&mut out)],
        );
        for (&triple, results) in triples.iter().zip(ty.decode(&out).chunks(32)) {
            for (function, &got) in functions.iter().zip(results) {
                assert_eq!(
                    got,
                    ty.evaluate(function, triple),
                    "{function} of {} {triple:?}",
                    ty.name
                );
            }
        }
    }
}

fn widening_functions_keep_the_sign(module: &Module<'_>) {
    let mut out = [0i64; 5];
    module.run("widening", 1, [input(&[-2, 0x81f0]), output(&mut out)]);
    assert_eq!(
        out,
        [
            -512 + 0xf0,
            0xfffe_81f0,
            (-2 << 32) + 0x81f0,
            -2 * 0x81f0,
            0x81f0 * 0x81f0 + 7
        ]
    );
}

fn dot_products_extend_each_side_by_its_sign(module: &Module<'_>) {
    let (module, mut out) = (
        module
            .device
            .build(include_bytes!("dots.spv"), &[])
            .unwrap(),
        [0i32; 5],
    );
    module.run(
        "dots",
        1,
        [input(&[-1i8, 2, 3, 0, 100, -5, 7, 9]), output(&mut out)],
    );
    assert_eq!(
        out,
        [
            -100 - 10 + 21,
            25_500 + 502 + 21,
            -100 + 502 + 21,
            i32::MIN,
            -1
        ]
    );
}
