//! Builds one file of kernels from a shell, as a build script would:
//!
//! ```sh
//! cargo run -p async-ze-build --example compile -- SOURCE FOLDER [FLAG]...
//! ```

mod flags;

use std::process::ExitCode;

use async_ze_build::Kernels;

const USAGE: &str = "usage: compile SOURCE FOLDER [--name=NAME] [--half-as-f16] \
    [--overwrites=KERNEL.PARAMETER,...] [FLAG FOR CLANG]...";

fn main() -> ExitCode {
    let mut arguments = std::env::args_os().skip(1);
    let (Some(source), Some(folder)) = (arguments.next(), arguments.next()) else {
        eprintln!("{USAGE}");
        return ExitCode::FAILURE;
    };
    let kernels = arguments.fold(Kernels::new(source), flags::apply);
    match kernels.write_to(folder) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}
