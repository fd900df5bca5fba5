//! Random work, cancellation and driver faults from many tasks, with every result checked.
//!
//! ```text
//! cargo run --release --example soak -- --seconds 600
//! ```
//!
//! It runs on a private, strict driver with two devices, on the engine of `Device::best`. If that
//! is a device of the system's loader, it runs on that driver itself, where no fault can be made.
//! It fails at a wrong result, a task that stops making progress, or memory or handles that grow.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use async_ze::raw::sys::{
    ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY, ZE_RESULT_ERROR_UNKNOWN, ze_result_t,
};
use async_ze::testing::{self, EngineKind, Function, TestDriver};
use async_ze::{Buffer, Device, ErrorKind, Gate, Memory, PlatformKind, Queue};
use clap::Parser;
use fastrand::Rng;
use tokio::time::{sleep, timeout};

use kernels::saxpy;

mod kernels {
    include!("../kernels/saxpy.rs");
}

const TASKS: u64 = 16;
const PERIODS: u32 = 10;
/// A round that takes longer counts as hung.
const PATIENCE: Duration = Duration::from_secs(60);

/// The calls that are made to fail. A failed release would leak by design.
const FAULTS: [Function; 12] = [
    Function::zeCommandListAppendLaunchKernel,
    Function::zeCommandListAppendMemoryCopy,
    Function::zeCommandListAppendMemoryFill,
    Function::zeCommandListImmediateAppendCommandListsWithParameters,
    Function::zeCommandListUpdateMutableCommandsExp,
    Function::zeCommandListClose,
    Function::zeCommandListCreateImmediate,
    Function::zeKernelSetArgumentValue,
    Function::zeKernelCreate,
    Function::zeEventCreate,
    Function::zeEventHostSynchronize,
    Function::zeMemAllocDevice,
];

/// Runs random work, cancellation and faults, and checks every result.
#[derive(Parser)]
struct Options {
    /// How long to run
    #[arg(long, default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..))]
    seconds: u32,
}

struct World {
    devices: Vec<Device>,
    queues: Vec<Queue>,
    saxpy: saxpy::Kernel,
    /// The errors that a fault or a dropped gate explains.
    expected: &'static [ErrorKind],
    right: AtomicU64,
    failed: AtomicU64,
}

impl World {
    /// Adds up small numbers in random ways. Returns the result and what each element should be.
    async fn round(&self, random: &mut Rng) -> async_ze::Result<(Vec<f32>, f32)> {
        let len = if random.u8(..) == 0 {
            700_000
        } else {
            random.usize(1..5_000)
        };
        let (device, own) = (
            random.choice(&self.devices).unwrap(),
            random.choice(&self.devices).unwrap().queue()?,
        );
        let memory = random
            .choice([Memory::Device, Memory::Device, Memory::Host])
            .unwrap();
        let (x, y): (Buffer<f32>, _) = (device.alloc_in(memory, len).await?, own.alloc(len).await?);
        own.write(&x, vec![1.0; len]).detach();
        let mut sum = 0.0;
        for _ in 0..random.usize(1..12) {
            let (queue, a) = (
                random
                    .choice(self.queues.iter().chain([&own]).collect::<Vec<_>>())
                    .unwrap(),
                f32::from(random.u8(..)),
            );
            let launch = |queue: &Queue| queue.launch(&self.saxpy, len, (a, &x, &y));
            match random.u8(0..8) {
                0 => _ = timeout(Duration::from_micros(random.u64(0..300)), launch(queue)).await,
                1 => tokio::spawn(launch(queue)).abort(),
                2 => {
                    let (gate, opened) = Gate::new();
                    launch(&queue.after(&opened)).detach();
                    tokio::task::yield_now().await;
                    if random.u8(0..10) > 0 {
                        gate.open();
                    }
                }
                3 => {
                    let mut recorder = queue.device().record();
                    let step = recorder.on(device).launch(&self.saxpy, len, (0.0, &x, &y));
                    let recorded = recorder.await?;
                    queue.replay(&recorded).detach();
                    queue.replay(&recorded.with(&step, (a, &x, &y))).detach();
                }
                4 => y.map_mut().await?.iter_mut().for_each(|value| *value += a),
                5 => {
                    drop((queue.read(&y), y.map(), queue.host(|| ())));
                    launch(queue).detach();
                }
                _ => launch(queue).detach(),
            }
            sum += a;
        }
        Ok((own.read(&y).await?, sum))
    }

