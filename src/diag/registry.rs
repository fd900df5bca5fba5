//! The process's queues and its totals of memory, for a snapshot or a trace to look at.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed, Ordering::SeqCst};
use std::sync::{Arc, LazyLock, Weak};

use super::trace::{Trace, Track};
use super::waits_for::WaitsFor;
use crate::rt::unique_id;
use crate::sched::{Dependency, SyncPoint, Timeline};
use crate::sync::Mutex;
use crate::ze;

/// The open queues, by the address of their timelines.
static QUEUES: LazyLock<Mutex<BTreeMap<usize, Weak<QueueStatus>>>> = LazyLock::new(Mutex::default);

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

/// What a snapshot and the trace know of one queue.
pub(crate) struct QueueStatus {
    pub timeline: Arc<Timeline>,
    pub track: Track,
    pub trace: Option<&'static Trace>,
    pub label: Option<Arc<str>>,
    pub device: Arc<ze::Device>,
    pub is_internal: bool,
    pub backlog_commands: AtomicUsize,
    pub backlog_bytes: AtomicUsize,
    /// The name of the feeder's command, and what it has to follow outside its queue.
    pub held: Mutex<Option<(String, Vec<SyncPoint>)>>,
}

/// Keeps a command in its queue's status until this is dropped.
pub(crate) struct Held<'a>(&'a QueueStatus);

impl Drop for Held<'_> {
    fn drop(&mut self) {
        *self.0.held.lock() = None;
    }
}

impl QueueStatus {
    pub fn register(
        timeline: &Arc<Timeline>,
        device: &Arc<ze::Device>,
        label: Option<Arc<str>>,
        is_internal: bool,
    ) -> Arc<Self> {
        let track = Track {
            device: device.id,
            queue: unique_id(),
        };
        let trace = Trace::get().ok().flatten();
        if let Some(trace) = trace {
            let unlabelled = match is_internal {
                true => "the runtime's own".into(),
                false => format!("queue {}", track.queue),
            };
            let name = label.as_deref().unwrap_or(&unlabelled);
            trace.introduce(track, device.info.name(), name);
        }
        let status = Arc::new(Self {
            timeline: timeline.clone(),
            track,
            trace,
            label,
            device: device.clone(),
            is_internal,
            backlog_commands: AtomicUsize::new(0),
            backlog_bytes: AtomicUsize::new(0),
            held: Mutex::default(),
        });
        (QUEUES.lock()).insert(Arc::as_ptr(timeline).addr(), Arc::downgrade(&status));
        status
    }

    pub fn unregister(&self) {
        QUEUES.lock().remove(&Arc::as_ptr(&self.timeline).addr());
    }

    /// The commands in the backlog, and the bytes of their data.
    pub fn backlog(&self) -> (usize, usize) {
        let commands = self.backlog_commands.load(SeqCst);
        (commands, self.backlog_bytes.load(SeqCst))
    }

    /// Shows the feeder's command in snapshots, if it waits for anything outside its queue.
    pub fn hold(
        &self,
        dependencies: &[Dependency],
        name: impl FnOnce() -> String,
    ) -> Option<Held<'_>> {
        let points = dependencies.iter().map(|dependency| &dependency.point);
        let pending = points.filter(|point| !point.is_on(&self.timeline) && !point.has_passed());
        let pending: Vec<_> = pending.cloned().collect();
        (!pending.is_empty()).then(|| {
            *self.held.lock() = Some((name(), pending));
            Held(self)
        })
    }
}

/// The queue that a sync point is on, while that is open.
pub(crate) fn queue_of(point: &SyncPoint) -> Option<Arc<QueueStatus>> {
    let key = Arc::as_ptr(point.timeline()?).addr();
    QUEUES.lock().get(&key)?.upgrade()
}

/// How a snapshot or the trace describes a wait for `point`.
pub(crate) fn cause(point: &SyncPoint) -> WaitsFor {
    match point.resolution() {
        Some((signal, _)) => signal.into(),
        // A queue closes only once its device is past it.
        None => queue_of(point).map_or(WaitsFor::Device, |queue| WaitsFor::Queue {
            id: queue.track.queue,
            label: queue.label.as_deref().map(String::from),
        }),
    }
}

/// All open queues, including the runtime's own.
pub(crate) fn queues() -> Vec<Arc<QueueStatus>> {
    QUEUES.lock().values().filter_map(Weak::upgrade).collect()
}
