//! Reductions of a whole buffer: each group reduces a span, and then one group reduces the results.

use async_ze::{Buffer, Commands, In, Out, Recorder, Result};

use crate::counted::Length;
use crate::element::{Operation, words};
use crate::kernels::Module;
use crate::refusals::has_len;
use crate::tuning::{Tuning, groups};
use crate::{Element, Index, Items, Op, Order};

static REDUCE: [&[u8]; 3] = variants!("reduce_32", "reduce_64", "reduce_f64");

/// Writes the sum, minimum or maximum of `input` to `output`, which has one element.
pub fn reduce<C: Commands, T: Element>(
    commands: &mut C,
    op: Op,
    input: &impl Items<T>,
    output: &Buffer<T>,
) -> C::Receipt<()> {
    commands.group("reduce", |steps| {
        steps.output(output);
        has_len(("output", output), 1)?;
        let operation = Operation::new::<T>(op, steps.device().info())?;
        let results = Partials {
            values: words(output)?,
            positions: steps.scratch(0)?,
        };
        reduce_whole(steps, operation, input, &results)
    })
}

/// Writes the index of the first [minimum](Op::Min) of `input` to `output`, which has one element.
/// It is `u64::MAX` for no input.
pub fn argmin<C: Commands, T: Element>(
    commands: &mut C,
    input: &impl Items<T>,
    output: &Buffer<u64>,
) -> C::Receipt<()> {
    commands.group("argmin", |steps| {
        locate(steps, Order::Ascending, input, output)
    })
}

/// As [`argmin`], for the first [maximum](Op::Max).
pub fn argmax<C: Commands, T: Element>(
    commands: &mut C,
    input: &impl Items<T>,
    output: &Buffer<u64>,
) -> C::Receipt<()> {
    commands.group("argmax", |steps| {
        locate(steps, Order::Descending, input, output)
    })
}

fn locate<T: Element>(
    steps: &mut Recorder,
    order: Order,
    input: &impl Items<T>,
    output: &Buffer<u64>,
) -> Result<()> {
    steps.output(output);
    has_len(("output", output), 1)?;
    let results = Partials {
        values: steps.scratch(1)?,
        positions: output.clone(),
    };
    reduce_whole(steps, Operation::position::<T>(order), input, &results)
}

fn reduce_whole<T: Element>(
    steps: &mut Recorder,
    operation: Operation,
    input: &impl Items<T>,
    results: &Partials<T::Word>,
) -> Result<()> {
    let mut length = Length::of(steps, input)?;
    let mut from = Partials::of(steps, words(input.buffer())?)?;
    let spans = Tuning::of(steps).spans(length.capacity);
    if spans > 1 {
        let partials = Partials::scratch(steps, operation, spans)?;
        reduce_spans(steps, operation, &length, &from, &partials);
        (length, from) = (Length::whole(steps, spans)?, partials);
    }
    reduce_spans(steps, operation, &length, &from, results);
    Ok(())
}

/// Elements or partial results.
pub(crate) struct Partials<W> {
    pub values: Buffer<W>,
    /// Where each value was found. It is empty if that is not wanted, or is the value's own index.
    pub positions: Buffer<u64>,
}

impl<W: Index> Partials<W> {
    pub fn of(steps: &mut Recorder, values: Buffer<W>) -> Result<Self> {
        let positions = steps.scratch(0)?;
        Ok(Self { values, positions })
    }

    pub fn scratch(steps: &mut Recorder, operation: Operation, len: usize) -> Result<Self> {
        Ok(Self {
            values: steps.scratch(len)?,
            positions: steps.scratch(operation.positions(len))?,
        })
    }
}

/// Reduces as many spans of `from` as `to` has elements.
pub(crate) fn reduce_spans<W: Index>(
    steps: &mut Recorder,
    operation: Operation,
    length: &Length,
    from: &Partials<W>,
    to: &Partials<W>,
) {
    type Args<W> = (
        [u64; 2],
        In<u64>,
        [u64; 4],
        u32,
        In<W>,
        In<u64>,
        Out<W>,
        Out<u64>,
    );
    let (spans, has_positions) = (to.values.len(), !from.positions.is_empty());
    assert!(
        from.values.len() == length.capacity && to.positions.len() == operation.positions(spans)
    );
    assert!(!has_positions || from.positions.len() == length.capacity);
    let module = Module::new(
        REDUCE[operation.variant::<W>()],
        &[operation.combiner as i32],
    );
    // SAFETY: it reads the live elements, and writes a result for each group. The lengths fit those.
    let kernel = unsafe { module.unchecked::<Args<W>>("reduce") };
    let args = (
        length.words(),
        &length.count,
        operation.order.0,
        has_positions.into(),
        &from.values,
        &from.positions,
        &to.values,
        &to.positions,
    );
    steps.launch(kernel, groups(spans, 256), args);
}
