//! Recording and replaying.

use async_ze::testing::Function;

use crate::common::*;

#[test]
fn a_recording_owns_its_buffers_kernels_and_uploads() {
    let bench = Bench::new();
    let (queue, out) = (
        bench.queue.clone(),
        wait(bench.device.alloc_in::<u32>(Memory::Host, 2)).unwrap(),
    );
    let (x, mut recorder) = (bench.zeros(2), bench.device.record());
    recorder.write(&x, vec![1, 2]);
    recorder.launch(&bench.add, 2, (10, &x));
    recorder.launch(&bench.mix, 2, (0, &x, &out));
    drop((bench, x));
    let recorded = wait(recorder).unwrap();
    queue.replay(&recorded).detach();
    queue.replay(&recorded).detach();
    drop((queue, recorded));
    assert_eq!(*wait(out.map()).unwrap(), [11 * 32, 12 * 32]);
}

#[test]
fn an_invalid_command_fails_the_recording_and_names_its_step() {
    let bench = Bench::new();
    let (x, mut recorder) = (bench.zeros::<u32>(2), bench.device.record());
    recorder.fill(&x, 1);
    recorder.launch(&bench.add, 3, (1, &x));
    recorder.write(&x, [1]);
    assert_invalid(wait(recorder), &["step 1, launch of \"add\"", "refuses"]);

    let (mut one, mut other) = (bench.device.record(), bench.device.record());
    other.after(&one.fill(&x, 1)).fill(&x, 2);
    assert_invalid(wait(other), &["step 0", "another recording"]);
    assert_eq!(bench.read(&x), [0, 0]);
}

#[test]
fn an_empty_recording_is_valid_and_keeps_order() {
    let bench = Bench::new();
    let (empty, (gate, opened)) = (wait(bench.device.record()).unwrap(), Gate::new());
    let mut replay = bench.queue.after(&opened).replay(&empty);
    assert!(is_pending(&mut replay));
    gate.open();
    replay.wait().unwrap();
}

#[test]
fn only_steps_that_depend_on_each_other_across_branches_get_events() {
    let rig = Rig::new();
    let bench = rig.bench();
    let (x, y) = (bench.holding(&[0_u32]), bench.holding(&[0_u32]));
    let events_of = |record: &dyn Fn(&mut async_ze::Recorder)| {
        let (before, mut recorder) = (rig.calls(Function::zeEventCreate), bench.device.record());
        record(&mut recorder);
        let recorded = wait(recorder).unwrap();
        let events = rig.calls(Function::zeEventCreate) - before;
        (0..3).for_each(|_| bench.queue.replay(&recorded).wait().unwrap());
        events
    };
    let add =
        |recorder: &mut async_ze::Recorder, buffer| recorder.launch(&bench.add, 1, (1, buffer));
    assert_eq!(
        events_of(&|recorder| (0..5).for_each(|_| _ = add(recorder, &x))),
        0
    );
    // Two branches of two steps.
    assert_eq!(
        events_of(&|recorder| [&x, &y, &x, &y]
            .into_iter()
            .for_each(|buffer| _ = add(recorder, buffer))),
        2
    );
    // `after` makes a chain of them.
    let chained = events_of(&|recorder| {
        let mut last = add(recorder, &x);
        [&y, &x, &y]
            .into_iter()
            .for_each(|buffer| last = add(recorder.after(&last), buffer));
    });
    assert_eq!(
        (chained, bench.read(&x), bench.read(&y)),
        (0, vec![27], vec![12])
    );
}

#[test]
fn many_steps_that_follow_many_meet_in_a_join() {
    const ROWS: usize = 40;
    for rig in [
        Rig::with(|driver| driver.devices(2)),
        Rig::with(|driver| without_list_replay(driver.devices(2))),
    ] {
        let (bench, devices) = (rig.bench(), rig.devices());
        let timed = (bench.device.queue_with(QueueOptions::new().profiling(true))).unwrap();
        // The device of each row's writer and reader, out of how many.
        for (writers, readers) in [(1, 1), (1, 2), (2, 2)] {
            let (table, mut recorder) = (bench.zeros::<u32>(ROWS), bench.device.record());
            let copies = [(); ROWS].map(|()| bench.zeros::<u32>(ROWS));
            let write_rows = |recorder: &mut async_ze::Recorder| {
                for row in 0..ROWS {
                    let arguments = (row as u32, &table.slice(row..=row).unwrap());
                    (recorder.on(&devices[row % writers])).launch(&bench.add, 1, arguments);
                }
            };
            write_rows(&mut recorder);
            let steps: Vec<_> = (copies.iter().enumerate())
                .map(|(row, copy)| recorder.on(&devices[row % readers]).copy(&table, copy))
                .collect();
            write_rows(&mut recorder);
            let recorded = wait(recorder).unwrap();
            let dot = recorded.to_dot();
            assert_eq!(dot.matches("shape=point").count(), 2);
            assert!(dot.matches("->").count() <= 5 * ROWS, "{dot}");

            let three = [&devices[0], &devices[1], &devices[1]];
            let spread = wait(recorded.remap(&three)).unwrap();
            for (round, (queue, recorded)) in (0..).zip([
                (&bench.queue, &recorded),
                (&timed, &recorded),
                (&timed, &spread),
            ]) {
                let replay = queue.replay(recorded);
                let event = replay.event();
                replay.wait().unwrap();
                let expected: Vec<_> = (0..ROWS as u32).map(|row| row * (2 * round + 1)).collect();
                (copies.iter()).for_each(|copy| assert_eq!(bench.read(copy), expected));
                assert_eq!(event.step_timing(&steps[ROWS - 1]).is_ok(), round > 0);
            }
        }
    }
}

