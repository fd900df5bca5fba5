//! The window of positions in flight, which has two entries here, as it fills and wraps.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::harness::{Queue, TestCommand, model, run_tasks, slow_device, spawn};
use crate::sched::WINDOW;

model! {
    /// Rule 2. Fails if an enqueue does not ask for room, or if `has_room` allows one too many.
    fn a_command_waits_for_room_while_another_thread_retires() {
        let queue = Queue::on(&slow_device());
        (0..WINDOW).for_each(|_| _ = queue.run());
        let (device, timeline) = (queue.device.clone(), queue.timeline.clone());
        let retirer = spawn(move || {
            device.ze.end_next();
            timeline.retire();
        });
        let last = queue.run();
        assert!(queue.timeline.submitted() <= queue.timeline.passed() + WINDOW);
        run_tasks();
        retirer.join().unwrap();
        assert!(last.is_submitted() && last.result().is_ok());
    }
}

model! {
    /// Fails if `event_ref` trusts a window entry, which may be that of a later position by now.
    fn nobody_is_given_the_event_of_the_command_that_has_taken_over_an_entry() {
        let queue = Queue::new();
        (0..WINDOW).for_each(|_| _ = queue.run());
        queue.device.ze.slow_down();
        let timeline = queue.timeline.clone();
        let waiter = spawn(move || {
            let held = timeline.event_ref(1);
            assert!(held.is_none_or(|held| held.event().is_set()), "the device would wait too long");
        });
        queue.run();
        waiter.join().unwrap();
    }
}

model! {
    /// Rule 3. Fails if a window entry is stored after its position is submitted.
    fn each_retire_hook_runs_once_and_before_its_position_passes() {
        let (queue, hooks_run) = (Queue::new(), Arc::new(AtomicUsize::new(0)));
        let retirers = [(); 2].map(|()| {
            let (timeline, hooks_run) = (queue.timeline.clone(), hooks_run.clone());
            spawn(move || {
                timeline.retire();
                assert!(timeline.passed() <= hooks_run.load(Relaxed) as u64);
            })
        });
        for earlier in 0..2 {
            let hooks_run = hooks_run.clone();
            let hook = move || assert_eq!(hooks_run.fetch_add(1, Relaxed), earlier);
            queue.enqueue(TestCommand::default().on_retire(hook));
        }
        retirers.into_iter().for_each(|thread| thread.join().unwrap());
        queue.timeline.retire();
        assert_eq!((queue.timeline.passed(), hooks_run.load(Relaxed)), (2, 2));
    }
}
