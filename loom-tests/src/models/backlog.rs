//! Handing the list between enqueues and feeders, and closed lists between queues.

use std::sync::Arc;

use loom::thread::spawn;

use super::Queue;
use crate::sched::{Backlog, InFlight, ListPool, Ticket};
use crate::ze::Signal;

/// An enqueue as `QueueInner::submit` does it. A feeder runs on the thread that would start it.
fn enqueue(queue: &Queue, backlog: &Backlog<Ticket>) {
    let submit = |ticket| drop(queue.submit(ticket, InFlight::default(), drop));
    let ticket = queue.ticket();
    let feeds = if ticket.is_up(&queue.timeline) {
        submit(ticket);
        backlog.resume(&queue.timeline)
    } else {
        backlog.push(ticket, &queue.timeline)
    };
    if feeds {
        std::iter::from_fn(|| backlog.pop(&queue.timeline)).for_each(submit);
    }
}

model! {
    /// Fails without the fence in `Backlog::push`.
    fn no_command_is_left_without_a_feeder_and_the_list_has_one_user(preemptions = 2) {
        let (queue, backlog) = (Queue::new(), Arc::new(Backlog::new()));
        let others = [(); 2].map(|()| {
            let (queue, backlog) = (queue.clone(), backlog.clone());
            spawn(move || enqueue(&queue, &backlog))
        });
        enqueue(&queue, &backlog);
        others.into_iter().for_each(|thread| thread.join().unwrap());
        assert_eq!(queue.timeline.submitted(), 3);
    }
}

/// A closed list: whether its last run has ended.
type List = Arc<loom::sync::Mutex<bool>>;

fn replay(queue: &Queue, pool: &ListPool<List>) -> Option<(List, Signal)> {
    let list = pool.take(|_| Some(()))?;
    assert!(
        std::mem::take(&mut *list.lock().unwrap()),
        "a busy list is submitted"
    );
    let (run, signal) = queue.enqueue();
    pool.put(list.clone(), Some(run));
    Some((list, signal))
}

model! {
    /// Fails if the pool hands out a list whose run is only submitted.
    fn two_queues_never_replay_one_list_at_once(preemptions = 3) {
        let pool = Arc::new(ListPool::new());
        pool.put(List::new(true.into()), None);
        let replay_and_end = |pool: &ListPool<List>| {
            let (list, signal) = replay(&Queue::new(), pool)?;
            *list.lock().unwrap() = true;
            signal.set();
            Some(())
        };
        let shared = pool.clone();
        let other = spawn(move || replay_and_end(&shared));
        assert!(replay_and_end(&pool).or(other.join().unwrap()).is_some());
        assert!(pool.take(|_| Some(())).is_some());
    }
}
