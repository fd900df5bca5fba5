//! Reductions and scans.

use async_ze::{Device, Feature};
use async_ze_algorithms::*;

use crate::cases::{Case, LONGER};
use crate::numbers::{Number, combine, elements, fold, identity, operands, position};

/// Chooses an operation that the device has for `T`.
fn any_op<T: Number>(case: &mut Case) -> Op {
    let can_sum = !T::IS_FLOAT || size_of::<T>() == 4 || has_doubles(&case.queue.device());
    [Op::Min, Op::Max, Op::Sum, Op::Sum][case.rng.usize(..if can_sum { 4 } else { 2 })]
}

fn has_doubles(device: &Device) -> bool {
    device.info().supports(Feature::Double)
}

fn try_reduce<T: Number>(mut case: Case) {
    let op = any_op::<T>(&mut case);
    let data = operands::<T>(&mut case.rng, op, case.len);
    let (buffer, live) = (case.upload(&data), &data[..case.live()]);
    let (result, index) = (case.output(1), case.output(1));
    submit!(case, |c, input = buffer| reduce(c, op, input, &result)).unwrap();
    case.expect_results(&result, &[fold(op, live)]);
    match op {
        Op::Min => submit!(case, |c, input = buffer| argmin(c, input, &index)).unwrap(),
        Op::Max => submit!(case, |c, input = buffer| argmax(c, input, &index)).unwrap(),
        Op::Sum => return,
    }
    case.expect(&index, &[position(op, live, 0)]);
}

#[test]
fn a_reduction_is_a_fold_and_its_index_the_first() {
    fn test<T: Number>() {
        Case::all::<T>(1).for_each(try_reduce::<T>);
    }
    for_each_type!(test);
    Case::plain(LONGER).for_each(try_reduce::<i32>);
}

fn try_scan<T: Number>(mut case: Case) {
    let (op, is_inclusive, is_in_place) =
        (any_op::<T>(&mut case), case.rng.bool(), case.rng.bool());
    let data = operands::<T>(&mut case.rng, op, case.len);
    let (buffer, other) = (case.upload(&data), case.output(case.len));
    let output = if is_in_place { &buffer } else { &other };
    let mut expected = vec![identity(op)];
    for (at, x) in data[..case.live()].iter().enumerate() {
        expected.push(combine(op, expected[at], *x));
    }
    if is_inclusive {
        submit!(case, |c, input = buffer| inclusive_scan(c, op, input, output)).unwrap();
        expected.remove(0);
    } else {
        submit!(case, |c, input = buffer| exclusive_scan(c, op, input, output)).unwrap();
        expected.pop();
    }
    if is_in_place {
        expected.extend(&data[case.live()..]);
    }
    case.expect_results(output, &expected);
}

#[test]
fn a_scan_has_the_fold_of_each_prefix() {
    fn test<T: Number>() {
        Case::all::<T>(2).for_each(try_scan::<T>);
    }
    for_each_type!(test);
    Case::plain(LONGER).for_each(try_scan::<u32>);
}

fn try_segments<T: Number, I: Number + Index>(mut case: Case) {
    let op = any_op::<T>(&mut case);
    let (data, live) = (operands::<T>(&mut case.rng, op, case.len), case.live());
    let count = [0, 1, 5, live / 40, 300][case.rng.usize(..5)];
    let mut ends: Vec<_> = (0..=count).map(|_| case.rng.usize(..=live)).collect();
    ends.sort_unstable();
    if case.rng.bool() {
        (ends[0], ends[count]) = (0, live);
    }
    let offsets = case.upload(
        &ends
            .iter()
            .map(|end| I::from_bits(*end as u64))
            .collect::<Vec<_>>(),
    );
    let (buffer, results, indices) = (case.upload(&data), case.output(count), case.output(count));
    let segments = || {
        ends.windows(2)
            .map(|ends| (&data[ends[0]..ends[1]], ends[0]))
    };

    submit!(case, |c, input = buffer| reduce_segments(c, op, input, &offsets, &results)).unwrap();
    case.expect_results(
        &results,
        &segments().map(|(all, _)| fold(op, all)).collect::<Vec<_>>(),
    );
    match op {
        Op::Min => submit!(case, |c, input = buffer| argmin_segments(c, input, &offsets, &indices))
            .unwrap(),
        Op::Max => submit!(case, |c, input = buffer| argmax_segments(c, input, &offsets, &indices))
            .unwrap(),
        Op::Sum => return,
    }
    case.expect(
        &indices,
        &segments()
            .map(|(all, start)| position(op, all, start))
            .collect::<Vec<_>>(),
    );
}

