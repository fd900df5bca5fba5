//! The faults and versions of Intel's driver, as the embedded driver imitates them.

use async_ze::raw::sys::{ZE_API_VERSION_1_15, ZE_RESULT_ERROR_UNKNOWN};
use async_ze::testing::{DriverExtension, Function, Personality};

use crate::common::*;
use crate::{pairs, scenarios};

fn on(personality: Personality, scenario: impl FnOnce(&Bench, scenarios::Hold<'_>)) {
    let rig = Rig::with(|driver| driver.personality(personality));
    scenario(&rig.bench(), &|held| rig.set_held(held));
}

fn intel(build: u16) -> Rig {
    Rig::with(|driver| {
        driver
            .personality(Personality::Battlemage)
            .intel_build(build)
    })
}

#[test]
fn a_launch_after_a_small_transfer_resolves_only_once_it_has_run() {
    on(
        Personality::LunarLake,
        scenarios::launch_after_a_small_transfer,
    );
    on(
        Personality::LunarLake,
        scenarios::launch_after_anothers_fill_on_the_same_list,
    );
}

#[test]
fn no_command_resolves_before_its_effect_after_any_other() {
    on(Personality::LunarLake, |bench, hold| {
        pairs::check(bench, &bench.queue, Memory::Host, hold);
    });
}

#[test]
fn a_list_outlives_the_reset_of_its_events() {
    for personality in [Personality::LunarLake, Personality::Battlemage] {
        on(personality, scenarios::drop_a_queue_that_another_waits_for);
        on(personality, scenarios::drop_a_queue_whose_event_is_pinned);
    }
}

#[test]
fn events_are_counter_based_only_where_that_postpones_no_flush_and_are_queried_first_elsewhere() {
    use Personality::{Arc, Battlemage, LunarLake, Max};
    for (personality, are_counter_based) in [
        (Battlemage, true),
        (Max, true),
        (Arc, false),
        (LunarLake, false),
    ] {
        let rig = Rig::with(|driver| driver.personality(personality));
        let bench = rig.bench();
        bench.queue.launch(&bench.nothing, 1, ()).wait().unwrap();
        let called = [
            Function::zeEventCounterBasedCreate,
            Function::zeEventQueryStatus,
            Function::zeEventHostReset,
        ]
        .map(|function| rig.calls(function) > 0);
        let expected = [are_counter_based, !are_counter_based, !are_counter_based];
        assert_eq!(called, expected, "{personality:?}");
    }
}

#[test]
fn no_event_with_timestamps_is_queried() {
    on(Personality::Battlemage, scenarios::poll_a_timed_launch);
    on(
        Personality::Battlemage,
        scenarios::adopt_the_event_of_a_timed_launch,
    );
}

#[test]
fn a_timer_is_not_reused_when_the_barrier_after_its_command_fails() {
    let rig = Rig::with(|driver| driver.personality(Personality::Battlemage));
    let bench = rig.bench();
    let queue = (bench.device)
        .queue_with(QueueOptions::new().profiling(true))
        .unwrap();
    rig.fail_next(
        Function::zeCommandListAppendBarrier,
        ZE_RESULT_ERROR_UNKNOWN,
    );
    let launch = || queue.launch(&bench.nothing, 1, ()).wait();
    assert_error(launch(), ErrorKind::Driver, &["zeCommandListAppendBarrier"]);
    (0..40).for_each(|_| launch().unwrap());
}

#[test]
fn a_read_keeps_its_chunk_when_the_barrier_after_its_copy_fails() {
    let rig = Rig::with(|driver| driver.personality(Personality::LunarLake));
    let bench = rig.bench();
    let x = bench.holding(&vec![1_u8; 1 << 20]);
    rig.hold(0);
    let barriers = rig.calls(Function::zeCommandListAppendBarrier);
    rig.fail_next(
        Function::zeCommandListAppendBarrier,
        ZE_RESULT_ERROR_UNKNOWN,
    );
    let read = bench.queue.read(&x);
    // The second barrier shows when the device is past the copy, and comes after the read gave up.
    while rig.calls(Function::zeCommandListAppendBarrier) < barriers + 2 {
        std::thread::yield_now();
    }
    wait(bench.device.trim());
    rig.release(0);
    assert_error(
        read.wait(),
        ErrorKind::Driver,
        &["zeCommandListAppendBarrier"],
    );
    assert_eq!(rig.take_violations(), []);
}

#[test]
fn a_closed_list_stays_busy_when_the_barrier_after_its_replay_fails() {
    let rig = Rig::with(|driver| driver.personality(Personality::Battlemage));
    let (bench, timed) = (rig.bench(), QueueOptions::new().profiling(true));
    let [first, second] = [(); 2].map(|()| bench.device.queue_with(timed.clone()).unwrap());
    let mut recorder = bench.device.record();
    recorder.launch(&bench.nothing, 1, ());
    let recorded = wait(recorder).unwrap();
    first.replay(&recorded).wait().unwrap();
    rig.hold(0);
    rig.fail_next(
        Function::zeCommandListAppendBarrier,
        ZE_RESULT_ERROR_UNKNOWN,
    );
    let failed = first.replay(&recorded);
    while rig.faulted().is_empty() {
        std::thread::yield_now();
    }
    let spared = second.replay(&recorded);
    rig.release(0);
    spared.wait().unwrap();
    assert_error(
        failed.wait(),
        ErrorKind::Driver,
        &["zeCommandListAppendBarrier"],
    );
}

#[test]
fn a_full_ring_blocks_no_enqueue() {
    on(
        Personality::Arc,
        scenarios::enqueue_many_copies_while_the_device_stands_still,
    );
}

#[test]
fn a_kernel_that_cannot_be_mutable_is_recorded_and_changed_all_the_same() {
    scenarios::record_a_kernel_that_makes_calls(&Rig::new().bench());
}

#[test]
fn kernels_are_created_while_others_of_their_module_print() {
    let rig = Rig::new();
    let bench = rig.bench();
    // SAFETY: it only prints.
    let bind = || -> Kernel<(i32,)> { unsafe { bench.module.kernel("say") }.unwrap() };
    let say = bind();
    std::thread::scope(|scope| {
        let launches = scope.spawn(|| {
            (0..500).for_each(|number| bench.queue.launch(&say, 1, (number,)).wait().unwrap())
        });
        while !launches.is_finished() {
            // Each queue creates a kernel handle of its own, and dropping the kernel destroys it.
            bench
                .another_queue()
                .launch(&bind(), 1, (0,))
                .wait()
                .unwrap();
        }
    });
    assert!(rig.take_printed().contains("the number is 499"));
}

#[test]
fn intels_features_go_by_its_extensions_and_build() {
    // The releases are 22.43, 24.35, 25.09, 25.18, 25.35 and 25.44.
    for (build, keeps_order, replays, changes_arguments, changes_grids) in [
        (24595, false, false, false, false),
        (30872, false, false, false, false),
        (32961, true, false, false, false),
        (33578, true, true, false, false),
        (35096, true, true, true, false),
        (36015, true, true, true, true),
    ] {
        let rig = intel(build);
        let bench = rig.bench();
        let has = |feature| bench.device.info().supports(feature);
        assert_eq!(
            [Feature::ListReplay, Feature::MutableArguments].map(has),
            [replays, changes_arguments]
        );

        let (x, mut recorder) = (bench.holding(&[0_u32; 2]), bench.device.record());
        recorder.launch(&bench.add, 1, (1, &x));
        let step = recorder.launch(&bench.add, 1, (2, &x));
        let recorded = wait(recorder).unwrap();
        // Only a list that is out of order needs events of its own, and resets them.
        assert!(!keeps_order || rig.calls(Function::zeCommandListAppendEventReset) == 0);
        bench.queue.replay(&recorded.with(&step, (10, &x))).detach();
        assert_eq!(bench.read(&x), [11, 0]);

        let updates = || rig.calls(Function::zeCommandListUpdateMutableCommandsExp);
        let before = updates();
        bench.queue.replay(&recorded.with_grid(&step, 2)).detach();
        assert_eq!(
            (bench.read(&x), updates() > before),
            (vec![14, 2], changes_grids)
        );
    }
}

#[test]
fn a_driver_that_cannot_free_fill_patterns_is_given_none() {
    let rig = intel(24595);
    let bench = rig.bench();
    let x = scenarios::fill_with_many_patterns(&bench);
    assert_eq!(bench.read(&x), [300; 16]);
    assert_eq!(rig.calls(Function::zeCommandListAppendMemoryFill), 0);
}

#[test]
fn a_hang_of_a_tiles_copy_engine_is_found() {
    let rig = Rig::with(|driver| driver.personality(Personality::Max)).leaky();
    let bench = rig.bench();
    rig.hold(0);
    let launched = bench.queue.launch(&bench.nothing, 1, ());
    rig.hang_copy_engine(0);
    // Only a tile's status shows the hang, but after that any call may be the first to report it.
    assert_error(
        launched.wait(),
        ErrorKind::DeviceLost,
        &["a test stopped it"],
    );
}

#[test]
fn deprecated_interfaces_are_used_only_without_their_successors() {
    let replays = [
        Function::zeCommandListImmediateAppendCommandListsWithParameters,
        Function::zeCommandListImmediateAppendCommandListsExp,
    ];
    let small = |driver: async_ze::testing::Builder| driver.max_allocation(1 << 20);
    for (rig, calls) in [
        (Rig::with(small), [1, 0]),
        (
            Rig::with(|driver| small(driver).api_version(ZE_API_VERSION_1_15)),
            [0, 1],
        ),
    ] {
        let bench = rig.bench();
        let x = bench.zeros::<u32>(1 << 20);
        submit!(Way::Recorded, bench.queue, |to| to.fill(&x, 1)).unwrap();
        assert_eq!(replays.map(|function| rig.calls(function)), calls);
    }
}

#[test]
fn free_memory_is_reported_where_the_driver_can_tell() {
    let rig = Rig::with(|driver| driver.memory(1 << 30));
    let device = &rig.devices()[0];
    let buffer = wait(device.alloc::<u8>(256 << 20)).unwrap();
    assert_eq!(device.free_memory().unwrap(), Some(768 << 20));
    drop(buffer);
    wait(device.trim());
    assert_eq!(device.free_memory().unwrap(), Some(1 << 30));

    let rig = Rig::with(|driver| driver.hide(DriverExtension::UsableMemory));
    assert_eq!(rig.devices()[0].free_memory().unwrap(), None);
}
