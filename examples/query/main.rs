//! A query on the device: of the rows whose value is above a limit, sum the values of each key, and
//! print the keys with the largest sums.
//!
//! ```text
//! cargo run --release --example query -- [FILE.csv] [--key COLUMN] [--value COLUMN] [--above X] [--top K] [--check]
//! ```
//!
//! The rows go through in chunks. While one is computed, the next is uploaded and another is read.
//! No count comes back to the host before the end.

#![forbid(unsafe_code)]

#[macro_use]
#[path = "../common/output.rs"]
mod output;

mod engine;
mod file;
mod reference;
mod rows;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use async_ze::{Device, Feature};
use clap::Parser;
use indicatif::{ProgressBar, ProgressStyle};
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;

use engine::{Engine, Real};
use reference::Reference;
use rows::Source;

/// Sums the values of each key and prints the largest sums, on the device that ASYNC_ZE_DEVICE names
/// or the best one.
#[derive(Parser)]
struct Options {
    /// A CSV file whose first row names the columns. Without one, rows are made up
    file: Option<PathBuf>,
    /// The column to group by, in place of the first
    #[arg(long, value_name = "COLUMN", requires = "file")]
    key: Option<String>,
    /// The column of numbers, in place of the last. A row that has none there is left out
    #[arg(long, value_name = "COLUMN", requires = "file")]
    value: Option<String>,
    /// The character between the columns, or `tab`. A comma, semicolon, tab or bar needs no naming
    #[arg(long, value_parser = file::delimiter, requires = "file")]
    delimiter: Option<u8>,
    /// Take only the rows whose value is above this
    #[arg(
        long,
        value_name = "X",
        default_value_t = 0.0,
        allow_hyphen_values = true
    )]
    above: f64,
    /// How many keys to print
    #[arg(long, value_name = "K", default_value_t = 10)]
    top: usize,
    /// Compare the result with a plain Rust version
    #[arg(long)]
    check: bool,
    /// How many rows to make up
    #[arg(long, default_value_t = 50_000_000, conflicts_with = "file")]
    rows: u64,
    /// The rows of one chunk
    #[arg(long, value_name = "ROWS", default_value_t = 1 << 22, value_parser = clap::value_parser!(u32).range(1..))]
    chunk: u32,
}

/// What is printed for one key.
struct Line {
    key: String,
    rows: u64,
    sum: f64,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let result = async { run(Options::parse(), &Device::best()?).await };
    match result.await {
        Ok(_) => return ExitCode::SUCCESS,
        Err(error) => complain!("error: {error:#}"),
    }
    ExitCode::FAILURE
}

async fn run(options: Options, device: &Device) -> Result<Vec<Line>> {
    let source: Box<dyn Source> = match &options.file {
        None => Box::new(rows::MadeUp::new(options.rows)),
        Some(path) => Box::new(
            file::CsvFile::open(path, &options).with_context(|| path.display().to_string())?,
        ),
    };
    if device.info().supports(Feature::Double) {
        say!("device: {}", device.info().name());
        run_in::<f64>(options, device, source).await
    } else {
        say!("device: {}, in single precision", device.info().name());
        run_in::<f32>(options, device, source).await
    }
}

async fn run_in<T: Real>(
    options: Options,
    device: &Device,
    source: Box<dyn Source>,
) -> Result<Vec<Line>> {
    let style = ProgressStyle::with_template("{wide_bar} {percent}% {msg}")?;
    let (began, progress) = (
        Instant::now(),
        ProgressBar::new(source.progress().1).with_style(style),
    );
    let above = T::nearest(options.above);
    let mut engine = Engine::new(device, above).await?;

    // Reading and checking run off the executor's thread, and stay at most two chunks ahead.
    let (sender, mut chunks) = mpsc::channel(1);
    let reference = options.check.then(|| Reference::new(above));
    let reader =
        spawn_blocking(move || rows::send_all(source, options.chunk as usize, reference, &sender));
    let mut rows = 0;
    while let Some(chunk) = chunks.recv().await {
        rows += chunk.keys.len();
        progress.set_position(chunk.progress);
        progress.set_message(format!("{rows} rows"));
        engine.add(chunk).await?;
    }
    progress.finish_and_clear();
    let (source, reference) = reader.await??;
    let answer = engine.top(options.top).await?;
    let seconds = began.elapsed().as_secs_f64();

    let line = |group: &engine::Group| Line {
        key: source.name(group.key),
        rows: group.rows,
        sum: group.sum,
    };
    let lines: Vec<_> = answer.best.iter().map(line).collect();
    ensure!(
        lines.iter().all(|line| line.sum.is_finite()),
        "a sum is too large for a float"
    );
    print_table::<T>(source.columns(), &lines);
    say!(
        "{} of {rows} rows are above {}, with {} keys",
        answer.rows,
        options.above,
        answer.keys
    );
    complain!("{seconds:.2} s");
    if let Some(reference) = reference {
        reference
            .check(&answer, options.top)
            .context("the result differs from plain Rust's")?;
        say!("plain Rust has the same result");
    }
    Ok(lines)
}

fn print_table<T>([key, value]: [&str; 2], lines: &[Line]) {
    // A file's text must not reach the terminal as control codes.
    let shown = |text: &str| text.replace(char::is_control, " ");
    let mut table = vec![[
        shown(key),
        "rows".into(),
        format!("sum of {}", shown(value)),
    ]];
    // The last digits of a sum are those of its rounding.
    let decimals = if size_of::<T>() == 8 { 12 } else { 5 };
    let rounded = |sum: f64| {
        format!("{sum:.decimals$e}")
            .parse()
            .unwrap_or(sum)
            .to_string()
    };
    table.extend(
        lines
            .iter()
            .map(|line| [shown(&line.key), line.rows.to_string(), rounded(line.sum)]),
    );
    let width = |column: usize| table.iter().map(|row| row[column].chars().count()).max();
    let [a, b, c] = [0, 1, 2].map(|column| width(column).unwrap_or(0).min(60));
    for [key, rows, sum] in &table {
        say!("{key:a$}  {rows:>b$}  {sum:>c$}");
    }
}
