//! The parts of CubeCL that the rewrite treats apart. CubeCL's own suites cover the rest.

use async_ze_cubecl::prelude::*;
use half::f16;

use crate::Bench;

#[cube]
fn sum_of_cube(own: u32, #[comptime] units: usize) -> u32 {
    let mut sums = Shared::<[u32]>::new_slice(units / 32);
    let sum = plane_sum(own);
    if plane_elect() {
        sums[PLANE_POS as usize] = sum;
    }
    sync_cube();
    let mut total = 0;
    for plane in 0..CUBE_DIM / PLANE_DIM {
        total += sums[plane as usize];
    }
    total
}

#[kernel(group = units)]
fn sums(values: &[u32], out: &mut [u32], #[comptime] units: usize) {
    let total = sum_of_cube(values[ABSOLUTE_POS], units);
    if UNIT_POS == 0 {
        out[CUBE_POS] = total;
    }
}

#[test]
fn planes_and_shared_memory_sum_a_group() {
    let on = Bench::new();
    let (values, out) = (on.upload(0..256), on.zeros(2));
    on.0.launch(&sums(128), 256, (&values, &out)).detach();
    assert_eq!(on.read(&out), [(0..128).sum::<u32>(), (128..256).sum()]);
}

#[kernel]
fn histogram(values: &[u8], counts: &[Atomic<u32>], total: &mut [Atomic<f32>]) {
    let value = values[ABSOLUTE_POS];
    counts[value as usize].fetch_add(1);
    total[0].fetch_add(value as f32);
}

#[test]
fn atomics_update_through_either_kind_of_reference() {
    let on = Bench::new();
    let (values, counts, total) = (
        on.upload((0..1000).map(|i| (i % 3) as u8)),
        on.zeros(3),
        on.zeros(1),
    );
    on.0.launch(&histogram(), 1000, (&values, &counts, &total))
        .detach();
    assert_eq!(
        (on.read(&counts), on.read(&total)),
        (vec![334, 333, 333], vec![999.0])
    );
}

#[kernel]
fn dots<F: Float, N: Size>(x: &[Vector<F, N>], y: &[Vector<f32, N>], out: &mut [F]) {
    if ABSOLUTE_POS < x.len() {
        let x = Vector::<f32, N>::cast_from(x[ABSOLUTE_POS]);
        out[ABSOLUTE_POS] = F::cast_from(x.dot(y[ABSOLUTE_POS]));
    }
}

#[test]
fn vectors_of_halves_take_buffers_of_halves() {
    let on = Bench::new();
    let x = on.upload((0..16).map(|i| f16::from_f32(i as f32)));
    let (y, out) = (on.upload([0.5; 16]), on.zeros(4));
    on.0.launch(&dots::<f16, Const<4>>(), 64, (&x, &y, &out))
        .detach();
    assert_eq!(on.read(&out), [3.0, 11.0, 19.0, 27.0].map(f16::from_f32));
    on.0.launch(&dots::<f16, Const<16>>(), 64, (&x, &y, &out))
        .detach();
    assert_eq!(on.read(&out), [60.0, 11.0, 19.0, 27.0].map(f16::from_f32));
}

#[kernel]
fn bits(x: &[u32], out: &mut [u32]) {
    let (x, at) = (x[ABSOLUTE_POS], 4 * ABSOLUTE_POS);
    out[at] = x.leading_zeros();
    out[at + 1] = x.trailing_zeros();
    out[at + 2] = x.reverse_bits();
    out[at + 3] = u32::cast_from(f32::reinterpret(x) != 0.0);
}

#[test]
fn bits_and_nan_are_as_in_rust() {
    let (on, values) = (Bench::new(), [0, 1, 0x50, 1 << 31, u32::MAX]);
    let (x, out) = (on.upload(values), on.zeros(20));
    on.0.launch(&bits(), 5, (&x, &out)).detach();
    let expected = values.map(|x| {
        [
            x.leading_zeros(),
            x.trailing_zeros(),
            x.reverse_bits(),
            (f32::from_bits(x) != 0.0).into(),
        ]
    });
    assert_eq!(on.read(&out), expected.concat());
}
