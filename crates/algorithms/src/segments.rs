//! Reductions of segments, through a tree of partial results. `segments.cl` describes the tree.

use async_ze::{Buffer, Commands, In, Out, Pod, Recorder, Result};

use crate::counted::Length;
use crate::element::{Operation, is_wide, words};
use crate::kernels::Module;
use crate::reduce::Partials;
use crate::refusals::{apart, as_long, has_len, side_by_side};
use crate::select::{check_output, write_heads};
use crate::tuning::covering;
use crate::{Counted, Element, Index, Items, Op, Order};

static SEGMENTS: [&[u8]; 3] = variants!("segments_32", "segments_64", "segments_f64");
const FAN: usize = 32;

/// Sets `output[i]` to the sum, minimum or maximum of `input[offsets[i]..offsets[i + 1]]`. So
/// `offsets` has one element more than `output`. One that decreases, or is past the input, is a `Fault`.
pub fn reduce_segments<C: Commands, T: Element, I: Index>(
    commands: &mut C,
    op: Op,
    input: &impl Items<T>,
    offsets: &Buffer<I>,
    output: &Buffer<T>,
) -> C::Receipt<()> {
    commands.group("reduce_segments", |steps| {
        steps.output(output);
        let operation = Operation::new::<T>(op, steps.device().info())?;
        by_offsets(steps, operation, input, offsets, output)
    })
}

/// As [`reduce_segments`], but writes the index in `input` of each segment's first
/// [minimum](Op::Min), or `u64::MAX` for an empty segment.
pub fn argmin_segments<C: Commands, T: Element, I: Index>(
    commands: &mut C,
    input: &impl Items<T>,
    offsets: &Buffer<I>,
    output: &Buffer<u64>,
) -> C::Receipt<()> {
    commands.group("argmin_segments", |steps| {
        steps.output(output);
        by_offsets(
            steps,
            Operation::position::<T>(Order::Ascending),
            input,
            offsets,
            output,
        )
    })
}

/// As [`argmin_segments`], for the first [maximum](Op::Max).
pub fn argmax_segments<C: Commands, T: Element, I: Index>(
    commands: &mut C,
    input: &impl Items<T>,
    offsets: &Buffer<I>,
    output: &Buffer<u64>,
) -> C::Receipt<()> {
    commands.group("argmax_segments", |steps| {
        steps.output(output);
        by_offsets(
            steps,
            Operation::position::<T>(Order::Descending),
            input,
            offsets,
            output,
        )
    })
}

/// For each run of equal `keys`, writes the key to `unique_keys` and the sum, minimum or maximum of
/// its `values` to `results`. All four are equally long, and the count of `unique_keys` is that of
/// the runs. After [`sort_pairs`](crate::sort_pairs), this is a group-by.
#[doc(alias = "group_by")]
pub fn reduce_by_key<C: Commands, K: Element, T: Element>(
    commands: &mut C,
    op: Op,
    keys: &impl Items<K>,
    values: &Buffer<T>,
    unique_keys: &Counted<K>,
    results: &Buffer<T>,
) -> C::Receipt<()> {
    commands.group("reduce_by_key", |steps| {
        unique_keys.declare(steps);
        steps.output(results);
        let (named_values, named_results) = (("values", values), ("results", results));
        as_long(named_values, ("keys", keys.buffer()))?;
        check_output(steps, ("keys", keys.buffer()), "unique_keys", unique_keys)?;
        side_by_side(steps, named_results, named_values)?;
        apart(steps, ("unique_keys", unique_keys.items()), named_values)?;
        apart(steps, ("unique_keys", unique_keys.items()), named_results)?;
        unique_keys.check_count(steps, "unique_keys", named_values)?;
        unique_keys.check_count(steps, "unique_keys", named_results)?;
        let operation = Operation::new::<T>(op, steps.device().info())?;

        let length = Length::of(steps, keys)?;
        let runs = Length::unknown(steps, length.capacity)?;
        let offsets =
            write_heads(steps, &length, keys, unique_keys)?.positions::<u64>(steps, &runs.count)?;
        launch(
            steps,
            operation,
            (&length, values),
            (&runs, &offsets),
            results,
        )
    })
}

fn by_offsets<T: Element, I: Index, R: Pod>(
    steps: &mut Recorder,
    operation: Operation,
    input: &impl Items<T>,
    offsets: &Buffer<I>,
    output: &Buffer<R>,
) -> Result<()> {
    has_len(("offsets", offsets), output.len() + 1)?;
    apart(steps, ("output", output), ("input", input.buffer()))?;
    apart(steps, ("output", output), ("offsets", offsets))?;
    let (length, segments) = (
        Length::of(steps, input)?,
        Length::whole(steps, output.len())?,
    );
    launch(
        steps,
        operation,
        (&length, input.buffer()),
        (&segments, offsets),
        output,
    )
}

fn launch<T: Element, I: Index, R: Pod>(
    steps: &mut Recorder,
    operation: Operation,
    (length, input): (&Length, &Buffer<T>),
    (segments, offsets): (&Length, &Buffer<I>),
    output: &Buffer<R>,
) -> Result<()> {
    let settings = [operation.combiner as i32, is_wide::<I>().into()];
    let module = Module::new(SEGMENTS[operation.variant::<T>()], &settings);
    let values = words(input)?;
    let tree = grow_tree(steps, module, operation, length, &values)?;
    let args = (
        length.words(),
        &length.count,
        segments.words(),
        &segments.count,
        operation.order.0,
        offsets,
        &values,
        &tree.values,
        &tree.positions,
        output,
    );
    with_output!(segments.is_whole(), |To| {
        type Args<W, I, R> = (
            [u64; 2],
            In<u64>,
            [u64; 2],
            In<u64>,
            [u64; 4],
            In<I>,
            In<W>,
            In<W>,
            In<u64>,
            To<R>,
        );
        let kernel = module.checked::<Args<T::Word, I, R>>("reduce_segments");
        steps.launch(kernel, covering(segments.capacity), args)
    });
    Ok(())
}

fn grow_tree<W: Index>(
    steps: &mut Recorder,
    module: Module,
    operation: Operation,
    length: &Length,
    values: &Buffer<W>,
) -> Result<Partials<W>> {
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
    let above = |len: &usize| (*len >= 2 * FAN).then_some(len / FAN);
    let levels = || std::iter::successors(above(&length.capacity), above);
    let tree = Partials::scratch(steps, operation, levels().sum())?;
    let (mut below, mut start) = (Partials::of(steps, values.clone())?, 0);
    for (level, len) in (0..).zip(levels()) {
        let end = start + len;
        let nodes = Partials {
            values: tree.values.slice(start..end)?,
            positions: (tree.positions)
                .slice(operation.positions(start)..operation.positions(end))?,
        };
        let args = (
            length.words(),
            &length.count,
            operation.order.0,
            level,
            &below.values,
            &below.positions,
            &nodes.values,
            &nodes.positions,
        );
        steps.launch(module.checked::<Args<W>>("grow"), covering(len), args);
        (below, start) = (nodes, end);
    }
    Ok(tree)
}
