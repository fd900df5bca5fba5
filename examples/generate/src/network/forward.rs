//! GPT-2's forward pass, as recordings.

use async_ze::{Buffer, CommandBuffer, Parameter, Recorder, Result};
use async_ze_cubecl::prelude::Const;
use half::f16;

use super::{Linear, Network, Precision, Rows, Tuning};
use crate::kernels::{Attention, BLOCK, Finish, HEAD, attend, choose, embed, linear, perturb};

/// What lasts from one replay to the next.
#[derive(Debug)]
pub(crate) struct Memory {
    /// The prompt, and then the tokens that were drawn.
    pub text: Buffer<u32>,
    /// The position, and whether the text has ended. A text begins with zeros.
    pub progress: Buffer<u32>,
    pub logits: Buffer<f32>,
    /// The queries, keys and values of each layer.
    caches: Vec<Buffer<f32>>,
}

#[derive(Debug)]
pub(crate) struct Parameters {
    /// Where in the text the replay begins.
    pub position: Parameter<u32>,
    pub temperature: Parameter<f32>,
    pub top_k: Parameter<u32>,
    pub seed: Parameter<u64>,
}

impl Parameters {
    pub fn new() -> Self {
        Self {
            position: Parameter::scalar(0),
            temperature: Parameter::scalar(0.0),
            top_k: Parameter::scalar(0),
            seed: Parameter::scalar(0),
        }
    }
}

/// A pass over some tokens, while it is recorded.
struct Pass<'a> {
    network: &'a Network,
    memory: &'a Memory,
    tokens: usize,
}

impl Network {
    pub(crate) async fn memory(&self) -> Result<Memory> {
        let (device, config) = (&self.device, self.config);
        let mut caches = Vec::new();
        for _ in &self.layers {
            caches.push(
                device
                    .alloc(3 * config.width * config.context)
                    .await?
                    .labelled("cache"),
            );
        }
        Ok(Memory {
            text: device.alloc(config.context + 1).await?.labelled("text"),
            progress: device.alloc(2).await?.labelled("progress"),
            logits: device
                .alloc(self.logits.bias.len())
                .await?
                .labelled("logits"),
            caches,
        })
    }

    /// Records the entry of `BLOCK` tokens into the cache.
    pub(crate) async fn record_block(
        &self,
        memory: &Memory,
        parameters: &Parameters,
    ) -> Result<CommandBuffer> {
        let mut steps = self.device.record();
        let pass = Pass {
            network: self,
            memory,
            tokens: BLOCK,
        };
        pass.layers(&mut steps, &parameters.position)?;
        steps.await
    }

    /// Records the entry of one token into the cache, and the draw of the next.
    pub(crate) async fn record_token(
        &self,
        memory: &Memory,
        parameters: &Parameters,
    ) -> Result<CommandBuffer> {
        let Memory {
            text,
            progress,
            logits,
            ..
        } = memory;
        let Parameters {
            position,
            temperature,
            top_k,
            seed,
        } = parameters;
        let mut steps = self.device.record();
        let pass = Pass {
            network: self,
            memory,
            tokens: 1,
        };
        let state = pass.layers(&mut steps, position)?;
        pass.linear(&mut steps, &self.logits, &state, Finish::Store, logits);

        let (words, units) = (logits.len(), self.tuning.units());
        let (scores, end) = (
            steps.scratch(words)?,
            self.config.end_of_text.unwrap_or(u32::MAX),
        );
        steps.launch_with(
            &perturb(),
            words,
            (temperature, seed, progress, logits, &scores),
        );
        steps.launch_with(
            &choose(words, units),
            units,
            (top_k, end, logits, &scores, progress, text),
        );
        steps.await
    }
}

impl Pass<'_> {
    /// Returns the tokens' state after the last layer.
    fn layers(&self, steps: &mut Recorder, position: &Parameter<u32>) -> Result<Buffer<f32>> {
        let (
            Network {
                config,
                words,
                positions,
                layers,
                ..
            },
            tokens,
        ) = (self.network, self.tokens);
        let Memory {
            text,
            progress,
            caches,
            ..
        } = self.memory;
        let state = steps.scratch(tokens * config.width)?;
        let attended = steps.scratch(tokens * config.width)?;
        let inner = steps.scratch(tokens * config.inner_width)?;

        let arguments = (position, text, words, positions, progress, &state);
        steps.launch_with(&embed(config.width), [config.width, tokens], arguments);
        for (index, (layer, cache)) in layers.iter().zip(caches).enumerate() {
            steps.group(&format!("layer {index}"), |steps| {
                self.linear(steps, &layer.project, &state, Finish::Cache, cache);
                self.attend(steps, cache, &attended);
                self.linear(steps, &layer.merge, &attended, Finish::Add, &state);
                self.linear(steps, &layer.expand, &state, Finish::Gelu, &inner);
                self.linear(steps, &layer.contract, &inner, Finish::Add, &state);
                Ok(())
            });
        }
        Ok(state)
    }

    fn linear(
        &self,
        steps: &mut Recorder,
        layer: &Linear,
        x: &Buffer<f32>,
        finish: Finish,
        y: &Buffer<f32>,
    ) {
        let (Network { config, tuning, .. }, Linear { rows, bias }) = (self.network, layer);
        let precision = match rows {
            Rows::Single(_) => Precision::Single,
            Rows::Half(_) => Precision::Half,
        };
        let sizes = [x.len() / self.tokens, bias.len()];
        let product = tuning.product(sizes, self.tokens, config.context, finish, precision);
        let (grid, epsilon, progress) = (product.grid(), config.epsilon, &self.memory.progress);
        match rows {
            Rows::Single(rows) => {
                let kernel = match tuning {
                    Tuning::Processor => linear::<f32, Const<16>>(product),
                    Tuning::Gpu => linear::<f32, Const<4>>(product),
                };
                steps.launch(&kernel, grid, (epsilon, progress, x, rows, bias, y));
            }
            Rows::Half(rows) => {
                let kernel = match tuning {
                    Tuning::Processor => linear::<f16, Const<16>>(product),
                    Tuning::Gpu => linear::<f16, Const<8>>(product),
                };
                steps.launch(&kernel, grid, (epsilon, progress, x, rows, bias, y));
            }
        }
    }

    fn attend(&self, steps: &mut Recorder, cache: &Buffer<f32>, out: &Buffer<f32>) {
        let Network { config, tuning, .. } = self.network;
        let attention = Attention {
            heads: config.width / HEAD,
            tokens: self.tokens,
            context: config.context,
            units: tuning.units(),
        };
        let kernel = match tuning {
            Tuning::Processor => attend::<Const<16>>(attention),
            Tuning::Gpu => attend::<Const<4>>(attention),
        };
        steps.launch(
            &kernel,
            attention.grid(),
            (&self.memory.progress, cache, out),
        );
    }
}
