//! The kernels. Each serves GPUs and processors alike: a GPU shares a sum among many units, and a
//! processor gives it to one unit with wide vectors.

mod attend;
mod linear;
mod sample;

use async_ze_cubecl::prelude::*;

pub use attend::{Attention, attend};
pub use linear::{Finish, Product, linear};
pub use sample::{choose, perturb};

/// The size of an attention head.
pub const HEAD: usize = 64;
/// The tokens of a prompt that are read in one replay.
pub const BLOCK: usize = 8;
/// The units of a plane, on every device.
pub const PLANE: usize = 32;
/// The units of a GPU's group that attends with one head, or chooses a token.
pub const WIDE_GROUP: usize = 512;

/// Where a session's `progress` has the position of the current replay's first token.
const POSITION: usize = 0;
/// Where it has a flag that is set at the end of the text. The replays that are then still in flight
/// do no work.
const HAS_ENDED: usize = 1;

/// Begins a replay. It looks up the tokens from `position` on, one for each row of the grid.
#[kernel]
pub fn embed(
    position: usize,
    text: &[u32],
    words: &[f32],
    positions: &[f32],
    progress: &mut [u32],
    state: &mut [f32],
    #[comptime] width: usize,
) {
    let (column, token) = (ABSOLUTE_POS_X as usize, ABSOLUTE_POS_Y as usize);
    let word = text[position + token] as usize;
    state[token * width + column] =
        words[word * width + column] + positions[(position + token) * width + column];
    if ABSOLUTE_POS == 0 {
        progress[POSITION] = position as u32;
    }
}

#[cube]
fn has_ended(progress: &[u32]) -> bool {
    progress[HAS_ENDED] != 0
}

/// The position of the first of a replay's `tokens`. With the bound, the indices that are made of it
/// need no checks.
#[cube]
fn first_position(
    progress: &[u32],
    #[comptime] tokens: usize,
    #[comptime] context: usize,
) -> usize {
    min(progress[POSITION] as usize, context - tokens)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Reduction {
    Sum,
    Max,
}

#[cube]
fn across_plane(value: f32, #[comptime] reduction: Reduction) -> f32 {
    match reduction {
        Reduction::Sum => plane_sum(value),
        Reduction::Max => plane_max(value),
    }
}

/// Reduces the values of `units` units: one, a plane, or a whole group. A group also synchronises.
#[cube]
fn across(value: f32, #[comptime] reduction: Reduction, #[comptime] units: usize) -> f32 {
    let mut result = value;
    if comptime!(units >= PLANE) {
        result = across_plane(result, reduction);
    }
    if comptime!(units > PLANE) {
        let (plane, lane) = (UNIT_POS_X as usize / PLANE, UNIT_POS_X as usize % PLANE);
        let mut planes = Shared::<[f32]>::new_slice(units / PLANE);
        if lane == 0 {
            planes[plane] = result;
        }
        sync_cube();
        result = comptime!(if reduction == Reduction::Sum {
            0.0
        } else {
            f32::NEG_INFINITY
        })
        .runtime();
        if lane < units / PLANE {
            result = planes[lane];
        }
        sync_cube();
        result = across_plane(result, reduction);
    }
    result
}
