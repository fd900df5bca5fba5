//! The optimisations: each one happens, and changes no result.

use async_ze_spirv::translate::{Dialect, Program, translate};
use half::f16;

use crate::device::{Grid, Module, input, output, value};
use crate::random_words;

on_both_engines!(
    builds!("passes.spv"),
    [
        threaded_jumps_arrive_where_the_source_says,
        unrolled_loops_keep_their_results,
        converted_branches_select_the_side_that_was_taken,
        loads_stay_behind_their_conditions,
        a_load_is_repeated_once_memory_may_have_changed,
        hoisted_values_follow_the_outer_loop,
        constants_stay_in_an_index_that_wraps,
        packed_lanes_keep_their_places,
        packs_of_16_keep_their_places,
        a_lone_work_items_packs_round_once,
    ]
);

const ITEMS: usize = 256;

fn threaded_jumps_arrive_where_the_source_says(module: &Module<'_>) {
    let (words, mut out) = (random_words(ITEMS), [0u32; ITEMS]);
    module.run("thread", ITEMS, [input(&words), output(&mut out)]);
    let expected = |&word: &u32| {
        let mut sum = 0u32;
        for bits in (0..word % 7)
            .map(|a| word >> a)
            .filter(|bits| bits % 5 != 0)
        {
            let others = words[..100].iter().take_while(|&&x| x % 9 != bits % 9);
            for mixed in others.map(|x| x ^ bits).take_while(|mixed| mixed % 7 != 0) {
                if mixed % 61 == 0 {
                    return !sum;
                }
                sum = sum.wrapping_add(mixed);
            }
            if bits % 11 == 0 {
                break;
            }
            sum = sum.wrapping_mul(3);
        }
        sum
    };
    assert_eq!(out[..], words.iter().map(expected).collect::<Vec<_>>());
}

fn unrolled_loops_keep_their_results(module: &Module<'_>) {
    let (words, mut out) = (random_words(ITEMS), [[0u32; 4]; ITEMS]);
    module.run("unroll", ITEMS, [input(&words), output(&mut out)]);
    fn triangle(x: u32, a: u32, b: u32) -> u32 {
        match b == 0 || b == a {
            true => x.wrapping_add(a),
            false => triangle(x, a - 1, b - 1).wrapping_add(triangle(x, a - 1, b)),
        }
    }
    for (&x, got) in words.iter().zip(out) {
        let first = (0..8).find(|k| (x >> (4 * k)) % 4 == 0).unwrap_or(8);
        let step = |sum: u32, counter: u32| sum.wrapping_mul(31).wrapping_add(x ^ counter);
        let sum = [250, 252, 254, 0, 2].into_iter().fold(0, step);
        let last = sum.wrapping_add(x % 40 + x % 13 + x % 4);
        assert_eq!(got, [triangle(x, 5, 2), first, sum, last]);
    }
    for name in ["unroll_requested", "unroll_forbidden"] {
        let mut rotated = random_words(100);
        module.run(name, 1, [output(&mut rotated)]);
        rotated.rotate_right(1);
        assert_eq!(rotated, random_words(100));
    }
}

fn converted_branches_select_the_side_that_was_taken(module: &Module<'_>) {
    let numbers: Vec<i32> = random_words(ITEMS).iter().map(|&x| x as i32 >> 8).collect();
    let mut out = [0i32; ITEMS];
    module.run("if_convert", ITEMS, [input(&numbers), output(&mut out)]);
    for (i, got) in out.into_iter().enumerate() {
        let (x, other) = (numbers[i], numbers[i ^ 1]);
        let (x, y) = match x {
            ..-1000 => (if x & 1 == 1 { -x } else { x / 4 }, 2),
            _ if x % 3 == 0 => (x, x + 7),
            _ => (x, 1),
        };
        let (x, y) = (x - other, if x & 8 != 0 { y + other } else { y });
        assert_eq!(got, x ^ (5 * if x & 3 == 2 { y ^ 64 } else { y }));
    }
}

fn loads_stay_behind_their_conditions(module: &Module<'_>) {
    if let Some(reason) = module.refusal("guarded") {
        return assert!(
            reason.ends_with("it makes a pointer from an integer"),
            "{reason}"
        );
    }
    let (words, mut out) = (random_words(ITEMS), [0u32; ITEMS]);
    let arguments = [value(8u64), value(0u32), input(&words), output(&mut out)];
    module.run("guarded", ITEMS, arguments);
    assert_eq!(out[..], words);
}

