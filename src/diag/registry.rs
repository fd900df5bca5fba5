//! The process's queues and holdings, for a snapshot or a trace to look at.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Weak};

use super::snapshot::{QueueSnapshot, Snapshot, WaitsFor};
use crate::queue::QueueInner;
use crate::rt;
use crate::sched::sync_point::SyncPoint;
use crate::sync::Mutex;
use crate::ze;

/// By the address of the timeline.
static QUEUES: LazyLock<Mutex<BTreeMap<usize, Weak<QueueInner>>>> = LazyLock::new(Mutex::default);

pub(crate) static CACHED_BYTES: AtomicUsize = AtomicUsize::new(0);
pub(crate) static MAPPED_BYTES: AtomicUsize = AtomicUsize::new(0);
pub(crate) static IMAGE_BYTES: AtomicUsize = AtomicUsize::new(0);
pub(crate) static RECORDED_BYTES: AtomicUsize = AtomicUsize::new(0);
pub(crate) static MODULES: AtomicUsize = AtomicUsize::new(0);

/// An amount that is part of a total until this is dropped.
pub(crate) struct Counted(&'static AtomicUsize, usize);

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
pub(crate) struct Head {
    pub command: String,
    pub dependencies: Vec<SyncPoint>,
}

pub(crate) fn register_queue(queue: &Arc<QueueInner>) {
    QUEUES
        .lock()
        .insert(Arc::as_ptr(&queue.timeline).addr(), Arc::downgrade(queue));
}

pub(crate) fn unregister_queue(queue: &QueueInner) {
    QUEUES.lock().remove(&Arc::as_ptr(&queue.timeline).addr());
}

/// The queue that a sync point is on, while that is open.
pub(crate) fn queue_of(point: &SyncPoint) -> Option<Arc<QueueInner>> {
    let key = Arc::as_ptr(point.timeline()?).addr();
    QUEUES.lock().get(&key)?.upgrade()
}

/// What it means to wait for `point`.
pub(crate) fn cause(point: &SyncPoint) -> WaitsFor {
    match point.resolution() {
        Some((signal, _)) => signal.into(),
        // A queue closes only once its device is past it.
        None => queue_of(point).map_or(WaitsFor::Device, |queue| WaitsFor::Queue {
            id: queue.track.queue,
            label: queue.options.label.as_deref().map(String::from),
        }),
    }
}

/// All that are open, the runtime's own too.
pub(crate) fn queues() -> Vec<Arc<QueueInner>> {
    QUEUES.lock().values().filter_map(Weak::upgrade).collect()
}

pub(crate) fn take_snapshot() -> Snapshot {
    let mut queues: Vec<_> = if rt::is_forked() {
        Vec::new()
    } else {
        queues()
    };
    queues.retain(|queue| !queue.options.is_internal);
    queues.sort_unstable_by_key(|queue| queue.track.queue);
    Snapshot {
        queues: queues.iter().map(|queue| describe(queue)).collect(),
        memory: ze::allocated_bytes(),
        cached_bytes: CACHED_BYTES.load(Relaxed),
        image_bytes: IMAGE_BYTES.load(Relaxed),
        mapped_bytes: MAPPED_BYTES.load(Relaxed),
        recorded_bytes: RECORDED_BYTES.load(Relaxed),
        modules: MODULES.load(Relaxed),
        reactor_wakeups: rt::reactor_turns(),
    }
}

fn describe(queue: &QueueInner) -> QueueSnapshot {
    queue.timeline.retire();
    let passed = queue.timeline.passed();
    let (in_flight, (backlog, backlog_bytes)) = (
        queue.timeline.submitted().saturating_sub(passed),
        queue.load.get(),
    );
    let head = queue.head.lock().as_ref().and_then(|head| {
        Some((
            head.command.clone(),
            head.dependencies
                .iter()
                .find(|dependency| !dependency.has_passed())?
                .clone(),
        ))
    });
    let (held, waits_for) = match head {
        Some((command, dependency)) => (Some(command), Some(cause(&dependency))),
        None if in_flight > 0 => (None, Some(WaitsFor::Device)),
        None => (None, (backlog > 0).then_some(WaitsFor::Host)),
    };
    QueueSnapshot {
        id: queue.track.queue,
        label: queue.options.label.as_deref().map(String::from),
        device: queue.options.device.info.name().to_owned(),
        in_flight,
        backlog,
        backlog_bytes,
        events: queue.timeline.events(),
        held,
        waits_for,
    }
}
