//! Runs one recording on one device, then remaps it onto all that the machine has.
//!
//! ```text
//! cargo run --release --example multi_device
//! ```
//!
//! The recording names no device but its first. Its branches share no bytes, so `remap` is free to
//! spread them, and the runtime moves whatever a step needs to where that step runs.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use async_ze::{Buffer, CommandBuffer, Device, Queue};

use kernels::{collatz, highest};

#[macro_use]
#[path = "common/output.rs"]
mod output;

#[cfg(all(test, unix))]
#[path = "common/child.rs"]
mod child;
mod kernels {
    include!("../kernels/multi_device.rs");
}

const BRANCHES: usize = 16;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let (first, all) = (Device::best()?, Device::all()?);
    let (start, steps) = longest_collatz(&first, &all, 1 << 15).await?;
    say!("the results are equal: {start} takes the most steps, {steps}");
    Ok(())
}

/// Counts the Collatz steps of `BRANCHES * share` numbers, twice. Returns the one that takes most.
async fn longest_collatz(first: &Device, all: &[Device], share: usize) -> Result<(usize, u32)> {
    let module = first.module(kernels::SPIRV).await?;
    // SAFETY: collatz writes steps[i], and the check gives it exactly one work-item for each.
    let collatz = unsafe { collatz::bind(&module)? }.only_if(|launch| {
        launch.grid().start()[0] == 0 && launch.end() == launch.len(collatz::index::steps)
    });
    // SAFETY: highest reads values[i] and updates record[0], which the check keeps inside both.
    let highest = unsafe { highest::bind(&module)? }.only_if(|launch| {
        launch.end() <= launch.len(highest::index::values) && launch.len(highest::index::record) > 0
    });

    let steps = first.alloc::<u32>(BRANCHES * share).await?;
    let records = first.alloc::<u32>(BRANCHES).await?;
    let mut recorder = first.record();
    for branch in 0..BRANCHES {
        let part = steps.slice(branch * share..(branch + 1) * share)?;
        recorder.launch(&collatz, share, ((branch * share) as u32, &part));
        recorder.launch(&highest, share, (&part, &records.slice(branch..=branch)?));
    }
    let on_one = recorder.await?;
    let on_all = on_one.remap(&all.iter().collect::<Vec<_>>()).await?;

    let results = [&steps, &records];
    let (expected, took) = run(&first.queue()?, &on_one, results).await?;
    say!("{took:>9.2?} on {}", first.info().name());
    let (found, took) = run(&all[0].queue()?, &on_all, results).await?;
    let names: Vec<_> = all.iter().map(|device| device.info().name()).collect();
    say!("{took:>9.2?} on all: {}", names.join(", "));

    ensure!(found == expected, "the results differ");
    let [steps, records] = found;
    let most = records.into_iter().max().unwrap_or(0);
    Ok((
        steps.iter().position(|&count| count == most).unwrap_or(0),
        most,
    ))
}

/// Clears the results, replays, and returns them with the time that a warm replay takes.
async fn run(
    queue: &Queue,
    work: &CommandBuffer,
    results: [&Buffer<u32>; 2],
) -> Result<([Vec<u32>; 2], Duration)> {
    for buffer in results {
        queue.fill(buffer, 0).detach();
    }
    queue.replay(work).await?;
    let began = Instant::now();
    queue.replay(work).await?;
    let took = began.elapsed();
    let [steps, records] = results.map(|buffer| queue.read(buffer));
    Ok(([steps.await?, records.await?], took))
}

#[tokio::test]
async fn three_devices_with_separate_memory_find_the_known_record() -> Result<()> {
    let driver = async_ze::testing::TestDriver::builder()
        .devices(3)
        .build()?;
    let all = async_ze::testing::platform(&driver)?.devices()?;
    assert_eq!(longest_collatz(&all[1], &all, 625).await?, (6171, 261));
    Ok(())
}

#[cfg(unix)]
#[test]
fn a_closed_pipe_does_not_stop_it() {
    child::with_closed_pipes(|| main().unwrap());
}
