//! A linear layer, with the normalisation before it and whatever follows it.

use async_ze_cubecl::prelude::*;

use super::{HEAD, Reduction, across, first_position, has_ended};

/// What becomes of a layer's outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Finish {
    Store,
    Gelu,
    /// They are added to the state. Only such a layer has no normalisation before it.
    Add,
    /// They are queries, keys and values, which are stored by head and position.
    Cache,
}

/// A product of weights and a few tokens, and how the units share it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Product {
    pub inputs: usize,
    pub outputs: usize,
    pub tokens: usize,
    pub context: usize,
    pub finish: Finish,
    /// The units of a group, which share a row of weights: one, or a plane.
    pub team: usize,
    /// A team makes `passes` over the input, with `rows` of weights in each.
    pub passes: usize,
    pub rows: usize,
}

impl Product {
    pub fn grid(&self) -> [usize; 2] {
        [self.team, self.outputs / (self.passes * self.rows)]
    }
}

#[kernel(group = product.team)]
pub fn linear<W: Float, N: Size>(
    epsilon: f32,
    progress: &[u32],
    x: &[Vector<f32, N>],
    weights: &[Vector<W, N>],
    bias: &[f32],
    y: &mut [f32],
    #[comptime] product: Product,
) {
    let (tokens, rows, team) = comptime!((product.tokens, product.rows, product.team));
    let lanes = N::value();
    let vectors = comptime!(product.inputs / lanes);
    let position = first_position(progress, tokens, product.context);
    if has_ended(progress) {
        terminate!();
    }

    let mut scales = Array::<f32>::new(tokens);
    if comptime!(team == 1) {
        find_scales::<N>(&mut scales, x, epsilon, product);
    }
    for pass in 0..product.passes {
        let first = (ABSOLUTE_POS_Y as usize * product.passes + pass) * rows;
        // What the sums are added to is loaded now, while the weights are on their way too.
        let mut bases = Array::<f32>::new(rows * tokens);
        let mut sums = Array::<Vector<f32, N>>::new(rows * tokens);
        #[unroll]
        for each in 0..rows * tokens {
            let output = first + each / tokens;
            sums[each] = Vector::new(0.0);
            bases[each] = bias[output];
            if comptime!(product.finish == Finish::Add) {
                bases[each] += y[each % tokens * product.outputs + output];
            }
        }

        let unrolls = comptime!(team > 1 && tokens == 1);
        #[unroll(unrolls)]
        for step in 0..comptime!(vectors.div_ceil(team)) {
            let at = step * team + UNIT_POS_X as usize;
            if comptime!(vectors.is_multiple_of(team)) || at < vectors {
                #[unroll]
                for row in 0..rows {
                    let weight = Vector::<f32, N>::cast_from(weights[(first + row) * vectors + at]);
                    #[unroll]
                    for token in 0..tokens {
                        let each = row * tokens + token;
                        sums[each] = fma(weight, x[token * vectors + at], sums[each]);
                    }
                }
            }
        }

        // A GPU makes one pass, and asks for the weights without waiting for the scales.
        if comptime!(team > 1) {
            find_scales::<N>(&mut scales, x, epsilon, product);
        }

        #[unroll]
        for each in 0..rows * tokens {
            let (output, token) = (first + each / tokens, each % tokens);
            let sum = across(sums[each].vector_sum(), Reduction::Sum, team);
            let mut value = fma(sum, scales[token], bases[each]);
            if comptime!(product.finish == Finish::Gelu) {
                value = gelu(value);
            }
            let mut at = token * product.outputs + output;
            if comptime!(product.finish == Finish::Cache) {
                at = (output / HEAD * product.context + position + token) * HEAD + output % HEAD;
            }
            if UNIT_POS_X == 0 {
                y[at] = value;
            }
        }
    }
}

/// What the normalisation multiplies each token's sums by.
#[cube]
fn find_scales<N: Size>(
    scales: &mut Array<f32>,
    x: &[Vector<f32, N>],
    epsilon: f32,
    #[comptime] product: Product,
) {
    let lanes = N::value();
    let vectors = comptime!(product.inputs / lanes);
    #[unroll]
    for token in 0..product.tokens {
        scales[token] = 1.0;
        if comptime!(product.finish != Finish::Add) {
            scales[token] =
                (variance::<N>(x, token, vectors, product.team) + epsilon).inverse_sqrt();
        }
    }
}

/// The variance of a token's inputs, which are `vectors` long.
#[cube]
fn variance<N: Size>(
    x: &[Vector<f32, N>],
    token: usize,
    #[comptime] vectors: usize,
    #[comptime] team: usize,
) -> f32 {
    let mut sums = Vector::<f32, N>::new(0.0);
    let mut squares = Vector::<f32, N>::new(0.0);
    for step in 0..comptime!(vectors.div_ceil(team)) {
        let at = step * team + UNIT_POS_X as usize;
        if comptime!(vectors.is_multiple_of(team)) || at < vectors {
            let values = x[token * vectors + at];
            sums += values;
            squares = fma(values, values, squares);
        }
    }
    let count = (vectors * N::value()) as f32;
    let mean = across(sums.vector_sum(), Reduction::Sum, team) / count;
    max(
        across(squares.vector_sum(), Reduction::Sum, team) / count - mean * mean,
        0.0,
    )
}

/// GPT-2's approximation, with its `(1 + tanh(u)) / 2` written as `1 / (1 + exp(-2u))`.
#[cube]
fn gelu(x: f32) -> f32 {
    let u = (x + x * x * x * 0.044_715_f32) * 0.797_884_6_f32;
    x / ((u * -2.0_f32).exp() + 1.0_f32)
}
