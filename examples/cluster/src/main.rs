//! Heat spreading through a plate whose rows are shared among MPI ranks.
//!
//! ```text
//! mpirun -n 2 --bind-to none target/release/cluster [--rows N] [--columns N] [--steps N] [--out FILE]
//! ```

#[macro_use]
#[path = "../../common/output.rs"]
mod output;

mod ranks;
mod strip;

use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::{Parser, value_parser};
use mpi::Threading;

use ranks::Ranks;
use strip::Strip;

/// The first rank collects the whole plate, and MPI counts in 32 bits.
const MOST_CELLS: u64 = 1 << 30;

/// Spreads heat through a plate, with a strip of rows and a device for each MPI rank.
#[derive(Parser)]
struct Options {
    /// The plate's height in cells
    #[arg(long, default_value_t = 2048, value_parser = value_parser!(u32).range(1..))]
    rows: u32,
    /// Its width
    #[arg(long, default_value_t = 2048, value_parser = value_parser!(u32).range(1..))]
    columns: u32,
    /// How many steps of time to take
    #[arg(long, default_value_t = 500)]
    steps: u32,
    /// Where to write the temperatures, row by row, as this machine's 32-bit floats
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

fn main() {
    let options = Options::parse();
    // The runtime has threads of its own, but only this one calls MPI.
    let (universe, threading) =
        mpi::initialize_with_threading(Threading::Funneled).expect("MPI is initialised once");
    let ranks = Ranks::new(universe.world());
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        ensure!(
            threading >= Threading::Funneled,
            "this MPI allows no threads"
        );
        pollster::block_on(run(&options, &ranks))
    }));
    // A rank that only returned would finalise MPI, and wait there for ranks that wait for its rows.
    match outcome {
        Ok(Ok(())) => {}
        Ok(Err(error)) => ranks.abort(&format!("{error:#}")),
        Err(_) => ranks.abort("it panicked"),
    }
}

async fn run(options: &Options, ranks: &Ranks) -> Result<()> {
    if ranks.is_first() {
        options.check(ranks.count())?;
    }
    let [rows, columns, steps] = ranks.agree([options.rows, options.columns, options.steps]);
    let (device, share) = (ranks.device()?, ranks.share(rows as usize));
    say!("{ranks}: rows {share:?} on {}", device.info().name());

    let mut strip = Strip::new(&device, share, columns as usize).await?;
    let began = Instant::now();
    for _ in 0..steps {
        strip.step(ranks).await?;
    }
    let Some(plate) = ranks.collect(strip.temperatures().await?) else {
        return Ok(());
    };

    let mean = plate.iter().copied().map(f64::from).sum::<f64>() / plate.len() as f64;
    say!(
        "{steps} steps in {:.2?}, to a mean temperature of {mean:.9}",
        began.elapsed()
    );
    if let Some(out) = &options.out {
        std::fs::write(out, bytemuck::cast_slice(&plate))
            .with_context(|| format!("cannot write {}", out.display()))?;
    }
    Ok(())
}

impl Options {
    /// Refuses now what would otherwise fail after all the work.
    fn check(&self, ranks: usize) -> Result<()> {
        let Self { rows, columns, .. } = *self;
        ensure!(
            ranks <= rows as usize,
            "{ranks} ranks can't share {rows} rows: start fewer, or raise --rows"
        );
        ensure!(
            u64::from(rows) * u64::from(columns) <= MOST_CELLS,
            "{rows} x {columns} is more than {MOST_CELLS} cells"
        );
        if let Some(out) = &self.out {
            (File::options().create(true).append(true).open(out))
                .with_context(|| format!("cannot write {}", out.display()))?;
        }
        Ok(())
    }
}
