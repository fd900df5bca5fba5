//! Hazards that move between queues.

use std::sync::Arc;

use loom::thread::spawn;

use super::Queue;
use crate::sched::{
    Access, Hazards, Inspection, LeaseTable, Leased, Place, SyncPoint, Touch, lease,
};

type Buffers = [Leased<Hazards, ()>; 2];

const PLACE: Place = Place::Device(0);

/// Admits a command that updates both buffers, as `QueueInner::admit` does. Returns what it must follow.
fn admit(buffers: &Buffers, order: [usize; 2], point: &SyncPoint) -> Vec<SyncPoint> {
    let (holder, mut found) = (LeaseTable::new(()), Inspection::default());
    let wanted = order.map(|index| &buffers[index]);
    let mut table = lease::lock(&holder, wanted.into_iter());
    let touch = Touch {
        access: Access::Update,
        place: PLACE,
        queue: point.timeline(),
    };
    wanted.iter().for_each(|buffer| {
        table
            .get(buffer)
            .inspect(&(0..4), &touch, &mut found)
            .unwrap()
    });
    wanted.iter().for_each(|buffer| {
        table
            .get(buffer)
            .record(&(0..4), (touch.access, PLACE), point, |_, _| ())
    });
    found
        .dependencies
        .into_iter()
        .map(|dependency| dependency.point)
        .collect()
}

model! {
    /// Fails if the homes are not locked in the order of their addresses.
    fn two_queues_that_share_two_buffers_agree_on_one_order(preemptions = 3) {
        let buffers = Arc::new([(); 2].map(|()| Leased::new(Hazards::new(4, PLACE, None))));
        let [ours, theirs] = [(); 2].map(|()| SyncPoint::at(&Queue::new().timeline, 1));
        let (shared, point) = (buffers.clone(), theirs.clone());
        let other = spawn(move || admit(&shared, [1, 0], &point));
        let we_follow = admit(&buffers, [0, 1], &ours);
        let meanwhile = buffers[1].with(|hazards| hazards.users(0..4));
        let they_follow = other.join().unwrap();

        let (first, last, before_first, before_last) =
            if we_follow.is_empty() { (ours, theirs, we_follow, they_follow) } else { (theirs, ours, they_follow, we_follow) };
        assert!(before_first.is_empty() && before_last == [first] && meanwhile.len() == 1);
        assert!(buffers.iter().all(|buffer| buffer.take().users(0..4) == [last.clone()]));
    }
}
