//! Dropping anything is safe. Under valgrind these also show what the driver itself touches.

use crate::common::*;
use crate::scenarios;
use crate::stand_in::on_intel;

#[test]
#[ignore = "needs Intel's driver: scripts/with-intel-driver"]
fn a_list_outlives_the_reset_of_its_events() {
    on_intel(scenarios::drop_a_queue_that_another_waits_for);
    on_intel(scenarios::drop_a_queue_whose_event_is_pinned);
}

#[test]
#[ignore = "needs Intel's driver: scripts/with-intel-driver"]
fn a_running_command_keeps_all_that_it_uses() {
    on_intel(|_, hold| scenarios::drop_all_that_a_running_command_uses(Bench::new(), hold));
}

#[test]
#[ignore = "needs Intel's driver: scripts/with-intel-driver"]
fn handles_are_dropped_in_every_order_on_any_thread_while_work_runs() {
    on_intel(|_, _| scenarios::drop_handles_in_every_order(&Bench::new));
}
