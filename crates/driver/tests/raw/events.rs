//! Events, timers, and the output that waiting flushes.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::rig::*;

#[test]
fn c6_a_pool_has_a_size_and_unique_indices() {
    let rig = Rig::new();
    let (empty, out) = (Default::default(), &mut Default::default());
    rig.breaks(
        C6,
        ze!(zeEventPoolCreate(rig.context, &empty, 0, null_mut(), out)),
    );
    let pool = rig.pool(0);
    let first = rig.event_in(pool);
    for index in [0, 2] {
        let desc = desc!(ze_event_desc_t { index });
        rig.breaks(C6, ze!(zeEventCreate(pool, &desc, &mut Default::default())));
    }
    rig.release(first.0);
    rig.event_in(pool);
}

#[test]
fn c6_only_the_host_and_the_devices_that_a_pool_names_may_use_it() {
    let mut rig = Rig::with(|b| b.devices(2));
    rig.breaks(C6, query(rig.event_in(rig.pool(0))));
    let list = rig.on(1, Rig::immediate);
    rig.breaks(C6, barrier(list, signals(rig.event())));
}

#[test]
fn c7_c37_only_waiting_for_the_launchs_own_event_prints() {
    let rig = Rig::new();
    let (list, kernel, own, later) = (
        rig.immediate(),
        rig.kernel(c"greet"),
        rig.event(),
        rig.event(),
    );
    ok(set(kernel, 0, 42));
    ok(launch(list, kernel, 2, signals(own)));
    ok(barrier(list, signals(later)));
    wait(later);
    ok(query(own));
    assert_eq!(rig.driver.take_printed(), "");
    ok(ze!(zeEventHostSynchronize(own, 0)));
    assert_eq!(rig.driver.take_printed(), "hello 42\nhello 42\n");
}

#[test]
fn c37_neither_of_two_waits_for_a_launch_ends_before_its_output_is_out() {
    let rig = Rig::new();
    let (list, kernel, driver) = (rig.immediate(), rig.kernel(c"greet"), &rig.driver);
    ok(set(kernel, 0, 1));
    for _ in 0..200 {
        let (own, later) = (rig.event(), rig.event());
        ok(launch(list, kernel, 1, signals(own)));
        ok(barrier(list, signals(later)));
        wait(later);
        let (arrived, seen) = (AtomicUsize::new(0), Mutex::new(Vec::new()));
        let look = || {
            // Threads that leave a `Barrier` are too far apart to meet in the wait.
            arrived.fetch_add(1, Relaxed);
            while arrived.load(Relaxed) < 2 {
                std::thread::yield_now();
            }
            wait(own);
            seen.lock().unwrap().push(driver.take_printed());
        };
        std::thread::scope(|scope| {
            scope.spawn(look);
            look();
        });
        assert_eq!(seen.into_inner().unwrap(), ["hello 1\n", ""]);
    }
}

#[test]
fn c37_output_dies_with_its_kernel() {
    let rig = Rig::new();
    let (list, kernel, own, later) = (
        rig.immediate(),
        rig.kernel(c"greet"),
        rig.event(),
        rig.event(),
    );
    ok(set(kernel, 0, 1));
    ok(launch(list, kernel, 1, signals(own)));
    ok(barrier(list, signals(later)));
    wait(later);
    rig.release(kernel.0);
    wait(own);
    assert_eq!(rig.driver.take_printed(), "");
}

#[test]
fn c37_a_replay_prints_when_its_immediate_list_is_synchronized() {
    let rig = Rig::new();
    let (list, recorded, kernel, done) = (
        rig.immediate(),
        rig.regular(),
        rig.kernel(c"greet"),
        rig.event(),
    );
    ok(set(kernel, 0, 7));
    ok(launch(recorded, kernel, 1, PLAIN));
    close(recorded);
    ok(replay(list, recorded, signals(done)));
    wait(done);
    assert_eq!(rig.driver.take_printed(), "");
    finish(list);
    assert_eq!(rig.driver.take_printed(), "hello 7\n");
}

#[test]
fn c8_an_event_is_not_reset_under_a_waiter_or_signalled_twice() {
    let rig = Rig::new();
    let (list, event) = (rig.immediate(), rig.event());
    ok(barrier(list, signals(event)));
    wait(event);
    rig.breaks(C8, barrier(list, signals(event)));
    rig.driver.hold(0);
    ok(barrier(list, after(&[event])));
    rig.breaks(C8, ze!(zeEventHostReset(event)));
    rig.driver.release(0);
    finish(list);
    ok(query(event));
    ok(ze!(zeEventHostReset(event)));
    assert_eq!(query(event), ZE_RESULT_NOT_READY);
    ok(barrier(list, signals(event)));
}

#[test]
fn c8_a_recorded_reset_comes_after_the_events_users() {
    let rig = Rig::new();
    let (list, event, data) = (
        rig.regular_with(Default::default()),
        rig.event(),
        rig.host(&[0u32]),
    );
    ok(fill(list, data, 1u32, 4, signals(event)));
    ok(ze!(zeCommandListAppendEventReset(list, event)));
    rig.breaks(C8, ze!(zeCommandListClose(list)));
}

