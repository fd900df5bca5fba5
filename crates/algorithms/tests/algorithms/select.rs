//! Selections, and the counts that they leave on the device.

use async_ze::Buffer;
use async_ze_algorithms::*;

use crate::cases::{Case, LONGER, wait};
use crate::numbers::{Number, elements};

type Comparison<T> = (fn(&Buffer<T>, T) -> Condition, fn(&T, &T) -> bool);

fn comparisons<T: Number>() -> [Comparison<T>; 6] {
    [
        (Condition::less, T::lt),
        (Condition::at_most, T::le),
        (Condition::equal, T::eq),
        (Condition::not_equal, T::ne),
        (Condition::at_least, T::ge),
        (Condition::greater, T::gt),
    ]
}

fn try_select<T: Number>(
    case: &Case,
    data: &[T],
    condition: &Condition,
    keeps: impl Fn(usize) -> bool,
) {
    let (buffer, kept, count) = (case.upload(data), case.output(case.len), case.output(1));
    let output = Counted::new(&kept, &count);
    submit!(case, |c, input = buffer| select(c, condition, input, &output)).unwrap();
    let expected: Vec<_> = (0..case.live())
        .filter(|at| keeps(*at))
        .map(|at| data[at])
        .collect();
    case.expect(&count, &[expected.len() as u64]);
    case.expect(&kept, &expected);
}

#[test]
fn every_comparison_is_that_of_rust_at_the_edges_of_every_type() {
    fn test<T: Number>() {
        for case in Case::plain(T::EDGES.len()) {
            let tested = case.upload(T::EDGES);
            for ((condition, holds), value) in comparisons()
                .into_iter()
                .flat_map(|each| T::EDGES.iter().map(move |x| (each, x)))
            {
                try_select(&case, T::EDGES, &condition(&tested, *value), |at| {
                    holds(&T::EDGES[at], value)
                });
            }
        }
    }
    for_each_type!(test);
}

fn try_comparison<T: Number, V: Number>(mut case: Case) {
    let tested = elements::<T>(&mut case.rng, case.len + 1);
    let data: Vec<_> = (0..case.len)
        .map(|_| V::from_bits(case.rng.u64(..)))
        .collect();
    let ((condition, holds), value) = (
        comparisons()[case.rng.usize(..6)],
        tested[case.rng.usize(..=case.len)],
    );
    let condition = condition(&case.upload(&tested[..case.len]), value);
    try_select(&case, &data, &condition, |at| holds(&tested[at], &value));
}

#[test]
fn a_comparison_of_one_buffer_filters_another() {
    Case::all::<i32>(1).for_each(try_comparison::<i32, f64>);
    Case::all::<f64>(1).for_each(try_comparison::<f64, f32>);
}

#[test]
fn flags_keep_where_they_are_not_zero() {
    for mut case in Case::all::<u8>(2).chain(Case::plain(LONGER)) {
        let rarity = [1, 2, 3000][case.rng.usize(..if case.len == LONGER { 2 } else { 3 })];
        let flags: Vec<_> = (0..case.len)
            .map(|_| {
                if case.rng.u32(..rarity) == 0 {
                    case.rng.u8(..)
                } else {
                    0
                }
            })
            .collect();
        let condition = Condition::flags(&wait(case.queue.device().upload(flags.clone())).unwrap());
        try_select(
            &case,
            &(0..case.len as u32).collect::<Vec<_>>(),
            &condition,
            |at| flags[at] != 0,
        );
    }
}

#[test]
fn unique_keeps_the_first_of_each_run() {
    fn test<T: Number>() {
        for mut case in Case::all::<T>(3) {
            let mut data = elements::<T>(&mut case.rng, case.len);
            let (buffer, kept, count) = (case.upload(&data), case.output(case.len), case.output(1));
            let output = Counted::new(&kept, &count);
            submit!(case, |c, input = buffer| unique(c, input, &output)).unwrap();
            data.truncate(case.live());
            data.dedup_by_key(|x| x.bits());
            case.expect(&count, &[data.len() as u64]);
            case.expect(&kept, &data);
        }
    }
    test::<f32>();
    test::<i64>();
}

#[test]
fn each_replay_of_a_pipeline_follows_its_own_counts() {
    for mut case in Case::plain(9000).filter(|case| case.is_recorded) {
        let (device, queue) = (case.queue.device(), case.queue.clone());
        let (input, distinct) = (
            case.output::<u32>(case.len),
            wait(Counted::alloc(&device, case.len)).unwrap(),
        );
        let mut recorder = device.record();
        // The selection and its distinct elements share one count.
        let kept = distinct.with(&recorder.scratch(case.len).unwrap());
        select(
            &mut recorder,
            &Condition::less(&input, 5000),
            &*input,
            &kept,
        );
        sort(&mut recorder, Order::Ascending, &kept);
        unique(&mut recorder, &kept, &distinct);
        let recorded = wait(recorder).unwrap();
        for range in [0..5000, 4990..9000, 5000..9000, 0..20_000] {
            let mut data: Vec<_> = (0..case.len).map(|_| case.rng.u32(range.clone())).collect();
            queue.write(&input, data.clone()).detach();
            queue.replay(&recorded).detach();
            data.retain(|x| *x < 5000);
            data.sort_unstable();
            data.dedup();
            assert_eq!(wait(distinct.read(&queue)).unwrap(), data, "{case}");
        }
    }
}
