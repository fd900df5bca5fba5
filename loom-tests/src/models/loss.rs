//! The loss of a context, against each thing that may be under way in it.

use std::sync::Arc;

use loom::thread::{JoinHandle, spawn};

use super::{Queue, Task};
use crate::error::{Error, ErrorKind};
use crate::sched::{Health, Source, SyncPoint};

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
    fn waiters_for_running_and_unsubmitted_commands_fail(preemptions = 3) {
        let queue = Queue::new();
        let points = [queue.enqueue().0, SyncPoint::at(&queue.timeline, queue.ticket().next())];
        let loser = lose(queue.timeline.health());
        for point in points.into_iter().rev() {
            Task::block_on(point.complete());
            assert_eq!(point.result().unwrap_err().kind(), ErrorKind::DeviceLost);
        }
        loser.join().unwrap();
    }
}

model! {
    /// Fails if an lost timeline can still retire.
    fn a_command_that_is_submitted_and_retired_meanwhile_has_one_result_for_good(preemptions = 3) {
        let queue = Queue::new();
        let loser = lose(queue.timeline.health());
        let point = queue.run();
        Task::block_on(point.complete());
        let result = point.result();
        loser.join().unwrap();
        queue.timeline.retire();
        assert_eq!((point.result().is_ok(), point.has_passed()), (result.is_ok(), result.is_ok()));
    }
}

model! {
    /// Fails if `register` doesn't look for a cause.
    fn a_queue_that_is_opened_meanwhile_is_refused_or_abandoned(preemptions = 3) {
        let health = Arc::new(Health::new(|| Ok(())));
        let loser = lose(&health);
        let queue = Queue::within(health);
        loser.join().unwrap();
        assert!(queue.is_none_or(|queue| queue.timeline.is_lost()));
    }
}
