//! The ways in which the CPU engine cuts, joins and reshapes its loops: each one happens, and changes
//! no result.

use async_ze_spirv::translate::{Dialect, translate};
use half::f16;

use crate::device::{Device, Engine, Grid, Module, input, output, value};
use crate::random_words;

on_both_engines!(
    builds!("runs.spv"),
    [
        a_function_gives_the_same_bits_in_bulk_and_alone,
        parts_of_a_row_keep_their_own_scalars,
        strips_cover_a_launch_of_any_size,
        an_unrolled_gather_covers_its_whole_run,
        every_half_is_widened_in_both_kinds_of_loop,
        the_rest_of_a_split_run_finds_its_own_elements_in_many_arrays,
    ]
);

fn a_function_gives_the_same_bits_in_bulk_and_alone(module: &Module<'_>) {
    const FIRST: usize = 5;
    // Each hundredth angle is too large for the vectorised reduction.
    let angle = |i: usize| (i as f32 - 349.5) * if i % 100 == 7 { 1e9 } else { 0.03 };
    let (angles, mut out): (Vec<_>, _) = ((0..700).map(angle).collect(), [[[0f32; 4]; 2]; 700]);
    let scalars = [value(FIRST as u32), value(1.5f32), value(2u32)];
    let buffers = [input(&angles), output(&mut out)];
    module.run("bulk", 700, scalars.into_iter().chain(buffers));
    assert_eq!(out[..FIRST], [[[0.0; 4]; 2]; FIRST]);
    for (&x, [in_bulk, alone]) in angles.iter().zip(out).skip(FIRST) {
        assert_eq!(in_bulk, alone, "{x}");
        let expected = [
            x.abs().powf(1.5),
            1.5f32.powf(x.sin()),
            x.cos().sin(),
            (x.cos() + x).cos() + x,
        ];
        let is_close = |(a, b): (&f32, f32)| (a - b).abs() <= 1e-5 * b.abs().max(1.0);
        assert!(
            in_bulk.iter().zip(expected).all(is_close),
            "{x}: {in_bulk:?}"
        );
    }
}

fn parts_of_a_row_keep_their_own_scalars(module: &Module<'_>) {
    for edge in [0, 1, 5, 15] {
        let mut out = [[0u32; 32]; 4];
        module.run(
            "rejoin",
            Grid::new([32, 4, 1]),
            [value(edge), output(&mut out)],
        );
        let rounds = |x: u32| 1 + u32::from(x < edge);
        let expected = |x: u32, y: u32| {
            15 - x + 16 * (rounds(15 - x) - 1) + 100 * rounds(x) + 1000 * x + 100_000 * y
        };
        let row = |y| std::array::from_fn(|x| expected(x as u32 % 16, y));
        assert_eq!(out, [0, 1, 2, 3].map(row), "split at {edge}");
    }
}

fn strips_cover_a_launch_of_any_size(module: &Module<'_>) {
    // Only the second is large enough for strips.
    for items in [1000, (1 << 18) + 100] {
        let bytes: Vec<u8> = (0..items).map(|i| (i % 251) as u8).collect();
        let mut out = vec![1u32; items + 64];
        module.run("stream", items, [input(&bytes), output(&mut out)]);
        let expected = |i: usize| match (3..items).contains(&i) {
            true => 1 + u32::from(bytes[i]) * i as u32 + u32::from(bytes[i - 3]),
            false => 1,
        };
        assert_eq!((0..out.len()).find(|&i| out[i] != expected(i)), None);
    }
}

fn an_unrolled_gather_covers_its_whole_run(module: &Module<'_>) {
    let table: Vec<u16> = random_words(256).iter().map(|&x| x as u16).collect();
    let bytes: Vec<u8> = random_words(77).iter().map(|&x| x as u8).collect();
    let mut out = [0u16; 77];
    module.run(
        "look_up",
        77,
        [input(&table), input(&bytes), output(&mut out)],
    );
    assert_eq!(out, std::array::from_fn(|i| table[usize::from(bytes[i])]));
}

fn every_half_is_widened_in_both_kinds_of_loop(module: &Module<'_>) {
    let halves: Vec<f16> = (0..=u16::MAX).map(f16::from_bits).collect();
    let mut out = vec![[0f32; 2]; halves.len()];
    module.run(
        "halves",
        halves.len(),
        [value(1u32), input(&halves), output(&mut out)],
    );
    for (half, [down, across]) in halves.into_iter().zip(out) {
        match half.to_f32() {
            x if x.is_nan() => assert!(down == f32::NEG_INFINITY && across.is_nan()),
            x => assert_eq!([down, across], [x; 2]),
        }
    }
}

fn the_rest_of_a_split_run_finds_its_own_elements_in_many_arrays(module: &Module<'_>) {
    const FIRST: usize = 37;
    const ROUNDS: u32 = 5;
    let (words, mut out) = (random_words(300), [[0u64; 4]; 300]);
    let scalars = [value(FIRST as u32), value(ROUNDS)];
    let buffers = [input(&words), output(&mut out)];
    module.run("many_arrays", 300, scalars.into_iter().chain(buffers));
    for (word, got) in words.into_iter().zip(out).skip(FIRST) {
        let mut a = [0, 1, 2, 3].map(|lane| (word as u8).wrapping_add(lane));
        let (mut b, mut c, mut d) = ([1; 4], [2; 4], [3; 4]);
        for _ in 0..ROUNDS {
            a = [0, 1, 2, 3].map(|lane| a[lane].wrapping_add(a[(lane + 1) % 4]));
            for lane in 0..4 {
                b[lane] += u64::from(a[lane]);
                c[lane] += b[lane];
                d[lane] += c[lane];
            }
        }
        assert_eq!(got, d);
    }
}

#[test]
fn powers_that_are_floats_are_exact_on_the_cpu() {
    let device = Device::open(Engine::Cpu);
    let module = device.build(BUILDS[0].1, &[]).unwrap();
    let pairs = (-12..=12).flat_map(|x| (0..=6).map(move |y| [x as f32, y as f32]));
    let pairs: Vec<_> = pairs.collect();
    let mut out = vec![[0f32; 4]; pairs.len()];
    module.run("exact", pairs.len(), [input(&pairs), output(&mut out)]);
    for ([x, y], got) in pairs.into_iter().zip(out) {
        let power = |base: f32| (base as i32).pow(y as u32) as f32;
        assert_eq!(got, [power(x), power(2.0), power(10.0), y], "{x}, {y}");
    }
}

#[test]
fn each_loop_gets_its_shape() {
    let module = async_ze_spirv::Module::parse(BUILDS[0].1).unwrap();
    let program = translate(&[(&module).into()], Dialect::C).unwrap();
    for (kernel, text, count) in [
        ("bulk", "ze_bulk_quick_", 6),
        ("rejoin", "before->n += n", 2),
        ("stream", "ze_prefetch_strip(", 3),
        ("look_up", "ZE_STAY_SCALAR", 1),
        ("many_arrays", "ZE_FIND_OWN", 2),
        ("fused", "while (ze_never())", 0),
        ("halves", "while (ze_never())", 1),
        ("halves", "ze_from_lone_half_u16(", 5),
    ] {
        let code = crate::code_of(&program, kernel);
        assert_eq!(code.matches(text).count(), count, "{text} in {code}");
    }
}
