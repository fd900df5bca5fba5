//! `y = a * x + y`: the README's snippet.

#![forbid(unsafe_code)]

use std::io::{Write, stdout};

use async_ze::{Device, In, InOut, Kernel};

const SAXPY: &[u8] = include_bytes!("../kernels/saxpy.spv");

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let device = Device::best()?; // ASYNC_ZE_DEVICE, else a GPU, else the CPU
    let queue = device.queue()?;
    let module = device.checked_module(SAXPY).await?;
    let saxpy: Kernel<(f32, In<f32>, InOut<f32>)> = module.kernel("saxpy")?;

    let samples = vec![1.0, 2.0, 3.0, 4.0];
    let x = device.alloc::<f32>(samples.len()).await?;
    let y = device.alloc::<f32>(samples.len()).await?;
    queue.write(&x, samples).detach();
    queue.launch(&saxpy, x.len(), (2.0, &x, &y)).detach();
    let result = queue.read(&y).await?; // fails if anything that it depends on failed

    writeln!(stdout(), "{result:?} on {}", device.info().name())?;
    Ok(())
}
