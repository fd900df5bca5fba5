//! The cost of launching short kernels: in a row, one at a time, from many tasks, across queues.

use async_ze::Queue;
use cudarc::driver::sys::*;
use tokio::task::JoinSet;

use super::Gpu;
use crate::common::contest::{entry, entry_if, medians, micros};
use crate::common::cuda::{Cuda, cu};
use crate::common::rig::{BATCH, Rig};
use crate::common::table::Target::{RatioAtLeast, RatioAtMost};
use crate::common::table::{Pair, Table};
use crate::peers::cuda_async::{self, CudaAsync};

pub fn run(table: &mut Table) {
    let gpu = Gpu::open();
    let raw = "raw CUDA launch and event";
    table.measure(
        gpu,
        [
            ("Enqueue with its future, µs", raw, RatioAtMost(1.1)),
            (
                "The same for 5000 launches, until the last ends, µs",
                raw,
                RatioAtMost(1.1),
            ),
        ],
        |gpu| [enqueue(gpu), sustain(gpu)],
    );
    table.measure(
        gpu,
        [
            ("Await an empty kernel, µs", "cuda-async", RatioAtMost(0.97)),
            (
                "Await an empty kernel, µs",
                "raw stream synchronize",
                RatioAtMost(1.15),
            ),
        ],
        round_trip,
    );
    table.measure(
        gpu,
        [(
            "Awaited launches, 64 tasks, 1000/s",
            "cuda-async",
            RatioAtLeast(1.8),
        )],
        many_tasks,
    );
    table.measure(
        gpu,
        [(
            "Dependency between two queues, µs a hop",
            "raw CUDA events",
            RatioAtMost(1.1),
        )],
        hops,
    );
}

fn launch_with_events(cuda: &Cuda, count: usize) {
    for term in 0..count {
        cuda.tiny(cuda.streams[0], term as u32);
        cuda.record(cuda.streams[0], term % BATCH);
    }
}

fn enqueue(Gpu { rig, cuda, .. }: Gpu) -> Pair {
    medians(
        "Enqueue, µs",
        0.5,
        [
            entry("ours", || rig.enqueue()),
            entry_if("raw CUDA", cuda, |cuda| {
                let all = micros(|| launch_with_events(cuda, BATCH));
                cuda.synchronize(cuda.streams[0]);
                all / BATCH as f64
            }),
        ],
    )
}

/// Far more than a driver's queue holds, so that work which an enqueue puts off counts too.
fn sustain(Gpu { rig, cuda, .. }: Gpu) -> Pair {
    const COUNT: usize = 5000;
    let ours = async || {
        let mut futures: Vec<_> = (0..COUNT).map(|term| rig.launch(term)).collect();
        futures.pop().unwrap().await.unwrap();
    };
    let raw = |cuda: &Cuda| {
        launch_with_events(cuda, COUNT);
        cuda.synchronize(cuda.streams[0]);
    };
    medians(
        "Launch 5000 and wait for the last, µs each",
        0.5,
        [
            entry("ours", || rig.time(ours()) / COUNT as f64),
            entry_if("raw CUDA", cuda, |cuda| micros(|| raw(cuda)) / COUNT as f64),
        ],
    )
}

fn round_trip(
    Gpu {
        rig,
        cuda,
        cuda_async,
    }: Gpu,
) -> [Pair; 2] {
    let blocking = |cuda: &Cuda| {
        cuda.empty(cuda.streams[0]);
        cuda.synchronize(cuda.streams[0]);
    };
    let awaited = |peer: CudaAsync| rig.time(peer.run(|stream| peer.cuda.empty(stream)));
    let [ours, default, single, raw] = medians(
        "Await an empty kernel, µs",
        0.3,
        [
            entry("ours", || rig.round_trip()),
            entry_if("cuda-async", cuda_async, awaited),
            entry_if(
                "cuda-async, one stream",
                cuda_async.map(CudaAsync::on_one_stream),
                awaited,
            ),
            entry_if("raw stream synchronize", cuda, |cuda| {
                micros(|| blocking(cuda))
            }),
        ],
    );
    [[ours, default.min(single)], [ours, raw]]
}

const TASKS: usize = 64;
const LAUNCHES_PER_TASK: usize = 50;

/// Runs the tasks on one thread, and returns thousands of launches a second.
fn launch_rate<F: Future<Output = ()> + Send + 'static>(
    rig: &Rig,
    task: impl Fn(usize) -> F,
) -> f64 {
    let all = rig.time(async { drop(JoinSet::from_iter((0..TASKS).map(task)).join_all().await) });
    1e3 * (TASKS * LAUNCHES_PER_TASK) as f64 / all
}

fn many_tasks(
    Gpu {
        rig, cuda_async, ..
    }: Gpu,
) -> [Pair; 1] {
    let queues = [(); cuda_async::STREAMS].map(|()| rig.device.queue().unwrap());
    let task = |queue: Queue| async move {
        for _ in 0..LAUNCHES_PER_TASK {
            queue.launch(&rig.empty, 1, ()).await.unwrap();
        }
    };
    let ours =
        |queues: &[Queue]| launch_rate(rig, |number| task(queues[number % queues.len()].clone()));
    let task = async |peer: CudaAsync| {
        for _ in 0..LAUNCHES_PER_TASK {
            peer.run(|stream| peer.cuda.empty(stream)).await;
        }
    };
    let theirs = |peer| launch_rate(rig, |_| task(peer));
    let [four, one, default, single] = medians(
        "Awaited launches from 64 tasks, 1000/s",
        0.4,
        [
            entry("ours, four queues", || ours(&queues)),
            entry("ours, one queue", || ours(&queues[..1])),
            entry_if("cuda-async", cuda_async, theirs),
            entry_if(
                "cuda-async, one stream",
                cuda_async.map(CudaAsync::on_one_stream),
                theirs,
            ),
        ],
    );
    [[four.max(one), default.max(single)]]
}

/// Two queues take turns to update one buffer.
fn hops(Gpu { rig, cuda, .. }: Gpu) -> [Pair; 1] {
    let queues = [(); 2].map(|()| rig.device.queue().unwrap());
    let hop = |hop: usize| queues[hop % 2].launch(&rig.tiny, 1, (hop as u32, &rig.from, &rig.to));
    let ours = async || {
        (1..BATCH).for_each(|number| hop(number).detach());
        hop(BATCH).await.unwrap();
    };
    let raw = |cuda: &Cuda| {
        for hop in 0..BATCH {
            let stream = cuda.streams[hop % 2];
            if hop > 0 {
                // SAFETY: both are live.
                unsafe { cu!(cuStreamWaitEvent(stream, cuda.events[hop - 1], 0)) }
            }
            cuda.tiny(stream, hop as u32);
            cuda.record(stream, hop);
        }
        cuda.synchronize(cuda.streams[(BATCH - 1) % 2]);
    };
    [medians(
        "Dependency between two queues, µs a hop",
        0.4,
        [
            entry("ours", || rig.time(ours()) / BATCH as f64),
            entry_if("raw CUDA", cuda, |cuda| micros(|| raw(cuda)) / BATCH as f64),
        ],
    )]
}
