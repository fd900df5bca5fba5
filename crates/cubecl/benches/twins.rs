//! Times three kernels in Rust against their twins in `kernels/classic.cl`, on the selected device.
//! Both are checked. The kernels are long, so an unoptimised build of the host's code will do:
//! `cargo bench --profile dev --bench twins`.

use std::time::{Duration, Instant};

use async_ze::{
    Buffer, Device, DeviceKind, Grid, In, InOut, LazyModule, ModuleOptions, Queue, Result,
    Submission,
};
use async_ze_cubecl::prelude::*;

const TWINS: &[u8] = include_bytes!("../../../kernels/classic.spv");
const TILE: usize = 16;
const GROUP: usize = 256;

/// The least ratio of speeds that passes.
const GOAL: f64 = 0.95;

#[kernel]
fn saxpy(a: f32, x: &[f32], y: &mut [f32]) {
    y[ABSOLUTE_POS] += a * x[ABSOLUTE_POS];
}

#[kernel(group = GROUP)]
fn reduction(values: &[f32], sums: &mut [f32]) {
    let mut tree = Shared::<[f32]>::new_slice(GROUP);
    let lane = UNIT_POS_X as usize;
    tree[lane] = values[ABSOLUTE_POS_X as usize];
    let mut width = (GROUP / 2).runtime();
    while width > 0 {
        sync_cube();
        if lane < width {
            let other = tree[lane + width];
            tree[lane] += other;
        }
        width /= 2;
    }
    if lane == 0 {
        sums[CUBE_POS_X as usize] = tree[0];
    }
}

#[kernel(group = [TILE, TILE])]
fn product(n: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    let mut left = Shared::<[f32]>::new_slice(TILE * TILE);
    let mut right = Shared::<[f32]>::new_slice(TILE * TILE);
    let (i, j) = (UNIT_POS_X as usize, UNIT_POS_Y as usize);
    let (column, row) = (ABSOLUTE_POS_X as usize, ABSOLUTE_POS_Y as usize);
    let mut sum = 0.0_f32;
    for base in range_stepped(0, n, TILE) {
        left[j * TILE + i] = a[row * n + base + i];
        right[j * TILE + i] = b[(base + j) * n + column];
        sync_cube();
        for k in 0..TILE {
            sum += left[j * TILE + k] * right[k * TILE + i];
        }
        sync_cube();
    }
    c[row * n + column] = sum;
}

type Launch<'a> = &'a dyn Fn() -> Submission<()>;

/// Prints the best times of both, which take turns, and returns whether the goal is met.
fn compare(
    name: &str,
    queue: &Queue,
    out: &Buffer<f32>,
    launches: [Launch<'_>; 2],
) -> Result<bool> {
    let result = |launch: Launch<'_>| {
        queue.fill(out, 0.0).detach();
        launch().detach();
        queue.read(&out.slice(..out.len().min(1 << 16))?).wait()
    };
    assert!(
        result(launches[0])? == result(launches[1])?,
        "the results of {name} differ"
    );
    let (mut best, began) = ([Duration::MAX; 2], Instant::now());
    while began.elapsed() < Duration::from_secs(4) {
        for (best, launch) in best.iter_mut().zip(launches) {
            let start = Instant::now();
            launch().wait()?;
            *best = start.elapsed().min(*best);
        }
    }
    let [rust, twin] = best.map(|time| time.as_secs_f64() * 1e3);
    println!(
        "{name:10} Rust {rust:8.3} ms, OpenCL C {twin:8.3} ms: {:.2}x",
        twin / rust
    );
    Ok(twin / rust >= GOAL)
}

fn main() -> Result<()> {
    let device = Device::best()?;
    let (queue, twins) = (
        device.queue()?,
        LazyModule::new(TWINS, ModuleOptions::new()),
    );
    let (len, side) = if device.info().kind() == DeviceKind::Gpu {
        (1 << 28, 4096)
    } else {
        (1 << 23, 512)
    };
    println!(
        "{}: {len} elements, matrices of side {side}",
        device.info().name()
    );
    let (x, y) = (queue.scratch::<f32>(len)?, queue.scratch::<f32>(len)?);
    // Sums of small integers are exact, whether or not a multiply and an add are fused.
    queue.fill(&x.cast()?, [1.0_f32, 2.0, 0.0, 3.0]).detach();

    let twin = twins.kernel::<(f32, In<f32>, InOut<f32>)>("saxpy");
    let launch = |kernel| queue.launch(kernel, len, (2.0, &x, &y));
    let rust = saxpy();
    let mut passes = compare("saxpy", &queue, &y, [&|| launch(&rust), &|| launch(&twin)])?;

    let (rust, twin) = (reduction(), twins.kernel("reduction"));
    let launch = |kernel| queue.launch(kernel, len, (&x, &y));
    passes &= compare(
        "reduction",
        &queue,
        &y,
        [&|| launch(&rust), &|| launch(&twin)],
    )?;

    let (rust, twin) = (product(), twins.kernel("product"));
    let launch = |kernel| queue.launch(kernel, Grid::new([side, side]), (side as u32, &x, &x, &y));
    passes &= compare(
        "product",
        &queue,
        &y,
        [&|| launch(&rust), &|| launch(&twin)],
    )?;
    assert!(passes, "a kernel in Rust is below {GOAL}x of its twin");
    Ok(())
}
