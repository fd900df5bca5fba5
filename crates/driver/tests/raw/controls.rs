//! The controls of a test driver, among them the loss of a device.

use crate::rig::*;

const LOST: ze_result_t = ZE_RESULT_ERROR_DEVICE_LOST;
const NO_MEMORY: ze_result_t = ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;

/// A rig whose device hangs before the command that signals the event.
fn hung() -> (Rig, Event) {
    let rig = Rig::new();
    let event = rig.event();
    rig.driver.hold(0);
    ok(barrier(rig.immediate(), signals(event)));
    rig.driver.hang(0);
    (rig, event)
}

#[test]
fn c13_polling_never_finds_a_hang_but_the_devices_status_does() {
    let (rig, event) = hung();
    assert_eq!(query(event), ZE_RESULT_NOT_READY);
    assert_eq!(ze!(zeEventHostSynchronize(event, 0)), ZE_RESULT_NOT_READY);
    ok(ze!(zeContextGetStatus(rig.context)));
    assert_eq!(ze!(zeDeviceGetStatus(rig.device)), LOST);
    assert_eq!(query(event), LOST);
}

#[test]
fn c13_one_long_wait_finds_a_hang() {
    let (_rig, event) = hung();
    assert_eq!(ze!(zeEventHostSynchronize(event, FOREVER)), LOST);
}

#[test]
fn c14_loss_wakes_waiters_and_lasts_into_a_new_context() {
    let mut rig = Rig::new();
    let (list, event, data) = (rig.immediate(), rig.event(), rig.host(&[0u32]));
    rig.driver.hold(0);
    ok(fill(list, data, 1u32, 4, signals(event)));
    let waiter = std::thread::spawn(move || ze!(zeEventHostSynchronize(event, FOREVER)));
    rig.driver.lose(0);
    assert_eq!(waiter.join().unwrap(), LOST);
    rig.driver.release(0);
    assert_eq!(ze!(zeDeviceGetStatus(rig.device)), LOST);
    let fresh = rig.elsewhere(Rig::immediate);
    ok(barrier(fresh, PLAIN));
    assert_eq!(ze!(zeCommandListHostSynchronize(fresh, FOREVER)), LOST);
    assert_eq!(ze!(zeDeviceGetStatus(rig.device)), LOST);
    assert_eq!(
        [barrier(list, PLAIN), ze!(zeContextGetStatus(rig.context))],
        [LOST; 2]
    );
    assert_eq!(words(data), [0]);
}

#[test]
fn a_held_device_starts_only_the_commands_that_it_is_allowed() {
    let mut rig = Rig::with(|b| b.devices(2));
    let (list, first, second) = (rig.immediate(), rig.event(), rig.event());
    let other = rig.on(1, Rig::immediate);
    rig.driver.hold(0);
    ok(barrier(list, signals(first)));
    ok(barrier(list, signals(second)));
    ok(barrier(other, PLAIN));
    finish(other);
    assert_eq!(query(first), ZE_RESULT_NOT_READY);
    rig.driver.step(0, 1);
    wait(first);
    assert_eq!(query(second), ZE_RESULT_NOT_READY);
    rig.driver.release(0);
    wait(second);
}

#[test]
fn the_chosen_calls_fail_and_do_nothing() {
    let rig = Rig::new();
    let event = rig.event();
    let signal = || ze!(zeEventHostSignal(event));
    rig.driver.fail_call(2, NO_MEMORY);
    assert_eq!(
        [query(event), signal(), query(event)],
        [ZE_RESULT_NOT_READY, NO_MEMORY, ZE_RESULT_NOT_READY]
    );
    rig.driver
        .fail_every(Function::zeEventQueryStatus, NO_MEMORY);
    assert_eq!(
        [query(event), signal(), query(event)],
        [NO_MEMORY, ZE_RESULT_SUCCESS, NO_MEMORY]
    );
    rig.driver.clear_faults();
    ok(query(event));
    assert_eq!(
        rig.driver.faulted(),
        [Function::zeEventHostSignal, Function::zeEventQueryStatus]
    );
    assert_eq!(rig.driver.calls(Function::zeEventQueryStatus), 5);
}

#[test]
fn a_chosen_call_loses_the_device_or_makes_it_hang() {
    let rig = Rig::new();
    let list = rig.immediate();
    rig.driver
        .fail_next(Function::zeCommandListAppendBarrier, LOST);
    assert_eq!([barrier(list, PLAIN), barrier(list, PLAIN)], [LOST; 2]);

    let rig = Rig::new();
    let (list, event) = (rig.immediate(), rig.event());
    rig.driver.hang_at_call(1);
    ok(barrier(list, signals(event)));
    assert_eq!(query(event), ZE_RESULT_NOT_READY);
    assert_eq!(ze!(zeDeviceGetStatus(rig.device)), LOST);
}

#[test]
fn handles_calls_and_copied_bytes_are_counted() {
    let rig = Rig::new();
    let before = rig.driver.total_calls();
    let (list, from, to) = (rig.immediate(), rig.host(&[1u8; 24]), rig.device_memory(24));
    ok(copy(list, to, from, 24, PLAIN));
    assert_eq!(
        (rig.driver.total_calls() - before, rig.driver.bytes_copied()),
        (4, 24)
    );
    assert_eq!(
        rig.driver.live_handles(),
        [(Kind::Context, 1), (Kind::List, 1), (Kind::Memory, 2)]
    );
}

#[test]
fn a_devices_memory_runs_out_and_comes_back() {
    let rig = Rig::with(|b| b.memory(1000));
    let first = rig.device_memory(600);
    let result = ze!(zeMemAllocDevice(
        rig.context,
        &Default::default(),
        600,
        0,
        rig.device,
        &mut null_mut()
    ));
    assert_eq!(result, ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY);
    rig.release(first);
    rig.device_memory(600);
}

#[test]
fn a_dry_run_finishes_commands_without_running_them() {
    let rig = Rig::with(Builder::dry_run);
    let (data, event) = (rig.host(&[5u32]), rig.event());
    ok(launch(
        rig.immediate(),
        rig.adder(data, 1),
        1,
        signals(event),
    ));
    ok(query(event));
    assert_eq!(words(data), [5]);
}

#[test]
fn a_max_has_two_sub_devices_that_share_its_memory() {
    let mut rig = Rig::with(|b| b.personality(Personality::Max));
    let (mut count, mut parts) = (4, [ze_device_handle_t::default(); 4]);
    ok(ze!(zeDeviceGetSubDevices(
        rig.device,
        &mut count,
        parts.as_mut_ptr()
    )));
    assert_eq!(count, 2);
    let root: ze_device_handle_t = get!(zeDeviceGetRootDevice(parts[1]));
    let properties: ze_device_properties_t = get!(zeDeviceGetProperties(parts[1]));
    assert_eq!((root, properties.subdeviceId), (rig.device, 1));
    let memory = rig.device_memory(4);
    rig.device = parts[1];
    ok(fill(rig.immediate(), memory, 0u32, 4, PLAIN));
}

#[test]
#[should_panic = "zeEventQueryStatus breaks rule C6"]
fn a_violation_that_nobody_took_fails_the_test() {
    let rig = Rig::new();
    query(rig.event_in(rig.pool(0)));
}
