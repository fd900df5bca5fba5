//! No command resolves before its effect, after any other.

use async_ze::Engine;

use crate::common::*;
use crate::pairs;
use crate::stand_in::on_intel;

#[test]
#[ignore = "needs Intel's driver: scripts/with-intel-driver"]
fn in_device_memory() {
    on_intel(|bench, hold| pairs::check(bench, &bench.queue, Memory::Device, hold));
}

#[test]
#[ignore = "needs Intel's driver: scripts/with-intel-driver"]
fn in_host_memory() {
    on_intel(|bench, hold| pairs::check(bench, &bench.queue, Memory::Host, hold));
}

#[test]
#[ignore = "needs Intel's driver: scripts/with-intel-driver"]
fn in_shared_memory() {
    on_intel(|bench, hold| pairs::check(bench, &bench.queue, Memory::Shared, hold));
}

#[test]
#[ignore = "needs Intel's driver: scripts/with-intel-driver"]
fn on_a_profiling_queue() {
    on_intel(|bench, hold| {
        let queue = bench.device.queue_with(QueueOptions::new().profiling(true));
        pairs::check(bench, &queue.unwrap(), Memory::Device, hold);
    });
}

#[test]
#[ignore = "needs Intel's driver: scripts/with-intel-driver"]
fn on_a_copy_engine() {
    on_intel(|bench, hold| {
        let queue = bench
            .device
            .queue_with(QueueOptions::new().engine(Engine::Copy))
            .unwrap();
        for memory in [Memory::Device, Memory::Host, Memory::Shared] {
            pairs::check_on(bench, (&queue, Engine::Copy), memory, hold);
        }
    });
}
