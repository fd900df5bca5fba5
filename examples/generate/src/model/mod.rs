//! A GPT-2 of Hugging Face's transformers, read from its folder into the host's memory.

mod config;
mod tokenizer;
mod weights;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use model_files::file;

pub use config::Config;
pub use tokenizer::{Text, Tokenizer};
pub use weights::Weights;
pub(crate) use weights::{Layer, Linear};

/// A model whose files are sound and agree with each other.
#[derive(Debug)]
pub struct Model {
    /// Its sizes.
    pub config: Config,
    /// What turns its text into tokens, and back.
    pub tokenizer: Tokenizer,
    /// What a `Network` takes to a device.
    pub weights: Weights,
}

impl Model {
    /// Reads a model's folder. This blocks.
    ///
    /// # Errors
    ///
    /// If a file is missing or damaged, or the kernels can't run a model of this kind.
    pub fn read(folder: &Path) -> Result<Self> {
        let read = || {
            let config = file(folder, "config.json", Config::parse)?;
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
    let files = ["config.json", "tokenizer.json", "model.safetensors"];
    model_files::locate(model, &files).await
}
