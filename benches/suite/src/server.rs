//! The embedding server against PyTorch, through the server's own `tools/peer.py`.

use std::process::{Command, Stdio};

use serde::Deserialize;

use crate::common::table::{Table, Target};

/// Sentences a second.
#[derive(Deserialize)]
struct Rates {
    ours: f64,
    baseline: f64,
    on_gpu: bool,
}

/// `BENCH_SERVER` names a program that prints the [`Rates`].
pub fn run(table: &mut Table) {
    let rates = std::env::var_os("BENCH_SERVER").map(|program| {
        let output = Command::new(program)
            .stderr(Stdio::inherit())
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "the comparison with PyTorch has failed"
        );
        serde_json::from_slice::<Rates>(&output.stdout).unwrap()
    });
    let target =
        Target::RatioAtLeast(1.2).only_if(rates.as_ref().is_some_and(|rates| rates.on_gpu));
    let goal = ("The server's workers, sentences/s", "PyTorch", target);
    table.measure(rates, [goal], |rates| [[rates.ours, rates.baseline]]);
}
