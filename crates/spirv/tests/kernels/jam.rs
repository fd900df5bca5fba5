//! Work-items that go through their loops side by side on the CPU each keep their own results.

use std::array::from_fn;

use async_ze_spirv::translate::{Dialect, translate};

use crate::device::{Engine, Grid, Module, input, output, value};
use crate::{on_each_build, on_each_checked_build, random_words};

const BUILDS: &[(&str, &[u8])] = builds!("jam.spv");
const TESTS: &[fn(&Module<'_>)] = &[
    a_counter_is_read_before_it_moves_on,
    sums_in_memory_stay_apart,
    vectors_stay_apart,
    a_sum_starts_from_its_own_element,
    values_and_private_arrays_cross_barriers,
    work_items_that_cannot_go_together_go_alone,
];
/// Some rows are left over after the last that go side by side.
const ROWS: usize = 35;
const COLUMNS: usize = 9;

type Row = [f32; COLUMNS];

/// Small whole numbers, whose sums are exact.
fn numbers(count: usize) -> Vec<f32> {
    let words = random_words(count).into_iter();
    words.map(|word| (word % 10) as f32).collect()
}

fn matrix() -> [Row; ROWS] {
    bytemuck::cast_slice(&numbers(ROWS * COLUMNS))
        .try_into()
        .unwrap()
}

fn dot(row: &Row, factor: impl Fn(usize) -> usize) -> f32 {
    (0..COLUMNS).map(|k| row[k] * factor(k) as f32).sum()
}

/// Runs a kernel that makes one number of each row.
fn reduce(module: &Module<'_>, kernel: &str) -> [f32; ROWS] {
    let (rows, mut out) = (matrix(), [0.0; ROWS]);
    let arguments = [value(COLUMNS as u32), input(&rows), output(&mut out)];
    module.run(kernel, Grid::grouped(ROWS, 7), arguments);
    out
}

fn dot_with_private_array(row: &Row, item: usize) -> f32 {
    dot(row, |k| [item, 1, 2][k % 3])
}

fn a_counter_is_read_before_it_moves_on(module: &Module<'_>) {
    for first in 0..4 {
        let (rows, mut out) = (matrix(), [[0f32; 2]; ROWS]);
        let scalars = [first, COLUMNS].map(|scalar| value(scalar as u32));
        let buffers = [input(&rows), output(&mut out)];
        module.run("weighted", ROWS, scalars.into_iter().chain(buffers));
        let expected = |i: usize| match i < first {
            true => [0.0; 2],
            false => [
                dot(&rows[i], |k| k.checked_sub(1).unwrap_or(i)),
                COLUMNS as f32,
            ],
        };
        assert_eq!(out, from_fn(expected), "from {first}");
    }
}

fn sums_in_memory_stay_apart(module: &Module<'_>) {
    let (rows, mut sums, mut squares) = (matrix(), [1f32; ROWS], [2f32; ROWS]);
    let arguments = [
        value(COLUMNS as u32),
        input(&rows),
        output(&mut sums),
        output(&mut squares),
    ];
    module.run("two_sums_in_memory", ROWS, arguments);
    assert_eq!(sums, rows.map(|row| 1.0 + dot(&row, |_| 1)));
    assert_eq!(
        squares,
        rows.map(|row| 2.0 + dot(&row, |k| row[k] as usize))
    );
}

fn vectors_stay_apart(module: &Module<'_>) {
    let (all, mut out) = (numbers(4 * ROWS * COLUMNS), numbers(4 * ROWS));
    let mut expected = out.clone();
    for (i, row) in all.chunks(4 * COLUMNS).enumerate() {
        expected[4 * i] = 0.0;
        for (k, number) in row.iter().enumerate() {
            expected[4 * i + k % 4] += (number + 1.0) * all[k];
        }
    }
    let arguments = [value(COLUMNS as u32), input(&all), output(&mut out)];
    module.run("vectors", ROWS, arguments);
    assert_eq!(out, expected);
}

fn a_sum_starts_from_its_own_element(module: &Module<'_>) {
    let rows = matrix();
    let expected = from_fn(|i| rows.as_flattened()[i] + dot(&rows[i], |_| 1));
    assert_eq!(reduce(module, "after_a_branch"), expected);
}

fn values_and_private_arrays_cross_barriers(module: &Module<'_>) {
    let rows = matrix();
    let expected = |i: usize| {
        let mirrored = i / 7 * 7 + 6 - i % 7;
        dot_with_private_array(&rows[i], i) + COLUMNS as f32 * rows[i][0] + rows[mirrored][0]
    };
    assert_eq!(reduce(module, "between_barriers"), from_fn(expected));
}

fn work_items_that_cannot_go_together_go_alone(module: &Module<'_>) {
    let rows = matrix();
    let up_to_zero = |row: Row| row.into_iter().take_while(|&x| x != 0.0).sum::<f32>();
    assert_eq!(reduce(module, "ragged"), rows.map(up_to_zero));
    let with_array = from_fn(|i| dot_with_private_array(&rows[i], i));
    assert_eq!(reduce(module, "one_private_array"), with_array);
    let resumed = from_fn(|i| rows[i][i % 3..].iter().sum::<f32>());
    assert_eq!(reduce(module, "resumed"), resumed);
}

#[test]
fn results_are_right() {
    on_each_build(Engine::Cpu, BUILDS, 1, |module| {
        TESTS.iter().for_each(|test| test(module))
    });
}

#[test]
fn checked_results_are_right() {
    on_each_checked_build(Engine::Cpu, BUILDS, TESTS);
}

#[test]
fn as_many_go_side_by_side_as_make_four_chains() {
    let module = async_ze_spirv::Module::parse(BUILDS[0].1).unwrap();
    let program = translate(&[(&module).into()], Dialect::C).unwrap();
    for (kernel, items) in [
        ("weighted", Some(4)),
        ("two_sums_in_memory", Some(2)),
        ("vectors", Some(2)),
        ("after_a_branch", Some(4)),
        ("between_barriers", Some(4)),
        ("ragged", None),
        ("one_private_array", None),
        ("resumed", None),
    ] {
        let code = crate::code_of(&program, kernel);
        let jammed = (2..=4).find(|items| code.contains(&format!("x += {items},")));
        assert_eq!(jammed, items, "{kernel}: {code}");
    }
}
