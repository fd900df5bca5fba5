//! The faults of Intel's driver that the runtime keeps clear of.

use crate::child::in_child;
use crate::common::*;
use crate::scenarios;
use crate::stand_in::{StandIn, on_intel};

#[test]
#[ignore = "needs Intel's driver: scripts/with-intel-driver"]
fn a_launch_after_a_small_transfer_resolves_only_once_it_has_run() {
    on_intel(scenarios::launch_after_a_small_transfer);
}

#[test]
#[ignore = "needs Intel's driver: scripts/with-intel-driver"]
fn a_launch_after_anothers_fill_resolves_only_once_it_has_run() {
    on_intel(scenarios::launch_after_anothers_fill_on_the_same_list);
}

#[test]
#[ignore = "needs Intel's driver: scripts/with-intel-driver"]
fn a_poll_of_a_timed_launch_does_not_block() {
    on_intel(scenarios::poll_a_timed_launch);
}

#[test]
#[ignore = "needs Intel's driver: scripts/with-intel-driver"]
fn an_adopted_event_with_timestamps_does_not_block_the_reactor() {
    on_intel(scenarios::adopt_the_event_of_a_timed_launch);
}

#[test]
#[ignore = "needs Intel's driver: scripts/with-intel-driver"]
fn a_full_ring_blocks_no_enqueue() {
    on_intel(scenarios::enqueue_many_copies_while_the_device_stands_still);
}

#[test]
#[ignore = "needs Intel's driver: scripts/with-intel-driver"]
fn a_kernel_with_calls_is_recorded_and_changed() {
    on_intel(|bench, _| scenarios::record_a_kernel_that_makes_calls(bench));
}

#[test]
#[ignore = "needs Intel's driver: scripts/with-intel-driver"]
fn a_queue_takes_any_number_of_fills_with_a_pattern() {
    on_intel(|bench, _| drop(scenarios::fill_with_many_patterns(bench)));
}

#[test]
#[ignore = "needs Intel's driver: scripts/with-intel-driver"]
fn free_memory_follows_allocations() {
    // Other tests' memory is released in the background.
    in_child(&[], || {
        const SIZE: u64 = 256 << 20;
        let (_gpu, device) = (StandIn::take(), device());
        let free = || device.free_memory().unwrap().unwrap();
        let before = free();
        assert!((SIZE..=device.info().memory().total()).contains(&before));
        let _buffer = wait(device.alloc::<u8>(SIZE as usize)).unwrap();
        // An integrated GPU reports the system's memory, which other processes change too.
        let is_integrated = device.info().is_integrated();
        assert!(is_integrated || (SIZE..2 * SIZE).contains(&(before - free())));
    });
}

#[test]
#[ignore = "needs Intel's driver: scripts/with-intel-driver"]
fn a_hang_fails_its_waiters_and_every_later_opening() {
    in_child(&[], || {
        let (gpu, bench) = (StandIn::take(), Bench::new());
        let launch = || bench.queue.launch(&bench.nothing, 1, ()).wait();
        launch().unwrap();
        gpu.hang();
        assert_error(launch(), ErrorKind::DeviceLost, &["lost"]);
        let words = ["opening", "until the process restarts"];
        assert_error(Device::best(), ErrorKind::DeviceLost, &words);
    });
}
