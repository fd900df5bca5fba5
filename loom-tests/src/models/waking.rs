//! The path from a poll to a wake-up.

use std::sync::Arc;

use crate::error::{Error, ErrorKind};
use crate::harness::{Queue, Task, model, slow_device, spawn};
use crate::sched::{HostSignal, Promise, SyncPoint};

model! {
    /// Fails without the fence in `Progress::set`, or that in `register`.
    fn a_waiter_that_registers_as_its_command_completes_is_woken() {
        let queue = Queue::on(&slow_device());
        let (point, device, timeline) = (queue.run(), queue.device.clone(), queue.timeline.clone());
        let retirer = spawn(move || {
            device.ze.end_next();
            while timeline.passed() < 1 {
                timeline.retire();
                loom::thread::yield_now();
            }
        });
        Task::block_on(point.awaited(None));
        retirer.join().unwrap();
    }
}

model! {
    /// Fails if a poll doesn't cancel the registration before it.
    fn the_newest_waker_is_woken_and_the_old_one_let_go() {
        let (promise, old, new) = (Promise::new(HostSignal::Gate), Task::new(), Task::new());
        let mut wait = promise.point().complete();
        assert!(!old.poll(&mut wait));
        let signal = spawn(move || drop(promise.resolve(Ok(()))));
        if !new.poll(&mut wait) {
            assert_eq!(Arc::strong_count(&old), 1);
            new.sleep();
            assert!(new.poll(&mut wait));
        }
        signal.join().unwrap();
    }
}

model! {
    /// Fails if cancelling forgets the other waiters' targets.
    fn a_waiter_that_is_dropped_as_the_queue_retires_takes_no_wake_up_with_it() {
        let (queue, leaver, stayer) = (Queue::on(&slow_device()), Task::new(), Task::new());
        let point = queue.run();
        let (mut dropped, mut kept) = (point.passed(), point.passed());
        assert!(!leaver.poll(&mut dropped) && !stayer.poll(&mut kept));
        let dropper = spawn(move || drop(dropped));
        queue.device.ze.end_next();
        queue.timeline.retire();
        stayer.sleep();
        dropper.join().unwrap();
        assert!(stayer.poll(&mut kept) && Arc::strong_count(&leaver) == 1);
    }
}

model! {
    /// A gate owns its promise, so opening and dropping can't both happen; either races with the
    /// dependents. Fails if `resolve` notes the failure after it wakes.
    fn a_gate_that_is_opened_or_dropped_tells_every_dependent_the_same() {
        for result in [Ok(()), Err(Error::new(ErrorKind::Cancelled, "dropped"))] {
            let (promise, is_ok) = (Promise::new(HostSignal::Gate), result.is_ok());
            let point = promise.point().clone();
            let signal = spawn(move || drop(promise.resolve(result)));
            assert!(is_ok || !point.is_spent());
            Task::block_on(point.complete());
            assert_eq!(point.result().is_ok(), is_ok);
            signal.join().unwrap();
        }
    }
}

model! {
    /// Fails if a wait doesn't look at `settled`.
    fn a_command_is_complete_only_after_the_host_stages_before_it() {
        let (queue, copied) = (Queue::new(), Arc::new(loom::sync::Mutex::new(false)));
        let (stage, result) = (queue.timeline.begin_stage(1), copied.clone());
        queue.run();
        queue.run();
        let copier = spawn(move || {
            *result.lock().unwrap() = true;
            drop(stage);
        });
        Task::block_on(SyncPoint::at(&queue.timeline, 2).awaited(None));
        assert!(*copied.lock().unwrap());
        copier.join().unwrap();
    }
}
