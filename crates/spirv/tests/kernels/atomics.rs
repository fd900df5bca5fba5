//! Atomics, with enough work-items that all cores contend.

use crate::device::{Grid, Module, input, output};
use crate::random_words;

on_both_engines!(
    builds!("atomics.spv", "../clang22/atomics.spv"),
    [
        no_update_is_lost,
        every_ticket_is_taken_once,
        exchanges_form_one_chain
    ]
);

const ITEMS: usize = 1 << 17;

fn no_update_is_lost(module: &Module<'_>) {
    let words = random_words(ITEMS);
    let (mut narrow, mut wide) = ([0, 0, 0, 0, !0, !0, 0, 0, 0, 0u32], [0u64; 3]);
    module.run(
        "combine",
        ITEMS,
        [input(&words), output(&mut narrow), output(&mut wide)],
    );
    let sum: u64 = words.iter().map(|&x| u64::from(x)).sum();
    let (unsigned, signed) = (|| words.iter().copied(), || words.iter().map(|&x| x as i32));
    let expected = [
        sum as u32,
        (sum as u32).wrapping_neg(),
        unsigned().fold(0, |all, x| all ^ x),
        0xf0f0,
        0xf0f0,
        unsigned().min().unwrap(),
        unsigned().max().unwrap(),
        signed().min().unwrap() as u32,
        signed().max().unwrap() as u32,
        (ITEMS as u32).wrapping_neg(),
    ];
    assert_eq!(narrow, expected);
    assert_eq!(
        wide,
        [
            sum,
            (i64::from(expected[7] as i32) * 5) as u64,
            u64::from(expected[6]) << 32
        ]
    );
}

fn every_ticket_is_taken_once(module: &Module<'_>) {
    let (mut next, mut taken) = ([0u32], vec![0u32; ITEMS]);
    module.run(
        "tickets",
        Grid::grouped(ITEMS, 64),
        [output(&mut next), output(&mut taken)],
    );
    taken.sort_unstable();
    assert!(taken.into_iter().eq(0..ITEMS as u32));
}

fn exchanges_form_one_chain(module: &Module<'_>) {
    const ITEMS: usize = 4096;
    let (mut sum, mut last, mut before) = ([0f32], [0u32], vec![0u32; ITEMS]);
    module.run(
        "retry",
        ITEMS,
        [output(&mut sum), output(&mut last), output(&mut before)],
    );
    assert_eq!(sum, [ITEMS as f32 / 2.0]);
    before.extend(last);
    before.sort_unstable();
    assert!(before.into_iter().eq(0..=ITEMS as u32));
}
