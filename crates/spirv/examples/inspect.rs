//! Shows a module's signatures, the checks that its kernels keep, or its translation.

use std::io::Write;

use async_ze_spirv::Module;
use async_ze_spirv::check::check;
use async_ze_spirv::rewrite::{Target, fit};
use async_ze_spirv::translate::{Dialect, SUB_GROUP_SIZES, translate};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const USAGE: &str =
    "usage: inspect FILE.spv [c|cuda]\n       inspect FILE.spv checked [c|cuda|spv]";

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let (path, words) = arguments.split_first().ok_or(USAGE)?;
    let module = Module::parse(&std::fs::read(path)?)?;
    let words: Vec<_> = words.iter().map(|word| word.to_lowercase()).collect();
    let checked = || check(&[(&module).into()]);
    match Vec::from_iter(words.iter().map(String::as_str))[..] {
        [] => print_signatures(&module),
        ["checked"] => {
            let checked = checked()?;
            for kernel in &checked.kernels {
                println!("{}:", kernel.signature.name);
                kernel
                    .checks_left()
                    .for_each(|check| println!("    {check}"));
            }
            for (name, reason) in &checked.refused {
                println!("{name} is refused: {reason}");
            }
        }
        ["checked", "spv"] => std::io::stdout().write_all(&checked()?.code)?,
        ["checked", dialect] => print_translation(Module::parse(&checked()?.code)?, dialect)?,
        [dialect] => print_translation(module, dialect)?,
        _ => return Err(USAGE.into()),
    }
    Ok(())
}

fn print_signatures(module: &Module) {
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
            let name = parameter.name.as_deref().unwrap_or("_");
            println!("    {name}: {:?}", parameter.kind);
        }
    }
}

fn print_translation(module: Module, dialect: &str) -> Result<()> {
    let dialect = match dialect {
        "c" => Dialect::C,
        "cuda" => Dialect::Cuda,
        _ => return Err(USAGE.into()),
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
