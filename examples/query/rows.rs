//! Where the rows come from, a chunk at a time.

use anyhow::Result;
use tokio::sync::mpsc::Sender;

use crate::engine::Real;
use crate::reference::Reference;

/// Some rows, as two columns.
#[derive(Default)]
pub struct Chunk<T = f64> {
    /// Each stands for a name, and is below `key_bound`.
    pub keys: Vec<u32>,
    pub values: Vec<T>,
    /// It covers the keys of all earlier chunks too.
    pub key_bound: usize,
    pub progress: u64,
}

pub trait Source: Send {
    /// Up to `most` rows, and none only at the end.
    fn next(&mut self, most: usize) -> Result<Chunk>;
    /// How much has been read, of how much.
    fn progress(&self) -> (u64, u64);
    fn name(&self, key: u32) -> String;
    /// The names of the keys' and the values' columns.
    fn columns(&self) -> [&str; 2];
}

/// Sends every chunk, or stops when nobody receives them. It blocks.
pub fn send_all<T: Real>(
    mut source: Box<dyn Source>,
    most: usize,
    mut reference: Option<Reference>,
    sender: &Sender<Chunk<T>>,
) -> Result<(Box<dyn Source>, Option<Reference>)> {
    loop {
        let Chunk {
            keys,
            values,
            key_bound,
            ..
        } = source.next(most)?;
        let (values, progress) = (
            values.into_iter().map(T::nearest).collect(),
            source.progress().0,
        );
        let chunk = Chunk {
            keys,
            values,
            key_bound,
            progress,
        };
        if let Some(reference) = &mut reference {
            reference.add(&chunk);
        }
        if chunk.keys.is_empty() || sender.blocking_send(chunk).is_err() {
            return Ok((source, reference));
        }
    }
}

/// Payments and refunds of customers, some of whom are far busier than others.
pub struct MadeUp {
    rng: fastrand::Rng,
    done: u64,
    rows: u64,
}

const CUSTOMERS: u32 = 50_000;

impl MadeUp {
    pub fn new(rows: u64) -> Self {
        let rng = fastrand::Rng::with_seed(1);
        Self { rng, done: 0, rows }
    }
}

impl Source for MadeUp {
    fn next(&mut self, most: usize) -> Result<Chunk> {
        let len = (self.rows - self.done).min(most as u64);
        self.done += len;
        let rng = &mut self.rng;
        let row = |_| {
            let rank = rng.u32(..CUSTOMERS) * rng.u32(..CUSTOMERS) / CUSTOMERS;
            (
                (rank + 1) * 7919 % CUSTOMERS,
                f64::from(rng.i32(-20_000..30_000)) / 100.0,
            )
        };
        let (keys, values) = (0..len).map(row).unzip();
        Ok(Chunk {
            keys,
            values,
            key_bound: CUSTOMERS as usize,
            ..Chunk::default()
        })
    }

    fn progress(&self) -> (u64, u64) {
        (self.done, self.rows)
    }

    fn name(&self, key: u32) -> String {
        format!("C{key:05}")
    }

    fn columns(&self) -> [&str; 2] {
        ["customer", "amount"]
    }
}
