//! A kernel in Rust is launched as any other is.

use std::sync::Mutex;
use std::thread::{self, ThreadId};

use async_ze::{Commands, Grid, Receipt};
use async_ze_cubecl::prelude::*;
use futures::executor::block_on;

use crate::Bench;

#[kernel]
fn saxpy<N: Numeric>(a: N, x: &[N], y: &mut [N]) {
    if ABSOLUTE_POS < y.len() {
        y[ABSOLUTE_POS] += a * x[ABSOLUTE_POS];
    }
}

#[test]
fn a_generic_kernel_runs_for_each_type_on_a_grid_of_any_size() {
    let on = Bench::new();
    let (x, y) = (
        on.upload((0..1009).map(|i| i as f32)),
        on.upload([0.5; 1009]),
    );
    on.0.launch(&saxpy::<f32>(), 1009, (2.0, &x, &y)).detach();
    assert_eq!(
        on.read(&y),
        Vec::from_iter((0..1009).map(|i| 2.0 * i as f32 + 0.5))
    );

    let (x, y) = (on.upload([1, -2, 3]), on.upload([10, 20, 30]));
    on.0.launch(&saxpy::<i16>(), Grid::new(64).group(32), (-3, &x, &y))
        .detach();
    assert_eq!(on.read(&y), [7, 26, 21]);
}

#[test]
fn lengths_and_scalars_follow_the_parameters_of_a_recording() {
    let on = Bench::new();
    let (x, y) = (on.upload([1.0; 8]), on.zeros::<f32>(8));
    let mut recorder = on.0.device().record();
    let a = async_ze::Parameter::scalar(1.0_f32);
    let step = recorder.launch(&saxpy(), 8, (100.0, &x, &y));
    recorder.launch_with(&saxpy(), 8, (&a, &x, &y));
    let recording = block_on(recorder.into_future()).unwrap();
    on.0.replay(&recording).detach();
    let shorter = recording.with(&step, (1000.0, &x, &y.slice(..3).unwrap()));
    on.0.replay(&shorter.set(&a, 2.0)).detach();
    assert_eq!(
        on.read(&y),
        [1103.0, 1103.0, 1103.0, 103.0, 103.0, 103.0, 103.0, 103.0]
    );
}

#[test]
fn a_kernel_takes_scratch_in_a_group_and_its_grid_from_a_buffer() {
    let mut on = Bench::new();
    let (x, y, count) = (on.upload([1_u32; 6]), on.zeros(6), on.upload([4]));
    Commands::group(&mut on.0, "twice", |steps| {
        let scaled = steps.scratch(6)?;
        steps.launch(&saxpy(), 6, (3, &x, &scaled)).detach();
        steps
            .launch_indirect(
                &saxpy::<u32>(),
                Grid::new(6).group(2),
                &count,
                (5, &scaled, &y),
            )
            .detach();
        Ok(())
    })
    .detach();
    assert_eq!(on.read(&y), [15, 15, 15, 15, 0, 0]);
}

static EXPANSIONS: Mutex<Vec<(u32, ThreadId)>> = Mutex::new(Vec::new());

fn note(value: u32) -> u32 {
    EXPANSIONS
        .lock()
        .unwrap()
        .push((value, thread::current().id()));
    value
}

#[kernel]
fn add(#[comptime] value: u32, out: &mut [u32]) {
    out[0] += comptime!(note(value));
}

#[test]
fn each_variant_is_compiled_once_and_not_by_the_caller() {
    let on = Bench::new();
    let out = on.zeros(1);
    for value in [1, 10, 1, 10, 1] {
        on.0.launch(&add(value), 1, (&out,)).detach();
    }
    assert_eq!(on.read(&out), [23]);
    let (mut values, threads): (Vec<_>, Vec<_>) =
        EXPANSIONS.lock().unwrap().iter().copied().unzip();
    values.sort_unstable();
    assert_eq!(values, [1, 10]);
    assert!(!threads.contains(&thread::current().id()));
}

#[kernel]
fn shape(unused: f32, out: &mut [u32], first: usize, _empty: &[u8]) {
    let _ = unused;
    let at = (ABSOLUTE_POS - first) * 4;
    out[at] = ABSOLUTE_POS_X + 10 * ABSOLUTE_POS_Y;
    out[at + 1] = CUBE_DIM + 10 * CUBE_DIM_X + 100 * CUBE_DIM_Y + 1000 * CUBE_DIM_Z;
    out[at + 2] = UNIT_POS;
    out[at + 3] = CUBE_POS as u32 + 10 * CUBE_COUNT as u32;
}

#[test]
fn without_a_required_group_the_built_ins_follow_the_launch() {
    let on = Bench::new();
    let (out, empty) = (on.zeros(6 * 4 * 4), on.zeros(0));
    for [width, height] in [[3, 2], [2, 1]] {
        let grid = Grid::new([6, 4]).group([width as usize, height as usize]);
        on.0.launch(&shape(), grid, (0.0, &out, 0, &empty)).detach();
        let expected = (0..24_u32).map(|i| (i % 6, i / 6)).flat_map(|(x, y)| {
            [
                x + 10 * y,
                width * height + 10 * width + 100 * height + 1000,
                y % height * width + x % width,
                y / height * (6 / width) + x / width + 10 * (24 / width / height),
            ]
        });
        assert_eq!(on.read(&out), Vec::from_iter(expected));
    }
}
