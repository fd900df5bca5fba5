//! Runs kernels on both engines, against values that are worked out here.
//!
//! Each module has its OpenCL C beside it, and `kernels/regenerate` makes the SPIR-V.

mod device;

use device::{Device, Engine, Module};

/// The SPIR-V files of one source, each with its name.
macro_rules! builds {
    ($($file:literal),*) => { &[$(($file, include_bytes!($file))),*] };
}

/// Makes two tests of each function, which run it on every build of its kernels.
macro_rules! on_both_engines {
    ($builds:expr, [$($test:ident),* $(,)?]) => {
        const BUILDS: &[(&str, &[u8])] = $builds;

        mod cpu {
            $(#[test]
            fn $test() {
                crate::on_each_build(crate::Engine::Cpu, super::BUILDS, super::$test);
            })*
        }

        mod cuda {
            $(#[test]
            #[ignore = "needs an NVIDIA GPU"]
            fn $test() {
                crate::on_each_build(crate::Engine::Cuda, super::BUILDS, super::$test);
            })*
        }
    };
}

mod atomics;
mod collectives;
mod conversions;
mod groups;
mod images;
mod integers;
mod language;
mod maths;
mod program;

fn on_each_build(engine: Engine, builds: &[(&str, &[u8])], test: fn(&Module<'_>)) {
    let device = Device::open(engine);
    for (name, spirv) in builds {
        println!("{name}");
        test(
            &device
                .build(spirv, &[])
                .unwrap_or_else(|log| panic!("{log}")),
        );
    }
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
