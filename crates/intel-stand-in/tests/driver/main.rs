//! Checks the stand-in itself, under Intel's driver:
//!
//! ```sh
//! scripts/with-intel-driver cargo test -p intel-stand-in --test driver -- --ignored
//! ```

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

#[macro_use]
mod rig;

use std::process::Output;
use std::ptr::{null, null_mut};
use std::time::Duration;

use rig::*;

const OWN: &[u8] = include_bytes!("kernels/own.spv");
const LIBRARY: &[u8] = include_bytes!("kernels/library.spv");
const CLIENT: &[u8] = include_bytes!("kernels/client.spv");

fn add(gpu: &Gpu, x: *mut std::ffi::c_void) -> ze_kernel_handle_t {
    gpu.build(&[OWN], c"")
        .kernel(c"add", 1, &[&1_u32.to_ne_bytes(), &pointer(x)])
}

#[track_caller]
fn assert_passed(output: &Output) {
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(
        output.status.success() && printed.contains("1 passed"),
        "{output:?}"
    );
}

#[test]
#[ignore = "needs scripts/with-intel-driver"]
fn held_kernels_and_blits_have_no_effect_until_they_are_let_go() {
    let gpu = Gpu::new();
    let (x, from, to) = (gpu.host([0]), gpu.host([7]), gpu.host([0]));
    let (compute, copy, kernel) = (gpu.compute_list(), gpu.copy_list(), add(&gpu, x.0));
    compute.launch(kernel).finish();
    let before = count(c"kernels");
    hold(true);
    compute.launch(kernel);
    copy.copy(to.0, from.0, 4);
    wait_until(|| count(c"kernels") > before);
    for list in [&compute, &copy] {
        assert_eq!(
            list.wait_for(Duration::from_millis(50)),
            ZE_RESULT_NOT_READY
        );
    }
    assert_eq!((x.get(), to.get()), ([1], [0]));
    hold(false);
    compute.finish();
    copy.finish();
    assert_eq!((x.get(), to.get()), ([2], [7]));
}

#[test]
#[ignore = "needs scripts/with-intel-driver"]
fn a_spinning_kernel_is_released_by_another_queue() {
    let gpu = Gpu::new();
    let (flags, compute) = (gpu.host([0, 0]), gpu.compute_list());
    compute.launch(
        gpu.build(&[OWN], c"")
            .kernel(c"spin", 1, &[&pointer(flags.0)]),
    );
    wait_until(|| flags.get() == [1, 0]);
    gpu.copy_list()
        .copy(flags.0, gpu.host([2, 2]).0, 8)
        .finish();
    compute.finish();
    assert_eq!(flags.get(), [2, 2]);
}

#[test]
#[ignore = "needs scripts/with-intel-driver"]
fn pointers_that_one_kernel_stores_are_the_gpus_and_another_follows_them() {
    const NODE: usize = 16;
    let gpu = Gpu::new();
    let (module, list) = (gpu.build(&[OWN], c""), gpu.compute_list());
    let (nodes, total, link) = (gpu.device_memory(4 * NODE), gpu.host([0]), gpu.host([0, 0]));
    let head = [pointer(nodes.wrapping_byte_add(3 * NODE)), [0; 8]];
    let sum = module.kernel(c"sum", 1, &[head.as_flattened(), &pointer(total.0)]);
    ze!(zeKernelSetIndirectAccess(
        sum,
        ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE
    ));
    list.launch(module.kernel(c"chain", 4, &[&pointer(nodes)]))
        .launch(sum);
    list.copy(link.0, nodes.wrapping_byte_add(NODE), 8).finish();
    assert_eq!(total.get(), [1 + 2 + 3 + 4]);
    assert_eq!(
        link.get().map(u32::to_ne_bytes).as_flattened(),
        pointer(nodes)
    );
}

#[test]
#[ignore = "needs scripts/with-intel-driver"]
fn a_function_that_is_not_inlined_sees_the_global_offset() {
    let gpu = Gpu::new();
    for flags in [c"", c"-ze-opt-disable"] {
        let out = gpu.host([0; 3]);
        let kernel = gpu
            .build(&[OWN], flags)
            .kernel(c"ids", 3, &[&pointer(out.0)]);
        ze!(zeKernelSetGlobalOffsetExp(kernel, 40, 0, 0));
        gpu.compute_list().launch(kernel).finish();
        assert_eq!(out.get(), [40, 41, 42]);
    }
}

