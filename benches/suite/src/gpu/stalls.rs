//! The longest that an executor's thread is held, as a task that only yields sees it.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use async_ze::Memory;
use cudarc::driver::sys::*;
use tokio::task::{JoinSet, yield_now};

use super::Gpu;
use crate::common::contest::{micros, since};
use crate::common::cuda::{Cuda, PTX, cu};
use crate::common::rig::{Pace, Rig, Wait};
use crate::common::table::{Pair, Table, Target};
use crate::workloads::CLASSIC;

const GIB: usize = 1 << 30;
const TARGET: Target = Target::AtMost(1.0);

pub fn run(table: &mut Table) {
    let gpu = Gpu::open().map(|gpu| (gpu, Paces::of(gpu)));
    let raw = "the CUDA call";
    table.measure(
        gpu,
        [
            (
                "Longest stall with 6000 kernels of 1 ms in flight, ms",
                "cuda-async",
                TARGET,
            ),
            (
                "Longest enqueue, poll or drop in those runs, ms",
                "longest stall of a thread that only reads the clock",
                Target::None,
            ),
        ],
        flood,
    );
    table.measure(
        gpu,
        [("Longest stall while 1 GiB is uploaded, ms", raw, TARGET)],
        upload,
    );
    table.measure(
        gpu,
        [("Longest stall while a module is built, ms", raw, TARGET)],
        build,
    );
    table.measure(
        gpu,
        [("Longest stall while memory is freed, ms", raw, TARGET)],
        free,
    );
}

#[derive(Clone, Copy)]
struct Paces {
    ours: Pace,
    cuda: Option<Pace>,
}

impl Paces {
    fn of(Gpu { rig, cuda, .. }: Gpu) -> Self {
        let wait = |cuda: &Cuda, rounds| {
            let whole = micros(|| {
                cuda.spin(cuda.streams[0], rounds);
                cuda.synchronize(cuda.streams[0]);
            });
            Wait {
                whole,
                kernel: whole,
            }
        };
        Self {
            ours: Pace::of(rig.spinner()),
            cuda: cuda.map(|cuda| Pace::of(|rounds| wait(cuda, rounds))),
        }
    }
}

/// The longest gap, in milliseconds, between two turns of a task that runs beside `work`.
fn longest_stall(rig: &Rig, name: &str, work: impl Future<Output = ()>) -> f64 {
    let done = Arc::new(AtomicBool::new(false));
    let (mut last, mut longest, stop) = (Instant::now(), 0f64, done.clone());
    let ticker = rig.tokio.spawn(async move {
        loop {
            longest = longest.max(since(std::mem::replace(&mut last, Instant::now())));
            if stop.load(Relaxed) {
                return longest / 1e3;
            }
            yield_now().await;
        }
    });
    rig.tokio.block_on(pin!(work));
    done.store(true, Relaxed);
    let longest = rig.tokio.block_on(ticker).unwrap();
    eprintln!("  {name:34} longest {longest:8.2}");
    longest
}

/// The nanoseconds of the longest of some calls.
struct LongestCall(AtomicU64);

impl LongestCall {
    fn time<T>(&self, call: impl FnOnce() -> T) -> T {
        let began = Instant::now();
        let answer = call();
        (self.0).fetch_max(began.elapsed().as_nanos() as u64, Relaxed);
        answer
    }
}

/// Runs `work`, and also returns the milliseconds of the longest stall that the machine itself causes
/// on another thread meanwhile.
fn beside_clock_reader<T>(work: impl FnOnce() -> T) -> (T, f64) {
    let is_done = Arc::new(AtomicBool::new(false));
    let stop = is_done.clone();
    let reader = std::thread::spawn(move || {
        let (mut last, mut longest) = (Instant::now(), 0f64);
        while !stop.load(Relaxed) {
            longest = longest.max(since(std::mem::replace(&mut last, Instant::now())));
        }
        longest / 1e3
    });
    let answer = work();
    is_done.store(true, Relaxed);
    (answer, reader.join().unwrap())
}

/// Each kernel has a task of its own, and one task is started in each turn of the executor. Ours is
/// the worst of ten runs.
fn flood(
    (
        Gpu {
            rig, cuda_async, ..
        },
        paces,
    ): (Gpu, Paces),
) -> [Pair; 2] {
    static CALLS: LongestCall = LongestCall(AtomicU64::new(0));
    async fn spawn_all<F: Future<Output = ()> + Send + 'static>(task: impl Fn() -> F) {
        let mut tasks = JoinSet::new();
        for _ in 0..6000 {
            tasks.spawn(task());
            yield_now().await;
        }
        tasks.join_all().await;
    }
    eprintln!("Stall with 6000 kernels of 1 ms in flight, ms");
    let rounds = paces.ours.rounds(1e3);
    let ours = || async move {
        let mut launch = CALLS.time(|| rig.queue.launch(&rig.spin, 1, (rounds, &rig.to)));
        let result = poll_fn(|cx| CALLS.time(|| Pin::new(&mut launch).poll(cx))).await;
        CALLS.time(|| drop(launch));
        result.unwrap();
    };
    let runs = (0..10).map(|_| longest_stall(rig, "ours", spawn_all(ours)));
    let (ours, machine) = beside_clock_reader(|| runs.fold(0.0, f64::max));
    let peer = cuda_async.zip(paces.cuda).map_or(f64::NAN, |(peer, pace)| {
        let rounds = pace.rounds(1e3);
        let task = || peer.run(move |stream| peer.cuda.spin(stream, rounds));
        rig.tokio.block_on(task());
        longest_stall(rig, "cuda-async", spawn_all(task))
    });
    [[ours, peer], [CALLS.0.load(Relaxed) as f64 / 1e6, machine]]
}

