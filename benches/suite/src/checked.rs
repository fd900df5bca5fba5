//! Checked kernels against the same ones unchecked.

use std::time::Instant;

use async_ze::{Args, In, InOut, Kernel, Submission};

use crate::common::contest::{entry, medians, since};
use crate::common::rig::{BATCH, Rig, SPIRV, Tiny};
use crate::common::table::Table;
use crate::common::table::Target::RatioAtMost;
use crate::workloads::{CLASSICS, INDEXED, INDEXED_PROGRAM, PEAKS, Recipe, Route, STAGES};

const BASELINE: &str = "unchecked";

/// Launches the checked or the unchecked side of a pair, with a scalar.
type Launch<'a> = &'a dyn Fn(usize, u32) -> Submission<()>;

pub fn on_devices(table: &mut Table) {
    // The sides are those of the other parts. On the GPU, no cache holds the buffers.
    for (name, title, side) in [("cpu", "CPU engine", 2048), ("cuda", "GPU", 6144)] {
        let rig = Rig::select(name);
        let mut row = |(kernel, recipe): Recipe| {
            let pair = rig.map_or([f64::NAN; 2], |rig| {
                let workload = recipe(side);
                let rates = workload.race(
                    rig,
                    Route::Checked,
                    BASELINE,
                    Some(workload.load(rig, Route::Unchecked)),
                );
                rates.map(|rate| 1e6 / rate)
            });
            table.add(
                (
                    &format!("{title}: checked {kernel}, µs"),
                    BASELINE,
                    RatioAtMost(1.5),
                ),
                pair,
            );
            pair
        };
        let pairs: Vec<_> = [&CLASSICS[..], &STAGES, &PEAKS, &INDEXED]
            .concat()
            .into_iter()
            .map(&mut row)
            .collect();
        let mean = |side: usize| {
            (pairs.iter().map(|pair| pair[side].ln()).sum::<f64>() / pairs.len() as f64).exp()
        };
        table.add(
            (
                &format!("{title}: checked, geometric mean, µs"),
                BASELINE,
                RatioAtMost(1.1),
            ),
            [0, 1].map(mean),
        );
    }
}

/// The time that a launch holds its caller and is retired in, on a driver that does no work.
pub fn on_host(table: &mut Table) {
    let rig = Rig::select("cpu").unwrap();
    let (tiny, gather) = (
        both::<Tiny>(rig, SPIRV, "tiny"),
        both::<(In<u32>, In<f32>, InOut<f32>)>(rig, INDEXED_PROGRAM.spirv, "gather"),
    );
    let [from, to] = [(); 2].map(|()| rig.run(rig.device.alloc::<f32>(1)));
    let rows: [(_, Launch<'_>); 2] = [
        ("that can't fault", &|side, term| {
            rig.queue.launch(&tiny[side], 1, (term, &rig.from, &rig.to))
        }),
        ("that can fault", &|side, _| {
            rig.queue.launch(&gather[side], 1, (&rig.from, &from, &to))
        }),
    ];
    for (sort, launch) in rows {
        let each = |side| {
            let began = Instant::now();
            (0..BATCH as u32).for_each(|term| launch(side, term).detach());
            rig.run(rig.queue.finish());
            1e3 * since(began) / BATCH as f64
        };
        let title = format!("Host: a checked launch {sort}, ns");
        let pair = medians(
            &title,
            1.0,
            [entry("checked", || each(0)), entry(BASELINE, || each(1))],
        );
        table.add((&title, BASELINE, RatioAtMost(1.15)), pair);
    }
}

/// A kernel checked, and unchecked.
fn both<A: Args>(rig: &Rig, spirv: &'static [u8], name: &str) -> [Kernel<A>; 2] {
    [Route::Checked, Route::Unchecked].map(|route| route.bind(rig, spirv, name))
}