#[test]
#[ignore = "needs scripts/with-intel-driver"]
fn an_indirect_launch_takes_the_count_that_an_earlier_kernel_wrote() {
    let gpu = Gpu::new();
    let (groups, x, list) = (gpu.host([2, 1, 1]), gpu.host([0; 4]), gpu.compute_list());
    let (count_up, kernel) = (add(&gpu, groups.0), add(&gpu, x.0));
    list.launch(count_up);
    ze!(zeCommandListAppendLaunchKernelIndirect(
        list.0,
        kernel,
        groups.0.cast(),
        NO_EVENT,
        0,
        null_mut()
    ));
    list.finish();
    assert_eq!(x.get(), [1, 1, 1, 0]);
}

#[test]
#[ignore = "needs scripts/with-intel-driver"]
fn the_blitter_and_kernels_agree_on_the_layout_of_images() {
    let gpu = Gpu::new();
    let (compute, copy) = (gpu.compute_list(), gpu.copy_list());
    let pixels: [u32; 30] = std::array::from_fn(|index| index as u32 + 1);
    let shapes = [
        (ZE_IMAGE_TYPE_1D, [30, 1, 1], 0),
        (ZE_IMAGE_TYPE_1DARRAY, [5, 1, 1], 6),
        (ZE_IMAGE_TYPE_2D, [5, 6, 1], 0),
        (ZE_IMAGE_TYPE_2DARRAY, [5, 3, 1], 2),
        (ZE_IMAGE_TYPE_3D, [5, 3, 2], 0),
    ];
    for (kind, [width, height, depth], arraylevels) in shapes {
        let mut description = ze_image_desc_t {
            flags: ZE_IMAGE_FLAG_KERNEL_WRITE,
            r#type: kind,
            width: width.into(),
            height,
            depth,
            arraylevels,
            ..Default::default()
        };
        description.format.layout = ZE_IMAGE_FORMAT_LAYOUT_32;
        if std::env::var("INTEL_STAND_IN_GPU").unwrap() == "pvc" {
            let result = call!(zeImageCreate(
                gpu.context,
                gpu.device,
                &description,
                &mut Default::default()
            ));
            assert_eq!(
                result, ZE_RESULT_ERROR_UNSUPPORTED_FEATURE,
                "it has no images"
            );
            continue;
        }
        for (writer, reader) in [(&copy, &compute), (&compute, &copy)] {
            let image = made!(zeImageCreate(gpu.context, gpu.device, &description));
            let (from, to) = (gpu.host(pixels), gpu.host([0; 30]));
            ze!(zeCommandListAppendImageCopyFromMemory(
                writer.0,
                image,
                from.0,
                null(),
                NO_EVENT,
                0,
                null_mut()
            ));
            writer.finish();
            ze!(zeCommandListAppendImageCopyToMemory(
                reader.0,
                to.0,
                image,
                null(),
                NO_EVENT,
                0,
                null_mut()
            ));
            reader.finish();
            assert_eq!(to.get(), pixels, "{kind:?}");
        }
    }
}

/// `OWN`, with the specialisation constant 0 as the first entry of its table. OpenCL C can't say that.
fn with_specialised_table() -> Vec<u8> {
    use rspirv::binary::Assemble;
    use rspirv::dr::{Instruction, Operand};
    use rspirv::spirv::{Decoration, Op};

    let mut module = rspirv::dr::load_bytes(OWN).unwrap();
    let mut replace = |first: &Operand, op| {
        let mut globals = module.types_global_values.iter_mut();
        let old = globals
            .find(|global| global.operands.first() == Some(first))
            .unwrap();
        *old = Instruction::new(op, old.result_type, old.result_id, old.operands.clone());
        Operand::IdRef(old.result_id.unwrap())
    };
    let entry = replace(&Operand::LiteralBit32(0x5eed_0000), Op::SpecConstant);
    replace(&entry, Op::SpecConstantComposite);
    let id = vec![entry, Decoration::SpecId.into(), Operand::LiteralBit32(0)];
    module
        .annotations
        .push(Instruction::new(Op::Decorate, None, None, id));
    bytemuck::cast_slice(&module.assemble()).to_vec()
}

#[test]
#[ignore = "needs scripts/with-intel-driver"]
fn modules_that_differ_only_in_a_specialised_table_are_told_apart() {
    let (gpu, spirv, firsts) = (Gpu::new(), with_specialised_table(), [41, 42]);
    let modules = firsts.map(|first| gpu.specialise(&spirv, first));
    for (module, first) in modules.iter().zip(firsts) {
        let x = gpu.host([0]);
        let kernel = module.kernel(c"look_up", 1, &[&pointer(x.0)]);
        gpu.compute_list().launch(kernel).finish();
        assert_eq!(x.get(), [first]);
    }
}

