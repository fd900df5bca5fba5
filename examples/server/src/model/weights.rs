//! A model's tensors, laid out as the kernels read them.

use anyhow::Result;
use model_files::Tensors;

use super::{Config, PANEL};

/// `T` holds one tensor, on the host or on a device. A normalisation is its gains, then its offsets.
pub struct Weights<T> {
    pub words: T,
    /// With the embedding of the first token type added, which every token has.
    pub positions: T,
    pub normalisation: T,
    pub layers: Vec<Layer<T>>,
}

pub struct Layer<T> {
    /// The query, key and value side by side.
    pub project: Linear<T>,
    pub merge: Linear<T>,
    pub after_attention: T,
    pub expand: Linear<T>,
    pub contract: Linear<T>,
    pub after_feed_forward: T,
}

pub struct Linear<T> {
    /// In panels of `PANEL` outputs, each with a row for every input.
    pub weights: T,
    pub bias: T,
}

impl Weights<Vec<f32>> {
    pub fn parse(bytes: &[u8], config: &Config) -> Result<Self> {
        let file = File(Tensors::parse(bytes)?);
        let (width, inner) = (config.width, config.inner_width);
        let table = |name, rows| {
            file.0.get(
                &format!("embeddings.{name}_embeddings.weight"),
                &[rows, width],
            )
        };
        let mut positions = table("position", config.positions)?;
        let types = table("token_type", config.token_types)?;
        for (position, kind) in positions.iter_mut().zip(types[..width].iter().cycle()) {
            *position += kind;
        }
        let layer = |index| {
            let name = |part: &str| format!("encoder.layer.{index}.{part}");
            let parts =
                ["query", "key", "value"].map(|part| name(&format!("attention.self.{part}")));
            Ok(Layer {
                project: file.linear(&parts, width, width)?,
                merge: file.linear(&[name("attention.output.dense")], width, width)?,
                after_attention: file.normalisation(&name("attention.output"), width)?,
                expand: file.linear(&[name("intermediate.dense")], width, inner)?,
                contract: file.linear(&[name("output.dense")], inner, width)?,
                after_feed_forward: file.normalisation(&name("output"), width)?,
            })
        };
        Ok(Self {
            words: table("word", config.vocabulary)?,
            positions,
            normalisation: file.normalisation("embeddings", width)?,
            layers: (0..config.layers).map(layer).collect::<Result<_>>()?,
        })
    }
}

struct File<'a>(Tensors<'a>);

impl File<'_> {
    fn normalisation(&self, name: &str, width: usize) -> Result<Vec<f32>> {
        let part = |part| self.0.get(&format!("{name}.LayerNorm.{part}"), &[width]);
        Ok([part("weight")?, part("bias")?].concat())
    }

    /// One layer with the outputs of all that are named.
    fn linear(&self, names: &[String], inputs: usize, outputs: usize) -> Result<Linear<Vec<f32>>> {
        let (mut weights, mut bias) = (Vec::new(), Vec::new());
        for name in names {
            let rows = self.0.get(&format!("{name}.weight"), &[outputs, inputs])?;
            for panel in rows.chunks(PANEL * inputs) {
                for input in 0..inputs {
                    weights.extend(panel[input..].iter().step_by(inputs));
                }
            }
            bias.extend(self.0.get(&format!("{name}.bias"), &[outputs])?);
        }
        Ok(Linear { weights, bias })
    }
}
