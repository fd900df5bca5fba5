//! A radix sort by digits of 8 bits, the lowest first. `radix.h` describes a pass.

use async_ze::{Buffer, Commands, In, InOut, Out, Recorder, Result};

use crate::counted::Length;
use crate::element::{KeyOrder, is_wide, words};
use crate::kernels::Module;
use crate::refusals::side_by_side;
use crate::tuning::{Family, Tuning};
use crate::{Element, Index, Items, Order};

static SORT: [[&[u8]; 2]; 2] = [
    variants!("sort_cpu_32", "sort_cpu_64"),
    variants!("sort_gpu_32", "sort_gpu_64"),
];
const DIGITS: usize = 256;
const CHUNK: usize = 32;

/// Sorts `keys` in place.
pub fn sort<C: Commands, K: Element>(
    commands: &mut C,
    order: Order,
    keys: &impl Items<K>,
) -> C::Receipt<()> {
    commands.group("sort", |steps| {
        steps.output(keys.buffer());
        let (length, values) = (Length::of(steps, keys)?, steps.scratch(0)?);
        radix_sort(
            steps,
            KeyOrder::total::<K>(order),
            &length,
            &words(keys.buffer())?,
            &values,
        )
    })
}

/// Sorts `keys` in place, and moves each of `values` with its key. Equal keys keep their order, in
/// either direction.
#[doc(alias = "sort_by_key")]
pub fn sort_pairs<C: Commands, K: Element, V: Element>(
    commands: &mut C,
    order: Order,
    keys: &impl Items<K>,
    values: &Buffer<V>,
) -> C::Receipt<()> {
    commands.group("sort_pairs", |steps| {
        steps.output(keys.buffer());
        steps.output(values);
        side_by_side(steps, ("values", values), ("keys", keys.buffer()))?;
        let (length, order) = (Length::of(steps, keys)?, KeyOrder::total::<K>(order));
        radix_sort(
            steps,
            order,
            &length,
            &words(keys.buffer())?,
            &values.cast()?,
        )
    })
}

/// `values` has no, one or two words for each key.
pub(crate) fn radix_sort<W: Index>(
    steps: &mut Recorder,
    order: KeyOrder,
    length: &Length,
    keys: &Buffer<W>,
    values: &Buffer<u32>,
) -> Result<()> {
    let capacity = length.capacity;
    let Some(value_words) = values.len().checked_div(capacity) else {
        return Ok(());
    };
    assert_eq!(keys.len(), capacity);
    let (tuning, items) = Tuning::of_sort(steps, capacity, size_of::<W>());
    let settings = [value_words as i32, items as i32];
    let spirv = SORT[tuning.family as usize][usize::from(is_wide::<W>())];
    let sort = Sort {
        module: Module::new(
            spirv,
            &settings[..if tuning.family == Family::Gpu { 2 } else { 1 }],
        ),
        order,
        length,
        tuning,
        spans: tuning.spans(capacity),
    };
    if tuning.family == Family::Gpu && capacity <= 256 * items {
        let none = steps.scratch(0)?;
        sort.distribute(steps, 0, (&none, &none), [(keys, values); 2], false);
        return Ok(());
    }

    let (passes, sums_len) = (size_of::<W>(), sort.spans.div_ceil(CHUNK) * DIGITS);
    let (counts, all_sums) = (
        steps.scratch(sort.spans * DIGITS)?,
        steps.scratch(passes * sums_len)?,
    );
    let spare = (steps.scratch(keys.len())?, steps.scratch(values.len())?);
    let mut sides = [(keys, values), (&spare.0, &spare.1)];
    steps.fill(&all_sums, 0);
    // The number of passes is even, so the last one writes to the caller's buffers.
    for pass in 0..passes {
        let (shift, sums) = (
            8 * pass as u32,
            all_sums.slice(pass * sums_len..(pass + 1) * sums_len)?,
        );
        sort.count_digits(steps, shift, sides[0].0, (&counts, &sums));
        sort.distribute(steps, shift, (&counts, &sums), sides, pass % 2 == 0);
        sides.reverse();
    }
    Ok(())
}

/// The counts of each span's digits, and their sums.
type Counts<'a> = (&'a Buffer<u32>, &'a Buffer<u32>);

struct Sort<'a> {
    module: Module,
    order: KeyOrder,
    length: &'a Length,
    tuning: Tuning,
    spans: usize,
}

impl Sort<'_> {
    fn count_digits<W: Index>(
        &self,
        steps: &mut Recorder,
        shift: u32,
        keys: &Buffer<W>,
        (counts, sums): Counts<'_>,
    ) {
        type Args<W> = (
            [u64; 2],
            In<u64>,
            [u64; 4],
            u32,
            In<W>,
            Out<u32>,
            InOut<u32>,
        );
        // SAFETY: it reads the live keys, and writes the rows of its span and its chunk.
        let kernel = unsafe { self.module.unchecked::<Args<W>>("count_digits") };
        let args = (
            self.length.words(),
            &self.length.count,
            self.order.0,
            shift,
            keys,
            counts,
            sums,
        );
        steps.launch(kernel, self.tuning.grid(self.spans), args);
    }

    fn distribute<W: Index>(
        &self,
        steps: &mut Recorder,
        shift: u32,
        (counts, sums): Counts<'_>,
        [from, to]: [(&Buffer<W>, &Buffer<u32>); 2],
        is_to_scratch: bool,
    ) {
        let args = (
            self.length.words(),
            &self.length.count,
            self.order.0,
            shift,
            (!counts.is_empty()).into(),
            counts,
            sums,
            from.0,
            from.1,
            to.0,
            to.1,
        );
        with_output!(is_to_scratch, |To| {
            type Args<W> = (
                [u64; 2],
                In<u64>,
                [u64; 4],
                u32,
                u32,
                In<u32>,
                In<u32>,
                In<W>,
                In<u32>,
                To<W>,
                To<u32>,
            );
            // SAFETY: it reads the counts of this grid, if there are any. Whatever those are, it
            // touches only live keys and their values, for which both sides have the capacity.
            let kernel = unsafe { self.module.unchecked::<Args<W>>("distribute") };
            steps.launch(kernel, self.tuning.grid(self.spans), args)
        });
    }
}
