//! Prints a module's signatures, or its translation: `inspect FILE.spv [c|cuda]`.

use async_ze_spirv::Module;
use async_ze_spirv::rewrite::{Target, fit};
use async_ze_spirv::translate::{Dialect, SUB_GROUP_SIZES, translate};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    const USAGE: &str = "usage: inspect FILE.spv [c|cuda]";
    let mut arguments = std::env::args().skip(1);
    let module = Module::parse(&std::fs::read(arguments.next().ok_or(USAGE)?)?)?;
    let dialect = match arguments.next().map(|name| name.to_lowercase()).as_deref() {
        Some("c") => Dialect::C,
        Some("cuda") => Dialect::Cuda,
        Some(_) => return Err(USAGE.into()),
        None => {
            println!(
                "{:?}\nimports {:?}",
                module.requirements(),
                module.imports()
            );
            for kernel in module.kernels() {
                println!(
                    "{}: {} bytes of local memory",
                    kernel.name, kernel.local_bytes
                );
                for parameter in &kernel.parameters {
                    println!(
                        "    {}: {:?}",
                        parameter.name.as_deref().unwrap_or("_"),
                        parameter.kind
                    );
                }
            }
            return Ok(());
        }
    };
    // As in the runtime, a kernel that the engines can't run is left out.
    let engines = Target {
        sub_group_sizes: SUB_GROUP_SIZES.iter().sum(),
        ..Target::with_version(1, 6)
    };
    let fitted = fit(&[(&module).into()], &engines)?.remove(0);
    for (name, need) in &fitted.lost_kernels {
        eprintln!("left out: {name:?} needs {need:?}");
    }
    let module = fitted
        .code
        .map_or(Ok(module), |code| Module::parse(&code))?;
    print!("{}", translate(&[(&module).into()], dialect)?.source());
    Ok(())
}
