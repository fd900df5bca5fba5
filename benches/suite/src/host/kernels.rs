//! The CPU engine against PoCL.

use std::cell::RefCell;

use bytemuck::pod_collect_to_vec;
use rayon::prelude::*;

use crate::common::contest::{entry, entry_if, medians, micros};
use crate::common::rig::Rig;
use crate::common::table::Table;
use crate::common::table::Target::{RatioAtLeast, RatioAtMost};
use crate::peers::pocl::Pocl;
use crate::workloads::{
    self, BUILT_INS, CLASSICS, Loaded, PEAKS, ROWS_OF_FLOATS, ROWS_OF_HALVES, Recipe, Route,
    STAGES, Value, Workload,
};

const SIDE: usize = 2048;
const LIMIT: &str = "the memory's limit";

/// Saxpy as a plain loop on all cores. It does nothing but move its bytes, so it shows how fast the
/// memory allows that to be.
struct PlainSaxpy {
    a: f32,
    x: Vec<f32>,
    y: RefCell<Vec<f32>>,
}

impl PlainSaxpy {
    fn new(workload: &Workload) -> Self {
        let [Value::Scalar(a), Value::Buffer(x), Value::Buffer(y)] = &workload.values[..] else {
            panic!("{} is not saxpy", workload.kernel)
        };
        Self {
            a: f32::from_bits(*a),
            x: pod_collect_to_vec(x),
            y: pod_collect_to_vec(y).into(),
        }
    }
}

impl Loaded for PlainSaxpy {
    fn run(&self, launches: usize) {
        const PIECE: usize = 1 << 16;
        let (a, x, y) = (self.a, &self.x, &mut *self.y.borrow_mut());
        // Within the pool, its threads don't sleep between one launch and the next.
        rayon::scope(|_| {
            for _ in 0..launches {
                let pieces = y.par_chunks_mut(PIECE).zip(x.par_chunks(PIECE));
                pieces.for_each(|(y, x)| y.iter_mut().zip(x).for_each(|(y, x)| *y += a * x));
            }
        });
    }

    fn result(&self) -> Vec<u8> {
        pod_collect_to_vec(&self.y.borrow())
    }
}

pub fn run(table: &mut Table) {
    let (rig, pocl) = (Rig::select("cpu").unwrap(), Pocl::open());
    pocl.iter()
        .for_each(|pocl| eprintln!("peer: PoCL {}", pocl.version()));
    let row = |table: &mut Table, (name, recipe): Recipe| {
        let workload = recipe(SIDE);
        let peer = (pocl.as_ref()).map(|pocl| Box::new(pocl.load(&workload)) as _);
        let pair = workload.race(rig, Route::Unchecked, "PoCL", peer);
        let title = format!("CPU engine: {name}, launches/s");
        table.add((&title, "PoCL", RatioAtLeast(1.0)), pair);
        pair
    };
    let recipes = [&CLASSICS[..], &STAGES, &PEAKS].concat().into_iter();
    let rates: Vec<_> = recipes.map(|recipe| row(table, recipe)).collect();
    let mean = |side: usize| {
        (rates.iter().map(|pair| pair[side].ln()).sum::<f64>() / rates.len() as f64).exp()
    };
    table.add(
        (
            "CPU engine: their geometric mean",
            "PoCL",
            RatioAtLeast(2.0),
        ),
        [0, 1].map(mean),
    );

    let saxpy = CLASSICS[0].1(SIDE);
    let limit = Some(Box::new(PlainSaxpy::new(&saxpy)) as _);
    table.add(
        ("CPU engine: saxpy, launches/s", LIMIT, RatioAtLeast(0.95)),
        saxpy.race(rig, Route::Unchecked, LIMIT, limit),
    );

    for recipe in BUILT_INS {
        row(table, recipe);
    }
    let [halves, floats] = [ROWS_OF_HALVES, ROWS_OF_FLOATS].map(|(_, recipe)| recipe(SIDE));
    let twin = Some(floats.load(rig, Route::Unchecked));
    let title = format!("CPU engine: {}, launches/s", ROWS_OF_HALVES.0);
    table.add(
        (&title, "f32", RatioAtLeast(1.0)),
        halves.race(rig, Route::Unchecked, "f32", twin),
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
