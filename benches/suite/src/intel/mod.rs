//! The host's and the GPU's cost on Intel's own driver, over the stand-in for the GPU.
//!
//! Wall time would mostly measure the stand-in. So a part starts this program again under
//! `scripts/with-intel-driver`: once for processor time and the command stream, and once under
//! callgrind for instructions. Callgrind's profile of each row is left in `intel-profiles`, beside
//! the program.

mod callgrind;
mod measure;
mod raw;
mod sides;
mod stand_in;

use std::ffi::OsStr;
use std::process::{Command, Stdio};

use serde::de::DeserializeOwned;

use self::measure::{BySide, KERNEL_MILLISECONDS, Native, OURS, RAW, THEIRS, WORKS, Work};
use crate::common::table::Target::{AtMost, RatioAtMost};
use crate::common::table::{Table, Target};

const PEER: &str = "Unified Runtime v2";
/// The variable that tells a child what to measure.
const CHILD: &str = "BENCH_INTEL_CHILD";

/// Returns whether this process was started to measure on the driver, which it has then done.
pub fn run_if_child() -> bool {
    let figures = match std::env::var(CHILD).as_deref() {
        Ok("instructions") => serde_json::to_string(&measure::instructions()),
        Ok(_) => serde_json::to_string(&measure::native()),
        Err(_) => return false,
    };
    println!("{}", figures.unwrap());
    true
}

pub fn run(table: &mut Table, gpu: &str) {
    let script = std::env::var_os("BENCH_WITH_INTEL_DRIVER");
    // This comes first, because it fills the driver's cache of modules, which is slow under callgrind.
    let native: Option<Native> =
        (script.as_ref()).map(|script| output(on_driver(script, gpu).env(CHILD, "native")));
    let instructions = script.and_then(|script| count_instructions(&script, gpu));

    for (index, work) in WORKS.into_iter().enumerate() {
        let mut add = |unit: &str, against: &str, target: Target, pair| {
            let title = format!("{gpu}: {}, {unit}", work.name());
            table.add((&title, against, target), pair);
        };
        let (no_more, is_hop) = (RatioAtMost(1.0), work == Work::Hop);
        let counts = known(instructions.as_ref().map(|all| all[index]));
        let floor = counts[RAW..].iter().copied().fold(f64::NAN, f64::min);
        add("instructions", PEER, no_more, against_peer(counts));
        add(
            "instructions",
            "the cheapest raw calls",
            Target::None,
            [counts[OURS], floor],
        );
        add(
            "instructions above the raw calls",
            PEER,
            RatioAtMost(if is_hop { 1.0 } else { 0.6 }),
            against_peer(counts).map(|count| count - floor),
        );
        for (meter, unit) in measure::METERS.into_iter().enumerate() {
            let figures = known(native.as_ref().map(|all| all.works[index][meter]));
            let target = no_more.only_if(is_hop || unit != measure::TIME);
            add(unit, PEER, target, against_peer(figures));
        }
    }
    for (index, most) in [20.0, 1.0].into_iter().enumerate() {
        let milliseconds = KERNEL_MILLISECONDS[index];
        let title = format!("{gpu}: CPU use during a {milliseconds} ms kernel, % of a core");
        let figures = known(native.as_ref().map(|all| all.waiting[index]));
        table.add((&title, PEER, AtMost(most)), against_peer(figures));
        let goal = (&*title, "raw calls and a sleep", Target::None);
        table.add(goal, [figures[OURS], figures[RAW]]);
    }
}

fn known(figures: Option<BySide>) -> [f64; 5] {
    (figures.unwrap_or_default()).map(|figure| figure.unwrap_or(f64::NAN))
}

fn against_peer(figures: [f64; 5]) -> [f64; 2] {
    [figures[OURS], figures[THEIRS]]
}

fn count_instructions(script: &OsStr, gpu: &str) -> Option<Vec<BySide>> {
    if Command::new("valgrind").arg("--version").output().is_err() {
        eprintln!("absent: valgrind");
        return None;
    }
    let program = std::env::current_exe().unwrap();
    let folder = program.with_file_name("intel-profiles").join(gpu);
    std::fs::create_dir_all(&folder).unwrap();
    let mut command = on_driver(script, gpu);
    // Valgrind cannot run all that a kernel may be compiled to, and kernels are not counted anyway.
    command.args(["--skip-kernels", "--under", callgrind::COMMAND]);
    // The driver stops an engine's ring after 5 idle milliseconds, which are a moment under callgrind.
    command.env("NEOReadDebugKeys", "1");
    command.env("EnableDirectSubmissionController", "0");
    Some(output(
        command.current_dir(folder).env(CHILD, "instructions"),
    ))
}

fn on_driver(script: &OsStr, gpu: &str) -> Command {
    let mut command = Command::new(script);
    command.args(["--gpu", gpu]);
    // Linux serves the Arc A-series with its older driver.
    command.args((gpu == "dg2").then_some("--i915"));
    command.env("ASYNC_ZE_DEVICE", "level_zero");
    command
}

/// Has `command` run this program, and returns what that prints.
fn output<T: DeserializeOwned>(command: &mut Command) -> T {
    command.arg(std::env::current_exe().unwrap());
    let output = command.stderr(Stdio::inherit()).output().unwrap();
    assert!(output.status.success(), "{}", output.status);
    serde_json::from_slice(&output.stdout).unwrap()
}
