//! Scans: each group reduces its span, and then scans it from the total of the spans before.

use async_ze::{Buffer, Commands, In, Recorder, Result};

use crate::counted::Length;
use crate::element::{Operation, words};
use crate::kernels::Module;
use crate::reduce::{Partials, reduce_spans};
use crate::refusals::{apart, as_long};
use crate::tuning::Tuning;
use crate::{Element, Items, Op};

static SCAN: [[&[u8]; 3]; 2] = [
    variants!("scan_cpu_32", "scan_cpu_64", "scan_cpu_f64"),
    variants!("scan_gpu_32", "scan_gpu_64", "scan_gpu_f64"),
];

/// Sets `output[i]` to the sum, minimum or maximum of `input[..=i]`. The two are equally long, and
/// may be the same buffer.
#[doc(alias("prefix_sum", "cumsum"))]
pub fn inclusive_scan<C: Commands, T: Element>(
    commands: &mut C,
    op: Op,
    input: &impl Items<T>,
    output: &Buffer<T>,
) -> C::Receipt<()> {
    commands.group("inclusive_scan", |steps| {
        scan(steps, op, true, input, output)
    })
}

/// As [`inclusive_scan`], of `input[..i]`.
pub fn exclusive_scan<C: Commands, T: Element>(
    commands: &mut C,
    op: Op,
    input: &impl Items<T>,
    output: &Buffer<T>,
) -> C::Receipt<()> {
    commands.group("exclusive_scan", |steps| {
        scan(steps, op, false, input, output)
    })
}

fn scan<T: Element>(
    steps: &mut Recorder,
    op: Op,
    is_inclusive: bool,
    input: &impl Items<T>,
    output: &Buffer<T>,
) -> Result<()> {
    steps.output(output);
    let from = input.buffer();
    as_long(("output", output), ("input", from))?;
    let is_in_place = from == output;
    if !is_in_place {
        apart(steps, ("output", output), ("input", from))?;
    }
    let operation = Operation::new::<T>(op, steps.device().info())?;
    let (tuning, length) = (Tuning::of(steps), Length::of(steps, input)?);
    let (from, to) = (Partials::of(steps, words(from)?)?, words(output)?);

    let spans = tuning.spans(length.capacity);
    let totals = Partials::scratch(steps, operation, if spans > 1 { spans } else { 0 })?;
    if spans > 1 {
        reduce_spans(steps, operation, &length, &from, &totals);
    }
    let spirv = SCAN[tuning.family as usize][operation.variant::<T>()];
    let module = Module::new(spirv, &[operation.combiner as i32]);
    let args = (
        length.words(),
        &length.count,
        operation.order.0,
        is_inclusive.into(),
        &totals.values,
        &from.values,
        &to,
    );
    with_output!(length.is_whole() && !is_in_place, |To| {
        type Args<W> = ([u64; 2], In<u64>, [u64; 4], u32, In<W>, In<W>, To<W>);
        // SAFETY: it reads the totals of the groups before its own, and reads and writes the live
        // elements, for which both buffers have the capacity.
        let kernel = unsafe { module.unchecked::<Args<T::Word>>("scan") };
        steps.launch(kernel, tuning.grid(spans), args)
    });
    Ok(())
}
