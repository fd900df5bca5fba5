//! The CPU engine against PoCL.

use crate::common::contest::{entry, entry_if, medians, micros};
use crate::common::rig::Rig;
use crate::common::table::Table;
use crate::common::table::Target::{RatioAtLeast, RatioAtMost};
use crate::peers::pocl::Pocl;
use crate::workloads::{self, CLASSICS, Loaded, PEAKS, STAGES};

const SIDE: usize = 2048;

pub fn run(table: &mut Table) {
    let (rig, pocl) = (Rig::select("cpu").unwrap(), Pocl::open());
    pocl.iter()
        .for_each(|pocl| eprintln!("peer: PoCL {}", pocl.version()));
    let mut rates = Vec::new();
    for (name, recipe) in [&CLASSICS[..], &STAGES, &PEAKS].concat() {
        let workload = recipe(SIDE);
        let pair = workload.race(rig, "PoCL", pocl.as_ref().map(|pocl| pocl.load(&workload)));
        table.add(
            (
                &format!("CPU engine: {name}, launches/s"),
                "PoCL",
                RatioAtLeast(0.5),
            ),
            pair,
        );
        rates.push(pair);
    }
    let mean = |side: usize| {
        (rates.iter().map(|pair| pair[side].ln()).sum::<f64>() / rates.len() as f64).exp()
    };
    table.add(
        (
            "CPU engine: their geometric mean",
            "PoCL",
            RatioAtLeast(1.0),
        ),
        [0, 1].map(mean),
    );

    let empty = pocl.as_ref().map(|pocl| pocl.load(&workloads::empty()));
    let title = "CPU engine: await an empty kernel, µs";
    let pair = medians(
        title,
        0.5,
        [
            entry("ours", || rig.round_trip()),
            entry_if("PoCL", empty.as_ref(), |empty| micros(|| empty.run(1))),
        ],
    );
    table.add((title, "PoCL", RatioAtMost(0.5)), pair);
}
