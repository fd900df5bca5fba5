//! The algorithms whose data are indices. Their kernels are checked.

use async_ze::{Buffer, Commands, In, InOut};

use crate::counted::Length;
use crate::element::is_wide;
use crate::kernels::Module;
use crate::refusals::{apart, as_long, side_by_side};
use crate::tuning::{Tuning, covering};
use crate::{Element, Index, Items};

static INDEXED: [&[u8]; 1] = variants!("indexed");

fn module<I, T>() -> Module {
    Module::new(INDEXED[0], &[is_wide::<I>().into(), is_wide::<T>().into()])
}

/// Sets `output[i]` to `input[indices[i]]`. An index out of range is a `Fault`.
#[doc(alias = "take")]
pub fn gather<C: Commands, I: Index, T: Element>(
    commands: &mut C,
    indices: &impl Items<I>,
    input: &Buffer<T>,
    output: &Buffer<T>,
) -> C::Receipt<()> {
    commands.group("gather", |steps| {
        steps.output(output);
        side_by_side(steps, ("output", output), ("indices", indices.buffer()))?;
        apart(steps, ("output", output), ("input", input))?;
        let length = Length::of(steps, indices)?;
        let args = (
            length.words(),
            &length.count,
            indices.buffer(),
            input,
            output,
        );
        with_output!(length.is_whole(), |To| {
            type Args<I, T> = ([u64; 2], In<u64>, In<I>, In<T>, To<T>);
            let kernel = module::<I, T>().checked::<Args<I, T>>("gather");
            steps.launch(kernel, covering(length.capacity), args)
        });
        Ok(())
    })
}

/// Sets `output[indices[i]]` to `input[i]`, and leaves the rest of `output` as it is. Where an index
/// repeats, any one of its elements is written. An index out of range is a `Fault`.
pub fn scatter<C: Commands, I: Index, T: Element>(
    commands: &mut C,
    indices: &impl Items<I>,
    input: &Buffer<T>,
    output: &Buffer<T>,
) -> C::Receipt<()> {
    type Args<I, T> = ([u64; 2], In<u64>, In<I>, In<T>, InOut<T>);
    commands.group("scatter", |steps| {
        steps.output(output);
        as_long(("input", input), ("indices", indices.buffer()))?;
        apart(steps, ("output", output), ("indices", indices.buffer()))?;
        apart(steps, ("output", output), ("input", input))?;
        let length = Length::of(steps, indices)?;
        let kernel = module::<I, T>().checked::<Args<I, T>>("scatter");
        let args = (
            length.words(),
            &length.count,
            indices.buffer(),
            input,
            output,
        );
        steps.launch(kernel, covering(length.capacity), args);
        Ok(())
    })
}

/// Sets `bins[i]` to the number of `indices` that are `i`. A `u32` wraps. An index out of range is
/// a `Fault`.
#[doc(alias = "bincount")]
pub fn histogram<C: Commands, I: Index, B: Index>(
    commands: &mut C,
    indices: &impl Items<I>,
    bins: &Buffer<B>,
) -> C::Receipt<()> {
    type Args<I, B> = ([u64; 2], In<u64>, u64, In<I>, InOut<B>);
    commands.group("histogram", |steps| {
        steps.output(bins);
        apart(steps, ("bins", bins), ("indices", indices.buffer()))?;
        let (tuning, length) = (Tuning::of(steps), Length::of(steps, indices)?);
        steps.fill(bins, B::zeroed());
        let kernel = module::<I, B>().checked::<Args<I, B>>("histogram");
        let args = (
            length.words(),
            &length.count,
            bins.len() as u64,
            indices.buffer(),
            bins,
        );
        steps.launch(kernel, tuning.grid(tuning.spans(length.capacity)), args);
        Ok(())
    })
}
