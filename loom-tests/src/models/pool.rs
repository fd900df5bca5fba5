//! The pools of events and of closed lists.

use std::iter::once;
use std::sync::Arc;

use crate::device::DeviceInner;
use crate::error::Error;
use crate::harness::{Queue, model, slow_device, spawn};
use crate::sched::{EventAllocator, EventId, ListPool, SyncPoint};
use crate::ze::{Event, List, Order};

model! {
    /// Two threads return events while the allocator takes, grows, and returns one of the same again,
    /// which is the shape of ABA. Fails if the push onto `returned` doesn't release.
    fn every_event_is_handed_out_once_and_none_is_lost() {
        let device = DeviceInner::new();
        let mut list = List::new(&device.ze);
        let mut take = |allocator: &mut EventAllocator, position| -> EventId {
            let create = |count| Event::for_queue(&device.context.ze, &device.ze, count, (false, false));
            let id = allocator.take(create).unwrap();
            let event = allocator.events().event(id);
            assert!(!event.is_set(), "an event is taken while it is in use");
            list.launch(std::iter::empty(), Order { waits: &[], signal: event.raw() });
            // SAFETY: the event has just been taken.
            unsafe { allocator.events().occupy(id, position) };
            id
        };
        let mut allocator = EventAllocator::new();
        let returners = [1, 2].map(|position| (take(&mut allocator, position), allocator.events().clone()));
        // SAFETY: each event is occupied, and is released once.
        let returners = returners.map(|(id, events)| spawn(move || unsafe { events.release(once(id)) }));
        let mut held = vec![take(&mut allocator, 3)];
        let again = take(&mut allocator, 4);
        // SAFETY: as above.
        unsafe { allocator.events().release(once(again)) };
        held.push(take(&mut allocator, 5));
        returners.into_iter().for_each(|thread| thread.join().unwrap());

        held.extend(std::iter::from_fn(|| allocator.take(|_| Err(Error::invalid("no more"))).ok()));
        held.sort_by_key(|id| id.0);
        assert!(held.len() == allocator.events().len() && held.is_sorted_by(|a, b| a.0 < b.0), "{held:?}");
    }
}

model! {
    /// Fails if `acquire` adds a reference to an event that has none.
    fn an_event_is_not_reset_or_reused_under_a_waiter_on_the_device() {
        let queue = Queue::new();
        queue.run();
        queue.device.ze.slow_down();
        let timeline = queue.timeline.clone();
        let waiter = spawn(move || {
            let held = timeline.event_ref(1);
            assert!(held.is_none_or(|held| held.event().is_set()), "the device would wait for ever");
        });
        queue.timeline.retire();
        queue.run();
        waiter.join().unwrap();
    }
}

/// A closed list, which is whether its last run has ended.
type ClosedList = Arc<loom::sync::Mutex<bool>>;

fn submit(list: &ClosedList) {
    let is_idle = std::mem::take(&mut *list.lock().unwrap());
    assert!(is_idle, "a busy list is submitted");
}

fn end(list: &ClosedList, queue: &Queue) {
    *list.lock().unwrap() = true;
    queue.device.ze.end_next();
}

/// Takes and replays the pool's list if that is idle, and has the device end the run.
fn replay(pool: &ListPool<ClosedList>, queue: &Queue) -> Option<()> {
    let list = pool.take(|_| Some(()))?;
    submit(&list);
    pool.put(list.clone(), Some(queue.run()));
    end(&list, queue);
    Some(())
}

/// Like [`replay`], but claims the list for the queue's first command.
fn replay_in_place(pool: &ListPool<ClosedList>, queue: &Queue) -> Option<()> {
    let run = SyncPoint::at(&queue.timeline, 1);
    let list = pool.claim(&run, |list| Some(list.clone()))?;
    submit(&list);
    queue.run();
    end(&list, queue);
    Some(())
}

model! {
    /// Fails if the pool hands out a list whose run is only submitted, or if a claim leaves no mark.
    fn two_queues_never_replay_one_list_at_once() {
        let pool = Arc::new(ListPool::new());
        pool.put(ClosedList::new(true.into()), None);
        let [ours, theirs] = [(); 2].map(|()| Queue::on(&slow_device()));
        let (shared, queue) = (pool.clone(), theirs.clone());
        let other = spawn(move || replay_in_place(&shared, &queue));
        assert!(replay(&pool, &ours).or(other.join().unwrap()).is_some());
        assert!(pool.take(|_| Some(())).is_some());
    }
}
