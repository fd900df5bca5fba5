//! Changing a command buffer, in place where the driver can and by recording again where it can't.

use async_ze::raw::sys::ZE_MUTABLE_COMMAND_EXP_FLAG_GROUP_COUNT;
use async_ze::testing::{DriverExtension, Function};

use crate::common::*;

pub fn on_every_driver(test: impl Fn(&Bench)) {
    test(&Bench::new());
    test(&Rig::with(|driver| driver.hide(DriverExtension::MutableCommandList)).bench());
    test(
        &Rig::with(|driver| driver.mutable_flags(ZE_MUTABLE_COMMAND_EXP_FLAG_GROUP_COUNT)).bench(),
    );
    test(&Rig::with(without_list_replay).bench());
    test(&Rig::with(|driver| driver.api_version(async_ze::raw::sys::ZE_API_VERSION_1_3)).bench());
}

#[test]
fn scalars_buffers_grids_offsets_and_kernels_change() {
    on_every_driver(|bench| {
        let (x, y, z) = (bench.holding(&[1_u32; 4]), bench.zeros(4), bench.zeros(4));
        let mut recorder = bench.device.record();
        recorder.fill(&y, 0);
        let step = recorder.launch(&bench.mix, 4, (1, &x, &y));
        recorder.copy(&y, &z);
        let recorded = wait(recorder).unwrap();
        let run = |recorded: &async_ze::CommandBuffer| {
            bench.queue.replay(recorded).detach();
            bench.read(&z)
        };
        assert_eq!(run(&recorded.with(&step, (5, &x, &y))), [6; 4]);
        assert_eq!(run(&recorded.with(&step, (5, &z, &y))), [11; 4]);
        assert_eq!(run(&recorded.with_grid(&step, 3)), [2, 2, 2, 0]);
        assert_eq!(
            run(&recorded.with_grid(&step, Grid::new(2).group(1).offset(1))),
            [0, 2, 2, 0]
        );
        assert_eq!(
            run(&recorded.with_kernel(&step, &bench.flip).with_grid(&step, 1)),
            [!1, 0, 0, 0]
        );
        assert_eq!(run(&recorded.with_grid(&step, 0)), [0; 4]);
        assert_eq!(run(&recorded), [2; 4]);
    });
}

#[test]
fn replays_in_flight_keep_their_values() {
    on_every_driver(|bench| {
        let (x, mut recorder, (gate, opened)) =
            (bench.holding(&[0_u32]), bench.device.record(), Gate::new());
        let step = recorder.launch(&bench.mix, 1, (0, &x, &x));
        let mut recorded = wait(recorder).unwrap();
        bench.queue.after(&opened).finish().detach();
        for k in 1..=100 {
            recorded = recorded.with(&step, (k, &x, &x));
            bench.queue.replay(&recorded).detach();
        }
        gate.open();
        assert_eq!(
            bench.read(&x),
            [(1..=100).fold(0_u32, |x, k| x.wrapping_mul(32).wrapping_add(k))]
        );
    });
}

#[test]
fn a_changed_buffer_changes_the_dependencies() {
    on_every_driver(|bench| {
        let (x, y, mut recorder) = (
            bench.zeros::<u32>(1 << 18),
            bench.zeros::<u32>(1 << 18),
            bench.device.record(),
        );
        recorder.fill(&x, 1);
        let step = recorder.launch(&bench.add, 1 << 18, (1, &y));
        recorder.launch(&bench.mix, 1 << 18, (0, &x, &x));
        bench
            .queue
            .replay(&wait(recorder).unwrap().with(&step, (1, &x)))
            .detach();
        assert!(bench.read(&x).iter().all(|value| *value == 64));
    });
}

#[test]
fn a_scalar_is_changed_in_place_where_the_driver_allows() {
    for (rig, expected) in [
        (Rig::new(), [1, 10]),
        (
            Rig::with(|driver| driver.hide(DriverExtension::MutableCommandList)),
            [11, 0],
        ),
    ] {
        let bench = rig.bench();
        let (x, mut recorder) = (bench.zeros(1), bench.device.record());
        let step = recorder.launch(&bench.add, 1, (0, &x));
        let recorded = wait(recorder).unwrap();
        (1..=10).for_each(|k| {
            bench
                .queue
                .replay(&recorded.with(&step, (k, &x)))
                .wait()
                .unwrap()
        });
        let calls = [
            Function::zeCommandListAppendLaunchKernel,
            Function::zeCommandListUpdateMutableCommandsExp,
        ];
        assert_eq!(
            (bench.read(&x), calls.map(|function| rig.calls(function))),
            (vec![55], expected)
        );

        // A change that fails part of the way is made by recording again.
        rig.fail_next(calls[1], async_ze::raw::sys::ZE_RESULT_ERROR_UNKNOWN);
        bench
            .queue
            .replay(&recorded.with(&step, (45, &x)))
            .wait()
            .unwrap();
        assert_eq!(bench.read(&x), [100]);
    }
}

#[test]
fn a_refused_update_fails_its_replay_until_it_is_put_right() {
    let bench = Bench::new();
    let (x, short, mut recorder) = (bench.zeros(2), bench.zeros(1), bench.device.record());
    let (fill, step) = (
        recorder.fill(&x, 0),
        recorder.launch(&bench.add, 2, (1, &x)),
    );
    let stranger = bench.device.record().launch(&bench.add, 2, (1, &x));
    let recorded = wait(recorder).unwrap();
    let replay = |recorded: async_ze::CommandBuffer| bench.queue.replay(&recorded).wait();
    assert_invalid(
        replay(recorded.with(&step, (1, &short))),
        &["step 1", "refuses"],
    );
    assert_invalid(
        replay(recorded.with_grid(&step, Grid::new(2).group(3))),
        &["step 1", "divide"],
    );
    assert_invalid(
        replay(recorded.with(&stranger, (1, &x))),
        &["another recording"],
    );
    assert_invalid(replay(recorded.with(&fill, ())), &["not a launch"]);
    assert_invalid(
        wait(recorded.with_grid(&step, 3).remap(&[&bench.device])),
        &["step 1"],
    );
    replay(
        recorded
            .with(&step, (4, &x.slice(..1).unwrap()))
            .with_grid(&step, 1),
    )
    .unwrap();
    assert_eq!(bench.read(&x), [4, 0]);
}

