//! Drawing the next token.
//!
//! If each logit gets Gumbel noise times the temperature, the greatest is a sample of their softmax. So
//! a draw is only a search for a maximum, and needs no sums or sort.

use async_ze_cubecl::prelude::*;

use super::{HAS_ENDED, POSITION, Reduction, across, has_ended};

#[kernel]
pub fn perturb(temperature: f32, seed: u64, progress: &[u32], logits: &[f32], scores: &mut [f32]) {
    let mut score = logits[ABSOLUTE_POS];
    if temperature > 0.0 && !has_ended(progress) {
        let draw = (progress[POSITION] as u64) << 32 | ABSOLUTE_POS as u64;
        score += temperature * gumbel(mix(mix(seed) + draw));
    }
    scores[ABSOLUTE_POS] = score;
}

/// A step of the SplitMix64 generator.
#[cube]
fn mix(state: u64) -> u64 {
    let bits = (state + 1) * 0x9e37_79b9_7f4a_7c15;
    let bits = (bits ^ (bits >> 30)) * 0xbf58_476d_1ce4_e5b9;
    let bits = (bits ^ (bits >> 27)) * 0x94d0_49bb_1331_11eb;
    bits ^ (bits >> 31)
}

#[cube]
fn gumbel(bits: u64) -> f32 {
    let uniform = min(
        ((bits >> 32) as u32 as f32 + 0.5) / 4_294_967_296.0,
        0.999_999_9,
    );
    // The rare words are drawn by the smallest numbers, which `1.0 - uniform` would round away.
    let exponential = select(uniform < 1e-3, uniform, -(1.0 - uniform).ln());
    -exponential.ln()
}

/// Appends the word with the best score among the `top_k` logits, or among all if that is zero.
#[kernel(group = units)]
pub fn choose(
    top_k: u32,
    end_of_text: u32,
    logits: &[f32],
    scores: &[f32],
    progress: &mut [u32],
    text: &mut [u32],
    #[comptime] words: usize,
    #[comptime] units: usize,
) {
    if progress[HAS_ENDED] != 0 {
        terminate!();
    }
    // If too many logits are above the winner's, the search starts again among those.
    let mut word = best_above(f32::NEG_INFINITY.runtime(), logits, scores, words, units);
    if top_k != 0 {
        while count_above(logits[word], logits, words, units) >= top_k {
            word = best_above(logits[word], logits, scores, words, units);
        }
    }
    if UNIT_POS == 0 {
        text[progress[POSITION] as usize + 1] = word as u32;
        progress[HAS_ENDED] = u32::cast_from(word as u32 == end_of_text);
    }
}

/// The first word with the best score, of those whose logits are above `floor`.
#[cube]
fn best_above(
    floor: f32,
    logits: &[f32],
    scores: &[f32],
    #[comptime] words: usize,
    #[comptime] units: usize,
) -> usize {
    let mut best = f32::NEG_INFINITY.runtime();
    let mut winner = words.runtime();
    for step in 0..words / units {
        let word = step * units + UNIT_POS_X as usize;
        let score = select(logits[word] > floor, scores[word], f32::NEG_INFINITY);
        winner = select(score > best, word, winner);
        best = max(best, score);
    }
    let winner = select(best == across(best, Reduction::Max, units), winner, words);
    // A float holds the number of any word exactly.
    -across(-(winner as f32), Reduction::Max, units) as usize
}

#[cube]
fn count_above(
    floor: f32,
    logits: &[f32],
    #[comptime] words: usize,
    #[comptime] units: usize,
) -> u32 {
    let mut count = 0_u32;
    for step in 0..words / units {
        count += u32::cast_from(logits[step * units + UNIT_POS_X as usize] > floor);
    }
    across(count as f32, Reduction::Sum, units) as u32
}
