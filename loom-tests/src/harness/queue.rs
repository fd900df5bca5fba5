//! Opening the real queue on the fake device, and enqueueing on it.

use std::cell::RefCell;
use std::sync::Arc;

use super::command::TestCommand;
use crate::device::DeviceInner;
use crate::error::Result;
use crate::info::QueueGroup;
use crate::memory::Allocation;
use crate::queue::{Bounds, Part, QueueConfig, QueueInner};
use crate::sched::{SyncPoint, Timeline};
use crate::ze;

thread_local! {
    /// Every queue of the execution. Loom runs all of a model's threads on one of the system's.
    static OPENED: RefCell<Vec<(Arc<DeviceInner>, Arc<Timeline>)>> = const { RefCell::new(Vec::new()) };
}

/// A handle of a queue. Dropping the last one closes the queue.
#[derive(Clone)]
pub struct Queue {
    pub inner: Arc<QueueInner>,
    pub device: Arc<DeviceInner>,
    pub timeline: Arc<Timeline>,
}

impl Queue {
    /// A queue in a context of its own, whose commands end within their appends.
    pub fn new() -> Self {
        Self::on(&DeviceInner::new())
    }

    pub fn on(device: &Arc<DeviceInner>) -> Self {
        Self::open(device, Bounds::default()).unwrap()
    }

    pub fn open(device: &Arc<DeviceInner>, bounds: Bounds) -> Result<Self> {
        let config = QueueConfig {
            device: device.ze.clone(),
            engines: QueueGroup,
            replays: false,
            profiling: false,
            bounds,
            label: None,
            is_internal: false,
        };
        let inner = QueueInner::open(&device.context, config, || ze::List::new(&device.ze))?;
        let timeline = inner.list().timeline.clone();
        OPENED.with_borrow_mut(|opened| opened.push((device.clone(), timeline.clone())));
        Ok(Self {
            inner: Arc::new(inner),
            device: device.clone(),
            timeline,
        })
    }

    /// Enqueues a command that touches nothing.
    pub fn run(&self) -> SyncPoint {
        self.enqueue(TestCommand::default())
    }

    pub fn enqueue(&self, command: TestCommand) -> SyncPoint {
        self.enqueue_after(&[], command)
    }

    pub fn enqueue_after(&self, after: &[SyncPoint], command: TestCommand) -> SyncPoint {
        let keep = |command| Box::new(command) as _;
        (self
            .inner
            .enqueue(&self.device, (after, Part::Whole), command, keep))
        .point
    }
}

/// A device whose commands end only when a thread ends them, or has nothing else to do.
pub fn slow_device() -> Arc<DeviceInner> {
    let device = DeviceInner::new();
    device.ze.slow_down();
    device
}

/// Allocations in the order of their addresses. The order of their locks follows from that, and
/// must be the same in each execution.
pub fn buffers<const N: usize>(device: &Arc<DeviceInner>) -> [Arc<Allocation>; N] {
    let mut slots = [(); N].map(|()| Arc::<Allocation>::new_uninit());
    slots.sort_by_key(Arc::as_ptr);
    let mut id = 0;
    slots.map(|mut slot| {
        id += 1;
        Arc::get_mut(&mut slot)
            .unwrap()
            .write(Allocation::new(id, device));
        // SAFETY: the slot has just been written.
        unsafe { slot.assume_init() }
    })
}

/// Has the devices end their commands, and retires those. Returns how many positions have passed.
pub(super) fn advance_all() -> u64 {
    let advance = |(device, timeline): (Arc<DeviceInner>, Arc<Timeline>)| {
        while device.ze.end_next() {}
        timeline.catch_up();
        timeline.passed()
    };
    OPENED
        .with_borrow(Vec::clone)
        .into_iter()
        .map(advance)
        .sum()
}

pub(super) fn forget_all() {
    OPENED.take();
}
