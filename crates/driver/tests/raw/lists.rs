//! Immediate and regular lists, queues and fences.

use crate::rig::*;

#[test]
fn c15_each_kind_of_list_has_its_own_calls() {
    let rig = Rig::new();
    let (mut immediate, mut regular, queue) = (rig.immediate(), rig.regular(), rig.queue());
    let fence = Default::default();
    rig.breaks(
        C15,
        ze!(zeCommandQueueExecuteCommandLists(
            queue,
            1,
            &mut immediate,
            fence
        )),
    );
    rig.breaks(
        C15,
        ze!(zeCommandQueueExecuteCommandLists(
            queue,
            1,
            &mut regular,
            fence
        )),
    );
    rig.breaks(C15, ze!(zeCommandListHostSynchronize(regular, 0)));
    close(regular);
    rig.breaks(C15, barrier(regular, PLAIN));
    ok(ze!(zeCommandListReset(regular)));
    ok(barrier(regular, PLAIN));
}

#[test]
fn c16_without_the_flag_only_barriers_and_events_order_commands() {
    let rig = Rig::new();
    let (list, data, event) = (rig.immediate(), rig.host(&[0u32]), rig.event());
    let last_written = |flags, between: &dyn Fn(List)| {
        let recorded = rig.regular_with(desc!(ze_command_list_desc_t { flags }));
        ok(ze!(zeEventHostReset(event)));
        ok(fill(recorded, data, 1u32, 4, PLAIN));
        between(recorded);
        ok(fill(recorded, data, 2u32, 4, PLAIN));
        close(recorded);
        ok(replay(list, recorded, PLAIN));
        finish(list);
        words::<1>(data)[0]
    };
    assert_eq!(last_written(ZE_COMMAND_LIST_FLAG_IN_ORDER, &|_| ()), 2);
    assert_eq!(last_written(0, &|list| ok(barrier(list, PLAIN))), 2);
    // A GPU really runs them at once, in no order that a test could expect.
    if !on_gpu() {
        let other = rig.host(&[0u32]);
        let waits_for_another = |list| {
            ok(fill(list, other, 0u32, 4, signals(event)));
            ok(barrier(list, after(&[event])));
        };
        assert_eq!(last_written(0, &|_| ()), 1);
        assert_eq!(last_written(0, &waits_for_another), 1);
    }
}

#[test]
fn c17_a_replayed_list_matches_in_context_device_and_group() {
    let mut rig = Rig::with(|b| b.devices(2));
    let copying = rig.regular_with(desc!(ze_command_list_desc_t {
        commandQueueGroupOrdinal: 1
    }));
    for recorded in [
        rig.elsewhere(Rig::regular),
        rig.on(1, Rig::regular),
        copying,
    ] {
        close(recorded);
        rig.breaks(C17, replay(rig.immediate(), recorded, PLAIN));
    }
}

#[test]
fn c17_a_replay_runs_between_its_waits_and_its_signal() {
    let rig = Rig::new();
    let (recorded, gate, done, data) = (rig.regular(), rig.event(), rig.event(), rig.host(&[1u32]));
    ok(launch(recorded, rig.adder(data, 10), 1, PLAIN));
    close(recorded);
    ok(replay(rig.immediate(), recorded, Events(done, &[gate])));
    assert_eq!((query(done), words(data)), (ZE_RESULT_NOT_READY, [1]));
    ok(ze!(zeEventHostSignal(gate)));
    wait(done);
    assert_eq!(words(data), [11]);
}

#[test]
fn c18_a_running_list_is_not_submitted_or_reset() {
    let rig = Rig::new();
    let (list, recorded, done) = (rig.immediate(), rig.regular(), rig.event());
    ok(fill(recorded, rig.device_memory(4), 0u8, 4, PLAIN));
    close(recorded);
    rig.driver.hold(0);
    ok(replay(list, recorded, signals(done)));
    rig.breaks(C18, replay(list, recorded, after(&[done])));
    rig.breaks(C18, ze!(zeCommandListReset(recorded)));
    rig.driver.release(0);
    wait(done);
    ok(replay(list, recorded, PLAIN));
}

