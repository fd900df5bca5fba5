//! Our own side of every contest: a device with the kernels of `kernels/bench.cl`.

use std::time::Instant;

use async_ze::{
    Buffer, Device, DeviceKind, ErrorKind, In, InOut, Kernel, Queue, QueueOptions, Submission,
};
use tokio::runtime::{Builder, Runtime};

use super::contest::since;

pub const SPIRV: &[u8] = include_bytes!("../../kernels/bench.spv");

/// Launches that are enqueued back to back. No driver's queue is full with so few.
pub const BATCH: usize = 200;

pub type Tiny = (u32, In<u32>, InOut<u32>);

pub struct Rig {
    /// On the calling thread, for peers too.
    pub tokio: Runtime,
    pub device: Device,
    pub queue: Queue,
    pub empty: Kernel<()>,
    pub tiny: Kernel<Tiny>,
    pub spin: Kernel<(u32, InOut<u32>)>,
    /// Buffers of one word.
    pub from: Buffer<u32>,
    pub to: Buffer<u32>,
}

impl Rig {
    /// It is leaked, so that spawned tasks can borrow it.
    pub fn on(device: Device) -> &'static Self {
        eprintln!("device: {}", device.info().name());
        let tokio = Builder::new_current_thread().build().unwrap();
        let module = tokio
            .block_on(async { device.module(SPIRV).await })
            .unwrap();
        let [from, to] = [(); 2].map(|()| tokio.block_on(async { device.alloc(1).await }).unwrap());
        // SAFETY: the kernels touch only the first word of each buffer, and none here is empty.
        let (empty, tiny, spin) = unsafe {
            (
                module.kernel("empty"),
                module.kernel("tiny"),
                module.kernel("spin"),
            )
        };
        Box::leak(Box::new(Self {
            queue: device.queue().unwrap(),
            empty: empty.unwrap(),
            tiny: tiny.unwrap(),
            spin: spin.unwrap(),
            tokio,
            device,
            from,
            to,
        }))
    }

    /// On the device that `ASYNC_ZE_DEVICE` names, or the best one.
    pub fn best() -> &'static Self {
        Self::on(Device::best().unwrap())
    }

    /// On the device of this name, if there is one.
    pub fn select(name: &str) -> Option<&'static Self> {
        match Device::select(name) {
            Err(error) if error.kind() == ErrorKind::NoDevice => {
                eprintln!("absent: {error}");
                None
            }
            device => Some(Self::on(device.unwrap())),
        }
    }

    pub fn is_gpu(&self) -> bool {
        self.device.info().kind() == DeviceKind::Gpu
    }

    /// Runs a future of the runtime's, which must succeed.
    pub fn run<T>(&self, work: impl IntoFuture<Output = async_ze::Result<T>>) -> T {
        self.tokio.block_on(work.into_future()).unwrap()
    }

    /// The microseconds from the first poll of `work` to its end.
    pub fn time(&self, work: impl Future<Output = ()>) -> f64 {
        self.tokio.block_on(async {
            let began = Instant::now();
            work.await;
            since(began)
        })
    }

    /// Launches `tiny` on the rig's own queue and buffers.
    pub fn launch(&self, term: usize) -> Submission<()> {
        self.queue
            .launch(&self.tiny, 1, (term as u32, &self.from, &self.to))
    }

    /// The microseconds that each of a [`BATCH`] of launches holds its caller. The futures are kept.
    pub fn enqueue(&self) -> f64 {
        let mut futures = Vec::with_capacity(BATCH);
        let began = Instant::now();
        futures.extend((0..BATCH).map(|term| self.launch(term)));
        let each = since(began) / BATCH as f64;
        self.run(self.queue.finish());
        each
    }

    /// The microseconds from enqueueing `empty` to running on after it.
    pub fn round_trip(&self) -> f64 {
        self.time(async { self.queue.launch(&self.empty, 1, ()).await.unwrap() })
    }

    /// Launches and awaits `spin`, on a new queue, which has learnt no other kernel's duration.
    pub fn spinner(&self) -> impl Fn(u32) -> Wait {
        let queue = self
            .device
            .queue_with(QueueOptions::new().profiling(true))
            .unwrap();
        move |rounds| {
            let mut event = None;
            let whole = self.time(async {
                let submission = queue.launch(&self.spin, 1, (rounds, &self.to));
                event = Some(submission.event());
                submission.await.unwrap();
            });
            let kernel = event.unwrap().timing().unwrap().duration().as_secs_f64() * 1e6;
            Wait { whole, kernel }
        }
    }
}

/// The microseconds of one wait for `spin`.
#[derive(Clone, Copy)]
pub struct Wait {
    /// From before the launch until the waiter ran on.
    pub whole: f64,
    /// By the device's timestamps for that very launch.
    pub kernel: f64,
}

impl Wait {
    pub fn lateness(self) -> f64 {
        self.whole - self.kernel
    }
}

/// How fast one contender's `spin` runs.
#[derive(Clone, Copy)]
pub struct Pace(f64);

impl Pace {
    pub fn of(mut wait: impl FnMut(u32) -> Wait) -> Self {
        const ROUNDS: u32 = 500_000;
        let shortest = (0..5).map(|_| wait(ROUNDS).kernel).fold(f64::MAX, f64::min);
        Self(f64::from(ROUNDS) / shortest)
    }

    /// The rounds that take this many microseconds.
    pub fn rounds(self, micros: f64) -> u32 {
        (self.0 * micros) as u32
    }
}
