//! Gather, scatter and histogram, and every index that is out of range.

use async_ze::ErrorKind;
use async_ze_algorithms::*;

use crate::cases::{Case, Guarded, assert_error, filler};
use crate::numbers::{Number, elements};

fn upload<I: Number>(case: &Case, indices: &[usize]) -> Guarded<I> {
    case.upload(
        &indices
            .iter()
            .map(|at| I::from_bits(*at as u64))
            .collect::<Vec<_>>(),
    )
}

/// `len` indices below `bound`. Those that are not in use are out of range.
fn indices(case: &mut Case, bound: usize) -> Vec<usize> {
    let mut all: Vec<_> = (0..case.live()).map(|_| case.rng.usize(..bound)).collect();
    all.resize(case.len, bound);
    all
}

#[test]
fn elements_are_read_and_written_by_index() {
    fn test<I: Number + Index, T: Number>() {
        for mut case in Case::all::<T>(1) {
            let (len, live) = (case.len, case.live());
            let (data, at) = (
                elements::<T>(&mut case.rng, len + 5),
                indices(&mut case, len + 5),
            );
            let (buffer, from, to) = (
                upload::<I>(&case, &at),
                case.upload(&data),
                case.output(len),
            );
            submit!(case, |c, input = buffer| gather(c, input, &from, &to)).unwrap();
            case.expect(
                &to,
                &at[..live].iter().map(|at| data[*at]).collect::<Vec<_>>(),
            );

            // An index that repeats has the same element each time.
            let (back, mut expected) = (case.output(len + 5), vec![filler(); len + 5]);
            submit!(case, |c, input = buffer| scatter(c, input, &to, &back)).unwrap();
            at[..live].iter().for_each(|at| expected[*at] = data[*at]);
            case.expect(&back, &expected);
        }
    }
    test::<u32, f64>();
    test::<u64, f32>();
}

#[test]
fn a_histogram_counts_each_index() {
    fn test<I: Number + Index, B: Number + Index>() {
        for mut case in Case::all::<I>(2) {
            let mut expected = vec![B::small(0); [1, 10, 4096, 4097, 9000][case.rng.usize(..5)]];
            let at = indices(&mut case, expected.len());
            let (buffer, bins) = (upload::<I>(&case, &at), case.output(expected.len()));
            submit!(case, |c, input = buffer| histogram(c, input, &bins)).unwrap();
            at[..case.live()]
                .iter()
                .for_each(|at| expected[*at] = expected[*at].plus(B::small(1)));
            case.expect(&bins, &expected);
        }
    }
    test::<u32, u64>();
    test::<u64, u32>();
}

#[test]
fn an_index_out_of_range_is_a_fault_of_that_call_alone() {
    for case in Case::plain(3) {
        for (bad, words) in [
            (4, "[4]"),
            (1 << 32, "[4294967296]"),
            (1 << 62, "indexed.cl"),
            (u64::MAX, "indexed.cl"),
        ] {
            let (indices, four, three) = (
                case.upload(&[0, bad, 3]),
                case.output::<u32>(4),
                case.output(3),
            );
            let fault = |result| assert_error(result, ErrorKind::Fault, words).dismiss();
            fault(submit!(case, |c| gather(c, &*indices, &four, &three)));
            fault(submit!(case, |c| scatter(c, &*indices, &three, &four)));
            fault(submit!(case, |c| histogram(c, &*indices, &four)));
            assert_eq!(case.read(&three).len(), 3);

            let good = case.upload(&[3_u64, 0, 3]);
            submit!(case, |c| histogram(c, &*good, &four)).unwrap();
            case.expect(&four, &[1, 0, 0, 2]);
        }
    }
}

#[test]
fn offsets_that_decrease_or_pass_the_input_are_a_fault() {
    for case in Case::plain(100) {
        let buffer = case.output::<u32>(100);
        let input = Counted::new(&buffer, &case.upload(&[90]));
        for offsets in [[0, 50, 49], [0, 50, 91], [91, 91, 91], [0, 50, u32::MAX]] {
            let (offsets, sums) = (case.upload(&offsets), case.output(2));
            let result = submit!(case, |c| reduce_segments(
                c,
                Op::Sum,
                &input,
                &offsets,
                &sums
            ));
            assert_error(result, ErrorKind::Fault, "segments.cl");
            assert_error(
                case.queue.read(&sums).wait(),
                ErrorKind::Fault,
                "segments.cl",
            );
        }
    }
}
