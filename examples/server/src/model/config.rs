//! A model's sizes and options, and whether the kernels can run it.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use model_files::{file, json};
use serde::Deserialize;
use serde_json::Value;

/// The size of an attention head, as in `attend.h`.
pub const HEAD: usize = 32;
/// The columns of a panel of weights, as in `linear.h`. Every width is a multiple of it.
pub const PANEL: usize = 128;
/// These keep the indices within a tile or a batch far below 32 bits.
const MOST_WIDTH: usize = 1 << 13;
const MOST_TOKENS: usize = 1 << 13;

#[derive(Clone, Copy, Debug)]
pub struct Config {
    pub vocabulary: usize,
    pub positions: usize,
    pub token_types: usize,
    pub layers: usize,
    /// The length of an embedding.
    pub width: usize,
    /// The width inside a feed-forward block.
    pub inner_width: usize,
    pub epsilon: f32,
    /// Where a sentence is cut, counting the tokens that mark its ends.
    pub most_tokens: usize,
    pub lower_case: bool,
    /// Whether embeddings are scaled to length 1.
    pub unit_length: bool,
}

impl Config {
    pub fn read(folder: &Path) -> Result<Self> {
        let bert = file(folder, "config.json", Bert::parse)?;
        let unit_length = file(folder, "modules.json", ends_by_normalising)?;
        file(folder, "1_Pooling/config.json", check_pooling)?;
        let text: Text = file(folder, "sentence_bert_config.json", |it| {
            Ok(json::parse(it)?)
        })?;
        // Since version 6, sentence-transformers saves the length with the tokenizer.
        let most_tokens = match text.max_seq_length {
            Some(length) => length,
            None => file(folder, "tokenizer_config.json", |it| {
                Ok(json::parse::<TokenizerConfig>(it)?.model_max_length as usize)
            })?,
        };
        Ok(Self {
            vocabulary: bert.vocab_size as usize,
            positions: bert.max_position_embeddings,
            token_types: bert.type_vocab_size,
            layers: bert.num_hidden_layers,
            width: bert.hidden_size,
            inner_width: bert.intermediate_size,
            epsilon: bert.layer_norm_eps,
            most_tokens: most_tokens.min(bert.max_position_embeddings),
            lower_case: text.do_lower_case,
            unit_length,
        })
    }
}

#[derive(Deserialize)]
struct Architecture {
    model_type: String,
    position_embedding_type: Option<String>,
}

#[derive(Deserialize)]
struct Bert {
    vocab_size: u32,
    max_position_embeddings: usize,
    type_vocab_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    hidden_size: usize,
    intermediate_size: usize,
    hidden_act: String,
    layer_norm_eps: f32,
}

impl Bert {
    fn parse(bytes: &[u8]) -> Result<Self> {
        let expect = |key: &str, found: &str, wanted: &str| {
            ensure!(
                found == wanted,
                "{key} is {found:?}, and only {wanted:?} is supported"
            );
            Ok(())
        };
        // Other architectures have other keys, so this comes first.
        let kind: Architecture = json::parse(bytes)?;
        expect("model_type", &kind.model_type, "bert")?;
        if let Some(positions) = &kind.position_embedding_type {
            expect("position_embedding_type", positions, "absolute")?;
        }
        let bert: Self = json::parse(bytes)?;
        expect("hidden_act", &bert.hidden_act, "gelu")?;
        for (key, width) in [
            ("hidden_size", bert.hidden_size),
            ("intermediate_size", bert.intermediate_size),
        ] {
            ensure!(
                (PANEL..=MOST_WIDTH).contains(&width) && width.is_multiple_of(PANEL),
                "{key} is {width}, and must be a multiple of {PANEL} up to {MOST_WIDTH}"
            );
        }
        let (heads, width) = (bert.num_attention_heads, bert.hidden_size);
        ensure!(
            heads == width / HEAD,
            "{heads} attention heads share a width of {width}, and only heads of {HEAD} are supported"
        );
        let positions = bert.max_position_embeddings;
        ensure!(
            (1..=MOST_TOKENS).contains(&positions),
            "max_position_embeddings is {positions}, and must be from 1 to {MOST_TOKENS}"
        );
        ensure!(bert.type_vocab_size > 0, "type_vocab_size must be positive");
        ensure!(bert.layer_norm_eps > 0.0, "layer_norm_eps must be positive");
        Ok(bert)
    }
}

#[derive(Deserialize)]
struct Text {
    max_seq_length: Option<usize>,
    #[serde(default)]
    do_lower_case: bool,
}

#[derive(Deserialize)]
struct TokenizerConfig {
    /// 1e30 stands for no limit.
    model_max_length: f64,
}

fn ends_by_normalising(bytes: &[u8]) -> Result<bool> {
    #[derive(Deserialize)]
    struct Module {
        r#type: String,
    }
    let modules: Vec<Module> = json::parse(bytes)?;
    let classes: Vec<_> = modules
        .iter()
        .filter_map(|each| each.r#type.rsplit('.').next())
        .collect();
    match classes[..] {
        ["Transformer", "Pooling"] => Ok(false),
        ["Transformer", "Pooling", "Normalize"] => Ok(true),
        _ => bail!(
            "the modules are {classes:?}, and must be Transformer, Pooling and optionally Normalize"
        ),
    }
}

/// Older files have a flag for each mode, and newer ones name it.
fn check_pooling(bytes: &[u8]) -> Result<()> {
    let keys: BTreeMap<String, Value> = json::parse(bytes)?;
    let flagged = keys.iter().filter(|(_, value)| **value == true);
    let modes: Vec<_> = flagged
        .filter_map(|(key, _)| key.strip_prefix("pooling_mode_"))
        .chain(keys.get("pooling_mode").and_then(Value::as_str))
        .collect();
    ensure!(
        matches!(modes[..], ["mean" | "mean_tokens"]),
        "the pooling is {modes:?}, and only the mean is supported"
    );
    Ok(())
}
