//! Closing a queue (rule 7).

use crate::harness::{Queue, TestCommand, block_on, buffers, model, run_tasks, slow_device, spawn};

model! {
    /// Fails if the queue is closed before its last command has passed.
    fn a_queue_that_is_dropped_beside_an_enqueue_runs_that_command_first() {
        let queue = Queue::on(&slow_device());
        let (shared, timeline) = (queue.clone(), queue.timeline.clone());
        let other = spawn(move || shared.enqueue(TestCommand::default().deferred()));
        let ours = queue.run();
        drop(queue);
        run_tasks();
        let points = [ours, other.join().unwrap()];
        assert!(points.iter().all(|point| point.is_spent()) && timeline.is_closed());
    }
}

model! {
    /// Fails if the list is destroyed before the other queue resets its event, or if the timeline
    /// keeps the events.
    fn a_closed_queue_keeps_its_list_while_another_queue_waits_for_its_event() {
        let device = slow_device();
        let (ours, theirs, [buffer]) = (Queue::on(&device), Queue::on(&device), buffers(&device));
        ours.enqueue(TestCommand::updating([&buffer]));
        let (queue, timeline) = (theirs.clone(), ours.timeline.clone());
        let follower = spawn(move || block_on(queue.enqueue(TestCommand::updating([&buffer])).passed()));
        drop(ours);
        run_tasks();
        follower.join().unwrap();
        assert!(timeline.is_closed());
    }
}
