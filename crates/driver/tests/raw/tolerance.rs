//! What the driver accepts outside strict mode, because Intel's driver does and its tests rely on it.

use crate::rig::*;

fn lenient() -> Rig {
    Rig::with(|b| b.strictness(Strictness::Off).separate_memory(false))
}

#[test]
fn a_broken_rule_is_not_a_violation() {
    let rig = lenient();
    let mut properties = desc!(ze_device_properties_t {
        stype: ze_structure_type_t(0)
    });
    ok(ze!(zeDeviceGetProperties(rig.device, &mut properties)));
    let result = ze!(zeDeviceGetProperties(rig.device, null_mut()));
    assert_eq!(result, ZE_RESULT_ERROR_INVALID_NULL_POINTER);
    assert_eq!(rig.driver.take_violations(), []);
}

#[test]
fn contexts_mix_but_each_frees_only_its_own_memory() {
    let mut rig = lenient();
    let data = rig.host(&[1u32]);
    let (kernel, recorded) = rig.elsewhere(|rig| (rig.adder(data, 1), rig.regular()));
    let (list, doomed): (_, ze_context_handle_t) = (
        rig.immediate(),
        get!(zeContextCreate(rig.driver.handle(), &Default::default())),
    );
    ok(ze!(zeMemAllocHost(
        doomed,
        &Default::default(),
        4,
        0,
        &mut null_mut()
    )));
    ok(ze!(zeContextDestroy(doomed)));
    assert_eq!(rig.driver.live(Kind::Memory), 1);
    ok(launch(list, kernel, 1, PLAIN));
    ok(launch(recorded, kernel, 1, PLAIN));
    close(recorded);
    ok(replay(list, recorded, PLAIN));
    finish(list);
    assert_eq!(words(data), [3]);
}

#[test]
fn an_odd_alignment_is_rounded_up_and_a_memorys_ordinal_ignored() {
    let rig = lenient();
    let desc = desc!(ze_device_mem_alloc_desc_t { ordinal: 1 });
    let memory = rig.own_memory(get!(zeMemAllocDevice(
        rig.context,
        &desc,
        8,
        3000,
        rig.device
    )));
    assert_eq!(memory.addr() % 4096, 0);
}

#[test]
fn a_pool_may_ask_to_be_shared_between_processes() {
    let rig = lenient();
    let event = rig.event_in(rig.pool(ZE_EVENT_POOL_FLAG_HOST_VISIBLE | ZE_EVENT_POOL_FLAG_IPC));
    ok(barrier(rig.immediate(), signals(event)));
    wait(event);
}

#[test]
fn a_pattern_of_any_size_fills_exactly_its_range() {
    fn check<const SIZE: usize>(len: usize) {
        let rig = lenient();
        let (recorded, done, to) = (
            rig.regular_with(Default::default()),
            rig.event(),
            rig.host(&[0u8; 2048]),
        );
        let pattern: [u8; SIZE] = std::array::from_fn(|at| (at % 251 + 1) as u8);
        ok(fill(recorded, to, pattern, len, signals(done)));
        close(recorded);
        ok(replay(rig.immediate(), recorded, PLAIN));
        wait(done);
        let expected: [u8; 2048] =
            std::array::from_fn(|at| if at < len { pattern[at % SIZE] } else { 0 });
        assert_eq!(read::<u8, 2048>(to), expected);
    }
    for len in [0, 2, 300, 2000] {
        check::<3>(len);
        check::<256>(len);
        check::<300>(len);
    }
}

#[test]
fn destroying_an_immediate_list_waits_for_its_work() {
    let rig = lenient();
    let (list, ended) = (rig.immediate(), rig.event());
    let (large, size) = (rig.device_memory(16 << 20), 16 << 20);
    ok(fill(list, large, 0u8, size, signals(ended)));
    rig.release(list.0);
    ok(query(ended));
}

#[test]
fn the_processor_offers_the_heap_to_kernels_unless_it_is_strict() {
    let offered = |rig: &Rig| {
        let access: ze_device_memory_access_properties_t =
            get!(zeDeviceGetMemoryAccessProperties(rig.device));
        access.sharedSystemAllocCapabilities != 0
    };
    let rig = lenient();
    assert_eq!((offered(&rig), offered(&Rig::new())), (!on_gpu(), false));
    if offered(&rig) {
        let (list, mut word) = (rig.immediate(), 1u32);
        ok(launch(list, rig.adder((&raw mut word).cast(), 1), 1, PLAIN));
        finish(list);
        assert_eq!(word, 2);
    }
}

#[test]
fn an_empty_region_of_an_image_only_signals() {
    let rig = lenient();
    let (list, image, done) = (rig.immediate(), crate::images::image(&rig), rig.event());
    let (out, none) = (rig.host(&[7u32]), Default::default());
    ok(append!(
        zeCommandListAppendImageCopyToMemory(list, out, image, &none),
        PLAIN
    ));
    ok(append!(
        zeCommandListAppendImageCopyRegion(list, image, image, &none, &none),
        signals(done)
    ));
    wait(done);
    assert_eq!(words(out), [7]);
}
