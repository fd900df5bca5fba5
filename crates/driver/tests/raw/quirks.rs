//! The faults of Intel's driver that strict mode reports or mimics.

use crate::rig::*;

#[test]
fn c2_intel_lists_extensions_and_has_functions_beyond_its_version() {
    let of = |build| Rig::with(|b| b.personality(Personality::Arc).intel_build(build));
    let rig = of(33578);
    let version: ze_api_version_t = get!(zeDriverGetApiVersion(rig.driver.handle()));
    assert_eq!(version, ZE_API_VERSION_1_6);
    let (list, recorded) = (rig.immediate(), rig.regular());
    close(recorded);
    ok(replay(list, recorded, PLAIN));
    finish(list);

    let rig = of(24595);
    let list = rig.immediate_with(0, 0);
    rig.breaks(C2, ze!(zeCommandListHostSynchronize(list, 0)));
}

#[test]
fn c5_no_kernel_is_created_while_one_that_prints_is_launched_or_destroyed() {
    let rig = Rig::new();
    let (module, list) = (rig.module(spirv!("basic")), rig.immediate());
    let create = |kernel: &mut Kernel| {
        let desc = desc!(ze_kernel_desc_t {
            pKernelName: c"greet".as_ptr()
        });
        ze!(zeKernelCreate(module, &desc, kernel))
    };
    let mut kernel = Kernel::default();
    ok(create(&mut kernel));
    ok(set(kernel, 0, 1_u32));
    let another = || create(&mut Kernel::default());
    let function = Function::zeCommandListAppendLaunchKernel;
    let launching = || launch(list, kernel, 1, PLAIN);
    rig.breaks(C4, overlap(&rig, function, launching, another));
    finish(list);
    let destroying = || ze!(zeKernelDestroy(kernel));
    rig.breaks(
        C4,
        overlap(&rig, Function::zeKernelDestroy, destroying, another),
    );
}

#[test]
fn c13_only_a_tile_shows_that_a_copy_engine_hangs() {
    let rig = Rig::with(|b| b.personality(Personality::Max));
    rig.driver.hang_copy_engine(0);
    ok(ze!(zeDeviceGetStatus(rig.device)));
    let tile = get!(zeDeviceGetSubDevices(rig.device, &mut 1));
    assert_eq!(ze!(zeDeviceGetStatus(tile)), ZE_RESULT_ERROR_DEVICE_LOST);
}

#[test]
fn c45_a_launch_does_not_follow_a_fill_that_signals_until_a_barrier_has_signalled() {
    let rig = Rig::with(|b| b.personality(Personality::LunarLake));
    let (list, data) = (rig.immediate(), rig.host(&[0_u32]));
    let (kernel, event) = (rig.adder(data, 1), rig.event());
    ok(fill(list, data, 1_u32, 4, signals(rig.event())));
    ok(barrier(list, PLAIN));
    rig.breaks(C45, launch(list, kernel, 1, signals(event)));
    ok(barrier(list, signals(rig.event())));
    ok(launch(list, kernel, 1, signals(event)));
    wait(event);
    assert_eq!(words(data), [2]);
}

#[test]
fn c46_an_event_is_seen_or_reset_before_its_list_is_destroyed() {
    let rig = Rig::new();
    let (list, [seen, reset, queried]) = (rig.immediate(), [(); 3].map(|()| rig.event()));
    for event in [seen, reset, queried] {
        ok(barrier(list, signals(event)));
    }
    finish(list);
    ok(query(seen));
    rig.release(list.0);
    ok(ze!(zeEventHostReset(seen)));
    rig.breaks(C46, ze!(zeEventHostReset(reset)));
    rig.breaks(C46, query(queried));
}

#[test]
fn c47_a_pending_launch_with_timestamps_is_not_queried() {
    for personality in [Personality::Battlemage, Personality::Max] {
        let rig = Rig::with(|b| b.personality(personality));
        let (list, event) = (rig.immediate(), rig.timed_event());
        let kernel = rig.adder(rig.host(&[0_u32]), 1);
        rig.driver.hold(0);
        ok(launch(list, kernel, 1, signals(event)));
        rig.breaks(C47, query(event));
        assert_eq!(ze!(zeEventHostSynchronize(event, 0)), ZE_RESULT_NOT_READY);
        rig.driver.release(0);
        finish(list);
        ok(query(event));
    }
}

#[test]
fn c48_an_append_blocks_while_the_lists_of_a_copy_engine_have_filled_its_ring() {
    let rig = Rig::with(|b| b.personality(Personality::Arc));
    let (lists, data) = (
        [(); 2].map(|()| rig.immediate_with(1, 0)),
        rig.device_memory(4),
    );
    rig.driver.hold(0);
    for index in 0..32 {
        ok(fill(lists[index % 2], data, 0_u8, 4, PLAIN));
    }
    // Only an append that waits for the device finds that it hangs.
    rig.driver.hang(0);
    assert_eq!(
        fill(lists[0], data, 0_u8, 4, PLAIN),
        ZE_RESULT_ERROR_DEVICE_LOST
    );
}
