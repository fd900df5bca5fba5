//! A BERT model of sentence-transformers, read from its folder into the host's memory.

mod config;
#[cfg(feature = "hub")]
mod hub;
mod source;
mod tokenizer;
mod weights;

use std::path::Path;

use anyhow::{Context, Result};

pub use config::{Config, HEAD, PANEL};
pub use source::locate;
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

/// Parses a file of the model, and names it in any error.
fn file<T>(folder: &Path, name: &str, parse: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
    let bytes = std::fs::read(folder.join(name)).with_context(|| format!("can't read {name}"))?;
    anyhow::ensure!(
        !bytes.starts_with(b"version https://git-lfs"),
        "{name} is only a pointer of Git LFS; run `git lfs pull`"
    );
    parse(&bytes).with_context(|| format!("in {name}"))
}