#[test]
fn each_segment_is_reduced_by_itself() {
    Case::all::<i32>(3).for_each(try_segments::<i32, u32>);
    Case::all::<f32>(3).for_each(try_segments::<f32, u32>);
    Case::all::<f64>(3).for_each(try_segments::<f64, u64>);
}

fn try_by_key<K: Number, T: Number>(mut case: Case) {
    let op = any_op::<T>(&mut case);
    let keys = elements::<K>(&mut case.rng, case.len);
    let data = operands::<T>(&mut case.rng, op, case.len);
    let (buffer, values) = (case.upload(&keys), case.upload(&data));
    let (heads, count, results) = (case.output(case.len), case.output(1), case.output(case.len));
    let unique = Counted::new(&heads, &count);
    submit!(case, |c, input = buffer| reduce_by_key(c, op, input, &values, &unique, &results))
        .unwrap();

    let mut rest = &data[..];
    let (expected_heads, expected): (Vec<_>, Vec<_>) = keys[..case.live()]
        .chunk_by(|a, b| a.bits() == b.bits())
        .map(|run| (run[0], fold(op, rest.split_off(..run.len()).unwrap())))
        .unzip();
    case.expect(&count, &[expected.len() as u64]);
    case.expect(&heads, &expected_heads);
    case.expect_results(&results, &expected);
}

#[test]
fn each_run_of_keys_is_reduced_by_itself() {
    Case::all::<f32>(4).for_each(try_by_key::<f32, i64>);
    Case::all::<u64>(4).for_each(try_by_key::<u64, f64>);
}

#[test]
fn a_sum_of_floats_is_accurate_and_the_same_in_every_run() {
    let mut rng = fastrand::Rng::with_seed(5);
    let data: Vec<f32> = (0..LONGER).map(|_| 1.1 + rng.f32() / 64.0).collect();
    let exact: f64 = data.iter().copied().map(f64::from).sum();
    let bound = (512 + LONGER / (1 << 15)) as f64 * f64::from(f32::EPSILON) * exact;
    let plain: f32 = data.iter().sum();
    assert!(
        (f64::from(plain) - exact).abs() > bound,
        "a plain loop is worse"
    );

    let mut runs = Case::plain(LONGER).map(|case| {
        let (input, offsets) = (case.upload(&data), case.upload(&[0, LONGER as u32]));
        let (whole, segment, running) = (case.output(1), case.output(1), case.output(LONGER));
        submit!(case, |c| reduce(c, Op::Sum, &*input, &whole)).unwrap();
        submit!(case, |c| reduce_segments(
            c,
            Op::Sum,
            &*input,
            &offsets,
            &segment
        ))
        .unwrap();
        submit!(case, |c| inclusive_scan(c, Op::Sum, &*input, &running)).unwrap();
        let sums = [case.read(&running), case.read(&whole), case.read(&segment)].concat();
        for sum in &sums[LONGER - 1..] {
            assert!(
                (f64::from(*sum) - exact).abs() <= bound,
                "{case}: {sum} for {exact}"
            );
        }
        sums
    });
    while let Some(direct) = runs.next() {
        assert!(direct == runs.next().unwrap());
    }
}

#[test]
fn a_sum_has_the_infinities_and_nans_of_its_terms() {
    for case in Case::plain(5) {
        let (input, sums) = (
            case.upload(&[1.0, f32::INFINITY, 2.0, -f32::INFINITY, 3.0]),
            case.output(5),
        );
        submit!(case, |c| inclusive_scan(c, Op::Sum, &*input, &sums)).unwrap();
        case.expect_results(
            &sums,
            &[1.0, f32::INFINITY, f32::INFINITY, f32::NAN, f32::NAN],
        );
    }
}
