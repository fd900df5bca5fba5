//! The options of a build, as words of a command line.

use std::ffi::OsStr;

use async_ze_build::Kernels;

/// Sets one option. A flag that is none of the helper's is for clang.
pub fn apply(kernels: Kernels, flag: impl AsRef<OsStr>) -> Kernels {
    let text = flag.as_ref().to_str().unwrap_or_default();
    match text.split_once('=').unwrap_or((text, "")) {
        ("--name", name) => kernels.name(name),
        ("--half-as-f16", "") => kernels.half_as_f16(),
        ("--overwrites", list) => list.split(',').fold(kernels, |kernels, pair| {
            let (kernel, parameter) = pair.split_once('.').unwrap_or((pair, ""));
            kernels.overwrites(kernel, parameter)
        }),
        _ => kernels.flag(flag.as_ref()),
    }
}