#[test]
fn c9_a_counter_based_event_starts_complete_and_has_few_signallers() {
    let rig = Rig::new();
    let event = rig.counter_event(ZE_EVENT_COUNTER_BASED_FLAG_IMMEDIATE);
    ok(query(event));
    rig.breaks(C9, ze!(zeEventHostReset(event)));
    rig.breaks(C9, ze!(zeEventHostSignal(event)));
    rig.breaks(C9, barrier(rig.immediate_with(0, 0), signals(event)));
    rig.breaks(C9, barrier(rig.regular(), signals(event)));
}

#[test]
fn c9_a_wait_keeps_the_value_that_it_was_appended_with() {
    let rig = Rig::new();
    let (slow, waiting, quick) = (rig.immediate(), rig.immediate(), rig.immediate());
    let (gate, event) = (rig.event(), rig.counter_event(0));
    ok(barrier(slow, Events(event, &[gate])));
    ok(barrier(waiting, after(&[event])));
    ok(barrier(quick, signals(event)));
    wait(event);
    rig.release(event.0);
    assert_eq!(
        ze!(zeCommandListHostSynchronize(waiting, 0)),
        ZE_RESULT_NOT_READY
    );
    ok(ze!(zeEventHostSignal(gate)));
    finish(waiting);
}

#[test]
fn c10_the_host_cannot_signal_a_commands_event_until_it_resets_it() {
    let rig = Rig::new();
    let event = rig.event();
    ok(barrier(rig.immediate(), signals(event)));
    wait(event);
    rig.breaks(C10, ze!(zeEventHostSignal(event)));
    ok(ze!(zeEventHostReset(event)));
    ok(ze!(zeEventHostSignal(event)));
}

#[test]
fn c11_timestamps_need_their_own_pool_and_a_signalled_event() {
    let rig = Rig::new();
    let out = &mut Default::default();
    rig.breaks(C11, ze!(zeEventQueryKernelTimestamp(rig.event(), out)));
    assert_eq!(
        ze!(zeEventQueryKernelTimestamp(rig.timed_event(), out)),
        ZE_RESULT_NOT_READY
    );
    let flags = ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP | ZE_EVENT_POOL_FLAG_KERNEL_MAPPED_TIMESTAMP;
    let both = desc!(ze_event_pool_desc_t { flags, count: 1 });
    rig.breaks(
        C11,
        ze!(zeEventPoolCreate(
            rig.context,
            &both,
            0,
            null_mut(),
            &mut Default::default()
        )),
    );
}

#[test]
fn a_kernels_timestamps_are_the_same_on_the_host_and_in_memory() {
    let rig = Rig::new();
    let (list, mut event, results) = (rig.immediate(), rig.timed_event(), rig.host(&[0u64; 5]));
    ok(launch(
        list,
        rig.adder(rig.device_memory(1 << 16), 1),
        1 << 14,
        signals(event),
    ));
    ok(append!(
        zeCommandListAppendQueryKernelTimestamps(list, 1, &mut event, results, null()),
        PLAIN
    ));
    ok(append!(
        zeCommandListAppendWriteGlobalTimestamp(list, results.cast::<u64>().wrapping_add(4)),
        PLAIN
    ));
    finish(list);
    let ticks: ze_kernel_timestamp_result_t = get!(zeEventQueryKernelTimestamp(event));
    let [start, end, _, _, later]: [u64; 5] = read(results);
    assert_eq!(
        (ticks.global.kernelStart, ticks.global.kernelEnd),
        (start, end)
    );
    assert!(
        0 < start && start < end && later > 0,
        "{start} {end} {later}"
    );
}

#[test]
fn c12_the_timers_unit_depends_on_the_tag_and_its_width_on_the_device() {
    use Personality::{Arc, Battlemage, Max};
    let expected = [
        (Arc, 52, 19_200_000, (36, 32)),
        (Max, 80, 12_500_000, (36, 32)),
        (Battlemage, 52, 19_200_000, (64, 64)),
    ];
    for (personality, nanoseconds, hertz, bits) in expected {
        let rig = Rig::with(|b| b.personality(personality));
        let old: ze_device_properties_t = get!(zeDeviceGetProperties(rig.device));
        let mut new = desc!(ze_device_properties_t {
            stype: ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2
        });
        ok(ze!(zeDeviceGetProperties(rig.device, &mut new)));
        assert_eq!(
            (old.timerResolution, new.timerResolution),
            (nanoseconds, hertz)
        );
        assert_eq!((new.timestampValidBits, new.kernelTimestampValidBits), bits);
    }
}

#[test]
fn c12_a_timer_wraps_at_its_width() {
    let last = (1 << 48) - 1;
    let rig = Rig::with(|b| b.timer(48, last));
    let ticks: u64 = get!(zeDeviceGetGlobalTimestamps(rig.device, &mut 0));
    assert!(ticks < last / 2, "{ticks}");
}
