//! Admitting, appending, deferring and feeding (rules 1 and 3 to 5).
//!
//! The fake driver asserts that two writers of a buffer are ordered on the device, and loom that
//! their appends are ordered on the host.

use crate::device::DeviceInner;
use crate::harness::{Queue, Task, TestCommand, buffers, model, run_tasks, slow_device, spawn};
use crate::queue::Bounds;

model! {
    /// Rule 1. Fails if the lock is released between finding dependencies and entering the hazards,
    /// or if the hazards' homes are not locked in the order of their addresses.
    fn two_queues_that_share_two_buffers_agree_on_one_order() {
        let device = DeviceInner::new();
        let (ours, theirs, [a, b]) = (Queue::on(&device), Queue::on(&device), buffers(&device));
        let (queue, command) = (theirs.clone(), TestCommand::updating([&b, &a]));
        let other = spawn(move || queue.enqueue(command));
        let our_point = ours.enqueue(TestCommand::updating([&a, &b]));
        run_tasks();
        let points = [our_point, other.join().unwrap()];
        assert!(points.iter().all(|point| point.is_submitted() && point.result().is_ok()));
        let [last_of_a, last_of_b] = [a, b].map(|buffer| buffer.hazards.take().users(0..4));
        assert!(last_of_a == last_of_b);
    }
}

model! {
    /// Rule 3. Fails if a position is published before its event is occupied, or if a command is
    /// appended at once although its dependency is not submitted.
    fn a_command_waits_on_the_device_for_one_that_another_queue_is_appending() {
        let device = slow_device();
        let (ours, theirs, [buffer]) = (Queue::on(&device), Queue::on(&device), buffers(&device));
        let (queue, command) = (theirs.clone(), TestCommand::updating([&buffer]));
        let other = spawn(move || queue.enqueue(command));
        let our_point = ours.enqueue(TestCommand::updating([&buffer]));
        run_tasks();
        let points = [our_point, other.join().unwrap()];
        assert!(points.iter().all(|point| point.is_submitted() && point.result().is_ok()));
    }
}

model! {
    /// Rules 4 and 5. Fails without the fence in `Backlog::push`, or if an enqueue that has appended
    /// does not resume the backlog.
    fn a_command_that_is_deferred_behind_an_append_gets_a_feeder() {
        let queue = Queue::new();
        let shared = queue.clone();
        let other = spawn(move || shared.run());
        queue.run();
        run_tasks();
        other.join().unwrap();
        assert_eq!(queue.timeline.submitted(), 2);
    }
}

model! {
    /// Rule 5. Fails if the backlog keeps its commands in the order of their arrival and not of
    /// their tickets, or if a feeder ends without saying so.
    fn commands_that_are_deferred_in_any_order_are_all_fed() {
        let queue = Queue::new();
        let shared = queue.clone();
        let other = spawn(move || shared.enqueue(TestCommand::default().deferred()));
        queue.enqueue(TestCommand::default().deferred());
        run_tasks();
        other.join().unwrap();
        assert_eq!(queue.timeline.submitted(), 2);
    }
}

model! {
    /// Back-pressure. Fails if a waiter does not look at the load again after it has registered.
    fn a_wait_for_a_full_backlog_ends_when_the_feeder_has_emptied_it() {
        let bounds = Bounds { commands: 1, ..Bounds::default() };
        let queue = Queue::open(&DeviceInner::new(), bounds).unwrap();
        let (shared, point) = (queue.clone(), queue.enqueue(TestCommand::default().deferred()));
        let waiter = spawn(move || {
            Task::block_on(std::pin::pin!(shared.inner.submitter.ready()));
            assert!(point.is_submitted());
        });
        run_tasks();
        waiter.join().unwrap();
    }
}
