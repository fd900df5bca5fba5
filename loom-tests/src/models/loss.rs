//! The loss of a context, against each thing that may be under way in it.

use std::sync::Arc;

use loom::thread::JoinHandle;

use crate::device::DeviceInner;
use crate::error::{Error, ErrorKind};
use crate::harness::{Queue, Task, TestCommand, model, slow_device, spawn};
use crate::queue::Bounds;
use crate::sched::{Health, Source};

fn lose(health: &Arc<Health>) -> JoinHandle<()> {
    let health = health.clone();
    spawn(move || {
        health.lose(&Error::new(ErrorKind::DeviceLost, "unplugged"));
        // This is the reactor's part.
        health.tend(0);
    })
}

model! {
    /// Fails if `Timeline::stop` wakes before it sets its flag.
    fn waiters_for_running_and_unsubmitted_commands_fail() {
        let queue = Queue::on(&slow_device());
        let points = [queue.run(), queue.enqueue(TestCommand::default().deferred())];
        let loser = lose(queue.timeline.health());
        for point in points.into_iter().rev() {
            Task::block_on(point.complete());
            assert_eq!(point.result().unwrap_err().kind(), ErrorKind::DeviceLost);
        }
        loser.join().unwrap();
    }
}

model! {
    /// Fails if a timeline is lost without the retiring role.
    fn a_command_that_is_submitted_and_retired_meanwhile_has_one_result_for_good() {
        let queue = Queue::new();
        let loser = lose(queue.timeline.health());
        let (point, timeline) = (queue.run(), queue.timeline.clone());
        let retirer = spawn(move || timeline.retire());
        Task::block_on(point.complete());
        let outcome = || (point.result().is_ok(), point.has_passed());
        let first = outcome();
        loser.join().unwrap();
        retirer.join().unwrap();
        queue.timeline.retire();
        assert_eq!(outcome(), first);
    }
}

model! {
    /// Fails if `register` doesn't look for a cause.
    fn a_queue_that_is_opened_meanwhile_is_refused_or_lost() {
        let device = DeviceInner::new();
        let loser = lose(&device.context.health);
        let queue = Queue::open(&device, Bounds::default()).ok();
        loser.join().unwrap();
        assert!(queue.is_none_or(|queue| queue.timeline.is_lost()));
    }
}
