//! Checked kernels: what faults, what is refused, and what a launch can leave out.

#[path = "../untrusted/assembler.rs"]
mod assembler;
#[path = "../kernels/device.rs"]
mod device;
mod faults;
mod generated;
mod proofs;
mod refusals;

use async_ze_spirv::check::{Checked, check};
use async_ze_spirv::{Error, Module};

fn checked(bytes: &[u8]) -> Result<Checked, Error> {
    check(&[(&Module::parse(bytes)?).into()])
}
