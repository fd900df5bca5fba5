//! Failures: who inherits one (rule 2), how its positions pass (rule 6), and dismissing it.

use crate::device::DeviceInner;
use crate::epoch::Epoch;
use crate::error::ErrorKind;
use crate::harness::{Fault, Queue, TestCommand, buffers, model, run_tasks, slow_device, spawn};

model! {
    /// Rule 2. Fails if an enqueue reads the damage before it knows that the writer is submitted.
    fn a_reader_inherits_the_failure_of_a_writer_that_fails_meanwhile() {
        let device = DeviceInner::new();
        let (ours, theirs, [buffer]) = (Queue::on(&device), Queue::on(&device), buffers(&device));
        ours.enqueue(TestCommand::updating([&buffer]).with(Fault::FailsToPrepare));
        let (queue, command) = (theirs.clone(), TestCommand::updating([&buffer]).read_only());
        let reader = spawn(move || queue.enqueue(command));
        run_tasks();
        assert_eq!(reader.join().unwrap().result().unwrap_err().kind(), ErrorKind::Unsupported);
    }
}

model! {
    /// Rule 2. Fails if an enqueue looks for an event's failure before it knows that the event's
    /// command is submitted.
    fn a_command_inherits_the_failure_of_an_event_that_fails_meanwhile() {
        let device = DeviceInner::new();
        let (ours, theirs) = (Queue::on(&device), Queue::on(&device));
        let (queue, event) = (theirs.clone(), ours.enqueue(TestCommand::default().with(Fault::FailsToPrepare)));
        let follower = spawn(move || queue.enqueue_after(&[event], TestCommand::default()));
        run_tasks();
        assert_eq!(follower.join().unwrap().result().unwrap_err().kind(), ErrorKind::Unsupported);
    }
}

model! {
    /// Rule 6, on which the release of a dropped allocation relies. Fails if a position is skipped
    /// before its dependencies have passed.
    fn a_writer_that_fails_still_stands_for_the_writer_before_it() {
        let device = slow_device();
        let (ours, theirs, [buffer]) = (Queue::on(&device), Queue::on(&device), buffers(&device));
        theirs.enqueue(TestCommand::updating([&buffer]));
        ours.enqueue(TestCommand::updating([&buffer]).with(Fault::FailsToPrepare));
        let dropper = spawn(move || {
            let users = buffer.with_hazards(|hazards| hazards.users(0..4));
            assert!(!(users.iter().all(|user| user.has_passed()) && buffer.memory.is_in_use()));
        });
        run_tasks();
        dropper.join().unwrap();
    }
}

model! {
    /// Rule 6. Fails if `skip` does not hold the retiring role.
    fn a_skipped_position_is_not_retired_as_if_it_had_an_event() {
        let queue = Queue::new();
        queue.enqueue(TestCommand::default().with(Fault::FailsToPrepare));
        let (timeline, last) = (queue.timeline.clone(), queue.run());
        let retirer = spawn(move || timeline.retire());
        run_tasks();
        retirer.join().unwrap();
        assert!(last.is_complete() && last.result().is_ok());
    }
}

/// Races `command`, which panics with its ticket drawn, with another enqueue on its queue.
fn panic_beside_an_enqueue(command: TestCommand) {
    let queue = Queue::new();
    let shared = queue.clone();
    let other = spawn(move || shared.run());
    let panicked = queue.enqueue(command);
    run_tasks();
    let other = other.join().unwrap();
    assert!(
        panicked.is_submitted() && other.is_submitted(),
        "a ticket is lost"
    );
    assert_eq!(panicked.result().unwrap_err().kind(), ErrorKind::DeviceLost);
}

model! {
    /// Rule 6. Fails if an enqueue that has panicked drops its ticket.
    fn an_enqueue_that_panics_passes_its_turn_on() {
        panic_beside_an_enqueue(TestCommand::default().with(Fault::PanicsInAppend));
    }
}

model! {
    /// Rule 6. Fails if a feeder that has panicked drops the command's ticket.
    fn a_feeder_that_panics_passes_the_turn_on() {
        panic_beside_an_enqueue(TestCommand::default().with(Fault::PanicsInFeeder));
    }
}

model! {
    /// Fails if a lifting begins its epoch before it is recorded, or if a command looks at the marks
    /// in the epoch of its turn and not of its enqueue.
    fn an_enqueue_that_races_with_a_lifting_sees_all_of_its_marks_or_none() {
        let queue = Queue::new();
        let [a, b] = buffers(&queue.device);
        let failed = queue.enqueue(TestCommand::updating([&a, &b]).with(Fault::FailsToPrepare));
        run_tasks();
        let (error, start) = (failed.result().unwrap_err(), Epoch::now());
        let dismisser = spawn(move || error.dismiss());
        let is_after = Epoch::now() > start;
        let reader = queue.enqueue(TestCommand::updating([&a, &b]).read_only());
        let is_before = Epoch::now() == start;
        run_tasks();
        dismisser.join().unwrap();
        match reader.result() {
            Ok(()) => assert!(!is_before, "a later lifting is heeded"),
            // The error names the first buffer that has a mark.
            Err(error) => assert!(!is_after && error.to_string().contains("buffer 1"), "{error}"),
        }
    }
}

model! {
    /// Fails if lifted poison is forgotten while an earlier command has yet to look at it.
    fn a_command_from_before_a_lifting_finds_marks_that_later_ones_tidy_away() {
        let device = DeviceInner::new();
        let (ours, theirs, [buffer]) = (Queue::on(&device), Queue::on(&device), buffers(&device));
        let failed = ours.enqueue(TestCommand::updating([&buffer]).with(Fault::FailsToPrepare));
        run_tasks();
        let earlier = ours.enqueue(TestCommand::updating([&buffer]).read_only());
        let (queue, command) = (theirs.clone(), TestCommand::updating([&buffer]).read_only());
        let later = spawn(move || {
            failed.result().unwrap_err().dismiss();
            queue.enqueue(command)
        });
        run_tasks();
        assert!(later.join().unwrap().result().is_ok() && earlier.result().is_err());
    }
}
