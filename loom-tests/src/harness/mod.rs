//! What the models are written with: queues, a command, and threads that run the runtime's tasks.

mod command;
mod queue;
mod task;
mod threads;

pub use command::{Fault, TestCommand};
pub use queue::{Queue, buffers, slow_device};
pub use task::Task;
pub use threads::{block_on, run_tasks, spawn};

use crate::fakes;
use crate::sched::Source;
use crate::sync::Nanos;

/// How often one execution may switch away from a thread that could go on.
const PREEMPTIONS: usize = 3;

/// A test that loom runs in every order with up to [`PREEMPTIONS`].
macro_rules! model {
    ($(#[$doc:meta])* fn $name:ident() $body:block) => {
        $(#[$doc])*
        #[test]
        #[cfg_attr(debug_assertions, ignore = "needs --release")]
        fn $name() {
            crate::harness::check(|| $body);
        }
    };
}
pub(crate) use model;

/// Runs `body` in every order. Its queues are then closed, which deadlocks if a ticket is lost.
pub fn check(body: fn()) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(PREEMPTIONS);
    builder.max_branches = 10_000;
    builder.expect_explicit_explore = true;
    builder.check(move || {
        fakes::sync::reset();
        fakes::ze::forget_events();
        // The stack of loom's first thread is small, and can't be set.
        let model = threads::spawn_without_tasks(move || {
            fakes::locks::set_exploring(true);
            body();
            fakes::locks::set_exploring(false);
            run_tasks();
            queue::forget_all();
            empty_reactor();
        });
        model.join().unwrap();
    });
}

/// Has the reactor let go of its timelines, which would otherwise keep each other alive.
fn empty_reactor() {
    struct Restless;

    impl Source for Restless {
        fn tend(&self, _: Nanos) -> Option<Nanos> {
            Some(0)
        }
    }

    fakes::rt::reactor()
        .unwrap()
        .turn(&mut vec![std::sync::Arc::new(Restless)]);
}