/// Runs the client's kernels, which use a function and variables of the library.
fn check_linked(gpu: &Gpu, client: &Module, library: &Module) {
    let (x, calls, list) = (gpu.host([1]), gpu.host([9]), gpu.compute_list());
    let advance = client.kernel(c"advance", 1, &[&pointer(x.0)]);
    list.launch(advance);
    list.launch(client.kernel(c"set_stride", 1, &[&2000_u32.to_ne_bytes()]))
        .launch(advance);
    list.copy(library.variable(c"stride"), gpu.host([30000]).0, 4)
        .launch(advance);
    list.copy(calls.0, library.variable(c"calls"), 4).finish();
    assert_eq!(x.get(), [1 + (10 + 100) + (2000 + 101) + (30000 + 102)]);
    assert_eq!(calls.get(), [3]);
}

#[test]
#[ignore = "needs scripts/with-intel-driver"]
fn dynamically_linked_modules_share_functions_and_variables() {
    let gpu = Gpu::new();
    // The second pair has the same code, and variables of its own.
    for _ in 0..2 {
        let [client, library] = [CLIENT, LIBRARY]
            .map(|spirv| gpu.build(&[spirv], c"-library-compilation -ze-take-global-address"));
        ze!(zeModuleDynamicLink(
            2,
            [client.0, library.0].as_mut_ptr(),
            null_mut()
        ));
        check_linked(&gpu, &client, &library);
    }
}

#[test]
#[ignore = "needs scripts/with-intel-driver"]
fn a_program_of_several_inputs_runs() {
    let gpu = Gpu::new();
    let program = gpu.build(&[CLIENT, LIBRARY], c"-ze-take-global-address");
    check_linked(&gpu, &program, &program);
}

#[test]
#[ignore = "needs scripts/with-intel-driver"]
fn printf_reaches_standard_output_and_the_counts_their_file() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let say = || {
        let gpu = Gpu::new();
        gpu.compute_list()
            .launch(
                gpu.build(&[OWN], c"")
                    .kernel(c"say", 2, &[&42_u32.to_ne_bytes()]),
            )
            .finish();
    };
    if let Some(output) = in_child(
        &[("INTEL_STAND_IN_COUNTS", file.path().to_str().unwrap())],
        say,
    ) {
        assert_eq!(
            String::from_utf8_lossy(&output.stdout)
                .matches("the number is 42\n")
                .count(),
            2
        );
        let counts = std::fs::read_to_string(file).unwrap();
        assert!(
            counts.contains(" kernels 1 skipped_kernels 0 ") && counts.lines().count() == 1,
            "{counts}"
        );
    }
}

#[test]
#[ignore = "needs scripts/with-intel-driver"]
fn a_hang_loses_the_device() {
    let output = in_child(&[], || {
        let gpu = Gpu::new();
        let x = gpu.host([0]);
        hang();
        assert_eq!(
            gpu.compute_list().launch(add(&gpu, x.0)).try_finish(),
            ZE_RESULT_ERROR_DEVICE_LOST
        );
        assert_eq!(x.get(), [0]);
    });
    output.inspect(assert_passed);
}

#[test]
#[ignore = "needs scripts/with-intel-driver"]
fn a_page_fault_fails_a_process_that_ignores_it() {
    let output = in_child(&[], || {
        let gpu = Gpu::new();
        let unbound = gpu.device_memory(4).wrapping_byte_sub(1 << 36);
        gpu.compute_list().launch(add(&gpu, unbound)).try_finish();
    });
    if let Some(output) = output {
        assert!(
            String::from_utf8_lossy(&output.stderr).contains("PAGE FAULT"),
            "{output:?}"
        );
        assert_eq!(output.status.code(), Some(70));
    }
}

#[test]
#[ignore = "needs scripts/with-intel-driver"]
fn on_i915_a_full_ring_blocks_the_copy_engine_and_not_the_compute_engine() {
    let variables = [
        ("INTEL_STAND_IN_GPU", "dg2"),
        ("INTEL_STAND_IN_INTERFACE", "i915"),
    ];
    let output = in_child(&variables, || {
        let gpu = Gpu::new();
        let (x, from, to) = (gpu.host([0]), gpu.host([7]), gpu.host([0]));
        let (compute, copy, kernel) = (gpu.compute_list(), gpu.copy_list(), add(&gpu, x.0));
        copy.copy(to.0, from.0, 4).finish();
        hold(true);
        for _ in 0..40 {
            compute.launch(kernel);
        }
        assert_eq!(count(c"throttled"), 0);
        let before = count(c"submissions");
        let watcher = std::thread::spawn(move || {
            wait_until(|| count(c"throttled") == 1);
            let accepted = count(c"submissions") - before;
            hold(false);
            accepted
        });
        for _ in 0..40 {
            copy.copy(to.0, from.0, 4);
        }
        assert_eq!(watcher.join().unwrap(), 32);
        copy.finish();
        compute.finish();
    });
    output.inspect(assert_passed);
}
