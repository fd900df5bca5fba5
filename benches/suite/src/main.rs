//! Every benchmark of the project, with its peers in the same run and on the same kernels.

#[path = "../../common/mod.rs"]
mod common;
mod gpu;
mod heap;
mod host;
mod peers;
mod workloads;

use std::process::ExitCode;

use common::parts::Part;

const PARTS: &[Part] = &[
    Part::new("launches", gpu::launches::run),
    Part::new("waiting", gpu::waiting::run),
    Part::new("stalls", gpu::stalls::run),
    Part::new("copies", gpu::copies::run),
    Part::new("gpu-kernels", gpu::kernels::run),
    common::replay::ON_DEVICE,
    common::replay::ON_HOST,
    common::overhead::ON_DEVICE,
    common::overhead::ON_HOST,
    Part::dry("loader", host::loader::run),
    Part::new("cpu-kernels", host::kernels::run),
    Part::new("start", host::start::run),
    Part::dry("growth", host::growth::run),
    Part::new("idle", host::idle::run),
];

fn main() -> anyhow::Result<ExitCode> {
    if host::start::run_if_child() {
        return Ok(ExitCode::SUCCESS);
    }
    common::parts::main(PARTS)
}
