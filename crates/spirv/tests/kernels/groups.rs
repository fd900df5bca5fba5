//! Local memory and barriers.

use crate::device::{Argument, Grid, Module, input, output};
use crate::random_words;

on_both_engines!(
    builds!("groups.spv", "../clang22/groups.spv"),
    [
        barriers_work_in_loops_and_functions,
        a_tile_is_shared_across_rows,
        a_loop_with_barriers_may_end_by_what_memory_says,
        asynchronous_copies_take_their_stride,
    ]
);

fn barriers_work_in_loops_and_functions(module: &Module<'_>) {
    for (group, even_rounds) in [(1, 0), (37, 5), (1024, 9)] {
        let before: Vec<u32> = random_words(3 * group)
            .iter()
            .map(|word| word >> 12)
            .collect();
        let mut values = before.clone();
        let arguments = [
            output(&mut values),
            Argument::Local(4 * group),
            Argument::Local(4 * group),
        ];
        module.run("prefix_sum", Grid::grouped(3 * group, group), arguments);
        let sums =
            (0..3 * group).map(|i| before[i / group * group..=i].iter().sum::<u32>() + even_rounds);
        assert_eq!(values, sums.collect::<Vec<_>>());
    }
}

fn a_tile_is_shared_across_rows(module: &Module<'_>) {
    let (matrix, mut out): (Vec<u16>, _) = ((0..24 * 16).collect(), vec![0u16; 24 * 16]);
    module.run(
        "transpose",
        Grid::new([24, 16, 1]),
        [input(&matrix), output(&mut out)],
    );
    assert_eq!(
        out,
        (0..24 * 16)
            .map(|i| i % 16 * 24 + i / 16)
            .collect::<Vec<_>>()
    );
}

fn a_loop_with_barriers_may_end_by_what_memory_says(module: &Module<'_>) {
    let mut values = random_words(192);
    let mut expected = values.clone();
    expected.chunks_mut(64).for_each(<[u32]>::sort_unstable);
    module.run(
        "until_sorted",
        Grid::grouped(192, 64),
        [output(&mut values)],
    );
    assert_eq!(values, expected);
}

fn asynchronous_copies_take_their_stride(module: &Module<'_>) {
    let (words, mut out) = (random_words(100), vec![0u32; 100]);
    module.run(
        "copy_together",
        Grid::grouped(32, 16),
        [input(&words), output(&mut out)],
    );
    assert_eq!(
        out,
        (0..100)
            .map(|i| words[i % 50 * 2 + i / 50] + u32::from(i % 50 < 16))
            .collect::<Vec<_>>()
    );
}
