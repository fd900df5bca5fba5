//! Building modules, and what kernels can be given and can do.

use async_ze::ModuleOptions;
use async_ze::testing::{DriverExtension, Function};

use crate::common::*;

/// Binds a kernel for a test that gives it only arguments which it stays inside.
fn bind<A: async_ze::Args>(module: &Module, name: &str) -> Kernel<A> {
    // SAFETY: each test here launches it with fitting lengths.
    unsafe { module.kernel(name) }.unwrap()
}

#[test]
fn a_module_lists_its_kernels_and_they_their_properties() {
    let bench = Bench::new();
    assert!(
        ["nothing", "add", "eights"]
            .iter()
            .all(|name| bench.module.kernel_names().any(|other| other == *name))
    );
    let eights = bind::<(Out<u32>,)>(&bench.module, "eights");
    assert_eq!(
        (
            eights.name(),
            eights.info().parameters(),
            eights.info().required_group()
        ),
        ("eights", 1, Some([8, 1, 1]))
    );
    assert_eq!(
        (
            bench.mix.info().parameters(),
            bench.mix.info().required_group()
        ),
        (3, None)
    );

    let [x, y, z] = bench.add.suggested_group([3_000, 7]).unwrap();
    assert!(
        3_000 % x == 0
            && 7 % y == 0
            && z == 1
            && x > 1
            && x * y <= bench.add.info().max_group_items() as usize
    );
    assert_eq!(eights.suggested_group(64).unwrap(), [8, 1, 1]);
    for way in WAYS {
        let out = bench.zeros(64);
        submit!(way, bench.queue, |to| to.launch(&eights, 64, (&out,))).unwrap();
        assert_eq!(bench.read(&out), [8; 64]);
        assert_invalid(
            submit!(way, bench.queue, |to| to.launch(
                &eights,
                Grid::new(64).group(16),
                (&out,)
            )),
            &["requires [8, 1, 1]"],
        );
    }
}

#[test]
fn flags_reach_the_compiler_and_its_remarks_the_log() {
    let (device, rig) = (device(), Rig::new());
    let flags = ModuleOptions::new()
        .flags("-ze-opt-disable\n")
        .flags("-frobnicate");
    let build = |device: &Device| wait(device.module_with(spirv!("basic"), flags.clone())).unwrap();
    drop(build(&device));
    // What a compiler remarks on is its own affair. The embedded driver's names unknown flags.
    let module = build(&rig.devices()[0]);
    assert!(
        module.log().contains("-frobnicate") && !module.log().contains("-ze-opt-disable"),
        "{}",
        module.log()
    );
    assert_invalid(
        wait(device.module_with(spirv!("basic"), ModuleOptions::new().flags("a\0b"))),
        &["zero byte"],
    );
}

#[test]
fn specialisation_constants_are_set_by_id_and_checked_by_width() {
    let bench = Bench::new();
    let build = |options| wait(bench.device.module_with(spirv!("constants"), options));
    let none = ModuleOptions::new;
    for (way, options, expected) in [
        (Way::Direct, none(), [-1, -2]),
        (Way::Direct, none().constant(3, -30), [-30, -2]),
        (
            Way::Recorded,
            none().constant(7, 1_i64 << 40).constant(3, 5),
            [5, 1 << 40],
        ),
    ] {
        let (kernel, out) = (
            bind::<(Out<i64>,)>(&build(options).unwrap(), "constants"),
            bench.zeros(2),
        );
        submit!(way, bench.queue, |to| to.launch(&kernel, 1, (&out,))).unwrap();
        assert_eq!(bench.read(&out), expected);
    }
    assert_invalid(
        build(none().constant(4, 1)),
        &["no specialisation constant 4", "[3, 7]"],
    );
    assert_invalid(build(none().constant(7, 1)), &["8 bytes", "4"]);
}

fn link_and_run(bench: &Bench) {
    let compile = |spirv: &'static [u8]| {
        wait(
            bench
                .device
                .compile(spirv, ModuleOptions::new().flags("-g")),
        )
        .unwrap()
    };
    let (library, client) = (compile(spirv!("library")), compile(spirv!("client")));
    let module = wait(bench.device.link(&[&client, &library])).unwrap();
    assert_eq!(module.log(), "");
    let (squares, tally) = (
        bind::<(InOut<u32>,)>(&module, "squares"),
        module.variable::<u32>("tally").unwrap(),
    );
    for way in WAYS {
        submit!(way, bench.queue, |to| to.launch(&squares, 2, (&tally,))).unwrap();
    }
    assert_eq!(bench.read(&tally), [10_000, 160_000]);
    assert_error(
        wait(bench.device.link(&[&client])),
        ErrorKind::Build,
        &["\"square\"", "no object exports"],
    );
    assert_error(
        wait(bench.device.link(&[&library, &client, &library])),
        ErrorKind::Build,
        &["objects 0 and 2"],
    );
    assert_invalid(wait(bench.device.link(&[])), &["no objects"]);
}