#[test]
fn a_recording_can_contain_another() {
    let bench = Bench::new();
    let (x, mut inner, mut outer) = (
        bench.holding(&[1_u32]),
        bench.device.record(),
        bench.device.record(),
    );
    let step = inner.launch(&bench.mix, 1, (1, &x, &x));
    inner.launch(&bench.add, 1, (1, &x));
    let inner = wait(inner).unwrap();
    let first = outer.replay(&inner);
    outer
        .after(&first)
        .replay(&wait(bench.device.record()).unwrap());
    outer.replay(&inner.with(&step, (2, &x, &x)));
    drop(inner);
    bench.queue.replay(&wait(outer).unwrap()).detach();
    assert_eq!(bench.read(&x), [34 * 32 + 3]);
}

#[test]
fn a_replay_is_one_append_and_is_ordered_and_fails_like_any_command() {
    let rig = Rig::new();
    let bench = rig.bench();
    let (x, y, other) = (
        bench.holding(&[0_u32]),
        bench.holding(&[0_u32]),
        bench.another_queue(),
    );
    let mut recorder = bench.device.record();
    (0..50).for_each(|_| _ = recorder.launch(&bench.flip, 1, (1, &x, &y)));
    recorder.copy(&x, &y);
    let (recorded, (gate, opened)) = (wait(recorder).unwrap(), Gate::new());
    other.after(&opened).fill(&x, 5).detach();
    bench.queue.replay(&recorded).detach();
    other.fill(&x, 6).detach();
    gate.open();
    assert_eq!(other.read(&y).wait().unwrap(), [5]);
    let appends = [
        Function::zeCommandListAppendLaunchKernel,
        Function::zeCommandListImmediateAppendCommandListsWithParameters,
    ];
    assert_eq!(appends.map(|function| rig.calls(function)), [50, 1]);

    other.write(&x, [1, 2]).detach();
    assert_invalid(
        bench.queue.replay(&recorded).wait(),
        &["replay of 51 steps", "depends on a failed write"],
    );
    assert_invalid(bench.queue.read(&y).wait(), &["depends on a failed write"]);
}

#[test]
fn a_running_command_buffer_is_replayed_from_many_threads_and_queues_without_blocking() {
    for rig in [Rig::new(), Rig::with(without_list_replay)] {
        let bench = rig.bench();
        let (x, y, mut recorder) = (
            bench.holding(&[0_u32]),
            bench.holding(&[0_u32]),
            bench.device.record(),
        );
        [&x, &y, &x]
            .into_iter()
            .for_each(|buffer| _ = recorder.launch(&bench.add, 1, (1, buffer)));
        let recorded = wait(recorder).unwrap();
        rig.hold(0);
        std::thread::scope(|scope| {
            for queue in [
                bench.queue.clone(),
                bench.queue.clone(),
                bench.another_queue(),
                bench.another_queue(),
            ] {
                let recorded = &recorded;
                scope.spawn(move || (0..100).for_each(|_| queue.replay(recorded).detach()));
            }
        });
        rig.release(0);
        assert_eq!((bench.read(&x), bench.read(&y)), (vec![800], vec![400]));
        // The recording keeps 64 lists, and each queue may be recording one more.
        assert!(rig.calls(Function::zeCommandListCreate) <= 68);
    }
}

#[test]
fn a_copy_queue_refuses_launches_and_replays() {
    let bench = Bench::new();
    let queue = bench
        .device
        .queue_with(QueueOptions::new().engine(async_ze::Engine::Copy))
        .unwrap();
    assert_error(
        queue.launch(&bench.nothing, 1, ()).wait(),
        ErrorKind::Unsupported,
        &["copy engine"],
    );
    assert_error(
        queue.replay(&wait(bench.device.record()).unwrap()).wait(),
        ErrorKind::Unsupported,
        &["compute engines"],
    );
}

#[test]
fn short_replays_get_as_far_ahead_of_the_device_as_single_launches() {
    use Function::zeCommandListImmediateAppendCommandListsWithParameters as Replay;

    let rig = Rig::new();
    let (bench, steps) = (rig.bench(), 8);
    let mut recorder = bench.device.record();
    (0..steps).for_each(|_| _ = recorder.launch(&bench.nothing, 1, ()));
    let commands = wait(recorder).unwrap();
    rig.hold(0);
    (0..256 / steps).for_each(|_| bench.queue.replay(&commands).detach());
    // This would never end if a replay waited for the list of an earlier one.
    while rig.calls(Replay) < 256 / steps {
        std::thread::yield_now();
    }
    rig.release(0);
    bench.queue.finish().wait().unwrap();
    assert_eq!(rig.calls(Replay), 256 / steps);
}
