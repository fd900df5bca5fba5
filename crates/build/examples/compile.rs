//! Builds one file of kernels from a shell, as a build script would:
//!
//! ```sh
//! cargo run -p async-ze-build --example compile -- SOURCE FOLDER [FLAG]...
//! ```
//!
//! Each flag is for clang, but for `--overwrites=KERNEL.PARAMETER`.

use std::process::ExitCode;

use async_ze_build::Kernels;

fn main() -> ExitCode {
    let mut arguments = std::env::args_os().skip(1);
    let (Some(source), Some(folder)) = (arguments.next(), arguments.next()) else {
        eprintln!("usage: compile SOURCE FOLDER [--overwrites=KERNEL.PARAMETER | FLAG]...");
        return ExitCode::FAILURE;
    };
    let mut kernels = Kernels::new(source);
    for flag in arguments {
        let overwritten = flag
            .to_str()
            .and_then(|flag| flag.strip_prefix("--overwrites=")?.split_once('.'));
        kernels = match overwritten {
            Some((kernel, parameter)) => kernels.overwrites(kernel, parameter),
            None => kernels.flag(flag),
        };
    }
    match kernels.write_to(folder) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}
