//! The high parts of products of 16 bits, in loops that the C compiler vectorises.

use crate::device::{Module, input, output};

on_both_engines!(builds!("fixed_point.spv"), [high_parts_keep_their_sign]);

const ITEMS: usize = 1024;

fn high_parts_keep_their_sign(module: &Module<'_>) {
    let words = crate::random_words(ITEMS);
    let (a, b) = bytemuck::cast_slice::<_, u16>(&words).split_at(ITEMS);
    let check = |results: &[u16], widen: fn(u16) -> i64, part: fn(i64) -> i64| {
        let expected = a
            .iter()
            .zip(b)
            .map(|(a, b)| part(widen(*a) * widen(*b)) as u16);
        assert_eq!(results, expected.collect::<Vec<_>>());
    };
    let signed: fn(u16) -> i64 = |bits| bits.cast_signed().into();
    for (kernel, widen) in [("of_short", signed), ("of_ushort", i64::from)] {
        let mut results = [[0_u16; ITEMS]; 4];
        let outputs = results.each_mut().map(|result| output(result));
        module.run(
            kernel,
            ITEMS,
            [input(a), input(b)].into_iter().chain(outputs),
        );
        let [high, scaled, rounded, built_in] = &results;
        check(high, widen, |product| product >> 16);
        check(scaled, widen, |product| product >> 15);
        check(rounded, widen, |product| ((product >> 14) + 1) >> 1);
        check(built_in, widen, |product| product >> 16);
    }
    let mut high = [0_u16; ITEMS];
    module.run("in_an_int", ITEMS, [input(a), input(b), output(&mut high)]);
    check(&high, signed, |product| product >> 16);
}