#[test]
fn objects_are_linked_with_and_without_the_drivers_static_linker() {
    link_and_run(&Bench::new());
    let rig = Rig::with(|driver| driver.hide(DriverExtension::ModuleProgram));
    link_and_run(&rig.bench());
    assert_eq!(rig.calls(Function::zeModuleDynamicLink), 1);
}

#[test]
fn a_native_binary_is_loaded_again_and_a_damaged_one_refused() {
    let bench = Bench::new();
    let binary = wait(bench.module.native_binary()).unwrap();
    let load = |bytes: &[u8]| {
        // SAFETY: the bytes are the driver's own, or a part of them that it rejects.
        wait(unsafe {
            bench
                .device
                .module_from_native(bytes.to_vec(), ModuleOptions::new())
        })
    };
    let (module, x) = (load(&binary).unwrap(), bench.zeros(3));
    let add = bind::<(u32, InOut<u32>)>(&module, "add");
    WAYS.into_iter()
        .try_for_each(|way| submit!(way, bench.queue, |to| to.launch(&add, 3, (4, &x))))
        .unwrap();
    assert_eq!(bench.read(&x), [8; 3]);
    // SAFETY: nothing is bound.
    assert_invalid(unsafe { module.kernel::<(u32,)>("add") }, &["2 parameters"]);
    assert_error(
        load(&binary[..binary.len() / 2]),
        ErrorKind::Build,
        &["native binary"],
    );
    assert_error(load(&[]), ErrorKind::Build, &["empty"]);
}

#[test]
fn a_variable_is_a_buffer_that_every_launch_updates_on_any_device() {
    let rig = Rig::with(|driver| driver.devices(2));
    let (bench, devices) = (rig.bench(), rig.devices());
    let module = wait(bench.device.module(spirv!("library"))).unwrap();
    let (bump, tally) = (
        bind::<(u32,)>(&module, "bump"),
        module.variable::<u32>("tally").unwrap(),
    );
    assert_eq!(bench.read(&tally), [10, 20]);
    bench.queue.write(&tally.slice(1..).unwrap(), [50]).detach();
    for (way, device) in WAYS
        .into_iter()
        .flat_map(|way| devices.iter().map(move |device| (way, device)))
    {
        submit!(way, device.queue().unwrap(), |to| to.launch(&bump, 2, (1,))).unwrap();
    }
    assert_eq!(bench.read(&tally), [14, 54]);
    assert_invalid(module.variable::<u32>("total"), &["\"total\"", "\"tally\""]);
    assert_invalid(module.variable::<[u8; 3]>("tally"), &["8 bytes"]);
}

#[test]
fn local_memory_is_sized_at_the_launch() {
    let bench = Bench::new();
    let sums = bind::<(In<u32>, Local<u32>, Out<u32>)>(&bench.module, "group_sums");
    let (input, out) = (
        bench.holding(&(0..96).collect::<Vec<u32>>()),
        bench.zeros(3),
    );
    for way in WAYS {
        let sum = |len| {
            submit!(way, bench.queue, |to| to.launch(
                &sums,
                Grid::new(96).group(32),
                (&input, Local::new(len), &out)
            ))
        };
        assert_invalid(sum(usize::MAX), &["local memory"]);
        sum(32).unwrap();
        assert_eq!(bench.read(&out), [496, 1_520, 2_544]);
    }
}

#[test]
fn structs_are_passed_by_value_and_vectors_by_aligned_pointer() {
    #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
    #[repr(C)]
    struct Line([u16; 2], f32, u64);

    let bench = Bench::new();
    let (line, widths) = (
        bind::<(Line, Out<u64>)>(&bench.module, "line"),
        bind::<(In<f32>, Out<f32>)>(&bench.module, "widths"),
    );
    let floats = bench.holding(&[1.0, 2.0, 3.0, 4.0, 5.0]);
    for way in WAYS {
        let (points, sum) = (bench.zeros(3), bench.zeros(1));
        submit!(way, bench.queue, |to| to.launch(
            &line,
            3,
            (Line([2, 9], 2.5, 1 << 40), &points)
        ))
        .unwrap();
        submit!(way, bench.queue, |to| to.launch(
            &widths,
            1,
            (&floats, &sum)
        ))
        .unwrap();
        assert_eq!(
            (bench.read(&points), bench.read(&sum)),
            ([7, 9, 12].map(|y| y + (1 << 40)).to_vec(), vec![10.0])
        );
        let shifted = floats.slice(1..).unwrap();
        assert_invalid(
            submit!(way, bench.queue, |to| to.launch(
                &widths,
                1,
                (&shifted, &sum)
            )),
            &["alignment of 16"],
        );
    }
}

#[test]
fn sub_groups_reduce() {
    let bench = Bench::new();
    let kernel = bind::<(Out<u32>,)>(
        &wait(bench.device.module(spirv!("sub_groups"))).unwrap(),
        "sub_groups",
    );
    for way in WAYS {
        let out = bench.zeros(3 * 128);
        submit!(way, bench.queue, |to| to.launch(
            &kernel,
            Grid::new(128).group(64),
            (&out,)
        ))
        .unwrap();
        for ([size, lane, sum], id) in bench
            .read(&out.cast::<[u32; 3]>().unwrap())
            .into_iter()
            .zip(0..)
        {
            assert!(
                bench
                    .device
                    .info()
                    .compute()
                    .sub_group_sizes()
                    .contains(&size)
            );
            assert_eq!(
                (lane, sum),
                (id % size, (id - lane..id - lane + size).sum())
            );
        }
    }
}

