//! Products and bitwise operations over a group, and Intel's shuffles and block accesses.

use bytemuck::cast_slice_mut;
use level_zero_sys::{ZE_IMAGE_FORMAT_TYPE_UNORM, ZE_IMAGE_TYPE_2D};

use crate::device::{Argument, Grid, Module, input, output, value};
use crate::images::describe;
use crate::random_words;

on_both_engines!(
    builds!("group_extensions.spv"),
    [
        groups_multiply_and_combine_bits,
        intels_shuffles_reach_beyond_the_sub_group,
        blocks_interleave_the_components_of_a_sub_group,
        blocks_of_an_image_are_its_bytes,
    ]
);

fn numbers(count: usize) -> Vec<i32> {
    random_words(count).iter().map(|&x| x as i32).collect()
}

fn groups_multiply_and_combine_bits(module: &Module<'_>) {
    let (numbers, mut out) = (numbers(140), vec![[0i64; 8]; 140]);
    let arguments = [input(&numbers), output(&mut out)];
    module.run("products", Grid::grouped(140, 70), arguments);
    for (i, got) in out.into_iter().enumerate() {
        let all = || numbers[i / 70 * 70..][..70].iter().copied();
        let (before, up_to) = (|| all().take(i % 70), || all().take(i % 70 + 1));
        let bit = |x: i32| 1i32.wrapping_shl(x as u32);
        let expected = [
            all().map(|x| i64::from(x) | 1).fold(1, i64::wrapping_mul),
            before().filter(|x| x % 8 == 0).map(|_| -2i64).product(),
            before().fold(-1, |bits, x| bits & !bit(x)).into(),
            up_to().fold(0, |bits, x| bits | bit(x)).into(),
            all().fold(0, |bits, x| bits ^ x).into(),
            before().all(|x| x % 32 != 0).into(),
            up_to().any(|x| x % 32 == 0).into(),
            up_to().filter(|x| x & 2 != 0).count() as i64 % 2,
        ];
        assert_eq!(got, expected, "item {i}");
    }
}

fn intels_shuffles_reach_beyond_the_sub_group(module: &Module<'_>) {
    let (numbers, mut out) = (numbers(48), [[0i32; 6]; 48]);
    let arguments = [input(&numbers), output(&mut out)];
    module.run("shuffles", Grid::grouped(48, 48), arguments);
    for (i, got) in out.into_iter().enumerate() {
        let (team, lane) = (&numbers[i / 16 * 16..][..16], i % 16);
        let down = lane + lane % 4 + 3;
        let expected = [
            team[15 - lane],
            team[lane ^ 6],
            if down < 16 {
                team[down]
            } else {
                !team[down - 16]
            },
            if lane >= 5 {
                team[lane - 5]
            } else {
                !team[lane + 11]
            },
            if lane >= 5 { 9 } else { 7 },
            numbers[20] ^ if i < 16 { numbers[0] } else { 0 },
        ];
        assert_eq!(got, expected, "item {i}");
    }
}

fn blocks_interleave_the_components_of_a_sub_group(module: &Module<'_>) {
    let (words, mut out) = (random_words(256), [0u32; 256]);
    let (narrow, mut narrow_out) = (Vec::from_iter(0..128u16), [0u16; 64]);
    let arguments = [
        input(&words),
        output(&mut out),
        input(&narrow),
        output(&mut narrow_out),
    ];
    module.run("blocks", Grid::grouped(64, 32), arguments);
    for (i, got) in out.into_iter().enumerate() {
        let source = i / 64 * 64 + (i + 48) % 64;
        assert_eq!(got, words[source].wrapping_add(i as u32 % 16), "word {i}");
    }
    assert!((narrow_out.into_iter()).eq(narrow.into_iter().filter(|i| i / 16 % 2 == 1)));
}

fn blocks_of_an_image_are_its_bytes(module: &Module<'_>) {
    const WIDTH: usize = 20;
    const HEIGHT: usize = 3;
    // The last two reach beyond the edges, where reads repeat a texel and writes do nothing.
    let cases = [
        (1, [8, 1], [4, 0]),
        (4, [-8, -1], [32, 2]),
        (4, [40, 2], [-12, -1]),
    ];
    for (channels, source, target) in cases {
        let size = [4 * WIDTH / channels, HEIGHT, 1];
        let description = describe(
            ZE_IMAGE_TYPE_2D,
            size,
            channels,
            8,
            ZE_IMAGE_FORMAT_TYPE_UNORM,
        );
        let (mut from, mut to) = (random_words(WIDTH * HEIGHT), [0u32; WIDTH * HEIGHT]);
        let mut seen = [[0u32; 2]; 16];
        let arguments = [
            Argument::Image(description, cast_slice_mut(&mut from)),
            value::<[i32; 2]>(source),
            Argument::Image(description, cast_slice_mut(&mut to)),
            value::<[i32; 2]>(target),
            output(&mut seen),
        ];
        module.run("image_blocks", Grid::grouped(16, 16), arguments);
        let mut written = [0u32; WIDTH * HEIGHT];
        for (lane, row) in (0..16).flat_map(|lane| [(lane, 0), (lane, 1)]) {
            let x = (source[0] / 4 + lane).clamp(0, WIDTH as i32 - 1) as usize;
            let word = from[(source[1] + row).clamp(0, HEIGHT as i32 - 1) as usize * WIDTH + x];
            assert_eq!(
                seen[lane as usize][row as usize], word,
                "{source:?}, lane {lane}"
            );
            let (x, y) = ((target[0] / 4 + lane) as usize, (target[1] + row) as usize);
            if x < WIDTH && y < HEIGHT {
                written[y * WIDTH + x] = word;
            }
        }
        assert_eq!(to, written, "{target:?}");
    }
}
