//! The language: positions, control flow, structs, address spaces, arrays and vectors.

use bytemuck::{Pod, Zeroable, cast, cast_vec};

use crate::device::{Argument, Grid, Module, input, output, value};
use crate::random_words;

on_both_engines!(
    builds!(
        "language.spv",
        "../clang22/language.spv",
        "../clang22/language.O0.spv"
    ),
    [
        built_ins_describe_the_launch,
        any_grid_runs_each_work_item_once,
        loops_switches_and_jumps_into_loops_work,
        structs_have_the_layout_of_opencl_c,
        generic_pointers_reach_every_address_space,
        a_large_private_array_is_each_work_items_own,
        vectors_are_rearranged_and_compared_by_lane,
        indices_wrap_within_a_group,
        the_channels_of_a_pixel_keep_their_places,
        a_division_that_overflows_does_not_trap,
    ]
);

fn built_ins_describe_the_launch(module: &Module<'_>) {
    let (size, group, offset) = ([10, 6, 4], [5, 3, 2], [7, 0, 1000]);
    let mut out = vec![[[0u32; 8]; 3]; 240];
    module.run(
        "positions",
        Grid {
            size,
            group: Some(group),
            offset,
        },
        [output(&mut out)],
    );
    for (i, item) in (0..).zip(out) {
        let id = [i % 10, i / 10 % 6, i / 60];
        let lane = id[0] % 5 + id[1] % 3 * 5 + id[2] % 2 * 15;
        let expected = [0, 1, 2].map(|a| {
            let last = if a == 0 { 3 } else { lane };
            [
                id[a] + offset[a],
                id[a] % group[a],
                id[a] / group[a],
                size[a],
                group[a],
                2,
                offset[a],
                last,
            ]
        });
        assert_eq!(item, expected);
    }
}

fn any_grid_runs_each_work_item_once(module: &Module<'_>) {
    for size in [
        [1, 1, 1],
        [100_003, 1, 1],
        [13, 101, 3],
        [1, 70_001, 1],
        [2, 1, 70_001],
    ] {
        let grid = Grid::new(size);
        let mut out = vec![0u32; grid.items() + 300];
        module.run("count", grid, [output(&mut out)]);
        let expected = |i: usize| {
            if i < grid.items() {
                1 + i as u32 / size[0] % size[1]
            } else {
                0
            }
        };
        assert_eq!(
            (0..out.len()).find(|&i| out[i] != expected(i)),
            None,
            "{size:?}"
        );
    }
}

