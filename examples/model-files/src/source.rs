//! Where a model's folder is.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

#[cfg(feature = "hub")]
use super::hub::download;

/// `model` if that is a folder, and otherwise the cached copy of the hub's model of that name.
/// A download fetches `files`, and shows its progress on standard error.
///
/// # Errors
///
/// If it is neither, or the download fails.
pub async fn locate(model: &Path, files: &[&str]) -> Result<PathBuf> {
    if model.is_dir() {
        return Ok(model.to_owned());
    }
    if model.exists() {
        bail!("{model:?} is a file; give the model's folder");
    }
    let name = model
        .to_str()
        .filter(|name| is_hub_name(name))
        .with_context(|| {
            format!("{model:?} is neither a folder nor a name on the hub, such as owner/model")
        })?;
    download(name, files)
        .await
        .with_context(|| format!("{name:?} is no folder, and can't be fetched from the hub"))
}

fn is_hub_name(name: &str) -> bool {
    let is_part = |part: &str| {
        part.starts_with(|first: char| first.is_ascii_alphanumeric())
            && part
                .chars()
                .all(|each| each.is_ascii_alphanumeric() || "-_.".contains(each))
    };
    name.split_once('/')
        .is_some_and(|(owner, model)| is_part(owner) && is_part(model))
}

#[cfg(not(feature = "hub"))]
async fn download(_: &str, _: &[&str]) -> Result<PathBuf> {
    bail!("this program was built without the feature `hub`")
}