/// The microseconds of the kernel beside which a disturbance happens.
const LONG: f64 = 300e3;

/// Our stall while `disturbance` runs, beside a long kernel and a task that keeps launching.
fn ours_during(rig: &'static Rig, pace: Pace, disturbance: impl Future<Output = ()>) -> f64 {
    let [long, short] = [(); 2].map(|()| rig.device.queue().unwrap());
    longest_stall(rig, "ours", async {
        let long = long.launch(&rig.spin, 1, (pace.rounds(LONG), &rig.to));
        let launcher = tokio::spawn(async move {
            loop {
                short.launch(&rig.empty, 1, ()).await.unwrap();
                yield_now().await;
            }
        });
        disturbance.await;
        long.await.unwrap();
        launcher.abort();
    })
}

/// The stall when a task makes CUDA's own call beside a long kernel.
fn raw_during(rig: &Rig, cuda: &Cuda, pace: Pace, disturbance: impl FnOnce()) -> f64 {
    cuda.spin(cuda.streams[1], pace.rounds(LONG));
    let longest = longest_stall(rig, "the CUDA call", async { disturbance() });
    cuda.streams
        .into_iter()
        .for_each(|stream| cuda.synchronize(stream));
    longest
}

fn upload((Gpu { rig, cuda, .. }, paces): (Gpu, Paces)) -> [Pair; 1] {
    eprintln!("Stall while 1 GiB is uploaded, ms");
    let data = vec![1u8; GIB];
    // SAFETY: the allocation is as long as the data, and both outlive the copy.
    let raw = cuda
        .zip(paces.cuda)
        .map_or(f64::NAN, |(cuda, pace)| unsafe {
            let (to, from) = (cu!(cuMemAlloc_v2(_, GIB)), data.as_ptr().cast());
            raw_during(rig, cuda, pace, || {
                cu!(cuMemcpyHtoDAsync_v2(to, from, GIB, cuda.streams[0]))
            })
        });
    let ours = ours_during(rig, paces.ours, async {
        let buffer = rig.device.alloc(GIB).await.unwrap();
        rig.queue.write(&buffer, data).await.unwrap();
    });
    [[ours, raw]]
}

fn build((Gpu { rig, cuda, .. }, paces): (Gpu, Paces)) -> [Pair; 1] {
    eprintln!("Stall while a module is built, ms");
    let ours = ours_during(rig, paces.ours, async {
        drop(rig.device.module(CLASSIC.spirv).await.unwrap())
    });
    let raw = cuda.zip(paces.cuda).map_or(f64::NAN, |(cuda, pace)| {
        // SAFETY: the text ends with a zero, and the module is never unloaded.
        raw_during(rig, cuda, pace, || unsafe {
            let module = cu!(cuModuleLoadData(_, PTX.as_ptr().cast()));
            let _: CUfunction = cu!(cuModuleGetFunction(_, module, c"tiny".as_ptr()));
        })
    });
    [[ours, raw]]
}

/// 1 GiB of device memory and 64 MiB of pinned memory.
fn free((Gpu { rig, cuda, .. }, paces): (Gpu, Paces)) -> [Pair; 1] {
    const PINNED: usize = 64 << 20;
    eprintln!("Stall while memory is freed, ms");
    let buffers = [(Memory::Device, GIB), (Memory::Host, PINNED)].map(|(memory, len)| {
        let buffer = rig.run(rig.device.alloc_in(memory, len));
        rig.run(rig.queue.fill(&buffer, 1u8));
        buffer
    });
    let ours = ours_during(rig, paces.ours, async { drop(buffers) });
    // SAFETY: each allocation is freed once, and nothing uses it.
    let raw = cuda
        .zip(paces.cuda)
        .map_or(f64::NAN, |(cuda, pace)| unsafe {
            let (device, host) = (
                cu!(cuMemAlloc_v2(_, GIB)),
                cu!(cuMemHostAlloc(_, PINNED, 0)),
            );
            raw_during(rig, cuda, pace, || {
                cu!(cuMemFree_v2(device));
                cu!(cuMemFreeHost(host));
            })
        });
    [[ours, raw]]
}
