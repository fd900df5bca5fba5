//! Weights from the host to a device.

use async_ze::{Buffer, Device, Result};

use crate::model::{Layer, Linear, Weights};

pub async fn weights(device: &Device, host: Weights<Vec<f32>>) -> Result<Weights<Buffer<f32>>> {
    let mut layers = Vec::new();
    for layer in host.layers {
        layers.push(Layer {
            project: linear(device, layer.project).await?,
            merge: linear(device, layer.merge).await?,
            after_attention: device.upload(layer.after_attention).await?,
            expand: linear(device, layer.expand).await?,
            contract: linear(device, layer.contract).await?,
            after_feed_forward: device.upload(layer.after_feed_forward).await?,
        });
    }
    Ok(Weights {
        words: device.upload(host.words).await?,
        positions: device.upload(host.positions).await?,
        normalisation: device.upload(host.normalisation).await?,
        layers,
    })
}

async fn linear(device: &Device, host: Linear<Vec<f32>>) -> Result<Linear<Buffer<f32>>> {
    Ok(Linear {
        weights: device.upload(host.weights).await?,
        bias: device.upload(host.bias).await?,
    })
}
