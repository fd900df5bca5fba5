//! Finds the edges in photographs: grey, Gaussian blur, Sobel, histogram equalisation.
//!
//! ```text
//! cargo run --release --example pipeline -- [INPUT...] [--out DIR] [--check]
//! ```
//!
//! Each image is one `async fn`, and a bounded stream runs several at once, so that one uploads
//! while another is computed and a third downloads. No event is named anywhere: the runtime orders
//! the three queues by the buffers that their commands touch.

#![forbid(unsafe_code)]

#[macro_use]
#[path = "../common/output.rs"]
mod output;

#[cfg(all(test, unix))]
#[path = "../common/child.rs"]
mod child;
mod files;
mod kernels;
mod plan;
mod reference;
mod stages;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use async_ze::Device;
use clap::Parser;
use cpu_time::ProcessTime;
use futures::{StreamExt, stream};
use indicatif::ProgressBar;
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;

use files::{FORMATS, MAX_MEGAPIXELS};
use plan::{Job, Plan, Source};
use stages::Stages;

/// The images under way at once. Large ones are fewer, as they share [`MAX_MEGAPIXELS`].
const IN_FLIGHT: usize = 12;

/// Finds the edges in images, on the device that ASYNC_ZE_DEVICE names or the best one.
#[derive(Parser)]
#[command(after_help = format!(
    "It reads {FORMATS} images of up to {MAX_MEGAPIXELS} million pixels, and only the first page or frame of a file."
))]
struct Options {
    /// Images, or folders with images directly in them. Without any, a kernel renders frames
    input: Vec<PathBuf>,
    /// Where each result goes, as <stem>.png, or <stem>-2.png if that name is taken. In a folder that
    /// holds an input, no file is replaced. In any other, results replace files of their names
    #[arg(long, value_name = "DIR", default_value = "target/pipeline")]
    out: PathBuf,
    /// Compare every result with a plain Rust version
    #[arg(long)]
    check: bool,
    /// How many frames to render
    #[arg(long, default_value_t = 48, conflicts_with = "input")]
    frames: u16,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    match run(Options::parse()).await {
        Ok(failures) if failures.is_empty() => return ExitCode::SUCCESS,
        Ok(failures) => complain!("error: {} of the inputs failed", failures.len()),
        Err(error) => complain!("error: {error:#}"),
    }
    ExitCode::FAILURE
}

/// Processes every input, and returns what it reported about those that failed.
async fn run(options: Options) -> Result<Vec<String>> {
    let device = Device::best()?;
    say!("device: {}", device.info().name());
    let stages = Stages::new(&device).await?;

    let out = &options.out;
    std::fs::create_dir_all(out).with_context(|| format!("cannot create {}", out.display()))?;
    let Plan { jobs, skipped } = match options.input.as_slice() {
        [] => plan::frames(options.frames, out),
        inputs => plan::files(inputs, out)?,
    };
    for (path, reason) in &skipped {
        complain!("skipped {}: {reason}", path.display());
    }

    let (began, cpu) = (Instant::now(), ProcessTime::now());
    let progress = ProgressBar::new(jobs.len() as u64);
    let megapixels = Semaphore::new(MAX_MEGAPIXELS as usize);
    let mut results = stream::iter(&jobs)
        .map(async |job| {
            let result = process(job, &stages, &megapixels, options.check).await;
            result.with_context(|| job.source.to_string())
        })
        .buffer_unordered(IN_FLIGHT);

    let mut failures = Vec::new();
    while let Some(result) = results.next().await {
        progress.inc(1);
        if let Err(error) = result {
            progress.suspend(|| complain!("error: {error:#}"));
            failures.push(format!("{error:#}"));
        }
    }
    progress.finish_and_clear();

    let (done, seconds) = (jobs.len() - failures.len(), began.elapsed().as_secs_f64());
    let checked = if options.check { "checked and " } else { "" };
    let skipped = match skipped.len() {
        0 => String::new(),
        count => format!(", and {count} skipped"),
    };
    say!(
        "{done} of {} images {checked}written to {}{skipped}",
        jobs.len(),
        out.display()
    );
    say!(
        "{seconds:.2} s, {:.1} images/s, {:.2} s of CPU time",
        done as f64 / seconds,
        cpu.elapsed().as_secs_f64(),
    );
    Ok(failures)
}

/// Takes one image from its source to its file. Codecs run off the executor's thread.
async fn process(job: &Job, stages: &Stages, megapixels: &Semaphore, check: bool) -> Result<()> {
    let (colour, _room) = match job.source.clone() {
        Source::Frame(number) => (stages.render(number).await?, None),
        Source::File(path) => {
            let file = spawn_blocking(move || files::Encoded::open(&path)).await??;
            let room = megapixels.acquire_many(file.megapixels()).await?;
            let photo = spawn_blocking(move || file.decode()).await??;
            (stages.upload(photo).await?, Some(room))
        }
    };

    let edges = stages.download(&stages.edges(&colour).await?).await?;

    if check {
        let original = stages.download(&colour).await?;
        let expected = spawn_blocking(move || reference::edges(&original)).await?;
        let wrong = std::iter::zip(&*edges, &*expected)
            .filter(|(a, b)| a != b)
            .count();
        ensure!(
            wrong == 0,
            "{wrong} pixels differ from the plain Rust version"
        );
    }

    let output = job.output.clone();
    spawn_blocking(move || files::save(&edges, &output)).await?
}
