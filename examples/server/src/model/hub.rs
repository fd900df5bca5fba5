//! Models from the Hugging Face hub, which is asked only for one that is not cached.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use hf_hub::progress::{ProgressEvent, ProgressHandler};
use tokio::sync::Notify;

const FILES: [&str; 7] = [
    "config.json",
    "modules.json",
    "1_Pooling/config.json",
    "sentence_bert_config.json",
    "tokenizer_config.json",
    "tokenizer.json",
    "model.safetensors",
];

/// The folder in the hub's cache that has all files of this model.
pub async fn download(name: &str) -> Result<PathBuf> {
    let (owner, name) = hf_hub::split_id(name);
    let repository = hf_hub::HFClient::new()?.model(owner, name);
    let activity = Arc::new(Activity::default());
    // All files come from one side, so that they are of one revision.
    let get_all = async |cached: bool| {
        let mut path = PathBuf::new();
        for file in FILES {
            let request = repository.download_file().filename(file);
            let request = request.local_files_only(cached).progress(activity.clone());
            path = request.send().await.context(file)?;
        }
        anyhow::Ok(path.with_file_name(""))
    };
    if let Ok(folder) = get_all(true).await {
        return Ok(folder);
    }
    ensure!(!is_offline(), "it is not cached, and HF_HUB_OFFLINE is set");
    let limit = timeout()?;
    tokio::select! {
        folder = get_all(false) => folder,
        () = activity.silence(limit) => {
            bail!("the hub sent nothing for {limit:?} (HF_HUB_DOWNLOAD_TIMEOUT)")
        }
    }
}

/// Notices a download that has stalled, for which the hub's client has no timeout.
#[derive(Default)]
struct Activity(Notify);

impl Activity {
    /// Resolves once nothing has happened for this long.
    async fn silence(&self, limit: Duration) {
        while tokio::time::timeout(limit, self.0.notified()).await.is_ok() {}
    }
}

impl ProgressHandler for Activity {
    fn on_progress(&self, _: &ProgressEvent) {
        self.0.notify_one();
    }
}

/// It takes the words that the hub's Python library takes.
fn is_offline() -> bool {
    let value = std::env::var("HF_HUB_OFFLINE").unwrap_or_default();
    ["1", "on", "yes", "true"].contains(&value.trim().to_lowercase().as_str())
}

fn timeout() -> Result<Duration> {
    let value = std::env::var("HF_HUB_DOWNLOAD_TIMEOUT").unwrap_or_default();
    let seconds = match value.trim() {
        "" => Some(30.0),
        text => text.parse().ok().filter(|&seconds| seconds > 0.0),
    };
    (seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())).with_context(|| {
        format!("HF_HUB_DOWNLOAD_TIMEOUT is {value:?}, and not a positive number of seconds")
    })
}
