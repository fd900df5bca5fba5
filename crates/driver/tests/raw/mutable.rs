//! Lists whose launches change after they were closed.

use crate::rig::*;

const ARGUMENTS: u32 = ZE_MUTABLE_COMMAND_EXP_FLAG_KERNEL_ARGUMENTS;

fn mutable_list(rig: &Rig) -> List {
    let mutable = ze_mutable_command_list_exp_desc_t::default();
    let flags = ZE_COMMAND_LIST_FLAG_IN_ORDER;
    rig.regular_with(desc!(ze_command_list_desc_t {
        pNext: from_ref(&mutable).cast(),
        flags
    }))
}

fn next_id(list: List, flags: u32, id: &mut u64) -> ze_result_t {
    ze!(zeCommandListGetNextCommandIdExp(
        list,
        &desc!(ze_mutable_command_id_exp_desc_t { flags }),
        id
    ))
}

/// A closed list of one launch, and that launch's id.
fn recorded(rig: &Rig, kernel: Kernel, flags: u32) -> (List, u64) {
    let (list, mut id) = (mutable_list(rig), 0);
    ok(next_id(list, flags, &mut id));
    ok(launch(list, kernel, 1, PLAIN));
    close(list);
    (list, id)
}

fn update<T>(list: List, change: T) -> ze_result_t {
    let desc = desc!(ze_mutable_commands_exp_desc_t {
        pNext: from_ref(&change).cast()
    });
    ze!(zeCommandListUpdateMutableCommandsExp(list, &desc))
}

fn update_argument<T>(list: List, id: u64, index: u32, value: T) -> ze_result_t {
    update(
        list,
        desc!(ze_mutable_kernel_argument_exp_desc_t {
            commandId: id,
            argIndex: index,
            argSize: size_of::<T>(),
            pArgValue: from_ref(&value).cast(),
        }),
    )
}

fn update_groups(list: List, id: u64, count: u32) -> ze_result_t {
    update(
        list,
        desc!(ze_mutable_group_count_exp_desc_t {
            commandId: id,
            pGroupCount: &groups(count)
        }),
    )
}

fn run(rig: &Rig, recorded: List) {
    let list = rig.immediate();
    ok(replay(list, recorded, PLAIN));
    finish(list);
}

#[test]
fn c39_a_kernel_that_is_not_optimised_is_refused_as_a_mutable_command() {
    let rig = Rig::new();
    let (_, module, _) = rig.try_module(ze_module_desc_t {
        pBuildFlags: c"-ze-opt-disable".as_ptr(),
        ..source(spirv!("basic"))
    });
    let (kernel, list) = (rig.kernel_in(module, c"greet"), mutable_list(&rig));
    ok(set(kernel, 0, 1_u32));
    ok(launch(list, kernel, 1, PLAIN));
    ok(next_id(list, ARGUMENTS, &mut 0));
    let refused = launch(list, kernel, 1, PLAIN);
    assert_eq!(refused, ZE_RESULT_ERROR_INVALID_KERNEL_ATTRIBUTE_VALUE);
}

#[test]
fn c38_an_arc_lists_the_extension_but_cannot_change_arguments() {
    let rig = Rig::with(|b| b.personality(Personality::Arc));
    let mut mutable = ze_mutable_command_list_exp_properties_t::default();
    let mut properties = desc!(ze_device_properties_t {
        pNext: from_mut(&mut mutable).cast()
    });
    ok(ze!(zeDeviceGetProperties(rig.device, &mut properties)));
    let count = ZE_MUTABLE_COMMAND_EXP_FLAG_GROUP_COUNT;
    assert_eq!(mutable.mutableCommandFlags & (ARGUMENTS | count), count);
    rig.breaks(C38, next_id(mutable_list(&rig), ARGUMENTS, &mut 0));
}

#[test]
fn c38_an_image_argument_never_changes() {
    let rig = Rig::new();
    let (kernel, image) = (
        rig.kernel_in(rig.module(spirv!("image")), c"paint"),
        crate::images::image(&rig),
    );
    ok(set(kernel, 0, image));
    ok(set(kernel, 1, 0f32));
    let (list, id) = recorded(&rig, kernel, ARGUMENTS);
    rig.breaks(C38, update_argument(list, id, 0, image));
}

