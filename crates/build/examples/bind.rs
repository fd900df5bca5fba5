//! Writes the bindings of each file that is named beside it, for a project that commits them.

use std::path::PathBuf;
use std::process::ExitCode;

fn main() -> ExitCode {
    for source in std::env::args_os().skip(1).map(PathBuf::from) {
        if let Err(error) =
            async_ze_build::Kernels::new(&source).write_to(source.with_file_name(""))
        {
            eprintln!("error: {error}");
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}
