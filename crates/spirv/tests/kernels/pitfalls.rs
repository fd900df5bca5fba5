//! Plain kernels that some compiler or engine has got wrong.

use async_ze_spirv::translate::{Dialect, translate};
use half::f16;

use crate::device::{Grid, Module, input, output, value};
use crate::random_words;

on_both_engines!(
    builds!("pitfalls.spv"),
    [
        any_and_all_see_three_lanes,
        an_array_that_only_copies_touch_keeps_its_length,
        conversions_take_the_sign_of_their_source,
        an_inline_helper_is_part_of_the_module,
        a_sum_of_counters_is_exact,
        atomic_sums_of_floats_keep_subnormals,
        half_divide_takes_large_divisors,
        halves_and_cast_pointers_mean_what_the_source_says,
        rows_of_halves_multiply_a_vector,
        initialised_arrays_have_their_values,
        the_translators_own_functions_run,
        printf_takes_a_size,
        a_sum_outlasts_a_loop_that_work_items_leave_apart,
    ]
);

fn any_and_all_see_three_lanes(module: &Module<'_>) {
    let mut out = [7i32; 4];
    module.run("lanes", 1, [value([1, 2, 3, 9]), output(&mut out)]);
    assert_eq!(out, [1, 0, 0, 1]);
}

fn an_array_that_only_copies_touch_keeps_its_length(module: &Module<'_>) {
    for items in [1, 4] {
        let (numbers, mut out) = (Vec::from_iter(10..20u64), [0u64; 6]);
        let arguments = [input(&numbers), output(&mut out)];
        module.run("copy_through_local", Grid::grouped(items, items), arguments);
        assert_eq!(out, numbers[2..8]);
    }
}

fn conversions_take_the_sign_of_their_source(module: &Module<'_>) {
    let mut out = [0i64; 8];
    let arguments = [
        value(-3),
        value(200u8),
        value([-1i8, -128, 5, 127]),
        output(&mut out),
    ];
    module.run("signs", 1, arguments);
    assert_eq!(out, [-3, 200, -3, 255, -1, -128, 5, 127]);
}

fn an_inline_helper_is_part_of_the_module(module: &Module<'_>) {
    let mut out = [0u64; 2];
    module.run(
        "helper",
        1,
        [value(3u32), input(&[7u8, 0, 2, 40, 5]), output(&mut out)],
    );
    assert_eq!(out, [702, 95]);
}

fn a_sum_of_counters_is_exact(module: &Module<'_>) {
    for n in [0u64, 10, 100_000] {
        let mut out = [1u64];
        module.run("triangular", 1, [value(n), output(&mut out)]);
        assert_eq!(out, [(0..n).sum()]);
    }
}

fn atomic_sums_of_floats_keep_subnormals(module: &Module<'_>) {
    // Each sum is exact in any order.
    for unit in [
        0.5,
        f32::from_bits(1),
        f32::MIN_POSITIVE / 4.0,
        2f32.powi(-103),
    ] {
        let terms: Vec<f32> = (0..4096).map(|i| (i % 7 - 2) as f32 * unit).collect();
        let mut sum = [unit];
        module.run("add_floats", terms.len(), [input(&terms), output(&mut sum)]);
        assert_eq!(sum, [unit + terms.iter().sum::<f32>()], "{unit:e}");
    }
}

fn half_divide_takes_large_divisors(module: &Module<'_>) {
    let (large, mut out) = (2f32.powi(127), [0f32]);
    module.run("divide", 1, [value(large), value(large), output(&mut out)]);
    assert_eq!(out, [1.0]);
}

fn halves_and_cast_pointers_mean_what_the_source_says(module: &Module<'_>) {
    let mut halves = [1.0, -0.75].map(f16::from_f32);
    module.run(
        "scale_halves",
        2,
        [value(f16::from_f32(2.0)), output(&mut halves)],
    );
    assert_eq!(halves.map(f16::to_f32), [2.0, -1.5]);

    let mut out = [0f32];
    module.run(
        "reinterpret",
        1,
        [input(&[1.25f32.to_bits()]), output(&mut out)],
    );
    assert_eq!(out, [2.5]);

    let (mut a, mut b) = ([1f32], [2f32]);
    module.run("add_to_each_other", 1, [output(&mut a), output(&mut b)]);
    assert_eq!([a, b], [[3.0], [5.0]]);
}

fn rows_of_halves_multiply_a_vector(module: &Module<'_>) {
    const LENGTH: usize = 72;
    let small = |count| {
        random_words(count)
            .into_iter()
            .map(|x| (x % 64) as f32 / 4.0 - 8.0)
    };
    let mut matrix: Vec<f16> = small(37 * LENGTH).map(f16::from_f32).collect();
    // The first rows each have one value of a special kind.
    matrix[..3 * LENGTH].fill(f16::ZERO);
    (matrix[3], matrix[LENGTH + 9]) = (f16::from_bits(0x8003), f16::INFINITY);
    let (vector, mut out) = (Vec::from_iter(small(LENGTH).map(|x| x + 8.25)), [0f32; 37]);
    let arguments = [
        input(&matrix),
        input(&vector),
        value(LENGTH as u32),
        output(&mut out),
    ];
    module.run("half_rows", 37, arguments);
    for (row, got) in matrix.chunks(LENGTH).zip(out) {
        assert_eq!(
            got,
            row.iter().zip(&vector).map(|(w, x)| w.to_f32() * x).sum()
        );
    }
}

fn initialised_arrays_have_their_values(module: &Module<'_>) {
    let (numbers, mut out) = (Vec::from_iter(0..48u32), [1u32; 48]);
    module.run("cleared", 1, [input(&numbers), output(&mut out)]);
    let mut expected = [0; 48];
    for (k, weight) in (0..48).zip([3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8].iter().cycle()) {
        expected[k / 2] += k as u32 * weight;
    }
    assert_eq!(out, expected);
}

#[test]
fn initialised_arrays_need_no_memory() {
    let module = async_ze_spirv::Module::parse(BUILDS[0].1).unwrap();
    let program = translate(&[(&module).into()], Dialect::Cuda).unwrap();
    assert_eq!(program.entry("cleared").unwrap().private_bytes(), 0);
}

fn the_translators_own_functions_run(module: &Module<'_>) {
    for (x, y) in [(0x1234_5678u32, 0u32), (0x8765_4321, 12), (77, 37)] {
        let mut out = [0u32; 8];
        module.run("wrapped", 1, [value(x), value(y), output(&mut out)]);
        let (product, overflows) = x.overflowing_mul(y);
        let expected = [
            x.swap_bytes(),
            x.rotate_left(y),
            x.rotate_right(y),
            overflows.into(),
            product,
        ];
        assert_eq!(out[..5], expected);
        assert_eq!(out[5..], [0x5a5a_5a5a, 0x5a5a_5a5a, 0]);
    }
}

fn printf_takes_a_size(module: &Module<'_>) {
    let offset = [4_000_000_000, 0, 0];
    module.run("print_size", Grid { offset, ..1.into() }, []);
    assert_eq!(module.device.driver.take_printed(), "item 4000000000\n");
}

fn a_sum_outlasts_a_loop_that_work_items_leave_apart(module: &Module<'_>) {
    let (grid, mut out) = (Grid::grouped(4, 4), [0u32; 4]);
    module.run("own_rounds", grid, [input(&[2, 0, 3, 1]), output(&mut out)]);
    assert_eq!(out, [12, 3, 34, 5]);
}
