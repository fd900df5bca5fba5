//! The same query in plain Rust, for `--check`.

use anyhow::{Result, ensure};

use crate::engine::{Answer, Group, Real};
use crate::rows::Chunk;

#[derive(Clone, Copy, Default)]
struct Total {
    rows: u64,
    sum: f64,
    magnitudes: f64,
}

pub struct Reference {
    above: f64,
    /// By key.
    totals: Vec<Total>,
    /// How far a sum may be from the device's, in parts of its terms' magnitudes.
    tolerance: f64,
}

impl Reference {
    pub fn new<T: Real>(above: T) -> Self {
        Self {
            above: above.into(),
            totals: Vec::new(),
            tolerance: 512.0 * T::EPSILON,
        }
    }

    pub fn add<T: Real>(&mut self, chunk: &Chunk<T>) {
        self.tolerance += (1 + (chunk.keys.len() >> 15)) as f64 * T::EPSILON;
        self.totals.resize(chunk.key_bound, Total::default());
        for (&key, &value) in std::iter::zip(&chunk.keys, &chunk.values) {
            let (total, value): (_, f64) = (&mut self.totals[key as usize], value.into());
            if value > self.above {
                total.rows += 1;
                total.sum += value;
                total.magnitudes += value.abs();
            }
        }
    }

    /// Keys whose sums differ only by their rounding may come in either order.
    pub fn check(mut self, answer: &Answer, k: usize) -> Result<()> {
        let slack =
            |total: Total| (self.tolerance + total.rows as f64 * f64::EPSILON) * total.magnitudes;
        let used = || self.totals.iter().filter(|total| total.rows > 0);
        let (rows, keys) = (used().map(|total| total.rows).sum::<u64>(), used().count());
        let counts = (answer.rows, answer.keys, answer.best.len());
        ensure!(
            counts == (rows, keys as u64, k.min(keys)),
            "it has {rows} rows and {keys} keys"
        );
        ensure!(
            answer.best.is_sorted_by(|a, b| a.sum >= b.sum),
            "the sums are not in order"
        );
        for &Group { key, rows, sum } in &answer.best {
            let total = std::mem::take(&mut self.totals[key as usize]);
            let is_right = rows == total.rows && (sum - total.sum).abs() <= slack(total);
            ensure!(
                is_right,
                "key {key} has {} rows and the sum {}",
                total.rows,
                total.sum
            );
        }
        let least = answer.best.last().map_or(f64::INFINITY, |group| group.sum);
        let missed = (self.totals.iter())
            .position(|total| total.rows > 0 && total.sum - slack(*total) > least);
        ensure!(
            missed.is_none(),
            "key {} has a larger sum",
            missed.unwrap_or_default()
        );
        Ok(())
    }
}