fn a_load_is_repeated_once_memory_may_have_changed(module: &Module<'_>) {
    let mut x: Vec<u32> = (0..ITEMS as u32).map(|i| i * i).collect();
    let grid = Grid::grouped(ITEMS, 64);
    module.run("reload", grid, [value(0u32), output(&mut x)]);
    let first = |i: u32| i * i + 1;
    let second = |i: u32| first(i) + if i % 64 < 32 { 10 } else { 0 };
    for (i, got) in (0..).zip(x) {
        assert_eq!(got, first(i) + 3 * second(i) + 5 * second(i ^ 63) + 5);
    }

    let (words, mut out) = (random_words(ITEMS), [0u32; ITEMS]);
    module.run("repeat", ITEMS, [input(&words), output(&mut out)]);
    for (product, got) in words.iter().map(|x| x.wrapping_mul(words[0])).zip(out) {
        assert_eq!(got, product.wrapping_add(product >> 7));
    }
}

fn hoisted_values_follow_the_outer_loop(module: &Module<'_>) {
    let (words, mut out) = (random_words(ITEMS), [0u32; ITEMS]);
    module.run(
        "hoist",
        ITEMS,
        [value(3u32), input(&words), output(&mut out)],
    );
    for (x, got) in words.into_iter().zip(out) {
        let terms = (0..9).map(|k| (x.count_ones() * (k / 3)) ^ (k % 3));
        assert_eq!(got, terms.fold(0, |sum, term| sum * 3 + term));
    }
}

fn constants_stay_in_an_index_that_wraps(module: &Module<'_>) {
    let (words, mut out) = (random_words(1024), [[0u32; 5]; ITEMS]);
    let arguments = [value(-2i32), input(&words), output(&mut out)];
    module.run("addresses", Grid::grouped(ITEMS, 64), arguments);
    for (i, got) in out.into_iter().enumerate() {
        let lane = i % 64;
        let indices = [
            2 * i + 14,
            3 * lane + 23,
            lane,
            (4 * lane + 200) % 256,
            lane,
        ];
        assert_eq!(got, indices.map(|index| words[index]));
    }
}

fn packed_lanes_keep_their_places(module: &Module<'_>) {
    const ROWS: usize = 9;
    const FOURS: usize = 21;
    let numbers = random_words(8 * ROWS * FOURS).into_iter();
    let numbers: Vec<f32> = numbers.map(|word| (word % 64) as f32 / 2.0 - 9.0).collect();
    let (xs, ys) = numbers.split_at(numbers.len() / 2);
    let halves: Vec<f16> = xs.iter().copied().map(f16::from_f32).collect();
    let mut out = [[[0f32; 4]; 2]; ROWS];
    let arguments = [
        value(FOURS as u32),
        value(3f32),
        input(&halves),
        input(ys),
        output(&mut out),
    ];
    module.run("pack", ROWS, arguments);
    for (row, got) in out.into_iter().enumerate() {
        let (mut sums, mut last) = ([1.0; 4], [0.0; 4]);
        for four in row * FOURS..(row + 1) * FOURS {
            for lane in 0..4 {
                let (x, y) = (xs[4 * four + lane], ys[4 * four + lane]);
                sums[lane] += x * 3.0 + (x - y) * y;
                last[lane] -= y;
            }
            last.rotate_left(1);
        }
        assert_eq!(got, [sums, last]);
    }
}

fn packs_of_16_keep_their_places(module: &Module<'_>) {
    const ROWS: usize = 9;
    const COUNT: usize = 5;
    let numbers = random_words(16 * ROWS * COUNT).into_iter();
    let numbers: Vec<f32> = numbers.map(|word| (word % 64) as f32).collect();
    let (mut wide, mut narrow) = ([[0f32; 16]; ROWS], [[0f32; 8]; ROWS]);
    let arguments = [
        value(COUNT as u32),
        input(&numbers),
        output(&mut wide),
        output(&mut narrow),
    ];
    module.run("pack_wide", ROWS, arguments);
    let (mut squares, mut sums) = ([[0.0; 16]; ROWS], [[0.0; 8]; ROWS]);
    for (at, x) in numbers.into_iter().enumerate() {
        squares[at / (16 * COUNT)][at % 16] += x * x;
        sums[at / (16 * COUNT)][at % 8] += x;
    }
    assert_eq!((wide, narrow), (squares, sums));
}

fn a_lone_work_items_packs_round_once(module: &Module<'_>) {
    const ROWS: usize = 3;
    const COUNT: usize = 7;
    let numbers = random_words(16 * (ROWS + 1) * COUNT).into_iter();
    let numbers: Vec<f32> = numbers.map(|word| word as i32 as f32 / 1e9).collect();
    let (x, rows) = numbers.split_at(16 * COUNT);
    let rows: Vec<f16> = rows.iter().copied().map(f16::from_f32).collect();
    let mut out = [[0f32; 16]; ROWS];
    let arguments = [
        value(COUNT as u32),
        input(&rows),
        input(x),
        output(&mut out),
    ];
    module.run("pack_alone", Grid::grouped(ROWS, 1), arguments);
    let mut expected = [[1.0; 16]; ROWS];
    for (at, half) in rows.into_iter().enumerate() {
        let sum = &mut expected[at / x.len()][at % 16];
        *sum = half.to_f32().mul_add(x[at % x.len()], *sum);
    }
    assert_eq!(out, expected);
}

