//! The model on a device.

mod forward;
mod kernels;
mod tiles;
mod upload;
mod worker;

use anyhow::Result;
use async_ze::{Buffer, Device};

use self::kernels::Kernels;
pub use self::kernels::Tuning;
pub use self::worker::Worker;
use crate::model::{Config, Weights};

/// What all workers share, and only read.
pub struct Network {
    device: Device,
    config: Config,
    kernels: Kernels,
    weights: Weights<Buffer<f32>>,
}

impl Network {
    pub async fn new(
        device: &Device,
        config: Config,
        weights: Weights<Vec<f32>>,
        tuning: Tuning,
    ) -> Result<Self> {
        let (kernels, weights) = tokio::try_join!(
            Kernels::build(device, tuning),
            upload::weights(device, weights)
        )?;
        Ok(Self {
            device: device.clone(),
            config,
            kernels,
            weights,
        })
    }
}
