//! Every benchmark of the project, with its peers in the same run and on the same kernels.

mod algorithms;
mod checked;
#[path = "../../common/mod.rs"]
mod common;
mod gpu;
mod heap;
mod host;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod intel;
mod peers;
mod server;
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
    common::composition::ON_HOST,
    common::overhead::ON_DEVICE,
    common::overhead::ON_HOST,
    Part::dry("loader", host::loader::run),
    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    Part::new("intel-bmg", |table| intel::run(table, "bmg")),
    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    Part::new("intel-lnl", |table| intel::run(table, "lnl")),
    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    Part::new("intel-dg2", |table| intel::run(table, "dg2")),
    Part::new("cpu-kernels", host::kernels::run),
    Part::new("checked-kernels", checked::on_devices),
    Part::dry("checked-host", checked::on_host),
    Part::new("start", host::start::run),
    Part::dry("growth", host::growth::run),
    Part::new("idle", host::idle::run),
    Part::new("algorithms", algorithms::run),
    Part::new("server", server::run),
];

fn main() -> anyhow::Result<ExitCode> {
    if host::start::run_if_child() {
        return Ok(ExitCode::SUCCESS);
    }
    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    if intel::run_if_child() {
        return Ok(ExitCode::SUCCESS);
    }
    common::parts::main(PARTS)
}
