//! The costs of recording, replaying and changing a command buffer.
//!
//! `cargo bench --bench replay` measures the device that `ASYNC_ZE_DEVICE` names, or the best one.

mod common;

use common::parts::Part;
use common::rig::Rig;
use common::table::{Table, Target};

fn memory_over_rounds(table: &mut Table) {
    let rig = Rig::best();
    let [before, after] = [1_000, 10_000].map(|rounds| {
        for _ in 0..rounds {
            let (buffer, _) = common::replay::record(rig, 10);
            rig.run(rig.queue.replay(&buffer));
        }
        rig.time(async_ze::raw::released(&rig.device.platform()));
        memory_stats::memory_stats().unwrap().physical_mem as f64 / 1024.0
    });
    let name = "Resident KiB after 10,000 rounds of record, replay and drop";
    table.add(
        (name, "before them", Target::RatioAtMost(1.05)),
        [after, before],
    );
}

fn main() -> anyhow::Result<std::process::ExitCode> {
    common::parts::main(&[
        common::replay::ON_DEVICE,
        common::replay::ON_HOST,
        common::composition::ON_HOST,
        Part::new("rounds", memory_over_rounds),
    ])
}
