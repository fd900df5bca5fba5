//! Programs whose cost would grow with the square of their length if each step looked at all
//! earlier ones. Each row compares the cost of one round at two lengths.

use async_ze::{Buffer, Gate, Queue, Recorder};

use crate::common::contest::{entry, medians, micros};
use crate::common::rig::Rig;
use crate::common::table::{FLAT, Table};
use crate::heap;

const ROUNDS: [usize; 3] = [500, 5_000, 50_000];

/// What a shape works on, which is made before it is measured.
struct Data {
    rig: &'static Rig,
    queue: Queue,
    table: Buffer<u32>,
    /// The table's words.
    rows: Vec<Buffer<u32>>,
    /// As many buffers of one word.
    results: Vec<Buffer<u32>>,
}

pub fn run(table: &mut Table, rig: &'static Rig) {
    type Shape = fn(&Data);
    let shapes: [(&str, Shape); 5] = [
        ("Fill a row and read the table, behind a gate", Data::gated),
        ("Fill a row and read the table, recorded", Data::recorded),
        ("All rows and then as many readers, recorded", Data::readers),
        ("`after` the last event, behind a gate", Data::chained),
        ("`with` another buffer for every step", Data::updated),
    ];
    let data = ROUNDS.map(|rounds| Data::new(rig, rounds));
    for (name, shape) in shapes {
        let names = ROUNDS.map(|rounds| format!("{rounds} rounds"));
        let times: [_; 3] = medians(
            &format!("{name}, ns a round"),
            0.6,
            std::array::from_fn(|size| {
                let data = &data[size];
                entry(&names[size], move || {
                    let time = micros(|| shape(data));
                    data.settle();
                    1e3 * time / ROUNDS[size] as f64
                })
            }),
        );
        // With new data, a shape neither frees nor finds room that an earlier one has left.
        let peaks = ROUNDS.map(|rounds| {
            let data = Data::new(rig, rounds);
            data.settle();
            heap::watch(|| shape(&data)).peak / rounds as f64
        });
        for (unit, costs) in [("ns", times), ("peak bytes", peaks)] {
            for size in 1..ROUNDS.len() {
                let what = format!("{name}, {unit} for each of {}", ROUNDS[size]);
                table.add((&what, &names[0], FLAT), [costs[size], costs[0]]);
            }
        }
    }
}

impl Data {
    fn new(rig: &'static Rig, rounds: usize) -> Self {
        let table = rig.run(rig.device.alloc(rounds));
        let results: Vec<_> = (0..rounds).map(|_| rig.run(rig.device.alloc(1))).collect();
        for buffer in results.iter().chain([&table]) {
            rig.queue.fill(buffer, 0).detach();
        }
        rig.run(rig.queue.finish());
        Self {
            rig,
            queue: rig.device.queue().unwrap(),
            rows: (0..rounds).map(|i| table.slice(i..=i).unwrap()).collect(),
            table,
            results,
        }
    }

    /// Waits until what a shape has dropped is released, so that the next is not charged for it.
    fn settle(&self) {
        let platform = self.rig.device.platform();
        (self.rig.tokio).block_on(async_ze::raw::released(&platform));
    }

    /// A key-value cache.
    fn gated(&self) {
        let (Rig { tiny, to, .. }, queue) = (self.rig, &self.queue);
        let (gate, opened) = Gate::new();
        queue.after(&opened).fill(to, 0).detach();
        for row in &self.rows {
            queue.fill(row, 1).detach();
            queue.launch(tiny, 1, (1, &self.table, to)).detach();
        }
        gate.open();
        self.rig.run(queue.finish());
    }

    fn recorded(&self) {
        let mut recorder = self.rig.device.record();
        for row in &self.rows {
            recorder.fill(row, 1);
            recorder.launch(&self.rig.tiny, 1, (1, &self.table, &self.rig.to));
        }
        self.replay(recorder);
    }

    fn readers(&self) {
        let mut recorder = self.rig.device.record();
        self.rows.iter().for_each(|row| _ = recorder.fill(row, 1));
        for result in &self.results {
            recorder.launch(&self.rig.tiny, 1, (1, &self.table, result));
        }
        self.replay(recorder);
    }

    fn chained(&self) {
        let (rig, (gate, opened)) = (self.rig, Gate::new());
        let mut queue = self.queue.after(&opened);
        for _ in &self.rows {
            let last = queue.launch(&rig.tiny, 1, (1, &rig.from, &rig.to));
            queue = queue.after(&last.event());
        }
        gate.open();
        rig.run(queue.finish());
    }

    fn updated(&self) {
        let (rig, mut recorder) = (self.rig, self.rig.device.record());
        let steps: Vec<_> = (self.rows.iter())
            .map(|_| recorder.launch(&rig.tiny, 1, (1, &rig.from, &rig.to)))
            .collect();
        let mut recorded = rig.run(recorder);
        for (step, result) in steps.iter().zip(&self.results) {
            recorded = recorded.with(step, (1, &rig.from, result));
        }
        rig.run(self.queue.replay(&recorded));
    }

    fn replay(&self, recorder: Recorder) {
        let recorded = self.rig.run(recorder);
        self.rig.run(self.queue.replay(&recorded));
    }
}
