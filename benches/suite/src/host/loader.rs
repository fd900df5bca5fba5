//! The host's cost of a launch and a replay, through Intel's loader on a driver that does no work.

use std::sync::Barrier;
use std::time::Instant;

use async_ze::{Buffer, Queue};

use crate::common::contest::{entry, entry_if, medians, micros};
use crate::common::replay::record;
use crate::common::rig::{BATCH, Rig};
use crate::common::table::Target::{AtMost, RatioAtLeast, RatioAtMost};
use crate::common::table::{Pair, Table};
use crate::heap;
use crate::peers::unified_runtime::UnifiedRuntime;

const PEER: &str = "Unified Runtime v2";

type Rivals = (&'static Rig, Option<&'static UnifiedRuntime>);

pub fn run(table: &mut Table) {
    let rig = std::env::var_os("BENCH_ICD").and_then(|driver| {
        // SAFETY: no other thread has started. The loader then lists this driver alone.
        unsafe {
            std::env::set_var("ZE_ENABLE_ALT_DRIVERS", driver);
            std::env::set_var("ASYNC_ZE_ENGINE", "cpu");
        }
        Rig::select("level_zero")
    });
    let rivals = rig.map(|rig| (rig, UnifiedRuntime::open()));
    table.measure(
        rivals,
        [
            (
                "Host cost of a launch, each awaited, ns",
                PEER,
                RatioAtMost(0.8),
            ),
            (
                "Host cost of a launch, the last of 200 awaited, ns",
                PEER,
                RatioAtMost(1.0),
            ),
        ],
        |rivals| [1, BATCH].map(|run| launches(rivals, run)),
    );
    table.measure(
        rig,
        [("Heap allocations in a warm launch", "none", AtMost(0.0))],
        allocations,
    );
    for threads in [1, 2, 4, 8, 16] {
        let name = format!("Launches from {threads} thread(s), millions/s");
        table.measure(rivals, [(&name, PEER, RatioAtLeast(1.0))], |rivals| {
            [throughput(rivals, &name, threads)]
        });
    }
    table.measure(
        rivals,
        [("Host cost of a replay, awaited, ns", PEER, RatioAtMost(1.0))],
        replays,
    );
}

/// A queue with buffers of its own.
struct Lane {
    rig: &'static Rig,
    queue: Queue,
    from: Buffer<u32>,
    to: Buffer<u32>,
}

impl Lane {
    fn new(rig: &'static Rig) -> Self {
        let [from, to] = [(); 2].map(|()| rig.run(rig.device.alloc(1)));
        let queue = rig.device.queue().unwrap();
        Self {
            rig,
            queue,
            from,
            to,
        }
    }

    /// Makes `count` launches, each with its future, and awaits the last of every `run` of them.
    fn launch(&mut self, count: usize, run: usize) {
        let launch = |term| {
            self.queue
                .launch(&self.rig.tiny, 1, (term as u32, &self.from, &self.to))
        };
        futures::executor::block_on(async {
            for first in (0..count).step_by(run) {
                (first + 1..first + run).for_each(|term| drop(launch(term)));
                launch(first).await.unwrap();
            }
        });
    }
}

/// The launches or replays of one sample.
const COUNT: usize = 5 * BATCH;

fn nanos_each(work: impl FnOnce()) -> f64 {
    1e3 * micros(work) / COUNT as f64
}

fn launches((rig, peer): Rivals, run: usize) -> Pair {
    let (mut ours, mut theirs) = (Lane::new(rig), peer.map(UnifiedRuntime::lane));
    medians(
        &format!("Host cost of a launch, one in {run} awaited, ns"),
        0.6,
        [
            entry("ours", || nanos_each(|| ours.launch(COUNT, run))),
            entry_if(PEER, peer, |_| {
                nanos_each(|| theirs.as_mut().unwrap().launch(COUNT, run))
            }),
        ],
    )
}

/// The runtime's own. The driver is another library here, with another allocator.
fn allocations(rig: &'static Rig) -> [Pair; 1] {
    let mut lane = Lane::new(rig);
    let mut both_ways = || {
        [1, BATCH]
            .into_iter()
            .for_each(|run| lane.launch(COUNT, run))
    };
    both_ways();
    [[heap::watch(both_ways).allocations / (2 * COUNT) as f64, 0.0]]
}

/// Runs every lane on a thread of its own, and returns millions of launches a second.
fn in_parallel<L: Send>(lanes: &mut [L], launch: impl Fn(&mut L, usize, usize) + Sync) -> f64 {
    const EACH: usize = 5 * COUNT;
    let (start, total) = (Barrier::new(lanes.len()), lanes.len() * EACH);
    let run = |lane: &mut L| {
        start.wait();
        let began = Instant::now();
        launch(lane, EACH, BATCH);
        (began, Instant::now())
    };
    let (starts, ends): (Vec<_>, Vec<_>) = std::thread::scope(|scope| {
        let threads: Vec<_> = lanes
            .iter_mut()
            .map(|lane| scope.spawn(|| run(lane)))
            .collect();
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .unzip()
    });
    let whole = *ends.iter().max().unwrap() - *starts.iter().min().unwrap();
    total as f64 / whole.as_secs_f64() / 1e6
}

fn throughput((rig, peer): Rivals, title: &str, threads: usize) -> Pair {
    let mut ours: Vec<_> = (0..threads).map(|_| Lane::new(rig)).collect();
    let mut theirs: Vec<_> = (0..threads)
        .filter_map(|_| peer.map(UnifiedRuntime::lane))
        .collect();
    medians(
        title,
        0.3,
        [
            entry("ours", || in_parallel(&mut ours, Lane::launch)),
            entry_if(PEER, peer, |_| {
                in_parallel(&mut theirs, |lane, count, run| lane.launch(count, run))
            }),
        ],
    )
}

fn replays((rig, peer): Rivals) -> [Pair; 1] {
    const STEPS: usize = 100;
    let (buffer, _) = record(rig, STEPS);
    let ours = async || {
        for _ in 0..COUNT {
            rig.queue.replay(&buffer).await.unwrap();
        }
    };
    let mut lane = peer.map(UnifiedRuntime::lane);
    let theirs = lane.as_mut().map(|lane| lane.record(STEPS));
    [medians(
        "Host cost of a replay of 100 kernels, ns",
        0.6,
        [
            entry("ours", || {
                nanos_each(|| futures::executor::block_on(ours()))
            }),
            entry_if(PEER, theirs, |buffer| {
                nanos_each(|| lane.as_mut().unwrap().replay(buffer, COUNT))
            }),
        ],
    )]
}
