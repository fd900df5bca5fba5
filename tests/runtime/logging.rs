//! A `tracing` subscriber is user code, and can't harm a queue. Each test sets one in a child.

use std::sync::mpsc;

use async_ze::raw::sys::ZE_RESULT_ERROR_UNKNOWN;
use async_ze::testing::Function;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata};

use crate::child::in_child;
use crate::common::*;

struct Calls<F>(F);

impl<F: Fn(&Event<'_>) + 'static> tracing::Subscriber for Calls<F> {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn event(&self, event: &Event<'_>) {
        self.0(event);
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn enter(&self, _: &Id) {}

    fn exit(&self, _: &Id) {}
}

/// Has the runtime log under the retiring role and under a ticket, and checks the work that follows.
fn survives(subscriber: fn(&Queue)) {
    type Cause = fn(&Rig, &Bench);
    let causes: [(_, Cause); 2] = [
        ("dropped unopened", |_, bench| {
            let (gate, opened) = Gate::new();
            bench
                .queue
                .after(&opened)
                .launch(&bench.nothing, 1, ())
                .detach();
            drop(gate);
        }),
        ("an event is discarded", |rig, bench| {
            rig.fail_next(Function::zeEventHostReset, ZE_RESULT_ERROR_UNKNOWN);
            bench.queue.read(&bench.holding(&[0_u8])).detach();
        }),
    ];
    for (words, cause) in causes {
        in_child(&[], || {
            let rig = Rig::new().leaky();
            let (bench, (logged, messages)) = (rig.bench(), mpsc::channel());
            let (x, queue) = (bench.holding(&[1_u32]), bench.queue.clone());
            tracing::subscriber::set_global_default(Calls(move |event: &Event<'_>| {
                _ = logged.send(format!("{event:?}"));
                subscriber(&queue);
            }))
            .unwrap();
            cause(&rig, &bench);
            let message = messages.recv().unwrap();
            assert!(message.contains(words), "{message}");
            for value in 2..20 {
                bench.queue.launch(&bench.add, 1, (1, &x)).detach();
                assert_eq!(bench.read(&x), [value]);
            }
        });
    }
}

#[test]
fn a_subscriber_may_panic() {
    survives(|_| panic!("in a subscriber"));
}

#[test]
fn a_subscriber_may_block() {
    survives(|_| {
        loop {
            std::thread::park();
        }
    });
}

#[test]
fn a_subscriber_may_enqueue_and_wait() {
    survives(|queue| _ = queue.host(|| ()).wait());
}

/// This needs a child too. With one scoped subscriber, `tracing` turns a message off for good if a
/// thread without that subscriber is the first to log it.
#[test]
fn a_message_reaches_the_subscriber_of_its_thread_even_after_a_panic() {
    in_child(&[], || {
        let (bench, (logged, levels)) = (Bench::new(), mpsc::channel());
        let subscriber = Calls(move |event: &Event<'_>| {
            _ = logged.send(*event.metadata().level());
            panic!("in a subscriber");
        });
        tracing::subscriber::with_default(subscriber, || {
            (0..2).for_each(|_| bench.queue.write(&bench.zeros::<u8>(1), [1, 2]).detach());
        });
        assert_eq!(
            levels.iter().take(2).collect::<Vec<_>>(),
            [tracing::Level::DEBUG; 2]
        );
    });
}
