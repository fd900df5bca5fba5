//! A model's weights on a device, which any number of sessions share.

mod forward;
mod tuning;

use anyhow::{Result, ensure};
use async_ze::{Buffer, Device};
use half::f16;

use crate::model::{self, Config, Layer, Weights};

pub(crate) use forward::{Memory, Parameters};
pub use tuning::Tuning;

/// How the weights of the linear layers are stored. All arithmetic is in `f32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    /// As `f32`.
    Single,
    /// As `f16`.
    Half,
}

/// A model on a device.
pub struct Network {
    pub(crate) device: Device,
    pub(crate) config: Config,
    tuning: Tuning,
    words: Buffer<f32>,
    positions: Buffer<f32>,
    layers: Vec<Layer<Linear>>,
    logits: Linear,
}

struct Linear {
    rows: Rows,
    bias: Buffer<f32>,
}

enum Rows {
    Single(Buffer<f32>),
    Half(Buffer<f16>),
}

impl Network {
    /// Uploads the weights.
    ///
    /// # Errors
    ///
    /// If the device has no room for them, or one does not fit the precision.
    pub async fn new(
        device: &Device,
        config: Config,
        weights: Weights,
        precision: Precision,
        tuning: Tuning,
    ) -> Result<Self> {
        let upload = async |model::Linear { rows, bias }| {
            let rows = match precision {
                Precision::Single => Rows::Single(device.upload(rows).await?),
                Precision::Half => Rows::Half(device.upload(narrowed(rows)?).await?),
            };
            let bias = device.upload(bias).await?;
            anyhow::Ok(Linear { rows, bias })
        };
        let mut layers = Vec::new();
        for layer in weights.layers {
            layers.push(Layer {
                project: upload(layer.project).await?,
                merge: upload(layer.merge).await?,
                expand: upload(layer.expand).await?,
                contract: upload(layer.contract).await?,
            });
        }
        Ok(Self {
            device: device.clone(),
            config,
            tuning,
            words: device.upload(weights.words).await?,
            positions: device.upload(weights.positions).await?,
            layers,
            logits: upload(weights.logits).await?,
        })
    }
}

impl std::fmt::Debug for Network {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Network of {:?} on {:?}", self.config, self.device)
    }
}

fn narrowed(weights: Vec<f32>) -> Result<Vec<f16>> {
    let halves: Vec<_> = weights.into_iter().map(f16::from_f32).collect();
    ensure!(
        halves.iter().all(|half| half.is_finite()),
        "a weight is too large for 16 bits"
    );
    Ok(halves)
}
