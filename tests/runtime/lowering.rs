//! Modules on drivers that take older SPIR-V, and on devices that lack a feature.

use async_ze::ModuleOptions;
use async_ze::testing::{self, Builder, DriverExtension, TestDriver};

use crate::common::*;

/// A module of SPIR-V 1.4, which every older driver needs lowered.
macro_rules! newer {
    ($name:literal) => {
        include_bytes!(concat!("clang22/", $name, ".spv"))
    };
}

type OneBuffer = Kernel<(InOut<u32>,)>;

fn bind(module: &Module, name: &str) -> Result<OneBuffer> {
    // SAFETY: `run` gives each kernel two words and two work-items at most.
    unsafe { module.kernel(name) }
}

/// What one work-item makes of the first of two words.
fn run(bench: &Bench, kernel: &OneBuffer, word: u32) -> Result<u32> {
    let words = bench.holding(&[word, 0]);
    bench.queue.launch(kernel, 1, (&words,)).wait()?;
    Ok(bench.read(&words)[0])
}

#[track_caller]
fn result_of(bench: &Bench, module: &Module, name: &str, word: u32) -> u32 {
    run(bench, &bind(module, name).unwrap(), word).unwrap()
}

fn link(bench: &Bench, modules: &[&'static [u8]]) -> Result<Module> {
    let compile =
        |spirv: &&'static [u8]| wait(bench.device.compile(*spirv, ModuleOptions::new())).unwrap();
    let objects: Vec<_> = modules.iter().map(compile).collect();
    wait(bench.device.link(&objects.iter().collect::<Vec<_>>()))
}

#[test]
fn a_module_runs_on_a_driver_of_any_version_however_it_is_built() {
    for minor in 0..=3 {
        for links_statically in [true, false] {
            let rig = Rig::with(|driver| match driver.spirv_version(1, minor) {
                driver if links_statically => driver,
                driver => driver.hide(DriverExtension::ModuleProgram),
            });
            let bench = rig.bench();
            assert_eq!(
                bench.device.info().compute().spirv_version(),
                (1, minor.into())
            );
            let linked = link(&bench, &[newer!("client"), newer!("library")]).unwrap();
            assert_eq!(result_of(&bench, &linked, "squares", 7), 49);
            assert_eq!(
                bench.read(&linked.variable::<u32>("tally").unwrap()),
                [10, 20]
            );

            let options = ModuleOptions::new().constant(1, 33);
            let module =
                wait(bench.device.module_with(newer!("mixed_constants"), options)).unwrap();
            assert_eq!(result_of(&bench, &module, "integer", 0), 33);
        }
    }
}

#[test]
fn an_instruction_without_an_older_form_is_named_and_costs_only_its_kernel() {
    // An `OpGroupNonUniformQuadSwap` has the same operands as an `OpGroupNonUniformShuffleXor`.
    let [shuffle, swap] = [346_u32, 366].map(|opcode| (6 << 16 | opcode).to_le_bytes());
    let words = spirv!("mixed").as_chunks().0.iter();
    let bytes: Vec<u8> = words
        .flat_map(|&word| if word == shuffle { swap } else { word })
        .collect();

    let rig = Rig::with(|driver| driver.spirv_version(1, 2));
    let bench = rig.bench();
    let module = wait(bench.device.module(bytes)).unwrap();
    let version = format!("{:#x}", rig.platform.driver_version());
    let words = [
        "\"shuffles\"",
        "OpGroupNonUniformQuadSwap",
        "SPIR-V 1.3",
        "up to SPIR-V 1.2",
        &version,
    ];
    assert_error(bind(&module, "shuffles"), ErrorKind::Unsupported, &words);
    assert_eq!(result_of(&bench, &module, "plain", 4), 13);
}

#[test]
fn an_instruction_that_the_translator_lacks_is_unsupported() {
    // An `OpReadPipe` has an operand more than an `OpGroupNonUniformShuffleXor`, but none is read.
    let [shuffle, pipe] = [346_u32, 274].map(|opcode| (6 << 16 | opcode).to_le_bytes());
    let words = spirv!("mixed").as_chunks().0.iter();
    let bytes: Vec<u8> = words
        .flat_map(|&word| if word == shuffle { pipe } else { word })
        .collect();
    let rig = Rig::new();
    let built = wait(rig.devices()[0].module(bytes));
    assert_error(
        built,
        ErrorKind::Unsupported,
        &["\"shuffles\"", "OpReadPipe"],
    );
}

#[test]
fn a_missing_feature_costs_only_the_kernels_that_need_it() {
    type Lack = fn(Builder) -> Builder;
    let cases: [(Lack, Feature, &[&str]); 4] = [
        (
            Builder::without_fp64,
            Feature::Double,
            &["calls_double", "raise"],
        ),
        (Builder::without_fp16, Feature::Half, &["in_half"]),
        (
            Builder::without_int64_atomics,
            Feature::Int64Atomics,
            &["wide_atomic", "wide_minimum"],
        ),
        (Builder::without_images, Feature::Images, &["image"]),
    ];
    for (lack, feature, lost) in cases {
        let rig = Rig::with(lack);
        let bench = rig.bench();
        let module = wait(bench.device.module(spirv!("mixed"))).unwrap();
        assert_eq!(module.kernel_names().count(), 10);
        for name in module.kernel_names() {
            if lost.contains(&name) {
                let words = [name, &feature.to_string(), bench.device.info().name()];
                assert_error(bind(&module, name), ErrorKind::Unsupported, &words);
            } else if name != "image" {
                bind(&module, name).unwrap();
            }
        }
        assert_eq!(result_of(&bench, &module, "plain", 4), 13);
        assert_eq!(result_of(&bench, &module, "loads_half", 0x4200), 3);
    }
}

#[test]
fn a_sub_group_size_that_the_device_lacks_costs_only_its_kernel() {
    let rig = Rig::new();
    let bench = rig.bench();
    // This is `OpExecutionMode` with `SubgroupSize 8`, which becomes 4.
    let mut words = include_bytes!("../../crates/spirv/tests/kernels/collectives.spv")
        .as_chunks::<4>()
        .0
        .to_vec();
    let is_mode = |inst: &[[u8; 4]]| {
        [inst[0], inst[2], inst[3]].map(u32::from_le_bytes) == [4 << 16 | 16, 35, 8]
    };
    let at = words.windows(4).position(is_mode).unwrap();
    words[at + 3] = 4_u32.to_le_bytes();
    let module = wait(bench.device.module(words.into_flattened())).unwrap();
    // SAFETY: nothing is launched.
    let bind = |name| unsafe { module.kernel::<(In<i32>, Out<i64>)>(name) };
    assert_error(
        bind("of_sub_group_8"),
        ErrorKind::Unsupported,
        &["sub-groups of 4", "[8, 16, 32]"],
    );
    bind("of_sub_group_32").unwrap();
}

#[test]
fn without_doubles_a_kernel_still_prints_floats() {
    let rig = Rig::with(Builder::without_fp64);
    let bench = rig.bench();
    result_of(
        &bench,
        &wait(bench.device.module(spirv!("mixed"))).unwrap(),
        "prints",
        5,
    );
    assert_eq!(rig.take_printed(), "1.25 0.5\n");
}

#[test]
fn without_doubles_their_variables_and_constants_spoil_no_others() {
    let rig = Rig::with(Builder::without_fp64);
    let bench = rig.bench();
    let module = wait(bench.device.module(spirv!("mixed"))).unwrap();
    assert_eq!(
        bench.read(&module.variable::<u32>("launches").unwrap()),
        [5]
    );
    assert_error(
        module.variable::<f64>("level"),
        ErrorKind::Unsupported,
        &["\"level\"", "double precision"],
    );

    let options = ModuleOptions::new().constant(1, 33).constant(2, 0.5_f64);
    let module = wait(bench.device.module_with(spirv!("mixed_constants"), options)).unwrap();
    assert_eq!(result_of(&bench, &module, "integer", 0), 33);
}

#[test]
fn the_need_for_doubles_is_followed_across_linked_modules() {
    for rig in [
        Rig::with(Builder::without_fp64),
        Rig::with(|driver| {
            driver
                .without_fp64()
                .spirv_version(1, 2)
                .hide(DriverExtension::ModuleProgram)
        }),
    ] {
        let bench = rig.bench();
        // The first loses all that it has.
        let module = link(
            &bench,
            &[spirv!("double"), spirv!("mixed_client"), spirv!("mixed")],
        )
        .unwrap();
        for name in ["scale", "imports_double"] {
            assert_error(
                bind(&module, name),
                ErrorKind::Unsupported,
                &[name, "double precision"],
            );
        }
        assert_eq!(result_of(&bench, &module, "imports_plain", 4), 8);
        assert_eq!(result_of(&bench, &module, "plain", 4), 13);
    }
}

#[test]
fn a_module_that_keeps_no_kernel_is_refused_as_a_whole() {
    let rig = Rig::with(Builder::without_fp64);
    let module = wait(rig.devices()[0].module(spirv!("double")));
    assert_error(
        module,
        ErrorKind::Unsupported,
        &["\"scale\"", "double precision"],
    );
}

#[test]
fn each_device_gets_the_module_that_it_can_take() {
    let lesser = TestDriver::builder()
        .without_fp64()
        .spirv_version(1, 2)
        .build()
        .unwrap();
    let abroad = Bench::on(&testing::platform(&lesser).unwrap().devices().unwrap()[0]);
    let rig = Rig::new();
    let home = rig.bench();
    let module = wait(home.device.module(spirv!("mixed"))).unwrap();
    let [plain, raise] = ["plain", "raise"].map(|name| bind(&module, name).unwrap());

    assert_eq!(run(&home, &raise, 0).unwrap(), 3);
    // Both variables go there and come back, though one is of a type that the device lacks.
    assert_eq!(run(&abroad, &plain, 4).unwrap(), 13);
    assert_eq!(run(&home, &plain, 4).unwrap(), 14);
    assert_eq!(
        home.read(&module.variable::<f64>("level").unwrap()),
        [1.5, 3.5]
    );
    assert_error(
        run(&abroad, &raise, 0),
        ErrorKind::Unsupported,
        &["raise", "double precision"],
    );
}
