//! The reactor's parking and sleeping.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crate::fakes::sync::skip;
use crate::harness::{Queue, Task, TestCommand, model, slow_device, spawn};
use crate::rt::{blocker, reactor};
use crate::sched::{LONGEST_SLEEP, Source};
use crate::sync::{AtomicU64, Nanos, now};

/// Runs the reactor beside `work`, and then shuts it down.
fn with_reactor(work: impl FnOnce()) {
    let reactor = reactor().unwrap();
    let (turned, mut busy) = (reactor.clone(), Vec::new());
    let thread = spawn(move || while turned.turn(&mut busy) {});
    work();
    reactor.stop();
    thread.join().unwrap();
}

model! {
    /// Shutdown. Fails if a turn doesn't look for the stop before it sleeps.
    fn a_reactor_that_is_stopped_ends_wherever_it_is() {
        with_reactor(|| ());
    }
}

/// Enqueues a command that nobody polls, and sleeps until the reactor has retired it.
fn run_unpolled(queue: &Queue) {
    let task = Task::new();
    let waker = std::task::Waker::from(task.clone());
    queue.enqueue(TestCommand::default().on_retire(move || waker.wake_by_ref()));
    task.sleep();
}

model! {
    /// Fails if `watch` doesn't wake the reactor.
    fn an_enqueue_wakes_a_reactor_that_is_about_to_park() {
        let queue = Queue::new();
        with_reactor(|| run_unpolled(&queue));
    }
}

model! {
    /// Fails if `rest` doesn't look at `submitted` again.
    fn an_enqueue_is_not_missed_by_a_reactor_that_is_letting_its_queue_go() {
        let queue = Queue::new();
        queue.run();
        assert!(queue.timeline.tend(0).is_some());
        skip(LONGEST_SLEEP);
        with_reactor(|| run_unpolled(&queue));
    }
}

model! {
    /// Fails if the reactor doesn't retire.
    fn a_sleeping_task_is_woken_by_the_reactor() {
        let (queue, task) = (Queue::on(&slow_device()), Task::new());
        let mut wait = queue.run().passed();
        assert!(!task.poll(&mut wait));
        queue.device.ze.end_next();
        with_reactor(|| {
            task.sleep();
            assert!(task.poll(&mut wait));
        });
    }
}

model! {
    /// Fails if the reactor leaves nothing to the blocker, or the blocker doesn't have it look.
    fn the_blocker_has_the_reactor_look_when_the_work_ends() {
        let (queue, task) = (Queue::on(&slow_device()), Task::new());
        let mut wait = queue.run().passed();
        assert!(!task.poll(&mut wait));
        skip(LONGEST_SLEEP);
        let time = now();
        assert_eq!(queue.timeline.tend(time), Some(time + LONGEST_SLEEP));
        let thread = spawn(|| blocker().unwrap().turn(|| ()));
        queue.device.ze.end_next();
        thread.join().unwrap();
        queue.timeline.tend(time);
        assert_eq!(queue.timeline.passed(), 1);
    }
}

/// Wants to be tended at a time that others can bring forward.
struct Alarm {
    /// It first asks for another turn at once, so that the reactor has an early time on record.
    is_new: std::sync::atomic::AtomicBool,
    due: AtomicU64,
    task: Arc<Task>,
}

impl Source for Alarm {
    fn tend(&self, now: Nanos) -> Option<Nanos> {
        if self.is_new.swap(false, Relaxed) {
            return Some(0);
        }
        let due = self.due.load(Relaxed);
        if due <= now {
            std::task::Wake::wake_by_ref(&self.task);
        }
        (due > now).then_some(due)
    }
}

model! {
    /// Fails without the fence in `wake_by`, or that in `turn`.
    fn the_reactor_never_sleeps_past_a_need() {
        let (reactor, alarm) = (reactor().unwrap(), Arc::new(Alarm { is_new: true.into(), due: AtomicU64::new(1 << 60), task: Task::new() }));
        reactor.watch(alarm.clone());
        with_reactor(|| {
            alarm.due.store(0, Relaxed);
            reactor.wake_by(0);
            alarm.task.sleep();
        });
    }
}
