//! Kernels that are loaded at their first launch.

use std::sync::mpsc::channel;

use async_ze::testing::Function::zeModuleCreate;
use async_ze::{Args, Error, LazyKernel, LazyModule, ModuleOptions};

use crate::common::*;

type Add = (u32, InOut<u32>);

fn basic() -> LazyModule {
    LazyModule::new(spirv!("basic"), ModuleOptions::new())
}

fn named<A: Args>(module: &LazyModule, name: &str) -> LazyKernel<A> {
    // SAFETY: the tests launch these kernels on no more work-items than their buffers have elements.
    unsafe { module.unchecked_kernel(name) }
}

#[test]
fn first_launches_wait_in_the_backlog_for_one_build_on_each_device() {
    let module = basic();
    let (add, mix) = (named::<Add>(&module, "add"), named::<Mix>(&module, "mix"));
    // Each rig checks as it is dropped that the kernels have kept nothing of its device.
    for rig in [Rig::new(), Rig::new()] {
        let device = rig.devices().remove(0);
        let (first, second) = (device.queue().unwrap(), device.queue().unwrap());
        let [x, y] = [(); 2].map(|()| wait(device.alloc::<u32>(2)).unwrap());
        let paused = rig.pause_next(zeModuleCreate);
        let mut launch = first.launch(&add, 2, (5, &x));
        second.launch(&mix, 2, (1, &x, &y)).detach();
        paused.wait();
        assert!(is_pending(&mut launch));
        drop(paused);
        assert_eq!(first.read(&y).wait().unwrap(), [6, 6]);
        first.launch(&add, 1, (1, &y)).detach();
        assert_eq!(first.read(&y).wait().unwrap(), [7, 6]);
        assert_eq!(rig.calls(zeModuleCreate), 1);
    }
}

#[test]
fn a_recording_loads_its_kernels_and_their_steps_can_be_updated() {
    let bench = Bench::new();
    let (x, mut recorder) = (bench.zeros(2), bench.device.record());
    let add = named::<Add>(&basic(), "add").only_if(|launch| launch.value::<u32>(0) < 10);
    let step = recorder.launch(&add, 2, (1, &x));
    let recorded = wait(recorder).unwrap();
    bench.queue.replay(&recorded.with(&step, (3, &x))).detach();
    let refused = bench.queue.replay(&recorded.with(&step, (10, &x)));
    assert_invalid(refused.wait(), &["`only_if` refuses"]);
    assert_eq!(bench.read(&x), [3, 3]);
}

#[test]
fn only_if_holds_before_and_after_the_load() {
    let bench = Bench::new();
    let x = bench.zeros(2);
    let add = named::<Add>(&basic(), "add").only_if(|launch| launch.end() <= launch.len(1));
    for _ in 0..2 {
        let refused = bench.queue.launch(&add, 3, (1, &x)).wait();
        assert_invalid(refused, &[r#"launch of "add": `only_if` refuses"#]);
        bench.queue.launch(&add, 2, (1, &x)).wait().unwrap();
    }
    let loaded = wait(add.only_if(|launch| launch.end() > 1).load(&bench.device)).unwrap();
    assert_eq!(loaded.info().parameters(), 2);
    for grid in [1, 3] {
        assert_invalid(bench.queue.launch(&loaded, grid, (1, &x)).wait(), &[]);
    }
    assert_eq!(bench.read(&x), [2, 2]);
}

#[test]
fn a_load_that_fails_is_the_failure_of_the_launch_and_changes_nothing() {
    let bench = Bench::new();
    let x = bench.holding(&[7]);
    let of = |spirv: &'static [u8]| LazyModule::new(spirv, ModuleOptions::new());
    let failing = || Err(Error::new(ErrorKind::Build, "no such type"));
    for (module, name, kind, text) in [
        (basic(), "absent", ErrorKind::InvalidArgument, "no kernel"),
        (basic(), "a\0", ErrorKind::InvalidArgument, "no kernel"),
        (basic(), "mix", ErrorKind::InvalidArgument, "3 parameters"),
        (of(b"junk"), "add", ErrorKind::Build, "reading a module"),
        (
            of(spirv!("variables")),
            "add",
            ErrorKind::Unsupported,
            "variable",
        ),
        (
            LazyModule::generated(failing),
            "add",
            ErrorKind::Build,
            "no such type",
        ),
        (
            LazyModule::generated(|| panic!("oh")),
            "add",
            ErrorKind::Panicked,
            "oh",
        ),
    ] {
        let kernel = named::<Add>(&module, name);
        for way in WAYS {
            let launched = submit!(way, bench.queue, |to| to.launch(&kernel, 1, (1, &x)));
            assert_error(launched, kind, &["launch of", text]);
        }
        let group = bench.queue.group("both", |steps| {
            steps.fill(&x, 0);
            steps.launch(&kernel, 1, (1, &x));
            Ok(())
        });
        assert_error(group.wait(), kind, &["step 1", text]);
        assert_error(wait(kernel.load(&bench.device)), kind, &[text]);
        assert_eq!(bench.read(&x), [7]);
    }
    bench.queue.finish().wait().unwrap();
}

#[test]
fn a_launch_with_an_empty_type_marks_its_outputs() {
    let bench = Bench::new();
    let (kernel, x) = (
        named::<((), InOut<u32>)>(&basic(), "add"),
        bench.holding(&[7]),
    );
    bench.queue.launch(&kernel, 1, ((), &x)).detach();
    let read = bench.queue.read(&x).wait();
    assert_error(read, ErrorKind::InvalidArgument, &["parameter 0 is not"]);
}

#[test]
fn what_only_the_module_knows_is_checked_at_the_first_launch_too() {
    let bench = Bench::new();
    let (x, out) = (bench.zeros::<f32>(5), bench.zeros::<f32>(1));
    let widths = named::<(In<f32>, Out<f32>)>(&basic(), "widths");
    let launched = (bench.queue).launch(&widths, 1, (&x.slice(1..).unwrap(), &out));
    assert_invalid(launched.wait(), &["alignment of 16"]);
    let eights = named::<(Out<u32>,)>(&basic(), "eights");
    let launched = (bench.queue).launch(&eights, Grid::new(4).group(4), (&bench.zeros(4),));
    assert_invalid(launched.wait(), &["requires [8, 1, 1]"]);
}

#[test]
fn a_generator_runs_once_off_the_callers_thread_and_outlives_a_cancelled_load() {
    let bench = Bench::new();
    let ((started, has_started), (go_on, may_go_on)) = (channel(), channel());
    let module = LazyModule::generated(move || {
        started.send(()).unwrap();
        may_go_on.recv().unwrap();
        Ok((spirv!("basic").to_vec(), ModuleOptions::new()))
    });
    let (add, x) = (named::<Add>(&module, "add"), bench.zeros(1));
    let load = add.load(&bench.device);
    has_started.recv().unwrap();
    drop(load);
    bench.queue.launch(&add, 1, (4, &x)).detach();
    go_on.send(()).unwrap();
    assert_eq!(bench.read(&x), [4]);
}
