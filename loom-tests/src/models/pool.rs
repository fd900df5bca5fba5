//! The event pool, the retiring role, and closing a queue.

use std::iter::once;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use loom::thread::spawn;

use super::Queue;
use crate::sched::{EventAllocator, EventId, InFlight};
use crate::ze::Event;

fn take(allocator: &mut EventAllocator, position: u64) -> EventId {
    let slot = allocator.take(Event::pool).unwrap();
    let event = allocator.events().event(slot);
    assert!(
        !event.signal().is_set(),
        "a slot is taken while it is in use"
    );
    event.signal().set();
    allocator.events().occupy(slot, position);
    slot
}

model! {
    /// Two threads return slots while the allocator takes, grows, and returns one of the same again,
    /// which is the shape of ABA. Fails if the push onto `returned` doesn't release.
    fn every_slot_is_handed_out_once_and_none_is_lost(preemptions = 3) {
        let mut allocator = EventAllocator::new();
        let returners = [1, 2].map(|position| (take(&mut allocator, position), allocator.events().clone()));
        // SAFETY: each event is occupied, and is released once.
        let returners = returners.map(|(slot, events)| spawn(move || unsafe { events.release(once(slot)) }));
        let mut held = vec![take(&mut allocator, 3)];
        let again = take(&mut allocator, 4);
        // SAFETY: as above.
        unsafe { allocator.events().release(once(again)) };
        held.push(take(&mut allocator, 5));
        returners.into_iter().for_each(|thread| thread.join().unwrap());

        let refuse = |_| Err(crate::error::Error::invalid("no more"));
        held.extend(std::iter::from_fn(|| allocator.take(refuse).ok()));
        held.sort_by_key(|slot| slot.0);
        assert!(matches!(held.len(), 3 | 7) && held.iter().zip(0..).all(|(slot, id)| slot.0 == id), "{held:?}");
    }
}

model! {
    /// Fails if `acquire` doesn't compare the position.
    fn an_event_is_not_reset_or_reused_under_a_waiter_on_the_device(preemptions = 3) {
        let queue = Queue::new();
        queue.run();
        let timeline = queue.timeline.clone();
        let waiter = spawn(move || {
            if let Some(pin) = timeline.event_ref(1) {
                assert!(pin.event().signal().is_set(), "the device would wait for ever");
            }
        });
        queue.timeline.retire();
        queue.enqueue();
        waiter.join().unwrap();
    }
}

model! {
    /// Fails if a window entry is stored after its position is submitted.
    fn one_thread_at_a_time_retires_and_each_landing_runs_once_before_its_position_passes(preemptions = 2) {
        let (queue, landed) = (Queue::new(), Arc::new(AtomicUsize::new(0)));
        let retirers = [(); 2].map(|()| {
            let (timeline, landed) = (queue.timeline.clone(), landed.clone());
            spawn(move || {
                timeline.retire();
                assert!(timeline.passed() <= landed.load(Relaxed) as u64);
            })
        });
        for position in 0..2 {
            let (mut in_flight, landed) = (InFlight::default(), landed.clone());
            in_flight.on_retire(move |_| assert_eq!(landed.fetch_add(1, Relaxed), position));
            queue.submit(queue.ticket(), in_flight, |signal| signal.set());
        }
        retirers.into_iter().for_each(|thread| thread.join().unwrap());
        queue.timeline.retire();
        assert_eq!((queue.timeline.passed(), landed.load(Relaxed)), (2, 2));
    }
}

model! {
    /// Shutdown of a queue. Fails if `close` keeps the slots.
    fn a_closed_queue_keeps_its_events_only_for_those_who_have_pinned_them(preemptions = 3) {
        let queue = Queue::new();
        queue.run();
        let timeline = queue.timeline.clone();
        let stranger = spawn(move || {
            let pin = timeline.event_ref(1);
            timeline.retire();
            assert!(pin.is_none_or(|pin| pin.event().signal().is_set() && !timeline.is_closed()));
        });
        while queue.timeline.passed() < 1 {
            queue.timeline.retire();
            loom::thread::yield_now();
        }
        drop(queue.list_state.get(&mut queue.ticket()).take());
        queue.timeline.close();
        stranger.join().unwrap();
        assert!(queue.timeline.is_closed());
    }
}
