//! A double that becomes a float stays rounded when it is widened again. GCC 12 can drop both steps.

use half::f16;

use crate::device::{Engine, Module, output};
use crate::on_each_build;

const BUILDS: &[(&str, &[u8])] = builds!("narrowing.spv");

fn widened(module: &Module<'_>, kernel: &str, mut numbers: [f64; 2]) -> [f64; 2] {
    module.run(kernel, 1, [output(&mut numbers)]);
    numbers
}

fn conversions_round(module: &Module<'_>) {
    // The nearest float lies above 0.1, and below 0.7.
    let (above, below) = (0.1f32, 0.7f32);
    let just_past_a_tie = 1.0 + 2f64.powi(-11) + 2f64.powi(-40);
    let next_half = 1.0 + f16::EPSILON.to_f32();
    for (kernel, numbers, expected) in [
        ("to_nearest", [0.1, 1e200], [above, f32::INFINITY]),
        ("to_nearest", [-0.0, -1e-200], [-0.0, -0.0]),
        ("to_zero", [0.1, 0.7], [above.next_down(), below]),
        ("upward", [0.1, 0.7], [above, below.next_up()]),
        ("to_half", [just_past_a_tie; 2], [next_half; 2]),
    ] {
        let got = widened(module, kernel, numbers);
        let expected = expected.map(f64::from);
        let is_right = got.map(f64::to_bits) == expected.map(f64::to_bits);
        assert!(is_right, "{kernel} gives {got:?}, not {expected:?}");
    }
}

fn functions_give_floats(module: &Module<'_>) {
    let names = include_str!("narrowing.cl").split(['(', ',']);
    let kernels = names.filter(|name| name.starts_with("of_"));
    let (rounded, unrounded): (Vec<_>, Vec<_>) = kernels.partition(|kernel| {
        let got = widened(module, kernel, [0.375, 0.625]);
        got == got.map(|x| f64::from(x as f32))
    });
    assert_eq!((rounded.len(), unrounded), (14, vec![]));
}

#[test]
fn conversions_round_on_the_cpu() {
    on_each_build(Engine::Cpu, BUILDS, 1, conversions_round);
}

#[test]
fn functions_give_floats_on_the_cpu() {
    on_each_build(Engine::Cpu, BUILDS, 1, functions_give_floats);
}
