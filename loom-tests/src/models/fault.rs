//! Failures after submission (rule 8).

use std::sync::Arc;

use crate::device::DeviceInner;
use crate::epoch::Epoch;
use crate::error::ErrorKind;
use crate::harness::{Fault, Queue, TestCommand, buffers, model, run_tasks, spawn};
use crate::memory::Allocation;
use crate::sched::SyncPoint;

/// Two queues of one device and a buffer, with a command on the first queue that has faulted while
/// it updated the buffer. Nobody has retired that command yet.
fn after_a_fault() -> (Queue, Queue, Arc<Allocation>, SyncPoint) {
    let device = DeviceInner::new();
    let (ours, theirs, [buffer]) = (Queue::on(&device), Queue::on(&device), buffers(&device));
    let faulted = ours.enqueue(TestCommand::updating([&buffer]).with(Fault::InKernel));
    (ours, theirs, buffer, faulted)
}

/// Runs `work` while another thread retires `queue`.
fn beside_a_retire<T>(queue: &Queue, work: impl FnOnce() -> T) -> T {
    let timeline = queue.timeline.clone();
    let retirer = spawn(move || timeline.retire());
    let result = work();
    retirer.join().unwrap();
    run_tasks();
    result
}

/// The kind of the error of a command, once it has been retired.
fn kind_at_end(point: &SyncPoint) -> Option<ErrorKind> {
    point.timeline().unwrap().catch_up();
    assert!(point.has_passed());
    point.result().err().map(|error| error.kind())
}

fn mark_on(buffer: &Allocation) -> Option<ErrorKind> {
    let epoch = Epoch::now();
    (buffer.poison_on(&(0..4), epoch).standing(epoch)).map(|error| error.kind())
}

model! {
    /// Fails if a follower of a provisional use is not provisional itself, or if a use stops counting
    /// before its poison is there.
    fn a_reader_fails_whether_it_is_enqueued_before_or_after_the_fault_is_seen() {
        let (ours, theirs, buffer, _) = after_a_fault();
        let reader = beside_a_retire(&ours, || theirs.enqueue(TestCommand::updating([&buffer]).read_only()));
        assert_eq!(kind_at_end(&reader), Some(ErrorKind::Fault));
    }
}

model! {
    /// Fails if a command is decided before its dependency on another queue.
    fn a_reader_that_is_retired_first_does_not_pass_before_the_fault_is_known() {
        let (ours, theirs, buffer, _) = after_a_fault();
        let reader = theirs.enqueue(TestCommand::updating([&buffer]).read_only());
        beside_a_retire(&ours, || {
            theirs.timeline.retire();
            assert!(!reader.is_spent());
        });
        assert_eq!(kind_at_end(&reader), Some(ErrorKind::Fault));
    }
}

model! {
    /// Fails if an event counts as decided once it is submitted, or if an enqueue looks for the
    /// event's failure before it asks whether that is final.
    fn a_command_after_the_event_of_a_fault_fails() {
        let (ours, _, _, faulted) = after_a_fault();
        let follower = beside_a_retire(&ours, || ours.enqueue_after(&[faulted], TestCommand::default()));
        assert_eq!(kind_at_end(&follower), Some(ErrorKind::Fault));
    }
}

model! {
    /// Fails if a writer leaves the poison when it is decided.
    fn a_bystander_that_overwrites_the_bytes_succeeds_and_clears_them() {
        let (ours, theirs, buffer, _) = after_a_fault();
        let writer = beside_a_retire(&ours, || theirs.enqueue(TestCommand::updating([&buffer]).write_only()));
        assert_eq!((kind_at_end(&writer), mark_on(&buffer)), (None, None));
    }
}

model! {
    /// Fails if a command reads the poison at its turn while an earlier writer is undecided.
    fn a_reader_does_not_find_poison_that_an_undecided_writer_has_overwritten() {
        let (ours, theirs, buffer, _) = after_a_fault();
        theirs.enqueue(TestCommand::updating([&buffer]).write_only());
        let reader = beside_a_retire(&ours, || theirs.enqueue(TestCommand::updating([&buffer]).read_only()));
        assert_eq!(kind_at_end(&reader), None);
    }
}

model! {
    /// Fails if a command that fails at its turn leaves its poison before the earlier ones are decided.
    fn an_undecided_writer_does_not_remove_the_poison_of_a_later_failure() {
        let (ours, theirs, buffer, _) = after_a_fault();
        ours.enqueue(TestCommand::updating([&buffer]).write_only());
        theirs.enqueue(TestCommand::updating([&buffer]).write_only().with(Fault::FailsToPrepare));
        beside_a_retire(&ours, run_tasks);
        assert_eq!(mark_on(&buffer), Some(ErrorKind::Unsupported));
    }
}

model! {
    /// Fails if lifted poison is forgotten while a command from before the lifting is undecided.
    fn a_reader_from_before_a_dismissal_fails_however_late_it_is_retired() {
        let (ours, theirs, buffer, faulted) = after_a_fault();
        let reader = theirs.enqueue(TestCommand::updating([&buffer]).read_only());
        ours.timeline.catch_up();
        beside_a_retire(&theirs, || {
            faulted.result().unwrap_err().dismiss();
            buffer.tidy();
        });
        assert_eq!((kind_at_end(&reader), mark_on(&buffer)), (Some(ErrorKind::Fault), None));
    }
}

model! {
    /// Fails if adding a failure to an outcome takes the link that it has found for its own.
    fn a_fault_and_a_failure_at_the_turn_are_both_kept() {
        let (ours, _, _, faulted) = after_a_fault();
        let refused = ours.enqueue(TestCommand::default().with(Fault::FailsToPrepare));
        beside_a_retire(&ours, run_tasks);
        let kinds = [faulted, refused].map(|point| kind_at_end(&point));
        assert_eq!(kinds, [Some(ErrorKind::Fault), Some(ErrorKind::Unsupported)]);
    }
}
