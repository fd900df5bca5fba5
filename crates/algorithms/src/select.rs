//! Selections, which keep some elements in their order and leave their count on the device.

use async_ze::{Commands, Recorder, Result};

use crate::counted::Length;
use crate::element::{KeyOrder, words};
use crate::mask::{Mask, Target, Test};
use crate::refusals::{Named, invalid, side_by_side};
use crate::{Condition, Counted, Element, Items, Order};

/// Writes the elements of `input` that `condition` keeps to `output`, in order, with their count.
/// `output` has room for all of `input`.
#[doc(alias("filter", "compact", "copy_if"))]
pub fn select<C: Commands, T: Element>(
    commands: &mut C,
    condition: &Condition,
    input: &impl Items<T>,
    output: &Counted<T>,
) -> C::Receipt<()> {
    commands.group("select", |steps| {
        output.declare(steps);
        let from = input.buffer();
        check_output(steps, ("input", from), "output", output)?;
        if condition.len != from.len() {
            let (len, wanted) = (condition.len, from.len());
            return Err(invalid(format_args!(
                "the condition has {len} elements, and `input` has {wanted}"
            )));
        }
        let length = Length::of(steps, input)?;
        let to = words(output.items())?;
        let mask = condition.mask(steps, &length)?;
        mask.compact(steps, &words(from)?, Target::Users(&to), output.count());
        Ok(())
    })
}

/// Writes the first of each run of equal elements to `output`, with their count. `output` has room
/// for all of `input`. Floats are equal if their bits are, as in a sort.
#[doc(alias = "dedup")]
pub fn unique<C: Commands, T: Element>(
    commands: &mut C,
    input: &impl Items<T>,
    output: &Counted<T>,
) -> C::Receipt<()> {
    commands.group("unique", |steps| {
        output.declare(steps);
        check_output(steps, ("input", input.buffer()), "output", output)?;
        let length = Length::of(steps, input)?;
        write_heads(steps, &length, input, output).map(drop)
    })
}

pub(crate) fn check_output<T: Element>(
    steps: &mut Recorder,
    input: Named<'_, T>,
    name: &str,
    output: &Counted<T>,
) -> Result<()> {
    side_by_side(steps, (name, output.items()), input)?;
    output.check_count(steps, name, input)
}

/// Writes the first element of each run, and returns the mask of those.
pub(crate) fn write_heads<'a, T: Element>(
    steps: &mut Recorder,
    length: &'a Length,
    input: &impl Items<T>,
    output: &Counted<T>,
) -> Result<Mask<'a>> {
    let (from, to) = (words(input.buffer())?, words(output.items())?);
    let order = KeyOrder::total::<T>(Order::Ascending);
    let mask = Mask::new::<T::Word>(steps, length, &from.cast()?, order, &Test::Heads)?;
    mask.compact(steps, &from, Target::Users(&to), output.count());
    Ok(mask)
}
