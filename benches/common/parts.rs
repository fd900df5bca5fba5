//! Runs each part of a benchmark in a process of its own, and prints one table for all.
//!
//! A driver reads its settings once, and a peer's threads stay for good, so parts that shared a
//! process would disturb each other.

use std::process::{Command, ExitCode, Stdio};

use anyhow::{Result, ensure};
use clap::Parser;

use super::table::Table;

pub struct Part {
    pub name: &'static str,
    /// Variables to set for it.
    pub environment: &'static [(&'static str, &'static str)],
    pub run: fn(&mut Table),
}

impl Part {
    pub const fn new(name: &'static str, run: fn(&mut Table)) -> Self {
        let environment = &[];
        Self {
            name,
            environment,
            run,
        }
    }

    /// A part whose driver builds and allocates, but finishes every command at once.
    pub const fn dry(name: &'static str, run: fn(&mut Table)) -> Self {
        let environment = &[("ASYNC_ZE_DRY_RUN", "1")];
        Self {
            name,
            environment,
            run,
        }
    }

    fn run_apart(&self) -> Result<Table> {
        let output = Command::new(std::env::current_exe()?)
            .args(["--in-process", "--json", self.name])
            .envs(self.environment.iter().copied())
            .stderr(Stdio::inherit())
            .output()?;
        ensure!(output.status.success(), "{}", output.status);
        Ok(serde_json::from_slice(&output.stdout)?)
    }
}

/// Prints each contender's figures to standard error, and then one table to standard output.
#[derive(Parser)]
struct Options {
    /// The parts to run, in place of all
    parts: Vec<String>,
    /// Print an array of {name, ours, baseline, ratio, target, met} in place of the table
    #[arg(long)]
    json: bool,
    /// Start no process for a part and set none of its variables, as under a profiler
    #[arg(long)]
    in_process: bool,
    /// Passed by `cargo bench`.
    #[arg(long, hide = true)]
    bench: bool,
}

pub fn main(all: &[Part]) -> Result<ExitCode> {
    let options = Options::parse();
    let find = |name: &String| {
        let known = || {
            all.iter()
                .map(|part| part.name)
                .collect::<Vec<_>>()
                .join(", ")
        };
        let lower = name.to_lowercase();
        // A name that no part has stands for those that start with it, as `checked` does.
        let found: Vec<_> = match all.iter().find(|part| part.name == lower) {
            Some(part) => vec![part],
            None => (all
                .iter()
                .filter(|part| part.name.starts_with(&format!("{lower}-"))))
            .collect(),
        };
        ensure!(
            !found.is_empty(),
            "there is no part {name:?}, only {}",
            known()
        );
        Ok(found)
    };
    let chosen: Vec<_> = match options.parts.as_slice() {
        [] => all.iter().collect(),
        names => names.iter().map(find).collect::<Result<Vec<_>>>()?.concat(),
    };

    let (mut table, mut status) = (Table::default(), ExitCode::SUCCESS);
    for part in chosen {
        if options.in_process {
            (part.run)(&mut table);
            continue;
        }
        eprintln!("== {}", part.name);
        match part.run_apart() {
            Ok(rows) => table.0.extend(rows.0),
            Err(error) => {
                eprintln!(
                    "error: part {} failed, so its rows are missing: {error:#}",
                    part.name
                );
                status = ExitCode::FAILURE;
            }
        }
    }
    match options.json {
        true => println!("{}", serde_json::to_string_pretty(&table)?),
        false => print!("\n{table}"),
    }
    Ok(status)
}
