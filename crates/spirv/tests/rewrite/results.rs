//! What lowered modules compute, and what they lose.

use async_ze_spirv::Module;
use async_ze_spirv::rewrite::{Need, Target};

use crate::device::{Device, Engine, Grid, input, output};
use crate::{EXTRAS, NEWEST, fitted};

/// The module for a driver that takes 1.`minor`, which has lost nothing.
fn lowered(bytes: &[u8], constants: &[(u32, u64)], minor: u8) -> Vec<u8> {
    let result = fitted(bytes, constants, &Target::with_version(1, minor));
    assert_eq!(result.lost_kernels, []);
    let code = result.code.unwrap_or_else(|| bytes.to_vec());
    assert_eq!(
        Module::parse(&code).unwrap().requirements().version,
        (1, minor)
    );
    code
}

#[test]
fn composites_and_pointers_give_the_same_values_in_every_version() {
    let device = Device::open(Engine::Cpu);
    for minor in 0..=6 {
        for (flag, expected) in [
            (1, [1, 2, 3, 2, 4, 1, 0, -6, 1, 9, 7, 5, 11]),
            (0, [2, 6, 5, 4, 6, 0, 1, -5, 2, 9, 7, 6, 10]),
        ] {
            let constants = [(2, flag)];
            let module = device
                .build(&lowered(NEWEST, &constants, minor), &constants)
                .unwrap();
            let mut out = [0; 13];
            out[0] = expected[0];
            module.run("values", 1, [output(&mut out)]);
            assert_eq!(out, expected, "1.{minor}");
        }
    }
}

#[test]
fn shuffles_reach_the_same_work_items_in_every_version() {
    let device = Device::open(Engine::Cpu);
    for minor in 0..=6 {
        let code = lowered(NEWEST, &[(1, 8)], minor);
        let module = device.build(&code, &[(1, 8)]).unwrap();
        let mut out = [[5_u32; 5]; 16];
        module.run("shuffles", Grid::grouped(16, 8), [output(&mut out)]);
        for (id, [broadcast, shuffle, xor, up, down]) in (0..).zip(out) {
            let (first, lane) = (id / 8 * 8, id % 8);
            assert_eq!(
                [broadcast, shuffle, xor],
                [first + 5, first + 2, id ^ 1],
                "1.{minor}"
            );
            assert!(
                (lane < 1 || up == id - 1) && (lane > 5 || down == id + 2),
                "1.{minor}"
            );
        }
    }
}

#[test]
fn a_size_becomes_a_constant_and_a_dot_product_an_extension() {
    let (device, mut out) = (Device::open(Engine::Cpu), [0_u32; 2]);
    let module = device.build(&lowered(EXTRAS, &[], 0), &[]).unwrap();
    module.run("measure", 1, [output(&mut out)]);
    assert_eq!(out, [32, 30]);
}

#[test]
fn a_module_that_needs_no_change_is_not_written_again() {
    let saxpy = include_bytes!("../../../../tests/runtime/clang22/saxpy.spv");
    let lesser = Target {
        fp16: false,
        fp64: false,
        int64_atomics: false,
        images: false,
        ..Target::with_version(1, 4)
    };
    assert_eq!(fitted(saxpy, &[], &lesser).code, None);
    assert_eq!(fitted(NEWEST, &[], &Target::with_version(1, 6)).code, None);
    assert_ne!(fitted(saxpy, &[], &Target::with_version(1, 3)).code, None);
}

#[test]
fn a_repaired_module_needs_no_second_repair() {
    let target = Target::with_version(1, 6);
    for bytes in [
        &include_bytes!("../clang22/atomics.spv")[..],
        include_bytes!("../clang22/groups.spv"),
        include_bytes!("../clang22/images.spv"),
        include_bytes!("../clang22/language.O0.spv"),
    ] {
        let repaired = fitted(bytes, &[], &target).code.unwrap();
        assert_eq!(fitted(&repaired, &[], &target).code, None);
    }
}

#[test]
fn an_execution_mode_without_an_older_form_costs_only_its_kernels() {
    let result = fitted(
        include_bytes!("../clang22/collectives.spv"),
        &[],
        &Target::with_version(1, 0),
    );
    let need = Need::Version {
        construct: "the execution mode SubgroupSize".into(),
        since: (1, 1),
    };
    assert_eq!(
        result.lost_kernels,
        ["of_sub_group_8", "of_sub_group_32"].map(|name| (name.into(), need.clone()))
    );
    let module = Module::parse(&result.code.unwrap()).unwrap();
    assert!(module.kernels().len() == 1 && module.kernel("of_group").is_some());
}

#[test]
fn conversions_that_were_imports_keep_their_sign_and_rounding() {
    let (device, original) = (
        Device::open(Engine::Cpu),
        include_bytes!("../clang22/imports.spv"),
    );
    let repaired = fitted(original, &[], &Target::with_version(1, 6))
        .code
        .unwrap();
    assert!(!repaired.windows(14).any(|name| name == b"convert_double"));
    for code in [&original[..], &repaired] {
        let (longs, mut out) = ([(1_i64 << 54) - 1, -1], [0.25_f64; 4]);
        device
            .build(code, &[])
            .unwrap()
            .run("widen", 1, [input(&longs), output(&mut out)]);
        let large = 2_f64.powi(54);
        assert_eq!(out, [large, large - 2.0, 2_f64.powi(64), 0.25]);
    }
}
