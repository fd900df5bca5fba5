//! The path from a poll to a wake-up.

use std::sync::Arc;

use loom::thread::spawn;

use super::{Queue, Task};
use crate::error::{Error, ErrorKind};
use crate::sched::mark::{Decider, Latch, Mark};

model! {
    /// Fails without the fence in `Progress::set`, or that in `register`.
    fn a_waiter_that_registers_as_its_command_completes_is_woken(preemptions = 3) {
        let queue = Queue::new();
        let (mark, signal) = queue.enqueue();
        let timeline = queue.timeline.clone();
        let retirer = spawn(move || {
            signal.set();
            while timeline.passed() < 1 {
                timeline.retire();
                loom::thread::yield_now();
            }
        });
        Task::block_on(mark.awaited(None));
        retirer.join().unwrap();
    }
}

model! {
    /// Fails if a poll doesn't cancel the registration before it.
    fn the_newest_waker_is_woken_and_the_old_one_let_go(preemptions = 3) {
        let (latch, old, new) = (Latch::new(Decider::Gate), Task::new(), Task::new());
        let mut wait = latch.mark().complete();
        assert!(!old.poll(&mut wait));
        let decider = spawn(move || drop(latch.decide(Ok(()))));
        if !new.poll(&mut wait) {
            assert_eq!(Arc::strong_count(&old), 1);
            new.sleep();
            assert!(new.poll(&mut wait));
        }
        decider.join().unwrap();
    }
}

model! {
    /// Fails if cancelling forgets the other waiters' targets.
    fn a_waiter_that_is_dropped_as_the_queue_retires_takes_no_wake_up_with_it(preemptions = 3) {
        let (queue, leaver, stayer) = (Queue::new(), Task::new(), Task::new());
        let (mark, signal) = queue.enqueue();
        let (mut dropped, mut kept) = (mark.passed(), mark.passed());
        assert!(!leaver.poll(&mut dropped) && !stayer.poll(&mut kept));
        let dropper = spawn(move || drop(dropped));
        signal.set();
        queue.timeline.retire();
        stayer.sleep();
        dropper.join().unwrap();
        assert!(stayer.poll(&mut kept) && Arc::strong_count(&leaver) == 1);
    }
}

model! {
    /// A gate owns its latch, so opening and dropping can't both happen; either races with the
    /// dependents. Fails if `decide` notes the failure after it wakes.
    fn a_gate_that_is_opened_or_dropped_tells_every_dependent_the_same(preemptions = 3) {
        for result in [Ok(()), Err(Error::new(ErrorKind::Cancelled, "dropped"))] {
            let (latch, is_ok) = (Latch::new(Decider::Gate), result.is_ok());
            let mark = latch.mark().clone();
            let decider = spawn(move || drop(latch.decide(result)));
            assert!(is_ok || !mark.is_spent());
            Task::block_on(mark.complete());
            assert_eq!(mark.result().is_ok(), is_ok);
            decider.join().unwrap();
        }
    }
}

model! {
    /// Fails if a wait doesn't look at `settled`.
    fn a_command_is_complete_only_after_the_host_stages_before_it(preemptions = 3) {
        let (queue, copied) = (Queue::new(), Arc::new(loom::sync::Mutex::new(false)));
        let (stage, result) = (queue.timeline.begin_stage(1), copied.clone());
        queue.run();
        queue.run();
        let copier = spawn(move || {
            *result.lock().unwrap() = true;
            drop(stage);
        });
        Task::block_on(Mark::at(&queue.timeline, 2).awaited(None));
        assert!(*copied.lock().unwrap());
        copier.join().unwrap();
    }
}
