//! Plain descriptions of what the runtime is doing.

use std::fmt;
use std::sync::atomic::Ordering::Relaxed;

use super::registry::{
    CACHED_BYTES, IMAGE_BYTES, MAPPED_BYTES, MODULES, QueueStatus, RECORDED_BYTES, cause, queues,
};
use super::waits_for::WaitsFor;
use crate::process;
use crate::rt;
use crate::ze::{self, Memory};

/// The runtime's counters at about one moment, for a metrics system or for finding what is stuck.
///
/// ```
/// # use async_ze::{Device, Gate, QueueOptions, Snapshot};
/// let queue = Device::best()?.queue_with(QueueOptions::new().label("uploads"))?;
/// let (gate, opened) = Gate::new();
/// queue.after(&opened).host(|| ()).detach();
///
/// let snapshot = Snapshot::take();
/// let uploads = snapshot.queues().iter().find(|queue| queue.label() == Some("uploads")).unwrap();
/// assert_eq!(uploads.backlog(), 1);
/// println!("{snapshot}"); // queue "uploads" on …: 0 in flight, 1 in the backlog; host closure waits for a gate
/// # Ok::<(), async_ze::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Snapshot {
    queues: Vec<QueueSnapshot>,
    /// The allocated bytes, indexed by [`Memory`].
    memory: [usize; 3],
    cached_bytes: usize,
    image_bytes: usize,
    mapped_bytes: usize,
    recorded_bytes: usize,
    modules: usize,
    reactor_wakeups: u64,
}

impl Snapshot {
    /// Reads the counters of the whole process. It waits for nothing.
    pub fn take() -> Self {
        let mut queues: Vec<_> = if process::is_forked() {
            Vec::new()
        } else {
            queues()
        };
        queues.retain(|queue| !queue.is_internal);
        queues.sort_unstable_by_key(|queue| queue.track.queue);
        Self {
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

    /// Every queue of the process that is open or still has work, oldest first.
    pub fn queues(&self) -> &[QueueSnapshot] {
        &self.queues
    }

    /// The bytes of this kind of memory that the runtime has allocated from drivers: for buffers, for
    /// staging, and kept for reuse.
    pub fn memory_bytes(&self, memory: Memory) -> usize {
        self.memory[memory as usize]
    }

    /// How many of the [`memory_bytes`](Self::memory_bytes), of all kinds, are only kept for reuse.
    pub fn cached_bytes(&self) -> usize {
        self.cached_bytes
    }

    /// The bytes of the images that the runtime has made. An image counts once for each device that has
    /// a copy.
    pub fn image_bytes(&self) -> usize {
        self.image_bytes
    }

    /// The size of the host's copies of device memory, which [`map`](crate::Buffer::map) makes. A
    /// copy is as long as its allocation, and takes up memory only where it has been mapped.
    pub fn mapped_bytes(&self) -> usize {
        self.mapped_bytes
    }

    /// The bytes of host data that recorded writes keep. The data of a write to a rectangle or image,
    /// and of a fill with a long pattern, counts too until the command is submitted.
    pub fn recorded_bytes(&self) -> usize {
        self.recorded_bytes
    }

    /// The number of built modules. A module counts once for each device that it is built for.
    pub fn modules(&self) -> usize {
        self.modules
    }

    /// How often the reactor, the thread that watches the devices, has woken since the process began.
    pub fn reactor_wakeups(&self) -> u64 {
        self.reactor_wakeups
    }
}

fn describe(queue: &QueueStatus) -> QueueSnapshot {
    queue.timeline.retire();
    let passed = queue.timeline.passed();
    let (in_flight, (backlog, backlog_bytes)) = (
        queue.timeline.submitted().saturating_sub(passed),
        queue.backlog(),
    );
    let head = queue.held.lock().as_ref().and_then(|(command, points)| {
        Some((
            command.clone(),
            points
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
        label: queue.label.as_deref().map(String::from),
        device: queue.device.info.name().to_owned(),
        in_flight,
        backlog,
        backlog_bytes,
        events: queue.timeline.events(),
        held,
        waits_for,
    }
}

/// One queue in a [`Snapshot`].
///
/// ```
/// # use async_ze::*;
/// # let _queue = Device::best()?.queue()?;
/// for each in Snapshot::take().queues() {
///     println!("queue {}: {} in flight, {} waiting", each.id(), each.in_flight(), each.backlog());
/// }
/// # Ok::<(), async_ze::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QueueSnapshot {
    id: u64,
    label: Option<String>,
    device: String,
    in_flight: u64,
    backlog: usize,
    backlog_bytes: usize,
    events: usize,
    held: Option<String>,
    waits_for: Option<WaitsFor>,
}

impl QueueSnapshot {
    /// A number that no other queue of the process has.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// The queue's [label](crate::QueueOptions::label).
    pub fn label(&self) -> Option<&str> {
        self.label.as_deref()
    }

    /// The name of the queue's device.
    pub fn device_name(&self) -> &str {
        &self.device
    }

    /// How many appends the driver has been given that the device has not ended.
    pub fn in_flight(&self) -> u64 {
        self.in_flight
    }

    /// How many commands the driver has not been given yet.
    pub fn backlog(&self) -> usize {
        self.backlog
    }

    /// The bytes of data that the commands in the backlog own.
    pub fn backlog_bytes(&self) -> usize {
        self.backlog_bytes
    }

    /// How many of the driver's events the queue has in its pool.
    pub fn events(&self) -> usize {
        self.events
    }

    /// What the queue's pending commands wait for, if there are any.
    pub fn waits_for(&self) -> Option<&WaitsFor> {
        self.waits_for.as_ref()
    }

    /// The name of the backlog's first command, if that command waits for something outside the queue.
    pub fn held_command(&self) -> Option<&str> {
        self.held.as_deref()
    }
}

impl fmt::Display for QueueSnapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.label {
            Some(label) => write!(f, "queue {label:?}")?,
            None => write!(f, "queue {}", self.id)?,
        }
        write!(
            f,
            " on {}: {} in flight, {} in the backlog",
            self.device, self.in_flight, self.backlog
        )?;
        let subject = self.held.as_deref().unwrap_or("it");
        self.waits_for
            .iter()
            .try_for_each(|cause| write!(f, "; {subject} waits for {cause}"))
    }
}

/// A line for each queue, and one for the rest.
impl fmt::Display for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.queues
            .iter()
            .try_for_each(|queue| writeln!(f, "{queue}"))?;
        let ([device, host, shared], cached, wakeups) =
            (self.memory, self.cached_bytes, self.reactor_wakeups);
        let (images, mapped, recorded) = (self.image_bytes, self.mapped_bytes, self.recorded_bytes);
        write!(
            f,
            "bytes: {device} device, {host} host, {shared} shared, {cached} of them cached; \
             {images} in images, {mapped} mapped, {recorded} recorded; {} modules; \
             {wakeups} reactor wake-ups",
            self.modules
        )
    }
}
