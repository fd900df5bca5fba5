//! Each promise, on the kernels of `faults.cl`. The harness surrounds every buffer with guard bytes.

use level_zero_sys::*;

use crate::device::{Argument, Device, Engine, Grid, Module, input, output, value};

const PROMISES: [fn(&Module<'_>); 13] = [
    a_refused_load_gives_zero_and_a_refused_store_does_nothing,
    every_sort_of_memory_has_its_bounds,
    every_way_to_touch_memory_is_checked,
    a_pointer_keeps_the_bounds_of_its_object,
    an_input_is_never_written,
    an_unused_buffer_may_be_empty,
    a_trap_ends_its_group,
    an_image_has_its_bounds,
    a_loop_ends_after_a_fault,
    nobody_is_left_at_a_barrier,
    unwritten_memory_is_zero,
    no_operation_is_undefined,
    a_check_before_a_loop_covers_both_ends,
];

fn all_hold(engine: Engine) {
    let device = Device::open(engine);
    let module = device.build_checked(include_bytes!("faults.spv")).unwrap();
    for settles in [true, false] {
        module.settles.set(settles);
        PROMISES.iter().for_each(|promise| promise(&module));
    }
}

#[test]
fn every_promise_holds_on_the_cpu() {
    all_hold(Engine::Cpu);
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn every_promise_holds_on_cuda() {
    all_hold(Engine::Cuda);
}

/// What a launch says, without the work-item and the line. It is empty if nothing went wrong.
fn fault<'a>(
    module: &Module<'_>,
    name: &str,
    grid: impl Into<Grid>,
    arguments: impl IntoIterator<Item = Argument<'a>>,
) -> String {
    let text = module
        .try_run(name, grid, arguments)
        .fault
        .unwrap_or_default();
    let deed = text.splitn(3, ' ').nth(2).unwrap_or_default();
    deed.split(" (faults.cl:").next().unwrap().into()
}

fn a_refused_load_gives_zero_and_a_refused_store_does_nothing(module: &Module<'_>) {
    let mut out = [9; 3];
    let outcome = module.try_run(
        "gather",
        3,
        [input(&[10, 20]), input(&[1, 2, 0]), output(&mut out)],
    );
    assert_eq!(
        outcome.fault.unwrap(),
        "work-item 1 reads in[2], and in has 2 elements (faults.cl:7)"
    );
    assert_eq!(out, [21, 1, 11]);
    for index in [-1, 3, i32::MIN, i32::MAX] {
        let mut out = [0; 3];
        let text = fault(module, "scatter", 2, [input(&[index, 2]), output(&mut out)]);
        assert_eq!(text, format!("writes out[{index}], and out has 3 elements"));
        assert_eq!(out, [0, 0, 7]);
    }
}

fn every_sort_of_memory_has_its_bounds(module: &Module<'_>) {
    let reads = [
        ("table", 3),
        ("fixed", 2),
        ("shared", 4),
        ("own", 5),
        ("spare", 6),
    ];
    let writes = [("counts", 2), ("shared", 4), ("own", 5), ("spare", 6)];
    let cases =
        (reads.map(|case| ("reads", case)).into_iter()).chain(writes.map(|case| ("writes", case)));
    for (which, (verb, (name, length))) in (0..).zip(cases) {
        let run = |index: i64| {
            let mut out = [0];
            fault(
                module,
                "spaces",
                1,
                [
                    value(which),
                    value(index),
                    input(&[1, 2]),
                    Argument::Local(24),
                    output(&mut out),
                ],
            )
        };
        assert_eq!([run(0), run(length - 1)], ["", ""], "{name}");
        for index in [length, -1, 1 << 32, 1 << 60] {
            assert_eq!(
                run(index),
                format!("{verb} {name}[{index}], and {name} has {length} elements")
            );
        }
    }
}

fn every_way_to_touch_memory_is_checked(module: &Module<'_>) {
    // The last start that is right in a buffer of eight, a wrong one, and what that does.
    let cases = [
        (5, 6, "reads data[6..9], and data has 8"),
        (4, 5, "writes data[5..9], and data has 8"),
        (
            4,
            2,
            "reads data[2..6], and its address is not a multiple of 16",
        ),
        (5, 6, "reads data[8], and data has 8"),
        (7, 8, "writes data[8], and"),
        (7, 8, "writes data[8], and"),
        (7, 8, "writes data[8], and"),
        (7, 8, "writes data[8], and"),
        (6, 7, "reads data[7..9], and"),
        (7, 8, "writes data[8], and"),
        (4, 5, "reads data[8], and"),
        (8, 9, "reads data[8], and"),
        (
            28,
            2,
            "reads data[0..2], and its address is not a multiple of 4",
        ),
    ];
    for (which, (right, wrong, expected)) in (0..).zip(cases) {
        let run = |start: i32| {
            let (mut data, mut out) = ([3; 8], [0]);
            (
                fault(
                    module,
                    "ways",
                    1,
                    [
                        value(which),
                        value(start),
                        output(&mut data),
                        output(&mut out),
                    ],
                ),
                data,
            )
        };
        assert_eq!(run(right).0, "", "way {which}");
        let (text, data) = run(wrong);
        assert!(text.starts_with(expected), "way {which}: {text}");
        assert_eq!(data, [3; 8], "way {which}");
    }
    let (numbers, mut out) = (Vec::from_iter(0..16u32), [0u32; 8]);
    module.run(
        "block",
        Grid::grouped(8, 8),
        [input(&numbers), output(&mut out)],
    );
    assert_eq!(out, numbers[8..]);
    let text = fault(
        module,
        "block",
        Grid::grouped(8, 8),
        [input(&numbers[..15]), output(&mut out)],
    );
    assert_eq!(text, "reads in[15], and in has 15 elements");
}

fn a_pointer_keeps_the_bounds_of_its_object(module: &Module<'_>) {
    let run = |which: i32, index: i32| {
        let mut out = [0];
        (
            fault(
                module,
                "follow",
                1,
                [
                    value(which),
                    value(index),
                    input(&[1]),
                    input(&[2, 3, 4, 8]),
                    output(&mut out),
                ],
            ),
            out[0],
        )
    };
    for (which, (name, length, last)) in
        (0..).zip([("a", 1, 1), ("b", 4, 8), ("shared", 2, 0), ("own", 3, 7)])
    {
        assert_eq!(run(which, length - 1), (String::new(), last));
        assert!(run(which, length).0.starts_with(&format!(
            "reads {name}[{length}], and {name} has {length} element"
        )));
    }
    assert_eq!(run(4, 0).0, "reads through a null pointer");
    assert!(run(5, 0).0.starts_with("reads all[4], and all has 4"));
    let (mut a, mut b) = ([0], [0]);
    assert!(fault(module, "jump", 1, [output(&mut a), output(&mut b)]).starts_with("writes a["));
    assert_eq!([a, b], [[0]; 2]);
}

fn an_input_is_never_written(module: &Module<'_>) {
    assert_eq!(fault(module, "overwrite", 1, [value(0), input(&[5])]), "");
    assert_eq!(
        fault(module, "overwrite", 1, [value(1), input(&[5])]),
        "writes in[0], and in is read-only"
    );
    let mut data = [5];
    module.run("overwrite", 1, [value(1), output(&mut data)]);
    assert_eq!(data, [1]);
}

fn an_unused_buffer_may_be_empty(module: &Module<'_>) {
    let mut out = [0; 2];
    let outcome = module.try_run(
        "optional",
        2,
        [value(0), input::<i32>(&[]), output(&mut out)],
    );
    assert_eq!(
        (outcome.could_fault, outcome.fault, out),
        (!module.settles.get(), None, [1; 2])
    );
    let text = fault(
        module,
        "optional",
        1,
        [value(1), input::<i32>(&[]), output(&mut out)],
    );
    assert_eq!(text, "reads bias[0], and bias has 0 elements");
}

fn a_trap_ends_its_group(module: &Module<'_>) {
    let mut out = [0; 8];
    let outcome = module.try_run(
        "asserts",
        Grid::grouped(8, 4),
        [input(&[1, 2, 3, 4, 5, -6, 7, 8]), output(&mut out)],
    );
    assert_eq!(outcome.fault.unwrap(), "work-item 5 traps (faults.cl:91)");
    assert_eq!(out, [4, 3, 2, 1, 0, 0, 0, 0]);
}

fn an_image_has_its_bounds(module: &Module<'_>) {
    let mut description = ze_image_desc_t {
        r#type: ZE_IMAGE_TYPE_2D,
        flags: ZE_IMAGE_FLAG_KERNEL_WRITE,
        width: 3,
        height: 2,
        depth: 1,
        ..Default::default()
    };
    (description.format.layout, description.format.r#type) =
        (ZE_IMAGE_FORMAT_LAYOUT_32, ZE_IMAGE_FORMAT_TYPE_SINT);
    let run = |x: i32, y: i32| {
        let (mut from, mut to, mut out) = ([0; 24], [0; 24], [0]);
        let images = [&mut from, &mut to].map(|texels| Argument::Image(description, texels));
        fault(
            module,
            "texels",
            1,
            [value(x), value(y)]
                .into_iter()
                .chain(images)
                .chain([output(&mut out)]),
        )
    };
    assert_eq!(run(2, 1), "");
    assert_eq!(run(3, 1), "reads from at (3, 0), and from has 3 × 2 pixels");
    assert_eq!(run(2, -1), "writes to at (0, -1), and to has 3 × 2 pixels");
}

fn a_loop_ends_after_a_fault(module: &Module<'_>) {
    let (grid, mut out) = (Grid::grouped(128, 64), [0; 128]);
    let long = [vec![0; 50_000], vec![-1]].concat();
    module.run("search", grid, [input(&long), output(&mut out)]);
    assert_eq!(out, [50_000; 128]);
    assert_eq!(
        fault(module, "search", grid, [input(&[1, 2]), output(&mut out)]),
        "reads in[2], and in has 2 elements"
    );
    assert_eq!(
        fault(module, "count_down", 1, [output(&mut out)]),
        "writes out[-1], and out has 128 elements"
    );
    for (index, expected) in [(0, ""), (1, "reads steps[1], and steps has 1 element")] {
        assert_eq!(
            fault(
                module,
                "shared_step",
                grid,
                [input(&[50]), value(index), output(&mut out)]
            ),
            expected
        );
    }
    for start in 0..2 {
        assert!(
            fault(
                module,
                "tangled",
                1,
                [value(start), input(&[0; 4]), output(&mut out)]
            )
            .starts_with("reads in[")
        );
    }
}

fn nobody_is_left_at_a_barrier(module: &Module<'_>) {
    let (grid, mut out) = (Grid::grouped(64, 64), [0; 64]);
    module.run("rounds", grid, [input(&[3; 64]), output(&mut out)]);
    assert_eq!(out, [3 * 32; 64]);
    assert_eq!(
        fault(module, "rounds", grid, [input(&[3; 63]), output(&mut out)]),
        "reads counts[63], and counts has 63 elements"
    );
    module.run(
        "together",
        grid,
        [input(&[vec![0; 3000], vec![1]].concat()), output(&mut out)],
    );
    assert_eq!(out, [3001; 64]);
    assert_eq!(
        fault(module, "together", grid, [input(&[0; 2]), output(&mut out)]),
        "reads in[2], and in has 2 elements"
    );
    assert_eq!(
        fault(module, "early_return", grid, [value(64), output(&mut out)]),
        ""
    );
    let text = fault(module, "early_return", grid, [value(63), output(&mut out)]);
    assert_eq!(
        text,
        "does not reach a barrier that others of its group wait at"
    );
}

fn unwritten_memory_is_zero(module: &Module<'_>) {
    for (fills, expected) in [(1, -3), (0, 0)] {
        let mut out = [9];
        module.run(
            "unwritten",
            1,
            [
                value(fills),
                value(199),
                Argument::Local(7),
                output(&mut out),
            ],
        );
        assert_eq!(out, [expected]);
    }
}

fn no_operation_is_undefined(module: &Module<'_>) {
    let mut out = [9; 8];
    module.run(
        "undefined",
        1,
        [value(0), value(i32::MIN), value(1e30f32), output(&mut out)],
    );
    assert_eq!(out, [7, 0, i32::MIN, 0, i32::MAX, 0, 10, 0]);
}

fn a_check_before_a_loop_covers_both_ends(module: &Module<'_>) {
    let run = |starts: [u32; 3]| {
        let mut out = [0; 2];
        (
            fault(
                module,
                "rows",
                2,
                [input(&starts), input(&[1, 2, 4, 8]), output(&mut out)],
            ),
            out,
        )
    };
    assert_eq!(run([0, 1, 4]), (String::new(), [1, 14]));
    assert_eq!(run([9, 9, 0]), (String::new(), [0, 0]));
    assert_eq!(
        run([0, 1, 5]),
        ("reads in[4], and in has 4 elements".into(), [1, 14])
    );
    assert_eq!(
        run([0, 1, u32::MAX]).0,
        "reads in[4], and in has 4 elements"
    );
}
