//! Attention over the cache of keys and values.

use async_ze_cubecl::prelude::*;

use super::{HEAD, Reduction, across, first_position, has_ended};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Attention {
    pub heads: usize,
    pub tokens: usize,
    pub context: usize,
    /// The units of a group, which serves one head of one token.
    pub units: usize,
}

impl Attention {
    pub fn grid(&self) -> [usize; 2] {
        [self.heads * self.units, self.tokens]
    }
}

/// `cache` has the queries of each head for every position, then likewise the keys and the values.
#[kernel(group = attention.units)]
pub fn attend<N: Size>(
    progress: &[u32],
    cache: &[Vector<f32, N>],
    out: &mut [Vector<f32, N>],
    #[comptime] attention: Attention,
) {
    let (heads, context, units) = comptime!((attention.heads, attention.context, attention.units));
    let lanes = N::value();
    let vectors = comptime!(HEAD / lanes);
    let (head, token, unit) = (
        CUBE_POS_X as usize,
        CUBE_POS_Y as usize,
        UNIT_POS_X as usize,
    );
    let own_position = first_position(progress, attention.tokens, context) + token;
    if has_ended(progress) {
        terminate!();
    }
    let query = (head * context + own_position) * vectors;
    let keys = (heads + head) * context * vectors;
    let values = (2 * heads + head) * context * vectors;

    // Each unit scores whole positions.
    let mut scores = Shared::<[f32]>::new_slice(context);
    let mut highest = f32::NEG_INFINITY.runtime();
    for position in range_stepped(unit, own_position + 1, units) {
        let mut sums = Vector::<f32, N>::new(0.0);
        #[unroll]
        for at in 0..vectors {
            sums = fma(
                cache[query + at],
                cache[keys + position * vectors + at],
                sums,
            );
        }
        let score = sums.vector_sum() / comptime!((HEAD as f32).sqrt());
        scores[position] = score;
        highest = max(highest, score);
    }
    let highest = across(highest, Reduction::Max, units);

    // Each slice of the group weighs some positions, and each of its units a part of their values.
    let parts = comptime!(units.min(vectors));
    let (slices, own) = comptime!((units / parts, vectors / parts));
    let (slice, first) = (unit / parts, unit % parts * own);
    let mut sums = Array::<Vector<f32, N>>::new(own);
    let mut total = 0.0_f32;
    #[unroll]
    for at in 0..own {
        sums[at] = Vector::new(0.0);
    }
    for position in range_stepped(slice, own_position + 1, slices) {
        let weight = (scores[position] - highest).exp();
        total += weight;
        #[unroll]
        for at in 0..own {
            sums[at] = fma(
                Vector::new(weight),
                cache[values + position * vectors + first + at],
                sums[at],
            );
        }
    }

    let mut of_slices = Shared::<[Vector<f32, N>]>::new_slice(slices * vectors);
    #[unroll]
    for at in 0..own {
        of_slices[slice * vectors + first + at] = sums[at];
    }
    let total = across(select(first == 0, total, 0.0), Reduction::Sum, units);
    if slice == 0 {
        #[unroll]
        for at in 0..own {
            let mut sum = sums[at];
            for other in 1..slices {
                sum += of_slices[other * vectors + first + at];
            }
            out[(token * heads + head) * vectors + first + at] = sum / Vector::new(total);
        }
    }
}
