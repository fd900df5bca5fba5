//! The parameters of recordings, and several updates as one.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use async_ze::testing::Function;
use async_ze::{Commands, Parameter, Recorder};

use crate::common::*;
use crate::updates::on_every_driver;

#[test]
fn a_parameter_feeds_its_steps_in_nested_recordings_too() {
    on_every_driver(|bench| {
        let (x, y, z) = (bench.zeros(2), bench.zeros(2), bench.zeros(2));
        let (k, target) = (Parameter::scalar(1), Parameter::buffer(&x));
        let mut inner = bench.device.record();
        inner.launch_with(&bench.add, 2, (&k, &target));
        inner.launch_with(&bench.add, 1, (&k, &target.slice(1..).unwrap()));
        let (inner, mut outer) = (wait(inner).unwrap(), bench.device.record());
        outer.fill(&target, 100);
        outer.replay(&inner);
        outer.replay(&inner);
        outer.copy(&target, &z);
        let outer = wait(outer).unwrap();

        let both = outer.update().set(&k, 3).set(&target, &y).finish();
        for (version, written, expected) in [
            (&outer, &x, [102, 104]),
            (&both, &y, [106, 112]),
            (&outer.set(&k, 2), &x, [104, 108]),
            (&both.set(&k, 0), &y, [100, 100]),
        ] {
            bench.queue.replay(version).detach();
            assert_eq!([bench.read(written), bench.read(&z)], [expected; 2]);
        }
    });
}

#[test]
fn a_nested_recording_keeps_its_values_until_the_outer_one_sets_them() {
    let bench = Bench::new();
    let buffers = [(); 3].map(|()| bench.zeros(1));
    let (target, mut layer) = (Parameter::buffer(&buffers[0]), bench.device.record());
    layer.launch(&bench.add, 1, (1, &target));
    let (layer, mut outer) = (wait(layer).unwrap(), bench.device.record());
    for buffer in &buffers[..2] {
        outer.replay(&layer.set(&target, buffer));
    }
    let outer = wait(outer).unwrap();
    bench.queue.replay(&outer).detach();
    bench
        .queue
        .replay(&outer.set(&target, &buffers[2]))
        .detach();
    assert_eq!(buffers.map(|buffer| bench.read(&buffer)), [[1], [1], [2]]);
}

#[test]
fn a_value_that_overlaps_other_bytes_of_the_recording_orders_their_steps() {
    const LEN: usize = 1 << 18;
    let bench = Bench::new();
    let [x, y, z] = [(); 3].map(|()| bench.zeros::<u32>(LEN));
    let (first, second) = (Parameter::buffer(&y), Parameter::buffer(&z));
    let mut recorder = bench.device.record();
    recorder.fill(&x, 1);
    recorder.launch(&bench.add, LEN, (1, &first));
    recorder.launch(&bench.mix, LEN, (0, &second, &second));
    let commands = wait(recorder).unwrap();
    // As separate buffers they would be read first, and a failure on them would pass to the replay.
    bench.queue.write(&x, [0]).detach();
    let all_one = commands.update().set(&first, &x).set(&second, &x).finish();
    bench.queue.replay(&all_one).wait().unwrap();
    assert!(bench.read(&x).iter().all(|value| *value == 64));
    bench.queue.replay(&commands.set(&second, &y)).detach();
    assert!(bench.read(&y).iter().all(|value| *value == 32));
}

#[test]
fn only_if_runs_once_for_each_step_that_an_update_changes() {
    let bench = Bench::new();
    let (x, calls) = (bench.zeros(2), Arc::new(AtomicUsize::new(0)));
    let counted = calls.clone();
    let add = bench.add.clone().only_if(move |launch| {
        counted.fetch_add(1, Relaxed);
        launch.value::<u32>(0) < 10
    });
    let (k, mut recorder) = (Parameter::scalar(1), bench.device.record());
    let steps = [(); 2].map(|()| recorder.launch_with(&add, 2, (&k, &x)));
    (0..50).for_each(|_| _ = recorder.launch(&add, 2, (0, &x)));
    let commands = wait(recorder).unwrap();
    calls.store(0, Relaxed);
    let update = commands.update().set(&k, 10).with_grid(&steps[0], 3);
    let valid = update.set(&k, 4).with_grid(&steps[0], 1).finish();
    bench.queue.replay(&valid).wait().unwrap();
    assert_eq!(calls.load(Relaxed), 2);

    let refused = valid.set(&k, 10);
    assert_invalid(bench.queue.replay(&refused).wait(), &["step 0", "k = 10"]);
    bench.queue.replay(&refused.set(&k, 1)).detach();
    assert_eq!(bench.read(&x), [10, 5]);
}

