//! What the runtime adds to raw Level Zero calls on the same driver.

use super::contest::{contest, entry, medians, micros};
use super::level_zero::LevelZero;
use super::parts::Part;
use super::rig::{BATCH, Pace, Rig};
use super::table::{Table, Target};

pub const ON_DEVICE: Part = Part::new("overhead", on_device);
pub const ON_HOST: Part = Part::dry("host-cost", on_host);

const RAW: &str = "raw Level Zero";

fn on_device(table: &mut Table) {
    let rig = Rig::best();
    let raw = LevelZero::beside(&rig.device);

    let raw_enqueue = || {
        let all = micros(|| (0..BATCH).for_each(|event| raw.launch(event as u32, event)));
        raw.finish(BATCH);
        all / BATCH as f64
    };
    let title = "Enqueue with its future, µs";
    let pair = medians(
        title,
        0.4,
        [entry("ours", || rig.enqueue()), entry(RAW, raw_enqueue)],
    );
    table.add(
        (title, RAW, Target::RatioAtMost(1.3).only_if(rig.is_gpu())),
        pair,
    );

    let title = "Round trip of an empty kernel, µs";
    let raw_trip = || micros(|| raw.round_trip());
    let pair = medians(
        title,
        0.3,
        [entry("ours", || rig.round_trip()), entry(RAW, raw_trip)],
    );
    table.add((title, RAW, Target::None), pair);

    let pace = Pace::of(|rounds| raw.wait_for_spin(rounds));
    for (milliseconds, seconds, most_cpu) in
        [(1.0, 0.5, Target::None), (100.0, 1.8, Target::AtMost(5.0))]
    {
        let (spin, rounds) = (rig.spinner(), pace.rounds(1e3 * milliseconds));
        let title = format!("Lateness after a {milliseconds} ms kernel, µs");
        let [ours, theirs] = contest(
            &title,
            seconds,
            [
                entry("ours", || spin(rounds).lateness()),
                entry(RAW, || raw.wait_for_spin(rounds).lateness()),
            ],
        );
        table.add((&title, RAW, Target::None), [ours.median, theirs.median]);
        // On the CPU engine the kernel itself is part of what the process uses.
        let title = format!("CPU use during a {milliseconds} ms kernel, % of a core");
        table.add(
            (&title, RAW, most_cpu.only_if(rig.is_gpu())),
            [ours.cpu, theirs.cpu],
        );
    }
}

fn on_host(table: &mut Table) {
    let rig = Rig::select("cpu").unwrap();
    let raw = LevelZero::beside(&rig.device);
    let raw_batch = || {
        (0..BATCH).for_each(|event| raw.launch(event as u32, event));
        raw.finish(BATCH);
    };
    let batch = async || {
        (1..BATCH).for_each(|term| drop(rig.launch(term)));
        rig.launch(0).await.unwrap();
    };
    let title = "Warm launch on a driver that does no work, recycling included, ns";
    let pair = medians(
        title,
        0.5,
        [
            entry("ours", || 1e3 * rig.time(batch()) / BATCH as f64),
            entry(RAW, || 1e3 * micros(raw_batch) / BATCH as f64),
        ],
    );
    table.add((title, RAW, Target::None), pair);
}
