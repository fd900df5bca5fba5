//! The reactor's parking and sleeping.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use loom::sync::atomic::AtomicU64;
use loom::thread::spawn;

use super::{Queue, Task};
use crate::sched::{InFlight, Reactor, Source};
use crate::sync::Nanos;

/// Runs the reactor beside `work`, and then shuts it down.
fn with_reactor(reactor: &Arc<Reactor>, work: impl FnOnce()) {
    let (turned, mut busy) = (reactor.clone(), Vec::new());
    let thread = spawn(move || while turned.turn(&mut busy) {});
    work();
    reactor.stop();
    thread.join().unwrap();
}

model! {
    /// Shutdown. Fails if a turn doesn't look for the stop before it sleeps.
    fn a_reactor_that_is_stopped_ends_wherever_it_is(preemptions = 3) {
        with_reactor(&Arc::new(Reactor::new()), || ());
    }
}

/// Enqueues a command that nobody polls, and sleeps until the reactor has retired it.
fn run_unpolled(queue: &Queue) {
    let (task, mut in_flight) = (Task::new(), InFlight::default());
    let waker = std::task::Waker::from(task.clone());
    in_flight.on_retire(move |_| waker.wake());
    queue.submit(queue.ticket(), in_flight, |signal| signal.set());
    task.sleep();
}

model! {
    /// Fails if `watch` doesn't wake the reactor.
    fn an_enqueue_wakes_a_reactor_that_is_about_to_park(preemptions = 3) {
        let queue = Queue::new();
        with_reactor(&queue.reactor, || run_unpolled(&queue));
    }
}

model! {
    /// Fails if `rest` doesn't look at `submitted` again.
    fn an_enqueue_is_not_missed_by_a_reactor_that_is_letting_its_queue_go(preemptions = 3) {
        let queue = Queue::new();
        queue.run();
        assert!(queue.timeline.tend(0).is_some());
        crate::shim::skip(crate::sched::LONGEST_SLEEP);
        with_reactor(&queue.reactor, || run_unpolled(&queue));
    }
}

model! {
    /// Fails if the reactor doesn't retire.
    fn a_sleeping_task_is_woken_by_the_reactor(preemptions = 2) {
        let (queue, task) = (Queue::new(), Task::new());
        let (point, signal) = queue.enqueue();
        let mut wait = point.passed();
        assert!(!task.poll(&mut wait));
        signal.set();
        with_reactor(&queue.reactor, || {
            task.sleep();
            assert!(task.poll(&mut wait));
        });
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
    fn the_reactor_never_sleeps_past_a_need(preemptions = 3) {
        let (reactor, alarm) = (Arc::new(Reactor::new()), Arc::new(Alarm { is_new: true.into(), due: AtomicU64::new(1 << 60), task: Task::new() }));
        reactor.watch(alarm.clone());
        with_reactor(&reactor, || {
            alarm.due.store(0, Relaxed);
            reactor.wake_by(0);
            alarm.task.sleep();
        });
    }
}
