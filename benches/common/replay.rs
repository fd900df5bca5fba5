//! Command buffers against CUDA graphs, against single launches, and against their own size.

use std::time::Instant;

use async_ze::{CommandBuffer, Step};

use super::contest::{entry, entry_if, medians, micros, since};
use super::cuda::Cuda;
use super::level_zero::LevelZero;
use super::parts::Part;
use super::rig::{Rig, Tiny};
use super::table::{FLAT, Table, Target};

pub const ON_DEVICE: Part = Part::new("replay", on_device);
pub const ON_HOST: Part = Part::dry("replay-cost", on_host);

fn on_device(table: &mut Table) {
    let rig = Rig::best();
    against_graphs(rig, table);
    against_launches(rig, table);
    call_cost(rig, table);
    against_size(rig, table);
}

/// A chain of launches of `tiny`, and the one in the middle.
pub fn record(rig: &Rig, steps: usize) -> (CommandBuffer, Step<Tiny>) {
    let mut recorder = rig.device.record();
    let launch = |term| recorder.launch(&rig.tiny, 1, (term as u32, &rig.from, &rig.to));
    let middle = (0..steps)
        .map(launch)
        .collect::<Vec<_>>()
        .swap_remove(steps / 2);
    (rig.run(recorder), middle)
}

fn replay(rig: &Rig, buffer: &CommandBuffer) -> f64 {
    rig.time(async { rig.queue.replay(buffer).await.unwrap() })
}

fn against_graphs(rig: &Rig, table: &mut Table) {
    let (raw, cuda) = (LevelZero::beside(&rig.device), Cuda::beside(rig));
    for steps in [10, 100, 1000] {
        let (buffer, list) = (record(rig, steps).0, raw.record(steps as u32));
        let graph = cuda.map(|cuda| (cuda, cuda.graph(steps as u32)));
        let title = format!("Replay and await {steps} kernels, µs");
        let [ours, _, graph] = medians(
            &title,
            0.3,
            [
                entry("ours", || replay(rig, &buffer)),
                entry("raw Level Zero", || micros(|| raw.replay(&list))),
                entry_if("raw CUDA graph", graph, |(cuda, graph)| {
                    micros(|| cuda.replay(graph))
                }),
            ],
        );
        table.add(
            (
                &title,
                "raw CUDA graph and event",
                Target::RatioAtMost(1.05),
            ),
            [ours, graph],
        );
    }
}

fn against_launches(rig: &Rig, table: &mut Table) {
    const STEPS: usize = 100;
    let (buffer, step) = record(rig, STEPS);
    let one_by_one = async || {
        (1..STEPS).for_each(|term| rig.launch(term).detach());
        rig.launch(0).await.unwrap();
    };
    let mut term = 0;
    let changed = || {
        term += 1;
        let arguments = (term, &rig.from, &rig.to);
        rig.time(async {
            rig.queue
                .replay(&buffer.with(&step, arguments))
                .await
                .unwrap()
        })
    };
    let [same, launches, changed] = medians(
        "Run 100 kernels, µs",
        0.3,
        [
            entry("replayed", || replay(rig, &buffer)),
            entry("one by one", || rig.time(one_by_one())),
            entry("replayed with one scalar changed", changed),
        ],
    );
    let [third, five] = [Target::RatioAtMost(1.0 / 3.0), Target::ExcessAtMost(5.0)];
    let goal = (
        "Replay and await 100 kernels, µs",
        "one by one",
        third.only_if(rig.is_gpu()),
    );
    table.add(goal, [same, launches]);
    table.add(
        ("The same with one scalar changed, µs", "unchanged", five),
        [changed, same],
    );
}

fn call_cost(rig: &'static Rig, table: &mut Table) {
    // A call after a long replay finds the core and the bus colder, so all are equally far apart.
    fn spaced(call: impl FnOnce()) -> f64 {
        let began = Instant::now();
        let took = micros(call);
        while since(began) < 1000.0 {}
        took
    }
    let call = |steps| {
        let (buffer, _) = record(rig, steps);
        move || {
            let mut submission = None;
            let took = spaced(|| submission = Some(rig.queue.replay(&buffer)));
            rig.run(submission.unwrap());
            took
        }
    };
    let pair = medians(
        "Host cost of `replay`, µs",
        0.2,
        [entry("1000 steps", call(1000)), entry("10 steps", call(10))],
    );
    table.add(
        ("Host cost of `replay` for 1000 steps, µs", "10 steps", FLAT),
        pair,
    );
}

fn on_host(table: &mut Table) {
    let rig = Rig::select("cpu").unwrap();
    let cost = |steps| {
        let (buffer, _) = record(rig, steps);
        move || 1e3 * replay(rig, &buffer)
    };
    let pair = medians(
        "Replay on a driver that does no work, ns",
        0.2,
        [
            entry("100,000 steps", cost(100_000)),
            entry("10 steps", cost(10)),
        ],
    );
    table.add(
        (
            "Replay 100,000 steps on a driver that does no work, ns",
            "10 steps",
            FLAT,
        ),
        pair,
    );
}

fn against_size(rig: &Rig, table: &mut Table) {
    // The first replay counts, so that nothing can be put off until then.
    let prepare = |steps| {
        move || {
            let began = Instant::now();
            let (buffer, _) = record(rig, steps);
            rig.run(rig.queue.replay(&buffer));
            since(began) / steps as f64
        }
    };
    let [large, _, small] = medians(
        "Record, finalise and run once, µs a step",
        0.3,
        [
            entry("100,000 steps", prepare(100_000)),
            entry("10,000 steps", prepare(10_000)),
            entry("1000 steps", prepare(1000)),
        ],
    );
    table.add(
        (
            "Record, finalise and run 100,000 steps, µs each",
            "1000 steps",
            FLAT,
        ),
        [large, small],
    );
}
