//! Arguments, sizes and launches.

use crate::rig::*;

#[test]
fn c32_every_argument_is_set_with_its_own_size_and_a_known_address() {
    let rig = Rig::new();
    let kernel = rig.kernel(c"add");
    rig.breaks(C32, set(kernel, 2, 0u32));
    rig.breaks(C32, set(kernel, 1, 0u64));
    rig.breaks(C32, set(kernel, 1, 0u16));
    rig.breaks(C32, set(kernel, 0, from_ref(&0u32)));
    ok(set(kernel, 0, rig.device_memory(4)));
    rig.breaks(C32, launch(rig.immediate(), kernel, 1, PLAIN));
}

#[test]
fn c33_local_memory_is_a_size_within_the_devices() {
    let rig = Rig::new();
    let (list, kernel, data) = (
        rig.immediate(),
        rig.kernel(c"reverse_groups"),
        rig.host(&[1u32, 2, 3, 4, 5, 6]),
    );
    let device: ze_device_compute_properties_t = get!(zeDeviceGetComputeProperties(rig.device));
    let local = |bytes: u32| {
        ok(ze!(zeKernelSetArgumentValue(
            kernel,
            1,
            bytes as usize,
            null()
        )))
    };
    ok(set(kernel, 0, data));
    ok(ze!(zeKernelSetGroupSize(kernel, 3, 1, 1)));
    rig.breaks(C33, set(kernel, 1, data));
    local(device.maxSharedLocalMemory + 1);
    rig.breaks(C33, launch(list, kernel, 2, PLAIN));
    local(device.maxSharedLocalMemory);
    ok(launch(list, kernel, 2, PLAIN));
    finish(list);
    assert_eq!(words(data), [3, 2, 1, 6, 5, 4]);
}

#[test]
fn c34_a_kernel_is_not_changed_during_its_append() {
    let rig = Rig::new();
    let (list, kernel) = (rig.immediate(), rig.adder(rig.device_memory(4), 1));
    let (appending, setting) = (|| launch(list, kernel, 1, PLAIN), || set(kernel, 1, 2u32));
    rig.breaks(
        C34,
        overlap(
            &rig,
            Function::zeCommandListAppendLaunchKernel,
            appending,
            setting,
        ),
    );
    rig.breaks(
        C34,
        overlap(&rig, Function::zeKernelSetArgumentValue, setting, appending),
    );
}

#[test]
fn c34_arguments_are_copied_at_the_append_and_persist_in_the_kernel() {
    let rig = Rig::new();
    let (list, mut data) = (rig.immediate(), rig.host(&[0u32; 2]));
    let kernel = rig.adder(data, 1);
    rig.driver.hold(0);
    ok(launch(list, kernel, 1, PLAIN));
    let mut amount = 10u32;
    let mut values: [Pointer; 2] = [from_mut(&mut data).cast(), from_mut(&mut amount).cast()];
    let size = ze_group_size_t {
        groupSizeX: 2,
        groupSizeY: 1,
        groupSizeZ: 1,
    };
    ok(append!(
        zeCommandListAppendLaunchKernelWithArguments(
            list,
            kernel,
            groups(1),
            size,
            values.as_mut_ptr(),
            null()
        ),
        PLAIN
    ));
    ok(launch(list, kernel, 1, PLAIN));
    rig.driver.release(0);
    finish(list);
    assert_eq!(words(data), [21, 20]);
}

#[test]
fn c35_a_group_is_not_empty_too_large_or_other_than_required() {
    let rig = Rig::new();
    let (any, fixed) = (rig.kernel(c"add"), rig.kernel(c"fixed"));
    for (kernel, [x, y, z]) in [
        (any, [0, 1, 1]),
        (any, [1024, 1024, 1]),
        (fixed, [8, 1, 1]),
        (fixed, [8, 1, 1]),
    ] {
        rig.breaks(C35, ze!(zeKernelSetGroupSize(kernel, x, y, z)));
    }
    ok(ze!(zeKernelSetGroupSize(fixed, 4, 2, 1)));
}

