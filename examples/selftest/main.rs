//! Checks every device of this machine, and prints a report to paste into a bug report.
//!
//! ```text
//! cargo run --release --example selftest
//! ```
//!
//! Each device is checked by a process of its own, side by side, so that a driver which crashes or
//! hangs costs only the rest of its own report.

#[macro_use]
#[path = "../common/output.rs"]
mod output;

mod checks;
#[cfg(all(test, unix))]
#[path = "../common/child.rs"]
mod child;

use std::fmt::Write;
use std::io::{Read, Seek};
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use async_ze::{Device, ErrorKind};
use clap::Parser;
use wait_timeout::ChildExt;

use checks::{CHECKS, Rig};

/// After this long, a device's process is ended.
const PATIENCE: Duration = Duration::from_secs(50);

/// Checks every device of this machine, in under a minute.
#[derive(Parser)]
struct Options {
    /// Check only the device at this place in the report, in this process and without a time limit
    #[arg(long, value_name = "NUMBER")]
    device: Option<usize>,
}

fn main() -> ExitCode {
    let passed = match Options::parse().device {
        Some(number) => check_one(number),
        None => check_all(),
    };
    match passed {
        Ok(true) => return ExitCode::SUCCESS,
        Ok(false) => {}
        Err(error) => say!("FAILED: {error:#}"),
    }
    ExitCode::FAILURE
}

fn check_all() -> Result<bool> {
    let (version, os, arch) = (
        env!("CARGO_PKG_VERSION"),
        std::env::consts::OS,
        std::env::consts::ARCH,
    );
    say!("async-ze {version} self-test on {os} {arch}");
    for (name, value) in std::env::vars_os() {
        let name = name.to_string_lossy();
        if ["ASYNC_ZE_", "ZE_", "ZEL_", "CUDA_VISIBLE"]
            .iter()
            .any(|prefix| name.starts_with(prefix))
        {
            say!("{name}={value:?}");
        }
    }
    // The error says why each kind of device that is missing is missing.
    if let Err(error) = Device::select("level_zero") {
        say!("{error}");
    }

    let deadline = Instant::now() + PATIENCE;
    let start = |number: usize| -> Result<_> {
        let log = tempfile::tempfile()?;
        let mut command = Command::new(std::env::current_exe()?);
        command
            .args(["--device", &number.to_string()])
            .stdout(log.try_clone()?)
            .stderr(log.try_clone()?);
        Ok((command.spawn()?, log))
    };
    let children: Vec<_> = (0..Device::all()?.len())
        .map(start)
        .collect::<Result<_>>()?;

    let (devices, mut passed) = (children.len(), 0);
    for (mut child, mut log) in children {
        let status = child.wait_timeout(deadline.saturating_duration_since(Instant::now()))?;
        if status.is_none() {
            child.kill()?;
        }
        let mut report = Vec::new();
        log.rewind()?;
        log.read_to_end(&mut report)?;
        output::print(format_args!("\n{}", String::from_utf8_lossy(&report)));
        match status {
            Some(status) if status.success() => passed += 1,
            Some(status) if status.code() == Some(1) => {}
            Some(status) => say!("FAILED: the process ended with {status}"),
            None => say!("FAILED: no end after {PATIENCE:?}"),
        }
    }
    say!("\n{passed} of {devices} devices passed");
    Ok(passed == devices && devices > 0)
}

fn check_one(number: usize) -> Result<bool> {
    let all = Device::all()?;
    let device = all
        .get(number)
        .with_context(|| format!("there is no device {number}, only {} from 0 on", all.len()))?;
    output::print(format_args!("device {number}: {}", describe(device)));
    let failures = futures::executor::block_on(run_checks(device, &all, |text| {
        // What was being checked must be on record if the driver takes the process down.
        output::print(format_args!("{text}"));
    }))?;
    Ok(failures == 0)
}