#[test]
fn setting_parameters_changes_only_their_launches_and_keeps_the_lists_of_copies() {
    let rig = Rig::new();
    let bench = rig.bench();
    let [x, y, a, b] = [(); 4].map(|()| bench.holding(&[0_u32]));
    let (k, launched, copied) = (
        Parameter::scalar(0),
        Parameter::buffer(&a),
        Parameter::buffer(&x),
    );
    let mut recorder = bench.device.record();
    (0..20).for_each(|_| _ = recorder.launch(&bench.nothing, 1, ()));
    recorder.launch_with(&bench.add, 1, (&k, &launched));
    recorder.copy(&launched.slice(..0).unwrap(), &copied.slice(..0).unwrap());
    recorder.fill(&copied, 9);
    let commands = wait(recorder).unwrap();
    let appends = || rig.calls(Function::zeCommandListAppendLaunchKernel);
    let before = appends();
    for (round, target) in (1..=6).zip([&a, &b, &b].into_iter().cycle()) {
        let update = commands.update().set(&k, round).set(&launched, target);
        let version = update.set(&copied, [&x, &y][round as usize % 2]).finish();
        bench.queue.replay(&version).wait().unwrap();
    }
    assert_eq!([x, y, a, b].map(|each| bench.read(&each)[0]), [9, 9, 5, 16]);
    assert_eq!(appends() - before, 21);
}

#[test]
fn a_wrong_value_or_use_of_a_parameter_is_refused_and_changes_nothing() {
    let bench = Bench::new();
    let (x, long) = (bench.holding(&[7]), bench.zeros(2));
    let [target, unused] = [(); 2].map(|()| Parameter::buffer(&x));
    let mut recorder = bench.device.record();
    let scratch = recorder.scratch(1).unwrap();
    let step = recorder.launch(&bench.add, 1, (1, &target));
    let commands = wait(recorder).unwrap();
    for (version, text) in [
        (commands.set(&target, &long), "lengths differ"),
        (commands.set(&target, &scratch), "can't be scratch"),
        (commands.set(&target, &unused), "another parameter"),
        (commands.set(&unused, &x), "no step of this recording"),
        (
            commands.set(&Parameter::scalar(0), 1),
            "no step of this recording",
        ),
        (commands.with(&step, (1, &unused)), "not recorded with"),
    ] {
        assert_invalid(bench.queue.replay(&version).wait(), &[text]);
    }
    assert_invalid(
        bench.queue.fill(&target, 0).wait(),
        &["outside a recording"],
    );
    assert_invalid(wait(target.map()), &["outside a recording"]);
    let mut recorder = bench.device.record();
    recorder.fill(&Parameter::buffer(&target), 0);
    assert_invalid(wait(recorder), &["another parameter"]);
    assert_eq!(bench.read(&x), [7]);
}

#[test]
fn other_updates_leave_a_step_its_parameters_and_a_queue_takes_their_first_values() {
    let bench = Bench::new();
    let (x, y) = (bench.zeros(2), bench.zeros(2));
    let (k, target) = (Parameter::scalar(1), Parameter::buffer(&x));
    let mut recorder = bench.device.record();
    let step = recorder.launch_with(&bench.add, 0, (&k, &target));
    let moved = wait(recorder).unwrap().set(&target, &y);
    let changed = moved.with_grid(&step, 2).with(&step, (5, &target));
    bench.queue.replay(&changed).detach();
    bench.queue.replay(&changed.set(&k, 10)).detach();
    Commands::launch_with(&mut &bench.queue, &bench.add, 2, (&k, &x)).detach();
    assert_eq!([bench.read(&x), bench.read(&y)], [[1; 2], [15; 2]]);
}

#[test]
fn a_value_is_freed_with_the_last_version_that_has_it() {
    let rig = Rig::with(|driver| driver.memory(4 << 20));
    let bench = rig.bench();
    let target = Parameter::buffer(&bench.zeros::<u32>(1 << 18));
    let mut recorder = bench.device.record();
    recorder.fill(&target, 1);
    recorder.launch(&bench.add, 1, (1, &target));
    let commands = wait(recorder).unwrap();
    for _ in 0..8 {
        let value = bench.zeros(1 << 18);
        bench.queue.replay(&commands.set(&target, &value)).detach();
        assert_eq!(bench.read(&value.slice(..2).unwrap()), [2, 1]);
    }
}

#[test]
fn buffers_that_are_kept_apart_stay_so_for_every_value() {
    let bench = Bench::new();
    let (x, y, z) = (bench.holding(&[1, 2]), bench.zeros(2), bench.zeros(2));
    let copy = |steps: &mut Recorder, from: &Buffer<u32>, to: &Buffer<u32>| {
        steps.keep_apart(from, to, "it is in place")?;
        let staged = steps.scratch(2)?;
        steps.copy(from, &staged);
        steps.copy(&staged, to);
        Ok(())
    };
    let (from, to) = (Parameter::buffer(&x), Parameter::buffer(&y));
    for (way, from) in WAYS.into_iter().zip([&x, &from]) {
        let in_place = submit!(way, bench.queue, |to| to
            .group("copy", |s| copy(s, from, &x)));
        assert_invalid(in_place, &["it is in place"]);
    }
    let (mut inner, mut outer) = (bench.device.record(), bench.device.record());
    copy(&mut inner, &from, &to).unwrap();
    outer.keep_apart(&to, &z, "it is z").unwrap();
    outer.replay(&wait(inner).unwrap());
    let commands = wait(outer).unwrap();
    for (value, text) in [(&x, "it is in place"), (&z, "it is z")] {
        assert_invalid(
            bench.queue.replay(&commands.set(&to, value)).wait(),
            &[text],
        );
    }
    let swapped = commands.set(&to, &x).set(&from, &y);
    bench.queue.replay(&swapped).detach();
    assert_eq!(bench.read(&x), [0, 0]);
}
