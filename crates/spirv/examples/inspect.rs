//! Prints a module's signatures, or its translation: `inspect FILE.spv [c|cuda]`.

use async_ze_spirv::Module;
use async_ze_spirv::translate::{Dialect, translate};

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
    print!("{}", translate(&[(&module).into()], dialect)?.source());
    Ok(())
}
