//! Models from the Hugging Face hub, which is asked only for one that is not cached.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use hf_hub::progress::{DownloadEvent, ProgressEvent, ProgressHandler};
use tokio::sync::Notify;

/// The folder in the hub's cache that has these files of the model.
pub async fn download(name: &str, files: &[&str]) -> Result<PathBuf> {
    let (owner, name) = hf_hub::split_id(name);
    let repository = hf_hub::HFClient::new()?.model(owner, name);
    let activity = Arc::new(Activity::default());
    // All files come from one side, so that they are of one revision.
    let get_all = async |cached: bool| {
        let mut folder = None;
        for &file in files {
            let request = repository.download_file().filename(file);
            let request = request.local_files_only(cached).progress(activity.clone());
            let found = request.send().await.context(file.to_owned())?;
            folder = found
                .ancestors()
                .nth(file.split('/').count())
                .map(Path::to_owned);
        }
        folder.context("no file is named")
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

/// Shows a download's progress, and notices if it stalls, for which the hub's client has no timeout.
#[derive(Default)]
struct Activity {
    events: Notify,
    /// How many tenths of the current file have been shown.
    tenths: AtomicU64,
}

impl Activity {
    /// Resolves once nothing has happened for this long.
    async fn silence(&self, limit: Duration) {
        let event = || tokio::time::timeout(limit, self.events.notified());
        while event().await.is_ok() {}
    }

    fn show(&self, name: &str, done: u64, all: u64) {
        let tenths = done.saturating_mul(10) / all.max(1);
        if self.tenths.fetch_max(tenths, Ordering::Relaxed) < tenths {
            let [done, all] = [done, all].map(|bytes| bytes as f64 / 1e6);
            _ = writeln!(
                std::io::stderr(),
                "Downloading {name}: {done:.1} of {all:.1} MB"
            );
        }
    }
}

impl ProgressHandler for Activity {
    fn on_progress(&self, event: &ProgressEvent) {
        self.events.notify_one();
        let ProgressEvent::Download(event) = event else {
            return;
        };
        match event {
            DownloadEvent::Start { .. } => self.tenths.store(0, Ordering::Relaxed),
            DownloadEvent::Progress { files } => {
                for file in files {
                    self.show(&file.filename, file.bytes_completed, file.total_bytes);
                }
            }
            DownloadEvent::AggregateProgress {
                bytes_completed,
                total_bytes,
                ..
            } => {
                self.show("the weights", *bytes_completed, *total_bytes);
            }
            DownloadEvent::Complete => {}
        }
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
