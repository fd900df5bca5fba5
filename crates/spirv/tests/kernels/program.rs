//! What belongs to a whole program: specialisation, variables, linking and `printf`.

use crate::device::{Grid, Module, output, value};

on_both_engines!(
    builds!("program.spv", "../clang22/program.spv"),
    [
        constants_are_specialised_or_keep_their_defaults,
        variables_last_from_launch_to_launch,
        a_function_of_another_module_may_wait_at_a_barrier,
        printf_formats_as_c_does,
        printf_keeps_more_than_its_buffer_holds,
    ]
);

fn constants_are_specialised_or_keep_their_defaults(module: &Module<'_>) {
    let run = |module: &Module<'_>| {
        let mut out = [0i64; 2];
        module.run("specialised", 1, [output(&mut out)]);
        out
    };
    assert_eq!(run(module), [20, 1]);
    let build = |constants: &[(u32, u64)]| module.device.build(BUILDS[0].1, constants).unwrap();
    assert_eq!(run(&build(&[(1, 3), (7, 1 << 40)])), [3 << 40, 1]);
    assert_eq!(run(&build(&[(3, 1.5f32.to_bits().into())])), [20, 6]);
}

fn variables_last_from_launch_to_launch(module: &Module<'_>) {
    if let Some(reason) = module.refusal("remember") {
        assert!(
            reason.contains("in the module's variable cursor"),
            "{reason}"
        );
        return assert_eq!(module.variable::<[i16; 4]>("cells"), [1, 2, 3, 0]);
    }
    for next in [10i16, 20] {
        module.run("remember", 1, [value(next)]);
    }
    assert_eq!(module.variable::<u32>("launches"), 7);
    assert_eq!(module.variable::<[i16; 4]>("cells"), [11, 22, 3, 0]);
}

fn a_function_of_another_module_may_wait_at_a_barrier(module: &Module<'_>) {
    let caller = module
        .device
        .build(include_bytes!("caller.spv"), &[])
        .unwrap();
    let library = module
        .device
        .build(include_bytes!("library.spv"), &[])
        .unwrap();
    Module::link(&[&caller, &library]);
    let mut values = [1, 2, 3, 4, 5, 6, 7, 8];
    caller.run("call", Grid::grouped(8, 4), [output(&mut values)]);
    assert_eq!(values, [41, 31, 21, 11, 81, 71, 61, 51]);
}

fn printf_formats_as_c_does(module: &Module<'_>) {
    module.run("print", 1, [value(42), value(1.5f32)]);
    let expected = "-42|   42|2a  |+042|052|z|46179488366592|-14|%\n\
        1.500000|1.50e+00|1.5e+06|  -1.500|0x1.8p+0|\"*/ text|abc\n\
        42,2,3,-4|1.5,2.0\n";
    assert_eq!(module.device.driver.take_printed(), expected);
}

fn printf_keeps_more_than_its_buffer_holds(module: &Module<'_>) {
    let mut results = vec![1i32; 100_000];
    module.run("print_ids", results.len(), [output(&mut results)]);
    let text = module.device.driver.take_printed();
    let mut printed: Vec<usize> = text.lines().map(|line| line.parse().unwrap()).collect();
    printed.sort_unstable();
    assert_eq!(printed.len(), results.len());
    assert!(printed.into_iter().eq(0..results.len()));
    assert!(results.iter().all(|&result| result == 0));
}
