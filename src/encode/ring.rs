//! The appends that are pending on engines with a short ring (C48: an append to a full ring blocks).
//!
//! Linux's `i915` driver gives a render or copy engine a ring that holds a few dozen submissions,
//! and blocks the thread that finds it full. All queues of an engine share that ring, in every
//! context. So once a few appends are pending there, enqueues leave the next ones to the feeders.

use std::sync::{Arc, LazyLock, Weak};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::info::QueueGroup;
use crate::sched::Timeline;
use crate::sync::Mutex;
use crate::ze;

/// An enqueue appends only while fewer than this many appends are pending. It is about half of
/// what the ring holds, which leaves room for enqueues that race.
pub(crate) const CROWDED: u32 = 16;

/// A submitted position of some queue, and the appends that it took.
struct Pending {
    timeline: Weak<Timeline>,
    position: u64,
    appends: u32,
}

#[derive(Default)]
pub(crate) struct Ring(Mutex<Vec<Pending>>);

impl Ring {
    /// The ring of these engines, if it is short. A device's copy engines are counted as one.
    pub fn of(device: &ze::Device, engines: &QueueGroup) -> Option<Arc<Self>> {
        type Rings = FxHashMap<(u64, bool), Arc<Ring>>;
        static RINGS: LazyLock<Mutex<Rings>> = LazyLock::new(Mutex::default);
        let key = (device.id, engines.computes);
        (device.intel?.has_short_ring(engines))
            .then(|| RINGS.lock().entry(key).or_default().clone())
    }

    pub fn add(&self, timeline: &Arc<Timeline>, position: u64, appends: u32) {
        let mut pending = self.0.lock();
        if pending.len() == pending.capacity() {
            pending.retain(Pending::is_in_flight);
        }
        pending.push(Pending {
            timeline: Arc::downgrade(timeline),
            position,
            appends,
        });
    }

    /// Whether an append is sure not to block, if need be after retiring.
    pub fn has_room(&self) -> bool {
        if self.appends() < CROWDED {
            return true;
        }
        // Retiring calls the driver, so the lock is not held meanwhile.
        for timeline in self.timelines() {
            if timeline.retire_in_turn().copied > 0 {
                // One enqueue may copy only a bounded amount of finished reads.
                break;
            }
        }
        self.appends() < CROWDED
    }

    fn appends(&self) -> u32 {
        let mut pending = self.0.lock();
        pending.retain(Pending::is_in_flight);
        pending.iter().map(|entry| entry.appends).sum()
    }

    fn timelines(&self) -> SmallVec<[Arc<Timeline>; 4]> {
        let mut timelines = SmallVec::<[_; 4]>::new();
        for timeline in (self.0.lock().iter()).filter_map(|entry| entry.timeline.upgrade()) {
            if !timelines.iter().any(|known| Arc::ptr_eq(known, &timeline)) {
                timelines.push(timeline);
            }
        }
        timelines
    }
}

impl Pending {
    fn is_in_flight(&self) -> bool {
        (self.timeline.upgrade())
            .is_some_and(|timeline| timeline.passed() < self.position && !timeline.is_lost())
    }
}
