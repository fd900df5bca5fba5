//! A BERT model of sentence-transformers, read from its folder into the host's memory.

mod config;
mod tokenizer;
mod weights;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use model_files::file;

pub use config::{Config, HEAD, PANEL};
pub use tokenizer::Tokenizer;
pub use weights::{Layer, Linear, Weights};

/// A model whose files are sound and agree with each other.
pub struct Model {
    pub(crate) config: Config,
    pub(crate) tokenizer: Tokenizer,
    pub(crate) weights: Weights<Vec<f32>>,
}

impl Model {
    /// Reads a model's folder. This blocks.
    ///
    /// # Errors
    ///
    /// If a file is missing or damaged, or the kernels can't run a model of this kind.
    pub fn read(folder: &Path) -> Result<Self> {
        let read = || {
            let config = Config::read(folder)?;
            let tokenizer = file(folder, "tokenizer.json", |it| Tokenizer::parse(it, &config))?;
            let weights = file(folder, "model.safetensors", |it| {
                Weights::parse(it, &config)
            })?;
            anyhow::Ok(Self {
                config,
                tokenizer,
                weights,
            })
        };
        read().with_context(|| format!("can't use the model in {folder:?}"))
    }
}

/// `model` if that is a folder, and otherwise the cached copy of the hub's model of that name.
///
/// # Errors
///
/// If it is neither, or the download fails.
pub async fn locate(model: &Path) -> Result<PathBuf> {
    let files = [
        "config.json",
        "modules.json",
        "1_Pooling/config.json",
        "sentence_bert_config.json",
        "tokenizer_config.json",
        "tokenizer.json",
        "model.safetensors",
    ];
    model_files::locate(model, &files).await
}