fn describe(device: &Device) -> String {
    let (info, platform) = (device.info(), device.platform());
    let ((major, minor), compute, timer) = (platform.api_version(), info.compute(), info.timer());
    let mut text = format!(
        "{} ({:04x}:{:04x})\n",
        info.name(),
        info.vendor_id(),
        info.device_id()
    );
    let mut line = |name: &str, value: String| _ = writeln!(text, "  {name:11}{value}");
    line(
        "driver",
        format!(
            "{} {:#x}, API {major}.{minor}",
            platform.kind(),
            platform.driver_version()
        ),
    );
    line(
        "hardware",
        format!(
            "{:?}, {} units, {} MiB",
            info.kind(),
            compute.units(),
            info.memory().total() >> 20
        ),
    );
    line(
        "timer",
        format!(
            "{} Hz, {} and {} bits",
            timer.frequency(),
            timer.bits(),
            timer.kernel_bits()
        ),
    );
    line("features", format!("{:?}", info.features()));
    text
}

/// Reports each check as it starts and as it ends, and returns how many failed.
async fn run_checks(
    device: &Device,
    all: &[Device],
    mut report: impl FnMut(&str),
) -> Result<usize> {
    let rig = Rig::new(device, all)
        .await
        .context("opening a queue and building the kernels")?;
    let mut failures = 0;
    for (name, needs, check) in CHECKS {
        report(&format!("  {name:.<44} "));
        if let Some(feature) = needs.filter(|&feature| !device.info().supports(feature)) {
            report(&format!("skipped: no {feature}\n"));
            continue;
        }
        let began = Instant::now();
        match check(&rig).await {
            Ok(()) => report(&format!("ok ({:.1?})\n", began.elapsed())),
            Err(error) => {
                failures += 1;
                report(&format!("FAILED: {error:#}\n"));
                if error
                    .downcast_ref()
                    .is_some_and(|error: &async_ze::Error| error.kind() == ErrorKind::DeviceLost)
                {
                    break;
                }
            }
        }
    }
    Ok(failures)
}

#[cfg(test)]
mod tests {
    use async_ze::raw::sys::ZE_RESULT_ERROR_UNKNOWN;
    use async_ze::testing::{Builder, Function, Personality, TestDriver};

    use super::*;

    fn report_on(builder: Builder, sabotage: impl FnOnce(&TestDriver)) -> (usize, String) {
        let driver = builder.devices(2).build().unwrap();
        let all = async_ze::testing::platform(&driver)
            .unwrap()
            .devices()
            .unwrap();
        sabotage(&driver);
        let mut report = String::new();
        let failures =
            futures::executor::block_on(run_checks(&all[0], &all, |text| report.push_str(text)));
        (failures.unwrap(), report)
    }

    #[test]
    fn it_passes_on_what_behaves_like_intels_gpus_and_skips_what_they_lack() {
        use Personality::{Arc, Battlemage, Max};
        for (personality, skipped) in [
            (Arc, vec!["double precision"]),
            (Max, vec!["images"]),
            (Battlemage, vec![]),
        ] {
            let (failures, report) =
                report_on(TestDriver::builder().personality(personality), |_| {});
            assert_eq!(failures, 0, "{report}");
            let found: Vec<_> = report
                .lines()
                .filter_map(|line| Some(line.split_once("skipped: no ")?.1))
                .collect();
            assert_eq!(found, skipped);
        }
    }

    #[cfg(unix)]
    #[test]
    fn a_closed_pipe_does_not_stop_the_checks() {
        child::with_closed_pipes(|| assert!(check_one(0).unwrap()));
    }

    #[test]
    fn no_check_passes_on_a_driver_that_does_no_work() {
        let (failures, report) = report_on(TestDriver::builder().dry_run(), |_| {});
        assert_eq!(failures, CHECKS.len(), "{report}");
    }

    #[test]
    fn a_failed_call_is_reported_by_name() {
        let sabotage = |driver: &TestDriver| {
            driver.fail_every(Function::zeImageCreate, ZE_RESULT_ERROR_UNKNOWN)
        };
        let (failures, report) = report_on(TestDriver::builder(), sabotage);
        assert!(
            failures == 1 && report.contains("zeImageCreate"),
            "{report}"
        );
    }
}
