//! Runs OpenCL C on an engine of the embedded driver and on PoCL, and compares the results.

mod builtins;
#[path = "../../tests/builtins/cases/mod.rs"]
mod cases;
#[path = "../../tests/kernels/device.rs"]
mod device;
mod file;
mod generate;
mod generated;
mod pocl;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use device::{Device, Engine};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const USAGE: &str = "\
usage: compare generated [OPTIONS] FOLDER    random kernels
         --first SEED (0), --count KERNELS (100)
         --checked         compare each kernel's checked form with itself, and not with PoCL
         FOLDER keeps sources, modules and PoCL's results. With those, a later run needs neither
         clang nor PoCL. To narrow a difference down, edit a source and delete the other files.
       compare file [OPTIONS] FILE.cl        the kernels of a file, on random numbers
         --grid X[,Y[,Z]] (1024), --group X[,Y[,Z]], --kernel NAME (all)
         --values A,B,..   the scalars and local sizes in order; the last is repeated (16)
         --bytes N         the size of each buffer (1048576)
         --element TYPE    float, double, half or integer (float)
         --tolerance T     relative to the largest number in the buffer (0.00001)
         --flags OPTIONS   for both compilers
         --time REPEATS    also print the shortest of that many launches
       compare builtins                      PoCL alone, against what the `builtins` test expects
options: --engine cpu|cuda (cpu)
ASYNC_ZE_CLANG and ASYNC_ZE_LLVM_SPIRV choose the compiler, as for a build script.
OPENCL_DYLIB_PATH and OCL_ICD_VENDORS say where OpenCL's loader and PoCL are.";

fn main() -> ExitCode {
    match run(pico_args::Arguments::from_env()) {
        Ok(agree) => ExitCode::from(u8::from(!agree)),
        Err(error) => {
            eprintln!("compare: {error}");
            ExitCode::from(2)
        }
    }
}

fn run(mut arguments: pico_args::Arguments) -> Result<bool> {
    let command = match arguments.subcommand()?.as_deref() {
        Some("generated") => {
            for (name, value) in generated::POCL_SETTINGS {
                // SAFETY: no other thread has been started yet.
                unsafe { std::env::set_var(name, value) };
            }
            generated::run
        }
        Some("file") => file::run,
        Some("builtins") => return builtins::run(),
        _ => return Err(USAGE.into()),
    };
    let engine = arguments.opt_value_from_fn("--engine", |name| match name {
        "cpu" => Ok(Engine::Cpu),
        "cuda" => Ok(Engine::Cuda),
        _ => Err("the engines are cpu and cuda"),
    })?;
    command(&Device::open(engine.unwrap_or(Engine::Cpu)), arguments)
}

/// Makes SPIR-V of a file of OpenCL C, as a build script would.
fn compile(source: &Path, flags: &str) -> Result<Vec<u8>> {
    let (folder, kernels) = (tempfile::tempdir()?, async_ze_build::Kernels::new(source));
    let kernels = flags
        .split_whitespace()
        .fold(kernels, |kernels, flag| kernels.flag(flag));
    kernels.write_to(folder.path())?;
    let module = source.with_extension("spv");
    Ok(std::fs::read(
        folder.path().join(module.file_name().ok_or(USAGE)?),
    )?)
}

/// The one argument that is left once the options are taken.
fn path(arguments: pico_args::Arguments) -> Result<PathBuf> {
    let [path] = arguments.finish().try_into().map_err(|_| USAGE)?;
    Ok(path.into())
}
