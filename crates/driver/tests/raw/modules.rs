//! Building, specialising, linking and reloading modules.

use crate::rig::*;

/// Runs a kernel whose one argument is the place for its result.
fn result_of<T: Copy + Default, const N: usize>(rig: &Rig, kernel: Kernel) -> [T; N] {
    let (list, out) = (rig.immediate(), rig.host(&[T::default(); N]));
    ok(set(kernel, 0, out));
    ok(launch(list, kernel, 1, PLAIN));
    finish(list);
    read(out)
}

fn specialised(
    rig: &Rig,
    module: ze_module_desc_t,
    id: u32,
    value: i64,
) -> (ze_result_t, Module, String) {
    let mut value = from_ref(&value).cast();
    let constants = ze_module_constants_t {
        numConstants: 1,
        pConstantIds: &id,
        pConstantValues: &mut value,
    };
    rig.try_module(ze_module_desc_t {
        pConstants: &constants,
        ..module
    })
}

fn native_binary(module: Module) -> Vec<u8> {
    let mut len = 0;
    ok(ze!(zeModuleGetNativeBinary(module, &mut len, null_mut())));
    let mut bytes = vec![0; len];
    ok(ze!(zeModuleGetNativeBinary(
        module,
        &mut len,
        bytes.as_mut_ptr()
    )));
    bytes
}

fn native(bytes: &[u8]) -> ze_module_desc_t {
    ze_module_desc_t {
        format: ZE_MODULE_FORMAT_NATIVE,
        ..source(bytes)
    }
}

#[test]
fn c29_a_module_is_kernel_spirv_that_the_device_can_run() {
    let refused: [(_, &[u8], _); 3] = [
        (Personality::Battlemage, b"kernel void f() {}\n\n", "SPIR-V"),
        (Personality::Arc, spirv!("double"), "double precision"),
        (Personality::Max, spirv!("image"), "images"),
    ];
    for (personality, bytes, cause) in refused {
        let rig = Rig::with(|b| b.personality(personality));
        let (result, _, log) = rig.try_module(source(bytes));
        rig.breaks(C29, result);
        assert!(log.contains(cause), "{log}");
    }
}

#[test]
fn c30_constants_are_the_modules_own_and_only_for_spirv() {
    let rig = Rig::new();
    let module = source(spirv!("constants"));
    rig.breaks(C30, specialised(&rig, module, 3, 0).0);
    let (result, wide, _) = specialised(&rig, module, 2, -1 << 40);
    ok(result);
    assert_eq!(
        result_of::<i64, 2>(&rig, rig.kernel_in(wide, c"constants")),
        [11, -1i64 << 40]
    );
    rig.breaks(C30, specialised(&rig, native(&native_binary(wide)), 1, 0).0);
}

#[test]
fn c31_imports_are_linked_in_one_context_before_a_kernel_is_made() {
    let mut rig = Rig::new();
    let foreign = rig.elsewhere(|rig| rig.module(spirv!("exporter")));
    let (importer, exporter) = (
        rig.module(spirv!("importer")),
        rig.module(spirv!("exporter")),
    );
    let desc = desc!(ze_kernel_desc_t {
        pKernelName: c"add_triple".as_ptr()
    });
    rig.breaks(
        C31,
        ze!(zeKernelCreate(importer, &desc, &mut Default::default())),
    );
    rig.breaks(
        C31,
        ze!(zeModuleDynamicLink(
            2,
            [importer, foreign].as_mut_ptr(),
            null_mut()
        )),
    );

    let mut log = Default::default();
    let alone = ze!(zeModuleDynamicLink(1, [importer].as_mut_ptr(), &mut log));
    assert_eq!(alone, ZE_RESULT_ERROR_MODULE_LINK_FAILURE);
    assert!(take_log(log).contains("no module exports \"triple\""));

    ok(ze!(zeModuleDynamicLink(
        2,
        [importer, exporter].as_mut_ptr(),
        null_mut()
    )));
    let (list, add) = (rig.immediate(), rig.kernel_in(importer, c"add_triple"));
    ok(set(add, 0, 5u32));
    ok(launch(list, add, 1, PLAIN));
    finish(list);
    assert_eq!(
        result_of::<u32, 1>(&rig, rig.kernel_in(exporter, c"read_total")),
        [115u32]
    );
}

#[test]
fn a_native_binary_keeps_its_constants_and_is_refused_when_damaged() {
    let rig = Rig::new();
    let mut bytes = native_binary(specialised(&rig, source(spirv!("constants")), 1, 5).1);
    let (result, module, _) = rig.try_module(native(&bytes));
    ok(result);
    assert_eq!(
        result_of::<i64, 2>(&rig, rig.kernel_in(module, c"constants")),
        [5i64, 22]
    );
    bytes[40] ^= 1;
    assert_eq!(
        rig.try_module(native(&bytes)).0,
        ZE_RESULT_ERROR_INVALID_NATIVE_BINARY
    );
}

#[test]
fn a_variable_is_device_memory_that_copies_reach() {
    let rig = Rig::new();
    let (list, module, mut size) = (rig.immediate(), rig.module(spirv!("exporter")), 0);
    let total = get!(zeModuleGetGlobalPointer(
        module,
        c"total".as_ptr(),
        &mut size
    ));
    let read_total = rig.kernel_in(module, c"read_total");
    assert_eq!((size, result_of::<u32, 1>(&rig, read_total)), (4, [100u32]));
    ok(copy(list, total, rig.host(&[8u32]), 4, PLAIN));
    finish(list);
    assert_eq!(result_of::<u32, 1>(&rig, read_total), [8u32]);
}

#[test]
fn an_unknown_kernel_or_flag_is_named() {
    let rig = Rig::new();
    let flags = c"-g -fast".as_ptr();
    let (_, module, log) = rig.try_module(ze_module_desc_t {
        pBuildFlags: flags,
        ..source(spirv!("double"))
    });
    assert_eq!(log, "warning: the flag \"-fast\" is unknown, and ignored\n");
    let desc = desc!(ze_kernel_desc_t {
        pKernelName: c"half".as_ptr()
    });
    let result = ze!(zeKernelCreate(module, &desc, &mut Default::default()));
    assert_eq!(result, ZE_RESULT_ERROR_INVALID_KERNEL_NAME);
    assert_eq!(
        rig.last_error(),
        r#"no kernel is named "half"; the module has ["halve"]"#
    );
}
