//! A model's sizes, and whether the kernels can run it.

use anyhow::{Result, ensure};
use model_files::json;
use serde::Deserialize;

use crate::kernels::{BLOCK, HEAD};

/// With these, no tensor has 2³² elements, and a head's scores fit a GPU's shared memory.
const MOST_WIDTH: usize = 1 << 12;
const MOST_CONTEXT: usize = 1 << 13;
const MOST_WORDS: usize = 1 << 18;

/// The sizes of a model.
#[derive(Clone, Copy, Debug)]
pub struct Config {
    /// How many different tokens there are.
    pub vocabulary: usize,
    /// The most tokens that the model can look back on.
    pub context: usize,
    /// The token that ends a text.
    pub end_of_text: Option<u32>,
    pub(crate) layers: usize,
    pub(crate) width: usize,
    /// The width inside a feed-forward block.
    pub(crate) inner_width: usize,
    pub(crate) epsilon: f32,
    /// Whether the embeddings are also the weights of the output.
    pub(crate) is_tied: bool,
}

#[derive(Deserialize)]
struct Architecture {
    model_type: String,
}

#[derive(Deserialize)]
struct Gpt2 {
    vocab_size: usize,
    n_positions: usize,
    n_layer: usize,
    n_head: usize,
    n_embd: usize,
    n_inner: Option<usize>,
    layer_norm_epsilon: f32,
    eos_token_id: Option<u32>,
    activation_function: Option<String>,
    scale_attn_weights: Option<bool>,
    scale_attn_by_inverse_layer_idx: Option<bool>,
    tie_word_embeddings: Option<bool>,
}

impl Config {
    pub(super) fn parse(bytes: &[u8]) -> Result<Self> {
        // Other architectures have other keys, so this comes first.
        let Architecture { model_type } = json::parse(bytes)?;
        ensure!(
            model_type == "gpt2",
            "model_type is {model_type:?}, and only \"gpt2\" is supported"
        );
        let gpt2: Gpt2 = json::parse(bytes)?;
        let activation = gpt2.activation_function.as_deref().unwrap_or("gelu_new");
        ensure!(
            matches!(activation, "gelu_new" | "gelu_pytorch_tanh"),
            "activation_function is {activation:?}, and only \"gelu_new\" is supported"
        );
        ensure!(
            gpt2.scale_attn_weights != Some(false)
                && gpt2.scale_attn_by_inverse_layer_idx != Some(true),
            "scale_attn_weights must be true, and scale_attn_by_inverse_layer_idx false"
        );
        ensure!(
            gpt2.layer_norm_epsilon > 0.0,
            "layer_norm_epsilon must be positive"
        );
        let (width, heads) = (gpt2.n_embd, gpt2.n_head);
        let inner_width = gpt2.n_inner.unwrap_or(width.saturating_mul(4));
        for (key, size, step, most) in [
            ("n_embd", width, HEAD, MOST_WIDTH),
            ("n_inner", inner_width, HEAD, 4 * MOST_WIDTH),
            ("n_positions", gpt2.n_positions, BLOCK, MOST_CONTEXT),
        ] {
            ensure!(
                (step..=most).contains(&size) && size.is_multiple_of(step),
                "{key} is {size}, and must be a multiple of {step} up to {most}"
            );
        }
        ensure!(
            heads == width / HEAD,
            "{heads} attention heads share a width of {width}, and only heads of {HEAD} are supported"
        );
        let vocabulary = gpt2.vocab_size;
        ensure!(
            (1..=MOST_WORDS).contains(&vocabulary),
            "vocab_size is {vocabulary}, and must be from 1 to {MOST_WORDS}"
        );
        Ok(Self {
            vocabulary,
            context: gpt2.n_positions,
            end_of_text: gpt2.eos_token_id,
            layers: gpt2.n_layer,
            width,
            inner_width,
            epsilon: gpt2.layer_norm_epsilon,
            is_tied: gpt2.tie_word_embeddings.unwrap_or(true),
        })
    }

    /// How many tokens can follow `prompt`. The last needs no room in the context.
    ///
    /// # Errors
    ///
    /// If the prompt is empty, or past the context.
    pub fn room_after(&self, prompt: &[u32]) -> Result<usize> {
        let (len, context) = (prompt.len(), self.context);
        ensure!(len > 0, "the prompt is empty");
        ensure!(
            len <= context,
            "the prompt has {len} tokens, and the model's context only {context}"
        );
        Ok(context + 1 - len)
    }
}
