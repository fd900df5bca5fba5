//! Finds and reads the files of a Hugging Face model.

#![forbid(unsafe_code)]

#[cfg(feature = "hub")]
mod hub;
pub mod json;
mod source;
mod tensors;

use std::path::Path;

use anyhow::{Context, Error, Result, ensure};

pub use source::locate;
pub use tensors::Tensors;
pub use tokenizers::{self, Tokenizer};

/// Parses a file of the model, and names it in any error.
pub fn file<T>(folder: &Path, name: &str, parse: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
    let bytes = std::fs::read(folder.join(name)).with_context(|| format!("can't read {name}"))?;
    ensure!(
        !bytes.starts_with(b"version https://git-lfs"),
        "{name} is only a pointer of Git LFS; run `git lfs pull`"
    );
    parse(&bytes).with_context(|| format!("in {name}"))
}

/// Parses `tokenizer.json` for a model of `vocabulary` words. The file's own padding and length are
/// left out.
pub fn tokenizer(bytes: &[u8], vocabulary: usize) -> Result<Tokenizer> {
    let mut tokenizer =
        Tokenizer::from_bytes(json::without_mark(bytes)).map_err(Error::from_boxed)?;
    (tokenizer.with_padding(None).with_truncation(None)).map_err(Error::from_boxed)?;
    let marks = tokenizer.encode_fast("", true).map_err(Error::from_boxed)?;
    let ids = tokenizer.get_vocab(true).into_values();
    let last = ids
        .chain(marks.get_ids().iter().copied())
        .max()
        .unwrap_or(0);
    ensure!(
        (last as usize) < vocabulary,
        "it has a token {last}, and the model only {vocabulary} words"
    );
    Ok(tokenizer)
}
