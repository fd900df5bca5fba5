//! The SPIR-V that a source becomes. `ASYNC_ZE_CLANG` chooses the release that these test.

use std::process::Command;

use async_ze_build::Kernels;
use async_ze_spirv::Module;

fn built(source: &str, flags: &[&str]) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("k.cl");
    std::fs::write(&path, source).unwrap();
    let kernels = flags.iter().fold(Kernels::new(&path), Kernels::flag);
    kernels.write_to(&folder).unwrap();
    std::fs::read(path.with_extension("spv")).unwrap()
}

/// Builds a source, and has `spirv-val`, or the program that `SPIRV_VAL` names, check its module.
#[track_caller]
fn valid_module(source: &str, flags: &[&str]) -> Module {
    let (bytes, file) = (
        built(source, flags),
        tempfile::NamedTempFile::new().unwrap(),
    );
    std::fs::write(&file, &bytes).unwrap();
    let validator = std::env::var_os("SPIRV_VAL").unwrap_or("spirv-val".into());
    let output = Command::new(validator).arg(file.path()).output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{source}\n{said}");
    Module::parse(&bytes).unwrap()
}

const OP_NAME: u32 = 5;
const OP_STRING: u32 = 7;
const OP_LINE: u32 = 8;
const OP_EXT_INST_IMPORT: u32 = 11;
const OP_FUNCTION_CALL: u32 = 57;

/// The opcode and the operands of each instruction.
fn instructions(module: &[u8]) -> Vec<(u32, Vec<u32>)> {
    let mut words = (module.as_chunks().0.iter().skip(5)).map(|word| u32::from_ne_bytes(*word));
    let next = || {
        let first = words.next()?;
        let operands = words.by_ref().take((first as usize >> 16) - 1);
        Some((first & 0xffff, operands.collect()))
    };
    std::iter::from_fn(next).collect()
}

/// The id and the text of each instruction with this opcode.
fn texts(module: &[u8], opcode: u32) -> Vec<(u32, String)> {
    let text = |words: &[u32]| {
        let bytes = words.iter().flat_map(|word| word.to_le_bytes());
        String::from_utf8(bytes.take_while(|byte| *byte != 0).collect()).unwrap()
    };
    (instructions(module).iter())
        .filter(|(op, _)| *op == opcode)
        .map(|(_, operands)| (operands[0], text(&operands[1..])))
        .collect()
}

const TRAPS: &str = "inline uint half_of(uint x) { if (x % 2 == 0) return x / 2;
    __builtin_trap(); }
#line 7 \"some/folder/größe.h\"
    kernel void k(global uint *x) { x[0] = half_of(x[1]);
    if (x[2]) __builtin_trap(); }";

#[test]
#[ignore = "needs clang, llvm-spirv and a recent spirv-val"]
fn a_trap_is_a_call_with_its_file_and_line() {
    let module = built(TRAPS, &["-Werror"]);
    let (names, strings) = (texts(&module, OP_NAME), texts(&module, OP_STRING));
    let (mut place, mut traps) = (String::new(), Vec::new());
    for (op, operands) in instructions(&module) {
        if op == OP_LINE {
            let (_, file) = strings.iter().find(|(id, _)| *id == operands[0]).unwrap();
            place = format!("{file}:{}", operands[1]);
        } else if op == OP_FUNCTION_CALL && names.contains(&(operands[2], "__async_ze_trap".into()))
        {
            traps.push(place.clone());
        }
    }
    assert_eq!(traps, ["k.cl:2", "größe.h:8"]);
    let module = valid_module(TRAPS, &[]);
    assert_eq!(module.imports(), [""; 0]);
    assert_eq!(module.exports(), ["k"]);
}

#[test]
#[ignore = "needs clang, llvm-spirv and a recent spirv-val"]
fn a_module_is_the_same_from_any_folder() {
    assert!(built(TRAPS, &[]) == built(TRAPS, &[]));
}

#[test]
#[ignore = "needs clang, llvm-spirv and a recent spirv-val"]
fn only_a_flag_adds_debug_instructions_or_removes_the_lines() {
    for (flags, sets, has_lines) in [(&[][..], 1, true), (&["-g"], 2, true), (&["-g0"], 1, false)] {
        let module = built(&kernel("x[0] = 1"), flags);
        let lines = instructions(&module).iter().any(|(op, _)| *op == OP_LINE);
        let found = (texts(&module, OP_EXT_INST_IMPORT).len(), lines);
        assert_eq!(found, (sets, has_lines), "{flags:?}");
    }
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
