//! `async-ze-algorithms` against CUB and cuBLAS on a GPU, and against rayon, plain loops and faer on
//! the processor.

mod host;
mod nvidia;

use async_ze::{Buffer, Commands};
use async_ze_algorithms::{
    Condition, Counted, Matrix, Op, Order, inclusive_scan, matmul, reduce, select, sort,
};

use crate::common::contest::{entry, entry_if, medians, micros};
use crate::common::rig::Rig;
use crate::common::table::{Table, Target};

/// The powers of two of the lengths. A matrix has as many elements, but at most 4096².
const POWERS: [u32; 3] = [10, 18, 26];
/// A selection keeps what is below this, which is half of all.
const MIDDLE: u32 = 1 << 31;

/// `nvidia.cu` has the same numbers.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Task {
    Sum,
    Scan,
    Select,
    Sort,
    Product,
    RowProduct,
}

/// A peer's name, and the least ratio to it.
type Goal = (&'static str, f64);

/// Each task with its goal on a GPU, and then on the processor.
const TASKS: [(Task, &str, [Goal; 2]); 6] = [
    (Task::Sum, "Sum", [("CUB", 0.95), ("rayon", 0.9)]),
    (Task::Scan, "Scan", [("CUB", 0.8), ("a plain loop", 1.0)]),
    (
        Task::Select,
        "Select half",
        [("CUB", 0.8), ("a plain loop", 1.0)],
    ),
    (Task::Sort, "Sort", [("CUB", 0.7), ("rayon", 1.5)]),
    (Task::Product, "Product", [("cuBLAS", 0.6), ("faer", 0.5)]),
    (
        Task::RowProduct,
        "Product of one row",
        [("cuBLAS", f64::NAN), ("faer", f64::NAN)],
    ),
];

/// Another library, with its own copy of one task's input.
trait Peer {
    /// The microseconds that this many runs take.
    fn time(&self, runs: usize) -> f64;
    fn result(&self) -> Vec<u32>;
}

pub fn run(table: &mut Table) {
    for (column, device) in ["gpu", "cpu"].into_iter().enumerate() {
        let rig = Rig::select(device);
        for (power, (task, name, peers)) in POWERS
            .into_iter()
            .flat_map(|power| TASKS.map(|task| (power, task)))
        {
            let ((peer, least), is_long) = (peers[column], power == POWERS[2]);
            let (side, on) = (1 << (power / 2).min(12), device.to_uppercase());
            let (size, unit, work) = match task {
                Task::Product => (format!("{side}²"), "GFLOP/s", 2 * side * side * side),
                Task::RowProduct => (format!("{side}²"), "GFLOP/s", 2 * side * side),
                _ => (format!("2^{power} u32"), "G/s", 1_usize << power),
            };
            let (how, target) = match is_long {
                true if least.is_nan() => (unit, Target::None),
                true => (unit, Target::RatioAtLeast(least)),
                false => (
                    "replayed, µs",
                    Target::RatioAtMost(1.0).only_if(column == 0),
                ),
            };
            let name = format!("{on}: {name}, {size}, {how}");
            table.measure(rig, [(&name, peer, target)], |rig| {
                let [direct, replayed, peer] =
                    Problem::new(rig, task, 1 << power, side).race(&name, peer, is_long);
                match is_long {
                    true => [[direct, peer].map(|micros| work as f64 / micros / 1e3)],
                    false => [[replayed, peer]],
                }
            });
        }
    }
}

struct Problem {
    rig: &'static Rig,
    task: Task,
    /// Any words, or for a product two matrices of small integers, whose sums are exact.
    data: Vec<u32>,
    side: usize,
    input: Buffer<u32>,
    output: Counted<u32>,
}

impl Problem {
    fn new(rig: &'static Rig, task: Task, len: usize, side: usize) -> Self {
        let mut rng = fastrand::Rng::with_seed(1);
        let (data, results): (Vec<_>, _) = match task {
            Task::Product | Task::RowProduct => {
                let elements = (0..2 * side * side).map(|_| f32::from(rng.i8(1..9)).to_bits());
                (
                    elements.collect(),
                    if task == Task::Product {
                        side * side
                    } else {
                        side
                    },
                )
            }
            _ => (
                (0..len).map(|_| rng.u32(..)).collect(),
                if task == Task::Sum { 1 } else { len },
            ),
        };
        let (input, output) = (
            rig.run(rig.device.upload(data.clone())),
            rig.run(Counted::alloc(&rig.device, results)),
        );
        Self {
            rig,
            task,
            data,
            side,
            input,
            output,
        }
    }

    /// The rows of a product.
    fn rows(&self) -> usize {
        self.output.items().len() / self.side
    }

    fn enqueue<C: Commands>(&self, commands: &mut C) -> C::Receipt<()> {
        let (input, output, side) = (&self.input, self.output.items(), self.side);
        let matrix = |words: &Buffer<u32>, start: usize, rows: usize| {
            let floats = words
                .slice(start..start + rows * side)
                .unwrap()
                .cast()
                .unwrap();
            Matrix::new(&floats, rows, side)
        };
        match self.task {
            Task::Sum => reduce(commands, Op::Sum, input, output),
            Task::Scan => inclusive_scan(commands, Op::Sum, input, output),
            Task::Select => select(
                commands,
                &Condition::less(input, MIDDLE),
                input,
                &self.output,
            ),
            Task::Sort => sort(commands, Order::Ascending, output),
            Task::Product | Task::RowProduct => {
                let (a, b) = (
                    matrix(input, 0, self.rows()),
                    matrix(input, side * side, side),
                );
                matmul(commands, &a, &b, &matrix(output, 0, self.rows()))
            }
        }
    }

    /// The microseconds of each of `runs`. The keys of a sort are put back before the clock starts.
    fn time(&self, runs: usize, enqueue: impl Fn() -> async_ze::Submission<()>) -> f64 {
        if self.task == Task::Sort {
            self.rig
                .run(self.rig.queue.copy(&self.input, self.output.items()));
        }
        let all = micros(|| {
            (1..runs).for_each(|_| enqueue().detach());
            self.rig.run(enqueue());
        });
        all / runs as f64
    }

    /// The microseconds of a call, of a replay, and of the peer. All must have the same result.
    fn race(&self, title: &str, peer_name: &str, is_long: bool) -> [f64; 3] {
        let (rig, queue) = (self.rig, &self.rig.queue);
        let peer = if rig.is_gpu() {
            nvidia::peer(self)
        } else {
            host::peer(self)
        };
        // Runs that follow each other hide the time that the host takes to notice their end.
        let runs = if is_long && rig.is_gpu() && self.task != Task::Sort {
            20
        } else {
            1
        };
        let mut recorder = rig.device.record();
        self.enqueue(&mut recorder);
        let recorded = rig.run(recorder);
        self.time(1, || self.enqueue(&mut { queue }));
        if let Some(peer) = &peer {
            let ours = match self.task {
                Task::Select => rig.run(self.output.read(queue)),
                _ => rig.run(queue.read(self.output.items())),
            };
            peer.time(1);
            assert!(ours == peer.result(), "{title}: the results differ");
        }
        let contenders = [
            entry("called", || {
                self.time(runs, || self.enqueue(&mut { queue }))
            }),
            entry("replayed", || self.time(runs, || queue.replay(&recorded))),
            entry_if(peer_name, peer.as_deref(), |peer| {
                peer.time(runs) / runs as f64
            }),
        ];
        medians(&format!("{title}: each in µs"), 0.1, contenders)
    }
}
