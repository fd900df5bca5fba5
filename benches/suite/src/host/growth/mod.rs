//! How the runtime's costs grow with what it holds, on a driver that does no work.

mod shapes;

use std::time::Instant;

use async_ze::{Buffer, Gate, Submission};

use crate::common::contest::{entry, medians, micros, since};
use crate::common::rig::Rig;
use crate::common::table::{FLAT, Table, Target};
use crate::heap;

const MILLION: usize = 1_000_000;
const SLICES: usize = 10_000;

pub fn run(table: &mut Table) {
    let rig = Rig::select("cpu").unwrap();
    let one = std::slice::from_ref(&rig.to);
    let pair = medians(
        "Enqueue behind a gate, ns",
        0.3,
        [
            entry("1,000,000 in flight", || {
                Held::new(rig, MILLION, one).enqueue
            }),
            entry("10 in flight", || Held::new(rig, 10, one).enqueue),
        ],
    );
    table.add(("Enqueue with 1,000,000 in flight, ns", "10", FLAT), pair);
    // With only ten, waking a thread to submit them would hide everything else.
    let pair = medians(
        "Submit and retire from the backlog, ns",
        0.3,
        [
            entry("1,000,000 in flight", || {
                Held::new(rig, MILLION, one).drain()
            }),
            entry("1000 in flight", || Held::new(rig, 1000, one).drain()),
        ],
    );
    table.add(
        (
            "Submit and retire with 1,000,000 in flight, ns",
            "1000",
            FLAT,
        ),
        pair,
    );

    let mut held = None;
    let bytes = heap::watch(|| held = Some(Held::new(rig, MILLION, one))).bytes;
    drop(held);
    let goal = (
        "Bytes of a pending launch with its future",
        "none",
        Target::AtMost(256.0),
    );
    table.add(goal, [bytes / MILLION as f64, 0.0]);

    let whole = rig.run(rig.device.alloc(SLICES));
    let slices: Vec<_> = (0..SLICES).map(|i| whole.slice(i..=i).unwrap()).collect();
    let launch_each = async |slices: &[Buffer<u32>]| {
        for slice in slices.iter().cycle().take(SLICES) {
            rig.queue
                .launch(&rig.tiny, 1, (1, &rig.from, slice))
                .detach();
        }
        rig.queue.finish().await.unwrap();
    };
    let pair = medians(
        "Launch on slices of one buffer, ns",
        0.4,
        [
            entry("10,000 slices", || {
                1e3 * rig.time(launch_each(&slices)) / SLICES as f64
            }),
            entry("one slice", || {
                1e3 * rig.time(launch_each(&slices[..1])) / SLICES as f64
            }),
        ],
    );
    table.add(
        ("Launch on one of 10,000 live slices, ns", "one slice", FLAT),
        pair,
    );
    let pair = medians(
        "The same behind a gate, ns",
        0.4,
        [
            entry("10,000 slices", || Held::new(rig, SLICES, &slices).enqueue),
            entry("one slice", || Held::new(rig, SLICES, &slices[..1]).enqueue),
        ],
    );
    table.add(
        (
            "Enqueue on one of 10,000 slices, all pending, ns",
            "one slice",
            FLAT,
        ),
        pair,
    );
    shapes::run(table, rig);
}

/// Launches that wait behind a gate, and run when this is dropped.
struct Held {
    gate: Option<Gate>,
    rig: &'static Rig,
    futures: Vec<Submission<()>>,
    /// The nanoseconds that each took to enqueue.
    enqueue: f64,
}

impl Held {
    fn new(rig: &'static Rig, count: usize, targets: &[Buffer<u32>]) -> Self {
        let (gate, event) = Gate::new();
        rig.queue.after(&event).launch(&rig.empty, 1, ()).detach();
        let mut futures = Vec::with_capacity(count);
        let launch = |to| rig.queue.launch(&rig.tiny, 1, (1, &rig.from, to));
        let began = Instant::now();
        futures.extend(targets.iter().cycle().take(count).map(launch));
        let enqueue = 1e3 * since(began) / count as f64;
        Self {
            gate: Some(gate),
            rig,
            futures,
            enqueue,
        }
    }

    /// The nanoseconds that each takes from the opening of the gate until its future is gone.
    fn drain(self) -> f64 {
        let count = self.futures.len();
        1e3 * micros(|| drop(self)) / count as f64
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.gate.take().unwrap().open();
        self.rig.run(self.rig.queue.finish());
    }
}
