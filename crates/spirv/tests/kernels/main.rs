//! Runs kernels on both engines, against values that are worked out here.
//!
//! Each module has its OpenCL C beside it, and `kernels/regenerate` makes the SPIR-V.

#[path = "../untrusted/assembler.rs"]
mod assembler;
mod device;

use async_ze_spirv::rewrite::{Target, fit};
use async_ze_spirv::translate::Program;
use device::{Device, Engine, Module};

/// The SPIR-V files of one source, each with its name.
macro_rules! builds {
    ($($file:literal),*) => { &[$(($file, include_bytes!($file))),*] };
}

/// Makes two tests of each function, which run it on every build of its kernels, and on that build
/// lowered to an old version. Two more run them all on the checked builds.
macro_rules! on_both_engines {
    // This is the oldest version in which a kernel can require a size of sub-group.
    ($builds:expr, $tests:tt) => {
        on_both_engines!($builds, $tests, oldest_minor_version = 1);
    };
    ($builds:expr, [$($test:ident),* $(,)?], oldest_minor_version = $minor:literal) => {
        const BUILDS: &[(&str, &[u8])] = $builds;

        mod cpu {
            $(#[test]
            fn $test() {
                crate::on_each_build(crate::Engine::Cpu, super::BUILDS, $minor, super::$test);
            })*

            #[test]
            fn checked() {
                crate::on_each_checked_build(crate::Engine::Cpu, super::BUILDS, &[$(super::$test),*]);
            }
        }

        mod cuda {
            $(#[test]
            #[ignore = "needs an NVIDIA GPU"]
            fn $test() {
                crate::on_each_build(crate::Engine::Cuda, super::BUILDS, $minor, super::$test);
            })*

            #[test]
            #[ignore = "needs an NVIDIA GPU"]
            fn checked() {
                crate::on_each_checked_build(crate::Engine::Cuda, super::BUILDS, &[$(super::$test),*]);
            }
        }
    };
}

mod atomics;
mod collectives;
mod conversions;
mod fixed_point;
mod group_extensions;
mod groups;
mod images;
mod integers;
mod intrinsics;
mod jam;
mod language;
mod maths;
mod narrowing;
mod non_uniform;
mod passes;
mod pitfalls;
mod program;
mod runs;

fn on_each_build(
    engine: Engine,
    builds: &[(&str, &[u8])],
    oldest_minor_version: u8,
    test: fn(&Module<'_>),
) {
    let device = Device::open(engine);
    for (name, spirv) in builds {
        let parsed = async_ze_spirv::Module::parse(spirv).unwrap();
        let lowered = fit(
            &[(&parsed).into()],
            &Target::with_version(1, oldest_minor_version),
        )
        .unwrap()
        .remove(0)
        .code;
        let forms = [("as it is", Some(*spirv)), ("lowered", lowered.as_deref())];
        for (form, spirv) in forms {
            let Some(spirv) = spirv else { continue };
            println!("{name}, {form}");
            test(
                &device
                    .build(spirv, &[])
                    .unwrap_or_else(|log| panic!("{log}")),
            );
        }
    }
}

/// Runs all tests of a source on one checked build, since that takes the compiler three times as long.
fn on_each_checked_build(engine: Engine, builds: &[(&str, &[u8])], tests: &[fn(&Module<'_>)]) {
    let mut device = Device::open(engine);
    // GCC takes minutes to optimise these. The tests in `tests/checked` do have it optimise.
    if engine == Engine::Cpu {
        device.flags = c"-ze-opt-disable";
    }
    for (name, spirv) in builds {
        let checked = device
            .build_checked(spirv)
            .unwrap_or_else(|log| panic!("{log}"));
        for settles in [true, false] {
            println!("{name}, settled where it can be: {settles}");
            checked.settles.set(settles);
            tests.iter().for_each(|test| test(&checked));
        }
    }
}

/// The C function of one kernel.
fn code_of<'a>(program: &'a Program, kernel: &str) -> &'a str {
    let start = format!("void {}(", program.entry(kernel).unwrap().symbol());
    let (_, rest) = program.source().split_once(&start).unwrap();
    rest.split("\nvoid ").next().unwrap()
}

fn random_words(count: usize) -> Vec<u32> {
    let mut random = fastrand::Rng::with_seed(count as u64);
    (0..count).map(|_| random.u32(..)).collect()
}

/// The names in the calls of `macros` in a kernel's source, in order: the order of its results.
fn listed<'a>(source: &'a str, macros: &[&str]) -> Vec<&'a str> {
    let lines = source.lines().filter(|line| !line.starts_with('#'));
    let calls = lines
        .flat_map(str::split_whitespace)
        .filter_map(|word| word.split_once('('));
    let calls = calls.filter(|(name, _)| macros.contains(name));
    calls
        .map(|(_, rest)| rest.trim_end_matches([')', ',']))
        .collect()
}
