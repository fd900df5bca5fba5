//! Fits modules to older versions and lesser devices, then validates and runs the results.

#[path = "../kernels/device.rs"]
mod device;
mod results;
mod validity;

use async_ze_spirv::rewrite::{Fitted, Target, fit};
use async_ze_spirv::{Input, Module};

const NEWEST: &[u8] = include_bytes!("newest.spv");
const EXTRAS: &[u8] = include_bytes!("extras.spv");

fn fitted(bytes: &[u8], constants: &[(u32, u64)], target: &Target) -> Fitted {
    let module = &Module::parse(bytes).unwrap();
    fit(&[Input { module, constants }], target)
        .unwrap()
        .remove(0)
}
