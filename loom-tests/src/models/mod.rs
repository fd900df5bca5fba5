//! The models, and the queue and the task that they share.

/// A test that loom runs in every order with up to this many preemptions.
macro_rules! model {
    ($(#[$doc:meta])* fn $name:ident(preemptions = $bound:literal) $body:block) => {
        $(#[$doc])*
        #[test]
        #[cfg_attr(debug_assertions, ignore = "needs --release")]
        fn $name() {
            let mut builder = loom::model::Builder::new();
            builder.preemption_bound = Some($bound);
            builder.max_branches = 10_000;
            builder.check(|| {
                crate::shim::reset_clock();
                $body
            });
        }
    };
}

mod backlog;
mod hazards;
mod loss;
mod pool;
mod reactor;
mod waking;

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};

use loom::sync::{Condvar, Mutex};

use crate::sched::{
    EventAllocator, Health, InFlight, Reactor, SyncPoint, Ticket, TicketCell, TicketCounter,
    Timeline,
};
use crate::ze::{Event, Signal};

/// A queue, put together as `exec::QueueInner` does it.
struct Queue {
    timeline: Arc<Timeline>,
    reactor: Arc<Reactor>,
    tickets: Mutex<TicketCounter>,
    list_state: TicketCell<Option<EventAllocator>>,
}

impl Queue {
    fn new() -> Arc<Self> {
        Self::within(Arc::new(Health::new(|| Ok(())))).unwrap()
    }

    fn within(health: Arc<Health>) -> Option<Arc<Self>> {
        let (allocator, reactor) = (EventAllocator::new(), Arc::new(Reactor::new()));
        let (timeline, tickets) =
            Timeline::new(allocator.events(), health, reactor.clone()).ok()?;
        let list_state = TicketCell::new(timeline.clone(), Some(allocator));
        Some(Arc::new(Self {
            timeline,
            reactor,
            tickets: Mutex::new(tickets),
            list_state,
        }))
    }

    fn ticket(&self) -> Ticket {
        self.tickets.lock().unwrap().issue(1)
    }

    /// Submits a ticket that is up. `append` gets the event before anyone else can know of it.
    fn submit(
        &self,
        mut ticket: Ticket,
        mut in_flight: InFlight,
        append: impl FnOnce(Signal),
    ) -> SyncPoint {
        let position = ticket.next();
        let allocator = self.list_state.get(&mut ticket).as_mut().unwrap();
        let slot = allocator.take(Event::pool).unwrap();
        let signal = allocator.events().event(slot).signal();
        assert!(!signal.is_set(), "an event is reused without a reset");
        append(signal);
        allocator.events().occupy(slot, position);
        self.timeline.publish(&mut ticket, slot, in_flight.take());
        SyncPoint::at(&self.timeline, position)
    }

    /// Enqueues a command that the device has yet to end.
    fn enqueue(&self) -> (SyncPoint, Signal) {
        let mut signal = None;
        (
            self.submit(self.ticket(), InFlight::default(), |event| {
                signal = Some(event)
            }),
            signal.unwrap(),
        )
    }

    /// Enqueues a command that the device ends at once.
    fn run(&self) -> SyncPoint {
        self.submit(self.ticket(), InFlight::default(), |signal| signal.set())
    }
}

/// A task of an executor. If it is never woken, loom reports a deadlock.
#[derive(Default)]
struct Task {
    is_woken: Mutex<bool>,
    changed: Condvar,
}

impl Wake for Task {
    fn wake(self: Arc<Self>) {
        *self.is_woken.lock().unwrap() = true;
        self.changed.notify_one();
    }
}

impl Task {
    fn new() -> Arc<Self> {
        Arc::default()
    }

    fn poll(self: &Arc<Self>, future: &mut (impl Future + Unpin)) -> bool {
        Pin::new(future)
            .poll(&mut Context::from_waker(&Waker::from(self.clone())))
            .is_ready()
    }

    fn sleep(&self) {
        let mut is_woken = self.is_woken.lock().unwrap();
        while !std::mem::take(&mut *is_woken) {
            is_woken = self.changed.wait(is_woken).unwrap();
        }
    }

    fn block_on(mut future: impl Future + Unpin) {
        let task = Self::new();
        while !task.poll(&mut future) {
            task.sleep();
        }
    }
}