#[test]
fn an_update_keeps_no_earlier_version() {
    let rig = Rig::new();
    let bench = rig.bench();
    let mut recorder = bench.device.record();
    let step = recorder.launch(&bench.add, 1, (1, &bench.zeros(1)));
    let mut recorded = wait(recorder).unwrap();
    for _ in 0..200 {
        recorded = recorded.with(&step, (1, &bench.zeros(1)));
        bench.queue.replay(&recorded).wait().unwrap();
    }
    rig.settle();
    wait(bench.device.trim());
    assert_eq!(rig.live(async_ze::testing::HandleKind::Memory), 1);
}

#[test]
fn a_buffer_that_only_dropped_versions_named_is_freed() {
    const LARGE: usize = 10 << 20;
    for mutable in [true, false] {
        let rig = Rig::with(|driver| match mutable {
            true => driver.memory(64 << 20),
            false => (driver.memory(64 << 20)).hide(DriverExtension::MutableCommandList),
        });
        let bench = rig.bench();
        let small = bench.zeros(1);
        let record = |buffer: &Buffer<u32>| {
            let mut recorder = bench.device.record();
            let step = recorder.launch(&bench.add, 1, (1, buffer));
            (wait(recorder).unwrap(), step)
        };
        // The device has room for one large buffer at a time.
        let large = || {
            rig.settle();
            bench.zeros::<u32>(LARGE)
        };
        let (base, step) = record(&small);
        for _ in 0..3 {
            let given = base.with(&step, (1, &large()));
            bench.queue.replay(&given).wait().unwrap();
        }
        let (mut replaced, step) = record(&large());
        bench.queue.replay(&replaced).wait().unwrap();
        replaced = replaced.with(&step, (2, &small));
        drop(large());

        bench.queue.replay(&base).detach();
        bench.queue.replay(&replaced).detach();
        assert_eq!(bench.read(&small), [3]);
    }
}

#[test]
fn a_version_that_is_dropped_while_it_runs_keeps_its_buffers_until_it_has() {
    let rig = Rig::new();
    let bench = rig.bench();
    let (y, mut recorder) = (bench.holding(&[0_u32]), bench.device.record());
    let step = recorder.launch(&bench.mix, 1, (0, &y, &y));
    let (base, x) = (wait(recorder).unwrap(), bench.holding(&[5_u32]));
    let other = bench.another_queue();
    rig.hold(0);
    bench.queue.replay(&base.with(&step, (0, &x, &y))).detach();
    drop((x, base));
    let (trimmed, next) = (bench.device.trim(), bench.zeros::<u32>(1));
    other.fill(&next, 9).detach();
    rig.release(0);
    wait(trimmed);
    assert_eq!(bench.read(&y), [5]);
}

#[test]
fn a_list_with_joins_is_changed_after_a_buffer_that_it_names_was_freed() {
    on_every_driver(|bench| {
        let (table, sums) = (bench.zeros::<u32>(40), bench.zeros::<u32>(40));
        let row = |buffer: &Buffer<u32>, row| buffer.slice(row..=row).unwrap();
        let mut recorder = bench.device.record();
        let first = recorder.launch(&bench.mix, 1, (0, &bench.zeros(1), &row(&table, 0)));
        (1..40).for_each(|index| _ = recorder.fill(&row(&table, index), 1));
        for index in 0..40 {
            recorder.launch(&bench.mix, 1, (0, &table, &row(&sums, index)));
        }
        let mut recorded = wait(recorder).unwrap();
        for value in 1..5 {
            let given = bench.holding(&[value]);
            recorded = recorded.with(&first, (0, &given, &row(&table, 0)));
            wait(bench.device.trim());
            bench.queue.fill(&table, 0).detach();
            bench.queue.fill(&sums, 0).detach();
            bench.queue.replay(&recorded).detach();
            assert_eq!(bench.read(&sums), [value; 40]);
        }
    });
}

#[test]
fn every_step_of_a_long_recording_can_be_changed_and_refused_and_put_right() {
    on_every_driver(|bench| {
        let (x, y) = (bench.zeros::<u32>(1), bench.zeros::<u32>(200));
        let mut recorder = bench.device.record();
        let steps = [(); 100].map(|()| recorder.launch(&bench.add, 1, (1, &x)));
        let base = wait(recorder).unwrap();
        let mut changed =
            (steps.iter().rev()).fold(base.clone(), |changed, step| changed.with_grid(step, 2));
        for (index, step) in steps.iter().enumerate() {
            if index == 70 {
                assert_invalid(wait(changed.remap(&[&bench.device])), &["step 70,"]);
            }
            let pair = y.slice(2 * index..2 * index + 2).unwrap();
            changed = changed.with(step, (index as u32, &pair));
        }
        for version in [&changed, &base, &changed] {
            bench.queue.replay(version).detach();
        }
        let expected: Vec<_> = (0..200).map(|index| index / 2 * 2).collect();
        assert_eq!((bench.read(&x), bench.read(&y)), (vec![100], expected));
    });
}
