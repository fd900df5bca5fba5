//! The costs of recording, replaying and changing a command buffer.
//!
//! `cargo bench --bench replay` measures the device that `ASYNC_ZE_DEVICE` names, or the best one.

mod common;

fn main() -> anyhow::Result<std::process::ExitCode> {
    common::parts::main(&[common::replay::ON_DEVICE, common::replay::ON_HOST])
}
