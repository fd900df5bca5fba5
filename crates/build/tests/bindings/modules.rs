//! The SPIR-V that a source becomes. `ASYNC_ZE_CLANG` chooses the release that these test.

use std::process::Command;

use async_ze_build::Kernels;
use async_ze_spirv::Module;

/// Builds a source, and has `spirv-val`, or the program that `SPIRV_VAL` names, check its module.
#[track_caller]
fn valid_module(source: &str, flags: &[&str]) -> Module {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("k.cl");
    std::fs::write(&path, source).unwrap();
    let kernels = flags.iter().fold(Kernels::new(&path), Kernels::flag);
    kernels.write_to(&folder).unwrap();
    let validator = std::env::var_os("SPIRV_VAL").unwrap_or("spirv-val".into());
    let path = path.with_extension("spv");
    let output = Command::new(validator).arg(&path).output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{source}\n{said}");
    Module::parse(&std::fs::read(path).unwrap()).unwrap()
}

fn kernel(body: &str) -> String {
    format!("kernel void k(global uint *x, global float4 *v, global atomic_float *f) {{ {body}; }}")
}

#[test]
#[ignore = "needs clang, llvm-spirv and a recent spirv-val"]
fn a_module_has_the_lowest_version_that_it_needs() {
    let sized = "__attribute__((intel_reqd_sub_group_size(8))) kernel void k() {}";
    for (source, version) in [
        (kernel("x[0] = (int)x[1] + 1"), (1, 0)),
        (sized.to_owned(), (1, 1)),
        (kernel("x[0] = sub_group_ballot(x[1]).x"), (1, 3)),
    ] {
        let module = valid_module(&source, &[]);
        assert_eq!(module.requirements().version, version, "{source}");
    }
}

#[test]
#[ignore = "needs clang, llvm-spirv and a recent spirv-val"]
fn the_supported_extensions_need_no_flag() {
    for body in [
        "atomic_fetch_add(f, 1.0f)",
        "atomic_fetch_max(f, 1.0f)",
        "x[0] = dot(as_char4(x[1]), as_char4(x[2]))",
        "x[0] = intel_sub_group_shuffle_down(x[1], x[2], 1u) + intel_sub_group_block_read(x)",
    ] {
        let module = valid_module(&kernel(body), &[]);
        assert_eq!(module.requirements().version, (1, 0), "{body}");
        assert_eq!(module.imports(), [""; 0], "{body}");
    }
}

#[test]
#[ignore = "needs clang, llvm-spirv and a recent spirv-val"]
fn a_source_can_tell_that_it_may_require_a_size_of_sub_group() {
    let source = "#if cl_intel_required_subgroup_size\n\
        __attribute__((intel_reqd_sub_group_size(16)))\n#endif\nkernel void k() {}";
    let module = valid_module(source, &[]);
    assert_eq!(module.kernels()[0].required_sub_group_size, Some(16));
}

#[test]
#[ignore = "needs clang, llvm-spirv and a recent spirv-val"]
fn what_the_translator_writes_wrongly_is_mended() {
    for body in [
        "v[0] = x[0] ? (float4)1 : (float4)2",
        "x[0] = convert_short_rte(x[1]) + convert_int_sat_rtz(x[2]) + convert_ulong_sat_rtp((int)x[3])",
        r#"printf("%u\n", x[0])"#,
    ] {
        let module = valid_module(&kernel(body), &[]);
        assert_eq!(module.requirements().version, (1, 0), "{body}");
    }
}

#[test]
#[ignore = "needs clang, llvm-spirv and a recent spirv-val"]
fn an_inline_helper_is_neither_imported_nor_exported() {
    let helpers = "inline uint one() { return 1; }
        inline uint unused() { return 2; }
        uint shared() { return 3; }";
    let module = valid_module(&(helpers.to_owned() + &kernel("x[0] = one()")), &[]);
    assert_eq!(module.imports(), [""; 0]);
    assert_eq!(module.exports(), ["shared", "k"]);
}

#[test]
#[ignore = "needs clang, llvm-spirv and a recent spirv-val"]
fn an_extension_is_allowed_in_either_tools_spelling() {
    let source = kernel("x[0] = bit_reverse(x[1])");
    let allow = "--spirv-ext=+SPV_KHR_bit_instructions";
    for flags in [&[allow][..], &["-mllvm", "-disable-lsr", "-mllvm", allow]] {
        assert_eq!(valid_module(&source, flags).imports(), [""; 0]);
    }
}

#[test]
#[ignore = "needs clang, llvm-spirv and a recent spirv-val"]
fn names_beyond_ascii_are_kept() {
    let source = "global uint größe; uint aß(void); kernel void é() { größe = aß(); }";
    let module = valid_module(source, &[]);
    assert_eq!(module.variables()[0].name, "größe");
    assert_eq!(module.imports(), ["aß"]);
    assert_eq!(module.kernels()[0].name, "é");
}

#[test]
#[ignore = "needs clang, llvm-spirv and a recent spirv-val"]
fn only_arithmetic_on_halves_needs_a_device_with_them() {
    for (body, is_needed) in [
        ("*(global half *)x *= 2", true),
        ("x[0] = vload_half(1, (global half *)x)", false),
    ] {
        let source = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n".to_owned() + &kernel(body);
        assert_eq!(valid_module(&source, &[]).requirements().fp16, is_needed);
    }
}