#[test]
fn c39_only_what_was_asked_for_changes_and_only_when_idle() {
    let rig = Rig::new();
    rig.breaks(C39, next_id(rig.regular(), 0, &mut 0));
    let flags = ARGUMENTS | ZE_MUTABLE_COMMAND_EXP_FLAG_WAIT_EVENTS;
    let (list, id) = recorded(&rig, rig.adder(rig.device_memory(4), 1), flags);
    rig.breaks(C39, update_argument(list, id + 1, 1, 0u32));
    rig.breaks(C39, update_groups(list, id, 1));
    rig.breaks(
        C39,
        ze!(zeCommandListUpdateMutableCommandWaitEventsExp(
            list,
            id,
            1,
            &mut rig.event()
        )),
    );
    rig.breaks(C15, replay(rig.immediate(), list, PLAIN));
    close(list);
    rig.driver.hold(0);
    ok(replay(rig.immediate(), list, PLAIN));
    rig.breaks(C18, update_argument(list, id, 1, 0u32));
}

#[test]
fn arguments_and_groups_change_for_later_runs() {
    let rig = Rig::new();
    let (first, second) = (rig.host(&[0u32; 2]), rig.host(&[0u32; 2]));
    let (list, id) = recorded(&rig, rig.adder(first, 1), 0);
    run(&rig, list);
    ok(update_argument(list, id, 0, second));
    ok(update_argument(list, id, 1, 5u32));
    for count in [2, 0, 1] {
        ok(update_groups(list, id, count));
        close(list);
        run(&rig, list);
    }
    assert_eq!([words(first), words(second)], [[1, 0], [10, 5]]);
}

#[test]
fn c39_a_replaced_kernel_needs_its_arguments_again() {
    let rig = Rig::new();
    let (list, data) = (mutable_list(&rig), rig.host(&[9u32]));
    let mut kernels = [rig.adder(data, 1), rig.kernel(c"ids")];
    let mut id = get!(zeCommandListGetNextCommandIdWithKernelsExp(
        list,
        &Default::default(),
        2,
        kernels.as_mut_ptr()
    ));
    ok(launch(list, kernels[0], 1, PLAIN));
    close(list);
    rig.breaks(
        C39,
        ze!(zeCommandListUpdateMutableCommandKernelsExp(
            list,
            1,
            &mut id,
            &mut rig.kernel(c"ids")
        )),
    );
    ok(ze!(zeCommandListUpdateMutableCommandKernelsExp(
        list,
        1,
        &mut id,
        &mut kernels[1]
    )));
    rig.breaks(C32, ze!(zeCommandListClose(list)));
    ok(update_argument(list, id, 0, data));
    ok(update_groups(list, id, 1));
    close(list);
    run(&rig, list);
    assert_eq!(words(data), [0]);
}

#[test]
fn a_null_event_lifts_a_wait_until_another_takes_its_place() {
    let rig = Rig::new();
    let (list, data, mut gate, mut id) = (mutable_list(&rig), rig.host(&[0u32]), rig.event(), 0);
    ok(next_id(list, 0, &mut id));
    ok(launch(list, rig.adder(data, 1), 1, after(&[rig.event()])));
    close(list);
    ok(ze!(zeCommandListUpdateMutableCommandWaitEventsExp(
        list,
        id,
        1,
        &mut Event::default()
    )));
    close(list);
    run(&rig, list);
    ok(ze!(zeCommandListUpdateMutableCommandWaitEventsExp(
        list, id, 1, &mut gate
    )));
    close(list);
    let immediate = rig.immediate();
    ok(replay(immediate, list, PLAIN));
    assert_eq!(
        ze!(zeCommandListHostSynchronize(immediate, 1_000_000)),
        ZE_RESULT_NOT_READY
    );
    ok(ze!(zeEventHostSignal(gate)));
    finish(immediate);
    assert_eq!(words(data), [2]);
}

#[test]
fn outside_strict_mode_a_change_keeps_the_rest_of_what_was_recorded() {
    let rig = Rig::with(|b| b.strictness(Strictness::Off));
    let (data, other) = (rig.host(&[0_u32; 3]), rig.host(&[0_u32; 3]));
    let kernel = rig.adder(data, 5);
    let (list, id) = recorded(&rig, kernel, 0);
    // The kernel's own arguments are no longer the launch's.
    ok(set(kernel, 0, other));
    ok(set(kernel, 1, 100_u32));
    ok(update_groups(list, id, 2));
    close(list);
    run(&rig, list);
    ok(update_argument(list, id, 1, 1_u32));
    close(list);
    run(&rig, list);
    assert_eq!([words(data), words(other)], [[6, 6, 0], [0; 3]]);
}