#[test]
fn a_suggested_group_divides_the_grid() {
    let rig = Rig::new();
    let kernel = rig.kernel(c"add");
    for grid in [[1, 1, 1], [1000, 1, 1], [7919, 6, 10], [3, 5, 4096]] {
        let [mut x, mut y, mut z] = [0; 3];
        ok(ze!(zeKernelSuggestGroupSize(
            kernel, grid[0], grid[1], grid[2], &mut x, &mut y, &mut z
        )));
        assert_eq!([grid[0] % x, grid[1] % y, grid[2] % z], [0; 3]);
        ok(ze!(zeKernelSetGroupSize(kernel, x, y, z)));
    }
}

#[test]
fn c36_an_offset_stays_until_it_is_cleared() {
    let rig = Rig::new();
    let (list, kernel, out) = (rig.immediate(), rig.kernel(c"ids"), rig.host(&[0u32; 2]));
    ok(set(kernel, 0, out));
    let ids = || {
        ok(launch(list, kernel, 2, PLAIN));
        finish(list);
        words(out)
    };
    ok(ze!(zeKernelSetGlobalOffsetExp(kernel, 40, 0, 0)));
    assert_eq!([ids(), ids()], [[40, 41]; 2]);
    ok(ze!(zeKernelSetGlobalOffsetExp(kernel, 0, 0, 0)));
    assert_eq!(ids(), [0, 1]);
}

#[test]
fn an_indirect_launch_reads_its_groups_when_it_runs() {
    let rig = Rig::new();
    let (list, data, count) = (rig.immediate(), rig.host(&[0u32; 4]), rig.host(&[1u32; 3]));
    ok(fill(list, count, 3u32, 4, PLAIN));
    ok(append!(
        zeCommandListAppendLaunchKernelIndirect(list, rig.adder(data, 1), count.cast()),
        PLAIN
    ));
    finish(list);
    assert_eq!(words(data), [1, 1, 1, 0]);
}

#[test]
fn an_indirect_launch_waits_for_nothing_and_each_run_of_its_list_reads_the_groups_anew() {
    let rig = Rig::new();
    let (list, recorded) = (rig.immediate(), rig.regular());
    let (data, count, flags) = (
        rig.host(&[0u32; 4]),
        rig.host(&[1u32; 3]),
        rig.host(&[0u32; 2]),
    );
    let (adder, spin) = (rig.adder(data, 1), rig.kernel(c"spin"));
    let indirect = |list| {
        ok(append!(
            zeCommandListAppendLaunchKernelIndirect(list, adder, count.cast()),
            PLAIN
        ))
    };
    indirect(recorded);
    close(recorded);
    ok(set(spin, 0, flags));
    ok(launch(list, spin, 1, PLAIN));
    for groups in [3u32, 0] {
        ok(fill(list, count, groups, 4, PLAIN));
        indirect(list);
    }
    ok(fill(list, count, 2u32, 4, PLAIN));
    ok(replay(list, recorded, PLAIN));
    write(flags, &[1u32]);
    finish(list);
    assert_eq!(words(data), [2, 2, 1, 0]);
    write(count, &[4u32]);
    ok(replay(list, recorded, PLAIN));
    finish(list);
    assert_eq!(words(data), [3, 3, 2, 1]);
}

#[test]
fn a_cooperative_launch_has_as_many_groups_as_are_suggested() {
    let rig = Rig::new();
    let (list, data) = (rig.immediate(), rig.host(&[0u32; 2]));
    let kernel = rig.adder(data, 1);
    let most: u32 = get!(zeKernelSuggestMaxCooperativeGroupCount(kernel));
    let launch = |count| {
        append!(
            zeCommandListAppendLaunchCooperativeKernel(list, kernel, &groups(count)),
            PLAIN
        )
    };
    rig.breaks(C35, launch(most + 1));
    ok(launch(most));
    finish(list);
    assert_eq!(words(data), [1, 0]);
}