fn loops_switches_and_jumps_into_loops_work(module: &Module<'_>) {
    let mut out = [u32::MAX; 300];
    module.run("collatz", 300, [output(&mut out)]);
    let expected = (1..=300u32).map(|start| {
        let (mut n, mut steps) = if start % 7 == 0 {
            (3 * start + 1, 1)
        } else {
            (start, 0)
        };
        while n != 1 {
            (n, steps) = match n % 4 {
                _ if steps == 60 => return u32::MAX,
                0 => (n / 4, steps + 2),
                2 => (n / 2, steps + 1),
                _ => (3 * n + 1, steps + 1),
            };
        }
        steps
    });
    assert_eq!(out.to_vec(), expected.collect::<Vec<_>>());
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Padded {
    tag: [i8; 16],
    at: [f32; 4],
    ids: [i16; 4],
    big: i64,
}

fn structs_have_the_layout_of_opencl_c(module: &Module<'_>) {
    let start = Padded {
        tag: [-7; 16],
        at: [0.5, 1.5, 2.5, 0.0],
        ids: [10, 20, 30, 0],
        big: 1 << 40,
    };
    let mut out = [Padded::zeroed(); 9];
    let mut packed = [[0xfeu8, 0xff, 0xff, 0xff, 0x00, 0x03, 0x01]; 9];
    module.run(
        "structs",
        9,
        [value(start), output(&mut out), output(&mut packed)],
    );
    for (i, got) in out.iter().enumerate() {
        let (by, mut ids) = (i as f32, [10, 20, 30]);
        assert_eq!(
            (got.tag[0], got.big),
            (-7, (1 << 40) + i64::from(ids[i % 3]))
        );
        ids[i % 3] = -(i as i16);
        assert_eq!(got.ids[..3], ids);
        assert_eq!(got.at[..3], [0.5 + by, 1.5 + 2.0 * by, 2.5 + 3.0 * by]);
    }
    // 0xffffff - 2 + 0x103
    assert_eq!(packed, [[0xfe, 0x00, 0x01, 0x00, 0x01, 0x03, 0x01]; 9]);
}

fn generic_pointers_reach_every_address_space(module: &Module<'_>) {
    let (terms, mut out): (Vec<u32>, _) = ((1..=64).collect(), [[0u32; 2]; 64]);
    module.run(
        "spaces",
        Grid::grouped(64, 16),
        [input(&terms), output(&mut out), Argument::Local(64)],
    );
    for (i, got) in out.into_iter().enumerate() {
        let mut places = [0, 200, 100];
        places[i % 3] += terms[i] * [2, 3, 5, 7, 11][i % 5];
        assert_eq!(
            got,
            [
                places[0],
                (1 << (i % 3)) + 8 * (places[1] + 1000 * places[2])
            ],
            "{i}"
        );
    }
}

fn check_private_array(module: &Module<'_>, kernel: &str, words: u32) {
    let mut out = [0u32; 4];
    module.run(kernel, 4, [value(77u32), output(&mut out)]);
    assert_eq!(
        out,
        [0, 1, 2, 3].map(|i| ((words - 1 - i) * 77 + i) % words * 77 + i)
    );
}

fn a_large_private_array_is_each_work_items_own(module: &Module<'_>) {
    check_private_array(module, "large_array", 4_000);
}

/// CUDA would reserve it for every thread that the GPU can hold: 110 GB on an H100.
#[test]
fn a_private_array_of_400_kib_fits_on_the_processor() {
    crate::on_each_build(crate::Engine::Cpu, BUILDS, 1, |module| {
        check_private_array(module, "huge_array", 102_400)
    });
}

fn vectors_are_rearranged_and_compared_by_lane(module: &Module<'_>) {
    let words: Vec<i32> = cast_vec::<_, i32>(random_words(200))
        .iter()
        .map(|word| word / 4)
        .collect();
    let mut out = [[0i32; 20]; 64];
    module.run("vectors", 64, [input(&words), output(&mut out)]);
    for (i, got) in out.iter().enumerate() {
        let (mut v, three) = (words[i..i + 8].to_vec(), &words[3 * i..3 * i + 3]);
        let mut expected = Vec::new();
        expected.extend((0..4).map(|lane| v[2 * lane + 1] - v[3 - lane]));
        expected.extend((0..4).map(|lane| v[v[4 + lane] as usize % 8]));
        expected.extend((0..4).map(|lane| {
            if v[lane] < v[4 + lane] {
                v[2 * lane]
            } else {
                lane as i32 + 1
            }
        }));
        expected.extend([2, 0, 1].map(|lane| three[lane] >> 3));
        let negative = three.iter().filter(|&&lane| lane < 0).count();
        expected
            .push(i32::from(negative > 0) + 2 * i32::from(negative == 3) + 4 * i32::from(v[0] < 0));
        v[i % 8] = 9;
        expected.extend(cast::<u64, [i32; 2]>(
            cast::<_, u64>([v[0], v[1]]).swap_bytes(),
        ));
        expected.extend([v[(i + 4) % 8], v[5]]);
        assert_eq!(got[..], expected, "{i}");
    }
}

fn indices_wrap_within_a_group(module: &Module<'_>) {
    let numbers: Vec<i32> = (0..64).map(|i| 1000 - i * i).collect();
    for divisor in [0, -7] {
        let mut out = [[0i64; 4]; 64];
        module.run(
            "edges",
            Grid::grouped(64, 64),
            [value(divisor), input(&numbers), output(&mut out)],
        );
        for (i, got) in out.into_iter().enumerate() {
            let expected = [
                numbers[i].checked_div(divisor).unwrap_or(5).into(),
                0x7fff_ffe0i32.wrapping_add(i as i32).into(),
                (20u32.wrapping_sub(i as u32) / 3).into(),
                i64::from(numbers[i.saturating_sub(3).min(50)] + numbers[(i + 250) % 64]),
            ];
            assert_eq!(got, expected, "{i}");
        }
    }
}

fn the_channels_of_a_pixel_keep_their_places(module: &Module<'_>) {
    let before: Vec<u8> = bytemuck::cast_slice(&random_words(201)).into();
    let (mut pixels, mut pairs) = (before.clone(), [[0u16; 2]; 200]);
    module.run("channels", 200, [output(&mut pixels), output(&mut pairs)]);
    for (i, &[r, g, b, a]) in before[1..].as_chunks().0.iter().enumerate() {
        assert_eq!(pixels[4 * i + 1..][..4], [b, g.wrapping_add(a), r, 255]);
        assert_eq!(pairs[i], [1000 - u16::from(g), 3 * u16::from(r)]);
    }
    assert_eq!((pixels[0], &pixels[801..]), (before[0], &before[801..]));
}

fn a_division_that_overflows_does_not_trap(module: &Module<'_>) {
    let mut values = [[1, 0], [i32::MIN, -1], [-17, 5]];
    module.run("divide", 3, [output(&mut values)]);
    assert_eq!(values[2], [-5, 5]);
}