    async fn work(self: Arc<Self>, seed: u64, until: Instant) -> Result<()> {
        let mut random = Rng::with_seed(seed);
        while Instant::now() < until {
            match timeout(PATIENCE, self.round(&mut random))
                .await
                .context("a task hangs")?
            {
                Ok((values, sum)) => {
                    ensure!(
                        values.iter().all(|value| *value == sum),
                        "a result is wrong"
                    );
                    self.right.fetch_add(1, Relaxed);
                }
                Err(error) if self.expected.contains(&error.kind()) => {
                    self.failed.fetch_add(1, Relaxed);
                }
                Err(error) => return Err(error).context("an error that no fault explains"),
            }
        }
        Ok(())
    }
}

async fn make_faults(driver: &TestDriver, random: &mut Rng, until: Instant) {
    const CODES: [ze_result_t; 2] = [
        ZE_RESULT_ERROR_UNKNOWN,
        ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY,
    ];
    while Instant::now() < until {
        driver.fail_next(
            random.choice(FAULTS).unwrap(),
            random.choice(CODES).unwrap(),
        );
        sleep(Duration::from_millis(20)).await;
        driver.clear_faults();
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let period = Duration::from_secs(Options::parse().seconds.into()) / PERIODS;
    let best = Device::best()?.platform();
    let private = |engine| TestDriver::builder().engine(engine).devices(2).build();
    let driver = match best.kind() {
        PlatformKind::Cpu => Some(private(EngineKind::Cpu)?),
        PlatformKind::Cuda => Some(private(EngineKind::Cuda)?),
        _ => None,
    };
    let platform = driver.as_ref().map_or(Ok(best), testing::platform)?;
    let devices = platform.devices()?;
    println!("{} × {}", devices.len(), devices[0].info().name());
    let module = devices[0].module(kernels::SPIRV).await?;
    // SAFETY: saxpy reads x[i] and updates y[i]; `only_if` keeps every i inside both.
    let saxpy = unsafe { saxpy::bind(&module)? }.only_if(|launch| {
        launch.end() <= launch.len(saxpy::index::x).min(launch.len(saxpy::index::y))
    });
    let queues = devices
        .iter()
        .chain(&devices)
        .map(Device::queue)
        .collect::<Result<_, _>>()?;
    let world = Arc::new(World {
        devices,
        queues,
        saxpy,
        expected: match driver {
            Some(_) => &[
                ErrorKind::Cancelled,
                ErrorKind::Driver,
                ErrorKind::OutOfMemory,
            ],
            None => &[ErrorKind::Cancelled],
        },
        right: 0.into(),
        failed: 0.into(),
    });

    let (mut random, mut resident) = (Rng::with_seed(0), Vec::new());
    for index in 0..u64::from(PERIODS) {
        let until = Instant::now() + period;
        let tasks: Vec<_> = (0..TASKS)
            .map(|task| tokio::spawn(world.clone().work(index * TASKS + task, until)))
            .collect();
        if let Some(driver) = &driver {
            make_faults(driver, &mut random, until).await;
        }
        for task in tasks {
            task.await??;
        }
        async_ze::raw::released(&platform).await;
        futures::future::join_all(world.devices.iter().map(Device::trim)).await;
        resident.push(
            memory_stats::memory_stats()
                .context("the system doesn't tell memory use")?
                .physical_mem
                >> 20,
        );
        let handles = driver.as_ref().map(|driver| {
            let count: usize = driver.live_handles().iter().map(|(_, count)| count).sum();
            format!(", {count:>4} handles")
        });
        let (right, failed) = (world.right.load(Relaxed), world.failed.load(Relaxed));
        println!(
            "{right:>9} rounds right, {failed:>7} failed as they were made to, {:>4} MiB{}",
            resident[index as usize],
            handles.unwrap_or_default()
        );
    }

    drop((world, module));
    async_ze::raw::released(&platform).await;
    if let Some(driver) = &driver {
        let left = driver.live_handles();
        ensure!(left.is_empty(), "handles are left: {left:?}");
        println!("no handle is left");
    }
    let (early, late) = resident.split_at(resident.len() / 2);
    ensure!(
        late.iter().min() <= early.iter().max().map(|most| most + most / 10 + 8).as_ref(),
        "memory grows"
    );
    println!("no wrong result, no hang and no growth");
    Ok(())
}
