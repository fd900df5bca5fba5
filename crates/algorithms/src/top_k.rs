//! The first k elements of a sort, found by sorting few more than those.
//!
//! If k spans each have an element that is as good as some bound, the best k are all as good as
//! that. So the k-th best of the spans' best elements bounds the candidates.

use async_ze::{Buffer, Commands, In, Out, Recorder, Result};

use crate::counted::Length;
use crate::element::{Combiner, KeyOrder, Operation, is_wide, sign_bit, words};
use crate::kernels::Module;
use crate::mask::{Mask, Target, Test};
use crate::reduce::{Partials, reduce_spans};
use crate::refusals::{invalid, side_by_side};
use crate::sort::radix_sort;
use crate::tuning::{Tuning, covering};
use crate::{Element, Index, Items, Order};

static HEAD: [&[u8]; 1] = variants!("head");
/// `TILE` of `operation.h`. With more spans than tiles, some would be empty.
const SHORTEST_SPAN: usize = 3840;

/// Writes the elements that a [`sort`](crate::sort) of `input` would put first to `best`, in that
/// order, and their indices in `input` to `indices`. The length of those two is k, which is at most
/// that of `input`. If a [`Counted`](crate::Counted) has fewer in use, zeros follow them.
///
/// Use [`Order::Descending`] for the greatest. The indices can [`gather`](crate::gather) other columns.
pub fn top_k<C: Commands, T: Element, I: Index>(
    commands: &mut C,
    order: Order,
    input: &impl Items<T>,
    best: &Buffer<T>,
    indices: &Buffer<I>,
) -> C::Receipt<()> {
    commands.group("top_k", |steps| {
        steps.output(best);
        steps.output(indices);
        side_by_side(steps, ("indices", indices), ("best", best))?;
        let (k, len) = (best.len(), input.buffer().len());
        if k > len {
            return Err(invalid(format_args!(
                "`best` has {k} elements, and `input` only {len}"
            )));
        } else if !is_wide::<I>() && len as u64 > 1 << 32 {
            return Err(invalid(format_args!(
                "`input` has {len} elements, so `indices` must be of `u64`"
            )));
        } else if k == 0 {
            return Ok(());
        }

        let (order, length) = (KeyOrder::total::<T>(order), Length::of(steps, input)?);
        let from = words(input.buffer())?;
        let test = candidates(steps, order, &length, &from, k)?;
        let mask = Mask::new(steps, &length, &from.cast()?, order, &test)?;
        let (kept, keys) = (Length::unknown(steps, len)?, steps.scratch(len)?);
        mask.compact(steps, &from, Target::Scratch(&keys), &kept.count);
        let positions = mask.positions::<I>(steps, &kept.count)?.slice(..len)?;
        radix_sort(steps, order, &kept, &keys, &positions.cast()?)?;
        write_head(steps, &kept, &keys, &words(best)?);
        write_head(steps, &kept, &positions, indices);
        Ok(())
    })
}

/// A test that the best `k` pass.
fn candidates<W: Index>(
    steps: &mut Recorder,
    order: KeyOrder,
    length: &Length,
    input: &Buffer<W>,
    k: usize,
) -> Result<Test<W>> {
    let spans =
        (Tuning::of(steps).spans(length.capacity).max(4 * k)).min(length.capacity / SHORTEST_SPAN);
    if spans <= k {
        let (first, last, is_inverted) = (0, sign_bit::<W>() | (sign_bit::<W>() - 1), false);
        return Ok(Test::InRange {
            first,
            last,
            is_inverted,
        });
    }
    let operation = Operation {
        combiner: Combiner::Least,
        order,
    };
    let (from, bests) = (
        Partials::of(steps, input.clone())?,
        Partials::scratch(steps, operation, spans)?,
    );
    reduce_spans(steps, operation, length, &from, &bests);
    let (all, no_values) = (Length::whole(steps, spans)?, steps.scratch(0)?);
    radix_sort(steps, order, &all, &bests.values, &no_values)?;
    Ok(Test::AtMost(bests.values.slice(k - 1..k)?))
}

fn write_head<W: Index>(steps: &mut Recorder, length: &Length, from: &Buffer<W>, to: &Buffer<W>) {
    type Args<W> = ([u64; 2], In<u64>, u64, In<W>, Out<W>);
    assert_eq!(from.len(), length.capacity);
    // SAFETY: it reads only live elements, and writes as many as it is told `to` has.
    let kernel =
        unsafe { Module::new(HEAD[0], &[is_wide::<W>().into()]).unchecked::<Args<W>>("head") };
    let args = (length.words(), &length.count, to.len() as u64, from, to);
    steps.launch(kernel, covering(to.len()), args);
}
