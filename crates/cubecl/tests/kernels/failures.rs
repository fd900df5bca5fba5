//! What a wrong kernel or a wrong launch is told.

use async_ze::{ErrorKind, Grid, Submission};
use async_ze_cubecl::prelude::*;

use crate::Bench;

#[track_caller]
fn fails(launch: Submission<()>, kind: ErrorKind, text: &str) {
    let error = launch.wait().unwrap_err();
    assert!(
        error.kind() == kind && error.to_string().contains(text),
        "{:?}: {error}",
        error.kind()
    );
}

#[kernel]
fn gather(indices: &[u32], table: &[f32], out: &mut [f32]) {
    out[ABSOLUTE_POS] = table[indices[ABSOLUTE_POS] as usize];
}

#[test]
fn an_index_out_of_range_is_a_fault_that_names_the_buffer() {
    let on = Bench::new();
    let table = on.upload([1.0; 10]);
    for index in [10, u32::MAX] {
        let (indices, out) = (on.upload([0, 9, index]), on.zeros(3));
        let text = format!("work-item 2 reads table[{index}], and table has 10 elements");
        fails(
            on.0.launch(&gather(), 3, (&indices, &table, &out)),
            ErrorKind::Fault,
            &text,
        );
    }
    let (indices, all) = (on.zeros(3), on.zeros(3));
    let launch =
        on.0.launch(&gather(), 3, (&indices, &table, &all.slice(..2).unwrap()));
    fails(
        launch,
        ErrorKind::Fault,
        "writes out[2], and out has 2 elements",
    );
    assert_eq!(on.read(&all.slice(2..).unwrap()), [0.0]);
}

#[kernel]
fn past_the_length(x: &[u32], out: &mut [u32]) {
    if ABSOLUTE_POS < out.len() {
        out[ABSOLUTE_POS] = x[ABSOLUTE_POS];
    }
}

#[test]
fn one_buffers_length_proves_nothing_of_another() {
    let on = Bench::new();
    let (x, out) = (on.upload([7; 4]), on.zeros(4));
    on.0.launch(&past_the_length(), 64, (&x, &out))
        .wait()
        .unwrap();
    let launch = on.0.launch(&past_the_length(), 64, (&x, &on.zeros(5)));
    fails(launch, ErrorKind::Fault, "reads x[4], and x has 4 elements");
}

#[kernel(group = units)]
fn reverse(values: &mut [u32], #[comptime] units: usize) {
    let mut shared = Shared::<[u32]>::new_slice(8_usize);
    shared[UNIT_POS as usize] = values[ABSOLUTE_POS];
    sync_cube();
    values[ABSOLUTE_POS] = shared[7 - UNIT_POS as usize % 8];
}

#[test]
fn shared_memory_and_groups_are_checked() {
    let on = Bench::new();
    let launch = |units, grid: Grid| on.0.launch(&reverse(units), grid, (&on.zeros(18),));
    fails(
        launch(9, 9.into()),
        ErrorKind::Fault,
        "writes shared[8], and shared has 8 elements",
    );
    fails(
        launch(9, Grid::new(18).group(6)),
        ErrorKind::InvalidArgument,
        "the kernel requires [9, 1, 1]",
    );
    fails(
        launch(0, 9.into()),
        ErrorKind::InvalidArgument,
        "no device has groups of [0, 1, 1]",
    );
}

#[kernel]
fn set<F: Float>(out: &mut [F], #[comptime] is_wrong: bool) {
    comptime!(assert!(!is_wrong, "this variant is wrong"));
    out[0] = F::cast_from(UNIT_POS);
}

#[test]
fn a_kernel_that_cannot_be_compiled_fails_its_launch() {
    let on = Bench::new();
    let launch = on.0.launch(&set::<f32>(true), 1, (&on.zeros(1),));
    fails(launch, ErrorKind::Panicked, "this variant is wrong");
    let launch = on.0.launch(&set::<half::bf16>(false), 1, (&on.zeros(1),));
    fails(
        launch,
        ErrorKind::Unsupported,
        "does not support the type BFloat16",
    );
}