#[test]
fn a_work_items_own_loop_gets_vectors() {
    let module = async_ze_spirv::Module::parse(BUILDS[0].1).unwrap();
    let program = translate(&[(&module).into()], Dialect::C).unwrap();
    for statement in ["w; ZE_FROM_HALVES(", "w; ZE_MADS(", "w; __builtin_memcpy("] {
        assert!(program.source().contains(statement), "{statement}");
    }
    assert!(program.source().contains("MADS(fma, w"), "a lone work-item");
    #[cfg(target_arch = "x86_64")]
    for statement in ["w; ZE_WIDE_MADS(mad", "w; ZE_WIDE_FROM_HALVES("] {
        let is_wide = is_x86_feature_detected!("avx512f");
        assert_eq!(program.source().contains(statement), is_wide, "{statement}");
    }
    assert!(
        program.source().contains("f32x8 w; w = "),
        "the sum of 8 keeps its packs"
    );
}

/// CUDA's source has the blocks as the passes left them.
fn program() -> Program {
    let module = async_ze_spirv::Module::parse(BUILDS[0].1).unwrap();
    translate(&[(&module).into()], Dialect::Cuda).unwrap()
}

#[test]
fn a_plain_launch_takes_only_as_much_of_the_header_as_it_reads() {
    let headers = |spirv: &[u8], name: &str| {
        let module = async_ze_spirv::Module::parse(spirv).unwrap();
        let program = translate(&[(&module).into()], Dialect::Cuda).unwrap();
        let entry = program.entry(name).unwrap();
        [&entry.plain_symbol(), entry.symbol()].map(|symbol| {
            let (_, rest) = program.source().split_once(&format!(" {symbol}(")).unwrap();
            let (before, _) = rest.split_once("> header)").unwrap();
            before.rsplit('<').next().unwrap().parse::<usize>().unwrap()
        })
    };
    assert_eq!(headers(BUILDS[0].1, "thread"), [8, 80]);
    assert_eq!(
        headers(builds!("runs.spv")[0].1, "fused"),
        [8, 80],
        "it reads the grid's size"
    );
    // This one reads the number of dimensions, which is near the end.
    assert_eq!(headers(builds!("language.spv")[0].1, "positions"), [80, 80]);
}

/// The statements of a kernel, from its first block on.
fn code(name: &str) -> String {
    let program = program();
    let symbol = program.entry(name).unwrap().symbol();
    let (_, body) = program
        .source()
        .split_once(&format!("{symbol}_body("))
        .unwrap();
    body[body.find("b0:;").unwrap()..body.find("extern").unwrap()].into()
}

#[test]
fn no_branch_is_left_on_where_to_go_after_a_scope() {
    let code = code("thread");
    assert!(!code.contains("switch"), "{code}");
    assert_eq!(code.matches("if (").count(), 7, "{code}");
}

#[test]
fn unrolling_turns_private_arrays_into_values() {
    let program = program();
    let bytes = |name| program.entry(name).unwrap().private_bytes();
    assert_eq!(
        ["unroll", "unroll_requested", "unroll_forbidden"].map(bytes),
        [0, 0, 400]
    );
}

#[test]
fn cheap_branches_become_selections() {
    let code = code("if_convert");
    assert!(!code.contains("goto"), "{code}");
}

#[test]
fn what_is_written_twice_is_computed_once() {
    let code = code("repeat");
    assert_eq!(code.matches("= *(u32*)").count(), 2, "{code}");
    assert_eq!(code.matches(" * v").count(), 1, "{code}");
}

#[test]
fn an_invariant_is_computed_before_both_loops() {
    let code = code("hoist");
    assert!(
        code.find("popcount").unwrap() < code.find("goto").unwrap(),
        "{code}"
    );
}

#[test]
fn the_constant_part_of_an_address_comes_last() {
    let code = code("addresses");
    for elements in [14, 23] {
        assert!(
            code.contains(&format!("(s64){}ull", 4 * elements)),
            "{code}"
        );
    }
}

#[test]
fn a_work_item_that_is_alone_in_its_group_prefetches_on_the_cpu() {
    let module = async_ze_spirv::Module::parse(BUILDS[0].1).unwrap();
    let has_prefetch = |dialect| {
        translate(&[(&module).into()], dialect)
            .unwrap()
            .source()
            .matches("ze_prefetch_ptr(")
            .count()
            > 1
    };
    assert_eq!([Dialect::C, Dialect::Cuda].map(has_prefetch), [true, false]);
}