/// Multiplies in a precision that the device has, and sees one that it lacks refused.
fn scale<T: async_ze::Pod + Send + PartialEq + std::fmt::Debug>(
    bench: &Bench,
    feature: Feature,
    spirv: &'static [u8],
    [by, x, product]: [T; 3],
) {
    let module = wait(bench.device.module(spirv));
    if !bench.device.info().supports(feature) {
        return assert_error(module, ErrorKind::Unsupported, &[&feature.to_string()]);
    }
    let scale = bind::<(T, InOut<T>)>(&module.unwrap(), "scale");
    for way in WAYS {
        let x = bench.holding(&[x; 5]);
        submit!(way, bench.queue, |to| to.launch(&scale, 5, (by, &x))).unwrap();
        assert_eq!(bench.read(&x), [product; 5]);
    }
}

#[test]
fn half_and_double_precision_work_where_the_device_has_them() {
    let without = Rig::with(|driver| driver.without_fp64());
    for bench in [Bench::new(), without.bench()] {
        // 1.5 × 3 = 4.5
        scale(
            &bench,
            Feature::Half,
            spirv!("half"),
            [0x3e00_u16, 0x4200, 0x4480],
        );
        scale(
            &bench,
            Feature::Double,
            spirv!("double"),
            [3.0, 1.0 + f64::EPSILON * 4.0, 3.0 + f64::EPSILON * 12.0],
        );
    }
}

#[test]
fn what_a_kernel_prints_is_out_when_its_queue_is_past_it() {
    let rig = Rig::new();
    let bench = rig.bench();
    let say = bind::<(i32,)>(&bench.module, "say");
    for way in WAYS {
        submit!(way, bench.queue, |to| to.launch(&say, 2, (-7,))).unwrap();
        assert_eq!(rig.take_printed(), "the number is -7\n".repeat(2));
    }
    rig.hold(0);
    bench.queue.launch(&say, 1, (1,)).detach();
    drop(say);
    let behind = bench.queue.launch(&bench.nothing, 1, ());
    rig.release(0);
    behind.wait().unwrap();
    assert_eq!(rig.take_printed(), "the number is 1\n");
}

#[test]
fn an_offset_shifts_the_ids_of_its_own_launch_only() {
    let bench = Bench::new();
    let run = |way, offset: [usize; 3]| {
        let out = bench.zeros(4);
        submit!(way, bench.queue, |to| to.launch(
            &bench.ids,
            Grid::new([2, 1, 2]).offset(offset),
            (&out,)
        ))
        .unwrap();
        let first = (offset[0] + 100 * offset[1] + 10_000 * offset[2]) as u32;
        assert_eq!(
            bench.read(&out),
            [0, 1, 10_000, 10_001].map(|id| first + id)
        );
    };
    std::thread::scope(|scope| {
        for offset in [[0; 3], [5, 0, 0], [1, 2, 3]] {
            scope.spawn(move || {
                (0..20).for_each(|round| run(WAYS[round / 2 % 2], [offset, [0; 3]][round % 2]))
            });
        }
    });

    let (shifted, plain, mut recorder) = (bench.zeros(1), bench.zeros(1), bench.device.record());
    recorder.launch(&bench.ids, Grid::new(1).offset(9), (&shifted,));
    recorder.launch(&bench.ids, 1, (&plain,));
    bench.queue.replay(&wait(recorder).unwrap()).detach();
    assert_eq!(
        (bench.read(&shifted), bench.read(&plain)),
        (vec![9], vec![0])
    );
}

#[test]
fn a_zero_offset_makes_no_call_and_needs_no_extension() {
    for rig in [
        Rig::new(),
        Rig::with(|driver| driver.hide(DriverExtension::GlobalOffset)),
    ] {
        let bench = rig.bench();
        let launch = |way, offset| {
            submit!(way, bench.queue, |to| to.launch(
                &bench.nothing,
                Grid::new(4).offset(offset),
                ()
            ))
        };
        WAYS.into_iter().try_for_each(|way| launch(way, 0)).unwrap();
        assert_eq!(rig.calls(Function::zeKernelSetGlobalOffsetExp), 0);
        if bench.device.info().supports(Feature::GlobalOffset) {
            [1, 1, 0, 0]
                .into_iter()
                .try_for_each(|offset| launch(Way::Direct, offset))
                .unwrap();
            assert_eq!(rig.calls(Function::zeKernelSetGlobalOffsetExp), 2);
        } else {
            WAYS.into_iter().for_each(|way| {
                assert_error(launch(way, 1), ErrorKind::Unsupported, &["global offsets"])
            });
        }
    }
}
