//! Sorts, and the first k of one.

use async_ze_algorithms::*;

use crate::cases::{Case, LONGER};
use crate::numbers::{Number, compare, elements};

fn any_order(case: &mut Case) -> Order {
    [Order::Ascending, Order::Descending][case.rng.usize(..2)]
}

/// The indices of the keys once the live ones are sorted.
fn permutation<K: Number>(case: &Case, order: Order, keys: &[K]) -> Vec<usize> {
    let mut indices: Vec<_> = (0..keys.len()).collect();
    indices[..case.live()].sort_by(|a, b| compare(order, &keys[*a], &keys[*b]));
    indices
}

fn take<T: Copy>(from: &[T], indices: &[usize]) -> Vec<T> {
    indices.iter().map(|at| from[*at]).collect()
}

#[test]
fn keys_are_sorted_in_their_total_order() {
    fn test<K: Number>() {
        for mut case in Case::all::<K>(1) {
            let (order, mut keys) = (any_order(&mut case), elements::<K>(&mut case.rng, case.len));
            let buffer = case.upload(&keys);
            submit!(case, |c, input = buffer| sort(c, order, input)).unwrap();
            keys[..case.live()].sort_unstable_by(|a, b| compare(order, a, b));
            case.expect(&buffer, &keys);
        }
    }
    for_each_type!(test);
}

#[test]
fn values_follow_their_keys_and_equal_keys_keep_their_order() {
    fn test<K: Number, V: Number>() {
        for mut case in Case::all::<K>(2) {
            let (order, keys) = (any_order(&mut case), elements::<K>(&mut case.rng, case.len));
            let data: Vec<_> = (0..case.len)
                .map(|_| V::from_bits(case.rng.u64(..)))
                .collect();
            let (buffer, values) = (case.upload(&keys), case.upload(&data));
            submit!(case, |c, input = buffer| sort_pairs(c, order, input, &values)).unwrap();
            let sorted = permutation(&case, order, &keys);
            case.expect(&buffer, &take(&keys, &sorted));
            case.expect(&values, &take(&data, &sorted));
        }
    }
    test::<f32, f64>();
    test::<i64, u32>();
}

/// A GPU may take longer tiles for this many.
#[test]
fn millions_of_pairs_are_sorted() {
    fn test<K: Number>(mut case: Case) {
        let keys: Vec<_> = (0..case.len)
            .map(|_| K::from_bits(case.rng.u64(..) & 0x8003_0000_8003_00ff))
            .collect();
        let (buffer, values) = (
            case.upload(&keys),
            case.upload(&Vec::from_iter(0..case.len as u32)),
        );
        submit!(case, |c| sort_pairs(c, Order::Ascending, &*buffer, &values)).unwrap();
        let sorted: Vec<_> = case
            .read(&values)
            .into_iter()
            .map(|at| at as usize)
            .collect();
        assert!(
            sorted.is_sorted_by(|a, b| (keys[*a], a) < (keys[*b], b)),
            "{case}"
        );
        case.expect(&buffer, &take(&keys, &sorted));
    }
    Case::plain(LONGER).for_each(|case| {
        if case.is_recorded {
            test::<i64>(case)
        } else {
            test::<u32>(case)
        }
    });
}

#[test]
fn the_top_k_are_the_first_of_a_stable_sort() {
    fn test<K: Number, I: Number + Index>() {
        for mut case in Case::all::<K>(3) {
            let (order, keys) = (any_order(&mut case), elements::<K>(&mut case.rng, case.len));
            let most = if case.len > 30_000 { 2 } else { 5 };
            let k = [1, 7, 0, 300, case.len][case.rng.usize(..most)].min(case.len);
            let (buffer, best, indices) = (case.upload(&keys), case.output(k), case.output::<I>(k));
            submit!(case, |c, input = buffer| top_k(c, order, input, &best, &indices)).unwrap();

            let mut first = permutation(&case, order, &keys);
            first.truncate(k.min(case.live()));
            let mut expected = take(&keys, &first);
            expected.resize(k, K::small(0));
            case.expect(&best, &expected);
            first.resize(k, 0);
            case.expect(
                &indices,
                &first
                    .iter()
                    .map(|at| I::from_bits(*at as u64))
                    .collect::<Vec<_>>(),
            );
        }
    }
    test::<f32, u64>();
    test::<f64, u32>();
}
