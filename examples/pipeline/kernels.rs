//! The kernels of `kernels/pipeline.cl`, typed and checked.

use async_ze::{Device, Result};

include!("../../kernels/pipeline.rs");

/// The side of a group of `blur`.
pub const TILE: usize = 16;
/// The grey levels, and the work-items in a group of `histogram`.
pub const LEVELS: usize = 256;

pub struct Kernels {
    pub render: render::Kernel,
    pub grey: grey::Kernel,
    pub blur: blur::Kernel,
    pub sobel: sobel::Kernel,
    pub histogram: histogram::Kernel,
    pub curve: curve::Kernel,
    pub look_up: look_up::Kernel,
}

impl Kernels {
    pub async fn build(device: &Device) -> Result<Self> {
        let module = &device.checked_module(SPIRV).await?;
        Ok(Self {
            render: render::bind_checked(module)?,
            grey: grey::bind_checked(module)?,
            blur: blur::bind_checked(module)?,
            sobel: sobel::bind_checked(module)?,
            histogram: histogram::bind_checked(module)?,
            curve: curve::bind_checked(module)?,
            look_up: look_up::bind_checked(module)?,
        })
    }
}
