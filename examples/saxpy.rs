//! `y = a * x + y`: the README's snippet.

use std::io::{Write, stdout};

use async_ze::{Device, In, InOut, Kernel};

const SAXPY: &[u8] = include_bytes!("../kernels/saxpy.spv");

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let device = Device::best()?; // ASYNC_ZE_DEVICE, else a GPU, else the CPU
    let queue = device.queue()?;
    let module = device.module(SAXPY).await?;
    // SAFETY: saxpy reads x[i] and updates y[i]; `only_if` keeps every i inside both.
    let saxpy: Kernel<(f32, In<f32>, InOut<f32>)> = unsafe { module.kernel("saxpy")? }
        .only_if(|launch| launch.end() <= launch.len(1).min(launch.len(2)));

    let samples = vec![1.0, 2.0, 3.0, 4.0];
    let x = device.alloc::<f32>(samples.len()).await?;
    let y = device.alloc::<f32>(samples.len()).await?;
    queue.write(&x, samples).detach();
    queue.launch(&saxpy, x.len(), (2.0, &x, &y)).detach();
    let result = queue.read(&y).await?; // fails if anything that it depends on failed

    writeln!(stdout(), "{result:?} on {}", device.info().name())?;
    Ok(())
}
