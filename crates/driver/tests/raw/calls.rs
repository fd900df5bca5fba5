//! Rules that hold for calls of every kind: versions, tags, threads, destruction and errors.

use crate::rig::*;

fn extensions(rig: &Rig) -> Vec<String> {
    let (mut count, mut all) = (64, [ze_driver_extension_properties_t::default(); 64]);
    ok(ze!(zeDriverGetExtensionProperties(
        rig.driver.handle(),
        &mut count,
        all.as_mut_ptr()
    )));
    let name = |extension: &ze_driver_extension_properties_t| {
        let bytes = extension.name.iter().take_while(|&&c| c != 0);
        bytes.map(|&c| char::from(c as u8)).collect()
    };
    all[..count as usize].iter().map(name).collect()
}

#[test]
fn c2_a_function_of_a_later_version_is_refused() {
    let rig = Rig::with(|b| b.api_version(ZE_API_VERSION_1_14));
    let version: ze_api_version_t = get!(zeDriverGetApiVersion(rig.driver.handle()));
    assert_eq!(version, ZE_API_VERSION_1_14);
    rig.breaks(
        C2,
        ze!(zeCommandListImmediateGetFlags(rig.immediate(), &mut 0)),
    );
}

#[test]
fn c2_a_hidden_extension_is_not_listed_found_or_callable() {
    let name = "ZE_experimental_global_offset".to_owned();
    assert!(extensions(&Rig::new()).contains(&name));
    let rig = Rig::with(|b| b.hide(Extension::GlobalOffset));
    assert!(!extensions(&rig).contains(&name));
    let (driver, function) = (rig.driver.handle(), c"zeKernelSetGlobalOffsetExp".as_ptr());
    let found = ze!(zeDriverGetExtensionFunctionAddress(
        driver,
        function,
        &mut null_mut()
    ));
    assert_eq!(found, ZE_RESULT_ERROR_INVALID_ARGUMENT);
    rig.breaks(
        C2,
        ze!(zeKernelSetGlobalOffsetExp(rig.kernel(c"ids"), 1, 0, 0)),
    );
}

#[test]
fn c3_structures_need_their_tag_in_both_directions() {
    let rig = Rig::new();
    let stype = ze_structure_type_t(0);
    let mut properties = desc!(ze_device_properties_t { stype });
    rig.breaks(C3, ze!(zeDeviceGetProperties(rig.device, &mut properties)));
    let mut group = desc!(ze_command_queue_group_properties_t { stype });
    rig.breaks(
        C3,
        ze!(zeDeviceGetCommandQueueGroupProperties(
            rig.device, &mut 1, &mut group
        )),
    );
    let desc = desc!(ze_host_mem_alloc_desc_t { stype });
    rig.breaks(
        C3,
        ze!(zeMemAllocHost(rig.context, &desc, 8, 0, &mut null_mut())),
    );
}

#[test]
fn c4_appends_to_one_list_must_not_overlap_but_to_two_may() {
    let rig = Rig::new();
    let (list, other) = (rig.immediate(), rig.immediate());
    overlap(
        &rig,
        Function::zeCommandListAppendBarrier,
        || barrier(list, PLAIN),
        || {
            rig.breaks(C4, barrier(list, PLAIN));
            ok(barrier(other, PLAIN));
        },
    );
    ok(barrier(list, PLAIN));
}

#[test]
fn c4_a_destroy_overlaps_nothing_but_queries_may_overlap() {
    let rig = Rig::new();
    let event = rig.event();
    ok(ze!(zeEventHostSignal(event)));
    overlap(
        &rig,
        Function::zeEventQueryStatus,
        || query(event),
        || {
            ok(query(event));
            rig.breaks(C4, ze!(zeEventDestroy(event)));
        },
    );
}

#[test]
fn c5_suggesting_a_group_size_is_exclusive() {
    let rig = Rig::new();
    let kernel = rig.kernel(c"add");
    let suggest = || {
        ze!(zeKernelSuggestGroupSize(
            kernel, 64, 1, 1, &mut 0, &mut 0, &mut 0
        ))
    };
    rig.breaks(
        C4,
        overlap(&rig, Function::zeKernelSuggestGroupSize, suggest, suggest),
    );
}

#[test]
fn c5_creating_kernels_is_exclusive_only_in_a_module_that_prints() {
    let rig = Rig::new();
    let create = |module, name: &std::ffi::CStr| {
        let desc = desc!(ze_kernel_desc_t {
            pKernelName: name.as_ptr()
        });
        let mut kernel = Kernel::default();
        match ze!(zeKernelCreate(module, &desc, &mut kernel)) {
            ZE_RESULT_SUCCESS => ze!(zeKernelDestroy(kernel)),
            failure => failure,
        }
    };
    let (printing, silent) = (rig.module(spirv!("basic")), rig.module(spirv!("double")));
    let (greet, halve) = (|| create(printing, c"greet"), || create(silent, c"halve"));
    rig.breaks(C4, overlap(&rig, Function::zeKernelCreate, greet, greet));
    ok(overlap(&rig, Function::zeKernelCreate, halve, halve));
}

#[test]
fn c42_nothing_is_destroyed_while_a_command_uses_it() {
    let rig = Rig::new();
    let (list, event) = (rig.immediate(), rig.event());
    let kernel = rig.adder(rig.host(&[0u32]), 1);
    rig.driver.hold(0);
    ok(launch(list, kernel, 1, signals(event)));
    rig.breaks(C42, ze!(zeKernelDestroy(kernel)));
    rig.breaks(C42, ze!(zeEventDestroy(event)));
    rig.breaks(C42, ze!(zeCommandListDestroy(list)));
}

#[test]
fn c42_children_go_before_their_parents() {
    let rig = Rig::new();
    let (pool, module) = (rig.pool(0), rig.module(spirv!("basic")));
    rig.event_in(pool);
    rig.kernel_in(module, c"add");
    rig.breaks(C42, ze!(zeEventPoolDestroy(pool)));
    rig.breaks(C42, ze!(zeModuleDestroy(module)));
    rig.breaks(C42, ze!(zeContextDestroy(rig.context)));
}

#[test]
fn c42_a_destroyed_object_is_recognised_in_calls_and_in_recordings() {
    let rig = Rig::new();
    let (event, recorded) = (rig.event(), rig.regular());
    ok(barrier(recorded, signals(event)));
    close(recorded);
    rig.release(event.0);
    rig.breaks(C42, query(event));
    rig.breaks(C42, replay(rig.immediate(), recorded, PLAIN));
}

#[test]
fn c44_a_failure_is_described_to_its_own_thread() {
    let rig = Rig::new();
    let result = ze!(zeDeviceGetProperties(rig.device, null_mut()));
    assert_eq!(result, ZE_RESULT_ERROR_INVALID_NULL_POINTER);
    rig.breaks(C44, result);
    let list = rig.immediate();
    let wrong_kind = std::thread::spawn(move || query(ze_event_handle_t({ list }.0)));
    rig.breaks(C44, wrong_kind.join().unwrap());
    let text = "zeDeviceGetProperties breaks rule C44: pDeviceProperties is null";
    assert_eq!(rig.last_error(), text);
}
