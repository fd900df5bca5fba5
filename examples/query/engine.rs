//! The query on the device. Each chunk is filtered and grouped, and its groups are added to a table
//! that has each key's sum and number of rows.

use async_ze::{
    Buffer, Device, Grid, In, InOut, LazyKernel, LazyModule, ModuleOptions, Pod, Queue, Recorder,
    Result, Submission,
};
use async_ze_algorithms::{
    Condition, Counted, Element, Op, Order, gather, histogram, reduce, reduce_by_key, select,
    sort_pairs, top_k,
};

use crate::rows::Chunk;

const SPIRV: &[u8] = include_bytes!("../../kernels/query.spv");

/// What the device sums in: `f64`, or `f32` if it has no doubles.
pub trait Real: Element + Into<f64> + Send {
    const KERNEL: &str;
    const EPSILON: f64;
    fn nearest(value: f64) -> Self;
}

impl Real for f64 {
    const KERNEL: &str = "accumulate_f64";
    const EPSILON: f64 = f64::EPSILON;
    fn nearest(value: f64) -> Self {
        value
    }
}

impl Real for f32 {
    const KERNEL: &str = "accumulate_f32";
    const EPSILON: f64 = f32::EPSILON as f64;
    fn nearest(value: f64) -> Self {
        value as f32
    }
}

pub struct Group {
    pub key: u32,
    pub rows: u64,
    pub sum: f64,
}

pub struct Answer {
    /// The rows that passed the filter, and their distinct keys.
    pub rows: u64,
    pub keys: u64,
    pub best: Vec<Group>,
}

type Accumulate<T> = (In<u64>, In<u32>, In<T>, In<u32>, InOut<T>, InOut<u64>);

pub struct Engine<T: Real> {
    uploads: Queue,
    compute: Queue,
    accumulate: LazyKernel<Accumulate<T>>,
    above: T,
    /// The table, by key.
    sums: Buffer<T>,
    rows: Buffer<u64>,
    running: Option<Submission<()>>,
}

impl<T: Real> Engine<T> {
    pub async fn new(device: &Device, above: T) -> Result<Self> {
        Ok(Self {
            uploads: device.queue()?,
            compute: device.queue()?,
            accumulate: LazyModule::new(SPIRV, ModuleOptions::new()).kernel(T::KERNEL),
            above,
            sums: device.alloc(0).await?,
            rows: device.alloc(0).await?,
            running: None,
        })
    }

    /// Enqueues a chunk, and waits for the one before. So one is uploaded while another is computed.
    pub async fn add(&mut self, chunk: Chunk<T>) -> Result<()> {
        if chunk.key_bound > self.sums.len() {
            let len = chunk.key_bound.max(2 * self.sums.len());
            (self.sums, self.rows) = (
                self.grown(&self.sums, len).await?,
                self.grown(&self.rows, len).await?,
            );
        }
        let (device, len) = (self.compute.device(), chunk.keys.len());
        let (keys, values) = (device.alloc(len).await?, device.alloc(len).await?);
        self.uploads.write(&keys, chunk.keys).detach();
        self.uploads.write(&values, chunk.values).detach();
        let enqueued = self
            .compute
            .group("chunk", |steps| self.group_by(steps, &keys, &values));
        match self.running.replace(enqueued) {
            Some(before) => before.await,
            None => Ok(()),
        }
    }

    async fn grown<U: Pod>(&self, old: &Buffer<U>, len: usize) -> Result<Buffer<U>> {
        let new = self.compute.device().alloc(len).await?;
        self.compute.copy(old, &new.slice(..old.len())?).detach();
        Ok(new)
    }

    fn group_by(&self, steps: &mut Recorder, keys: &Buffer<u32>, values: &Buffer<T>) -> Result<()> {
        let (len, filter) = (keys.len(), Condition::greater(values, self.above));
        let (kept_keys, kept_values) = (counted(steps, len)?, counted(steps, len)?);
        select(steps, &filter, keys, &kept_keys);
        select(steps, &filter, values, &kept_values);

        let (groups, sums, rows) = (
            counted(steps, len)?,
            steps.scratch(len)?,
            steps.scratch(self.rows.len())?,
        );
        sort_pairs(steps, Order::Ascending, &kept_keys, kept_values.items());
        reduce_by_key(
            steps,
            Op::Sum,
            &kept_keys,
            kept_values.items(),
            &groups,
            &sums,
        );
        histogram(steps, &kept_keys, &rows);

        let grid = Grid::new(len.min(self.rows.len())).group(256).round_up();
        let args = (
            groups.count(),
            groups.items(),
            &sums,
            &rows,
            &self.sums,
            &self.rows,
        );
        steps.launch(&self.accumulate, grid, args);
        Ok(())
    }

    /// The `k` keys with the largest sums, of those that have rows.
    pub async fn top(self, k: usize) -> Result<Answer> {
        let (device, queue, len) = (self.compute.device(), &self.compute, self.rows.len());
        let k = k.min(len);
        let all_keys = device
            .upload((0..len).map(|key| key as u32).collect::<Vec<_>>())
            .await?;
        let (keys, rows, sums) = (
            device.alloc(k).await?,
            device.alloc(k).await?,
            device.alloc(k).await?,
        );
        let (used, all_rows) = (Counted::alloc(&device, len).await?, device.alloc(1).await?);
        self.compute
            .group("top", |steps| {
                let has_rows = Condition::greater(&self.rows, 0);
                let (used_sums, places) = (counted(steps, len)?, steps.scratch::<u64>(k)?);
                select(steps, &has_rows, &all_keys, &used);
                select(steps, &has_rows, &self.sums, &used_sums);
                top_k(steps, Order::Descending, &used_sums, &sums, &places);
                gather(steps, &places, used.items(), &keys);
                gather(steps, &keys, &self.rows, &rows);
                reduce(steps, Op::Sum, &self.rows, &all_rows);
                Ok(())
            })
            .await?;

        let (keys, rows, sums) = (
            used.with(&keys).read(queue).await?,
            queue.read(&rows).await?,
            queue.read(&sums).await?,
        );
        let group = |((key, rows), sum): (_, T)| Group {
            key,
            rows,
            sum: sum.into(),
        };
        Ok(Answer {
            rows: queue.read(&all_rows).await?[0],
            keys: queue.read(used.count()).await?[0],
            best: keys.into_iter().zip(rows).zip(sums).map(group).collect(),
        })
    }
}

fn counted<U: Pod>(steps: &mut Recorder, len: usize) -> Result<Counted<U>> {
    Ok(Counted::new(&steps.scratch(len)?, &steps.scratch(1)?))
}
