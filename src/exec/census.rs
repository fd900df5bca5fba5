//! The process's queues and holdings, for a snapshot or a trace to look at.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Weak};

use super::{Lane, heap, threads};
use crate::sched::mark::Mark;
use crate::snapshot::{QueueSnapshot, Snapshot, WaitsFor};
use crate::sync::Mutex;
use crate::ze;

/// By the address of the timeline.
static LANES: LazyLock<Mutex<BTreeMap<usize, Weak<Lane>>>> = LazyLock::new(Mutex::default);

pub(super) static MAPPED_BYTES: AtomicUsize = AtomicUsize::new(0);
pub(super) static IMAGE_BYTES: AtomicUsize = AtomicUsize::new(0);
pub(super) static RECORDED_BYTES: AtomicUsize = AtomicUsize::new(0);
pub(super) static MODULES: AtomicUsize = AtomicUsize::new(0);

/// An amount that is part of a total until this is dropped.
pub(super) struct Counted(&'static AtomicUsize, usize);

impl Counted {
    pub fn new(total: &'static AtomicUsize, amount: usize) -> Self {
        total.fetch_add(amount, Relaxed);
        Self(total, amount)
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.fetch_sub(self.1, Relaxed);
    }
}

/// The command that a feeder has, while something that it follows has not passed.
pub(super) struct Head {
    pub command: String,
    pub needs: Vec<Mark>,
}

pub(super) fn enrol(lane: &Arc<Lane>) {
    LANES
        .lock()
        .insert(Arc::as_ptr(&lane.timeline).addr(), Arc::downgrade(lane));
}

pub(super) fn strike(lane: &Lane) {
    LANES.lock().remove(&Arc::as_ptr(&lane.timeline).addr());
}

/// The queue that a mark is on, while that is open.
pub(super) fn lane_of(mark: &Mark) -> Option<Arc<Lane>> {
    let key = Arc::as_ptr(mark.timeline()?).addr();
    LANES.lock().get(&key)?.upgrade()
}

/// What it means to wait for `mark`.
pub(super) fn cause(mark: &Mark) -> WaitsFor {
    match mark.decision() {
        Some((decider, _)) => decider.into(),
        // A queue closes only once its device is past it.
        None => lane_of(mark).map_or(WaitsFor::Device, |lane| WaitsFor::Queue {
            id: lane.track.queue,
            label: lane.options.label.as_deref().map(String::from),
        }),
    }
}

/// All that are open, the runtime's own too.
pub(super) fn lanes() -> Vec<Arc<Lane>> {
    LANES.lock().values().filter_map(Weak::upgrade).collect()
}

pub(crate) fn snapshot() -> Snapshot {
    let mut lanes: Vec<_> = if threads::is_forked() {
        Vec::new()
    } else {
        lanes()
    };
    lanes.retain(|lane| !lane.options.is_internal);
    lanes.sort_unstable_by_key(|lane| lane.track.queue);
    Snapshot {
        queues: lanes.iter().map(|lane| describe(lane)).collect(),
        memory: ze::allocated_bytes(),
        cached_bytes: heap::cached_bytes(),
        image_bytes: IMAGE_BYTES.load(Relaxed),
        mapped_bytes: MAPPED_BYTES.load(Relaxed),
        recorded_bytes: RECORDED_BYTES.load(Relaxed),
        modules: MODULES.load(Relaxed),
        reactor_wakeups: threads::reactor_turns(),
    }
}

fn describe(lane: &Lane) -> QueueSnapshot {
    lane.timeline.retire();
    let passed = lane.timeline.passed();
    let (in_flight, (backlog, backlog_bytes)) = (
        lane.timeline.submitted().saturating_sub(passed),
        lane.load.get(),
    );
    let head = lane.head.lock().as_ref().and_then(|head| {
        Some((
            head.command.clone(),
            head.needs.iter().find(|need| !need.has_passed())?.clone(),
        ))
    });
    let (held, waits_for) = match head {
        Some((command, need)) => (Some(command), Some(cause(&need))),
        None if in_flight > 0 => (None, Some(WaitsFor::Device)),
        None => (None, (backlog > 0).then_some(WaitsFor::Host)),
    };
    QueueSnapshot {
        id: lane.track.queue,
        label: lane.options.label.as_deref().map(String::from),
        device: lane.options.device.info.name().to_owned(),
        in_flight,
        backlog,
        backlog_bytes,
        events: lane.timeline.events(),
        held,
        waits_for,
    }
}
