//! Enqueue cost, round trip, lateness and CPU use, beside raw Level Zero calls on the same driver.
//!
//! `cargo bench --bench overhead` measures the device that `ASYNC_ZE_DEVICE` names, or the best one.

mod common;

fn main() -> anyhow::Result<std::process::ExitCode> {
    common::parts::main(&[common::overhead::ON_DEVICE, common::overhead::ON_HOST])
}