#[test]
fn c18_the_events_inside_are_reset_between_runs() {
    let rig = Rig::new();
    let (list, recorded, inner) = (rig.immediate(), rig.regular(), rig.event());
    ok(fill(recorded, rig.device_memory(4), 0u8, 4, signals(inner)));
    close(recorded);
    ok(replay(list, recorded, PLAIN));
    finish(list);
    rig.breaks(C18, replay(list, recorded, PLAIN));
    ok(ze!(zeEventHostReset(inner)));
    ok(replay(list, recorded, PLAIN));
    wait(inner);
}

#[test]
fn c19_ordinals_and_indices_exist_and_kernels_need_a_compute_group() {
    let rig = Rig::new();
    for (ordinal, index) in [(2, 0), (1, 2)] {
        let (desc, out) = (
            desc!(ze_command_queue_desc_t { ordinal, index }),
            &mut Default::default(),
        );
        rig.breaks(
            C19,
            ze!(zeCommandListCreateImmediate(
                rig.context,
                rig.device,
                &desc,
                out
            )),
        );
    }
    rig.breaks(
        C19,
        launch(rig.immediate_with(1, 0), rig.kernel(c"fixed"), 1, PLAIN),
    );
}

#[test]
fn c41_lists_and_events_tell_what_they_were_made_with() {
    let rig = Rig::new();
    let list = rig.immediate_with(1, ZE_COMMAND_QUEUE_FLAG_IN_ORDER);
    let told = (
        get!(zeCommandListGetContextHandle(list)),
        get!(zeCommandListGetDeviceHandle(list)),
        get!(zeCommandListGetOrdinal(list)),
        get!(zeCommandListIsImmediate(list)),
        get!(zeCommandListImmediateGetFlags(list)),
    );
    assert_eq!(
        (
            rig.context,
            rig.device,
            1,
            1,
            ZE_COMMAND_QUEUE_FLAG_IN_ORDER
        ),
        told
    );
    rig.breaks(C41, ze!(zeCommandListGetFlags(list, &mut 0)));
    let pool = rig.pool(ZE_EVENT_POOL_FLAG_HOST_VISIBLE);
    let told = (
        get!(zeEventGetEventPool(rig.event_in(pool))),
        get!(zeEventPoolGetFlags(pool)),
    );
    assert_eq!((pool, ZE_EVENT_POOL_FLAG_HOST_VISIBLE), told);
}

#[test]
fn a_fence_follows_the_lists_of_its_queue() {
    let rig = Rig::new();
    let (queue, gate, data) = (rig.queue(), rig.event(), rig.host(&[0u32; 2]));
    let mut lists = [rig.regular(), rig.regular()];
    ok(fill(lists[0], data, 3u32, 4, after(&[gate])));
    ok(copy(lists[1], data.wrapping_byte_add(4), data, 4, PLAIN));
    lists.into_iter().for_each(close);
    let fence: ze_fence_handle_t = get!(zeFenceCreate(queue, &Default::default()));
    ok(ze!(zeCommandQueueExecuteCommandLists(
        queue,
        2,
        lists.as_mut_ptr(),
        fence
    )));
    assert_eq!(
        ze!(zeFenceHostSynchronize(fence, 1000)),
        ZE_RESULT_NOT_READY
    );
    ok(ze!(zeEventHostSignal(gate)));
    ok(ze!(zeFenceHostSynchronize(fence, FOREVER)));
    assert_eq!(words(data), [3, 3]);
    ok(ze!(zeFenceDestroy(fence)));
}

#[test]
fn a_wait_may_be_appended_before_its_signal() {
    let rig = Rig::new();
    let (consumer, event, data) = (rig.immediate(), rig.event(), rig.host(&[0u32; 2]));
    ok(copy(
        consumer,
        data.wrapping_byte_add(4),
        data,
        4,
        after(&[event]),
    ));
    ok(fill(rig.immediate(), data, 9u32, 4, signals(event)));
    finish(consumer);
    assert_eq!(words(data), [9, 9]);
}
