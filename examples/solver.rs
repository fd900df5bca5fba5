//! Solves A x = b by conjugate gradients, with the iterations replayed and then launched one by one.
//!
//! ```text
//! cargo run --release --example solver -- [MATRIX.mtx] [--tolerance 1e-8] [--deadline SECONDS]
//! ```
//!
//! The right-hand side is A times a vector of ones. Each solve is one future, which `select!` drops
//! at the deadline or at Ctrl-C: the commands in flight finish, and their result can still be read.
//!
//! A device without doubles solves in single precision, and to a tolerance of 1e-5 by default.

#![forbid(unsafe_code)]

#[macro_use]
#[path = "common/output.rs"]
mod output;

#[path = "solver/cg.rs"]
mod cg;
#[cfg(all(test, unix))]
#[path = "common/child.rs"]
mod child;
#[path = "solver/matrix.rs"]
mod matrix;
#[path = "solver/precision.rs"]
mod precision;
#[cfg(test)]
#[path = "solver/tests.rs"]
mod tests;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use async_ze::{Device, Feature};
use clap::Parser;

use cg::{Mode, Solver};
use matrix::Matrix;
use precision::Real;

/// Solves a symmetric positive definite system on the device that ASYNC_ZE_DEVICE names or the best one.
#[derive(Parser)]
struct Options {
    /// A Matrix Market file in coordinate form. Without one, Poisson's equation on a square
    matrix: Option<PathBuf>,
    /// The points along one side of that square
    #[arg(long, default_value_t = 128, conflicts_with = "matrix", value_parser = clap::value_parser!(u16).range(1..=4096))]
    side: u16,
    /// The residual to reach, relative to the right-hand side [default: 1e-8, or 1e-5 in single precision]
    #[arg(long, value_parser = positive)]
    tolerance: Option<f64>,
    /// How long each solve may take
    #[arg(long, value_name = "SECONDS", default_value_t = 60.0, value_parser = positive)]
    deadline: f64,
}

fn positive(text: &str) -> Result<f64> {
    let number: f64 = text.trim().parse()?;
    ensure!(number > 0.0, "it must be more than zero");
    Ok(number)
}

fn main() -> ExitCode {
    execute(Options::parse())
}

#[tokio::main(flavor = "current_thread")]
async fn execute(options: Options) -> ExitCode {
    let interrupt = async { tokio::signal::ctrl_c().await.expect("Ctrl-C can be caught") };
    match run(options, Device::best, interrupt, &mut output::Stdout).await {
        Ok(_) => ExitCode::SUCCESS,
        Err(error) => {
            complain!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// Solves the system in both ways, and returns the solutions.
async fn run(
    options: Options,
    device: impl FnOnce() -> async_ze::Result<Device>,
    interrupt: impl Future<Output = ()>,
    out: &mut impl Write,
) -> Result<Vec<Vec<f64>>> {
    let matrix = match &options.matrix {
        Some(path) => Matrix::read(path).with_context(|| path.display().to_string())?,
        None => Matrix::poisson(options.side.into()),
    };
    let b = matrix.times(&vec![1.0; matrix.rows()]);
    ensure!(
        norm(&b) > 0.0,
        "the matrix is singular: each row sums to zero"
    );
    let device = device()?;
    writeln!(out, "device: {}", device.info().name())?;
    writeln!(
        out,
        "matrix: {} rows, {} entries",
        matrix.rows(),
        matrix.values.len()
    )?;
    if device.info().supports(Feature::Double) {
        return solve::<f64>(&options, &device, &matrix, &b, interrupt, out).await;
    }
    let tolerance = options.tolerance.unwrap_or(f32::TOLERANCE);
    writeln!(
        out,
        "the device has no doubles: solving in single precision, to a residual of {tolerance:e}"
    )?;
    solve::<f32>(&options, &device, &matrix, &b, interrupt, out).await
}

async fn solve<T: Real>(
    options: &Options,
    device: &Device,
    matrix: &Matrix,
    b: &[f64],
    interrupt: impl Future<Output = ()>,
    out: &mut impl Write,
) -> Result<Vec<Vec<f64>>> {
    let mut solver = Solver::<T>::new(device, matrix).await?;
    let tolerance = options.tolerance.unwrap_or(T::TOLERANCE);
    let goal = tolerance * norm(b);
    let deadline = Duration::try_from_secs_f64(options.deadline).unwrap_or(Duration::MAX);
    let mut interrupt = std::pin::pin!(interrupt);
    let mut solutions = Vec::new();
    for (mode, name) in [
        (Mode::Replayed, "with replay"),
        (Mode::OneByOne, "without replay"),
    ] {
        solver.restart(b).await?;
        let began = Instant::now();
        let stopped = tokio::select! {
            result = solver.converge(mode, goal) => result.map(|()| None)?,
            () = tokio::time::sleep(deadline) => Some("the deadline passed"),
            () = &mut interrupt => Some("it was interrupted"),
        };
        let x = solver.solution().await?;
        let (iterations, seconds) = (solver.iterations(), began.elapsed().as_secs_f64());

        let errors: Vec<_> = matrix
            .times(&x)
            .iter()
            .zip(b)
            .map(|(ax, b)| b - ax)
            .collect();
        let residual = norm(&errors) / norm(b);
        let speed = iterations as f64 / seconds;
        writeln!(
            out,
            "{name:>14}: true residual {residual:.2e}, {iterations} iterations in {seconds:.3} s, {speed:.0} a second"
        )?;
        if let Some(reason) = stopped {
            bail!("the solve did not converge: {reason}");
        }
        // The device updates its residual step by step, so that one falls on where the true one can't.
        ensure!(
            residual <= 10.0 * tolerance,
            "rounding keeps this system from reaching the tolerance"
        );
        solutions.push(x);
    }
    Ok(solutions)
}

fn norm(vector: &[f64]) -> f64 {
    vector.iter().fold(0.0, |norm, value| value.hypot(norm))
}
