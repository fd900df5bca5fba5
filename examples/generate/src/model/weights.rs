//! A model's tensors, laid out as the kernels read them.

use anyhow::Result;
use model_files::Tensors;

use super::Config;
use crate::kernels::WIDE_GROUP;

/// A model's weights on the host.
pub struct Weights {
    pub(crate) words: Vec<f32>,
    pub(crate) positions: Vec<f32>,
    pub(crate) layers: Vec<Layer<Linear>>,
    /// It has outputs up to a multiple of `WIDE_GROUP`, and those past the vocabulary are −∞.
    pub(crate) logits: Linear,
}

pub(crate) struct Layer<L> {
    /// The query, key and value side by side.
    pub project: L,
    pub merge: L,
    pub expand: L,
    pub contract: L,
}

pub(crate) struct Linear {
    /// A row for each output.
    pub rows: Vec<f32>,
    pub bias: Vec<f32>,
}

impl Weights {
    pub(super) fn parse(bytes: &[u8], config: &Config) -> Result<Self> {
        let tensors = Tensors::parse(bytes)?;
        // The hub's first models were saved without their output layer, and so without a prefix.
        let prefix = if tensors.has("wte.weight") {
            ""
        } else {
            "transformer."
        };
        let get = |name: &str, shape: &[usize]| tensors.get(&format!("{prefix}{name}"), shape);
        let Config {
            width,
            inner_width,
            vocabulary,
            ..
        } = *config;

        let linear = |name: String, inputs, outputs| {
            let columns = get(&format!("{name}.weight"), &[inputs, outputs])?;
            let bias = get(&format!("{name}.bias"), &[outputs])?;
            anyhow::Ok(Linear {
                rows: transposed(&columns, outputs),
                bias,
            })
        };
        let after_norm = |name: String, linear: Linear| {
            let part = |part| get(&format!("{name}.{part}"), &[width]);
            anyhow::Ok(linear.after_norm(&part("weight")?, &part("bias")?))
        };
        let layer = |index| {
            let name = |part| format!("h.{index}.{part}");
            Ok(Layer {
                project: after_norm(name("ln_1"), linear(name("attn.c_attn"), width, 3 * width)?)?,
                merge: linear(name("attn.c_proj"), width, width)?,
                expand: after_norm(name("ln_2"), linear(name("mlp.c_fc"), width, inner_width)?)?,
                contract: linear(name("mlp.c_proj"), inner_width, width)?,
            })
        };

        let words = get("wte.weight", &[vocabulary, width])?;
        let rows = if config.is_tied {
            words.clone()
        } else {
            tensors.get("lm_head.weight", &[vocabulary, width])?
        };
        let mut logits = after_norm(
            "ln_f".into(),
            Linear {
                rows,
                bias: vec![0.0; vocabulary],
            },
        )?;
        let padded = vocabulary.next_multiple_of(WIDE_GROUP);
        logits.rows.resize(padded * width, 0.0);
        logits.bias.resize(padded, f32::NEG_INFINITY);
        Ok(Self {
            words,
            positions: get("wpe.weight", &[config.context, width])?,
            layers: (0..config.layers).map(layer).collect::<Result<_>>()?,
            logits,
        })
    }
}

impl std::fmt::Debug for Weights {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Weights of {} layers", self.layers.len())
    }
}

impl Linear {
    /// Takes in the layer normalisation that comes before it, so that this needs no launch. The gains
    /// scale the weights, and the offsets go to the bias. A row that sums to zero does not see its
    /// input's mean. All that is left to the kernel is to divide by the input's standard deviation.
    fn after_norm(mut self, gains: &[f32], offsets: &[f32]) -> Self {
        for (row, bias) in self.rows.chunks_mut(gains.len()).zip(&mut self.bias) {
            *bias += dot(row, offsets) as f32;
            let mean = (dot(row, gains) / gains.len() as f64) as f32;
            for (weight, gain) in row.iter_mut().zip(gains) {
                *weight = *weight * gain - mean;
            }
        }
        self
    }
}

fn dot(x: &[f32], y: &[f32]) -> f64 {
    x.iter().zip(y).map(|(&x, &y)| f64::from(x * y)).sum()
}

/// Transposes a matrix whose rows have `len` elements.
fn transposed(matrix: &[f32], len: usize) -> Vec<f32> {
    let mut result = Vec::with_capacity(matrix.len());
    for column in 0..len {
        result.extend(matrix[column..].iter().step_by(len));
    }
    result
}
