//! The queues that the runtime itself uses on a device: one for migrations, one that fills new buffers,
//! and more that are lent to the parts of a replay. None of them ever waits for user code.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use super::command::Command;
use super::config::{Bounds, QueueConfig};
use super::inner::{Part, QueueInner};
use crate::device::{ContextInner, DeviceInner, Mover, RawAppend};
use crate::encode::Encoder;
use crate::error::Result;
use crate::memory::Uses;
use crate::rt::BoxFuture;
use crate::sync::Mutex;
use crate::ze;

pub(crate) struct InternalQueues {
    migrations: QueueInner,
    /// This is opened at its first use.
    uploads: async_lock::OnceCell<QueueInner>,
    idle: Mutex<Vec<QueueInner>>,
}

impl InternalQueues {
    /// Opens the queues of a device that is being opened, on the engines of `ordinal`.
    pub fn open(
        context: &ContextInner,
        device: &Arc<ze::Device>,
        ordinal: u32,
    ) -> Result<Box<dyn Mover>> {
        Ok(Box::new(Self {
            migrations: open_queue(context, device, ordinal, false)?,
            uploads: async_lock::OnceCell::new(),
            idle: Mutex::default(),
        }))
    }

    fn of(device: &DeviceInner) -> &Self {
        let this: &dyn Any = &*device.mover;
        (this.downcast_ref()).expect("every device is opened with these")
    }

    /// Runs `command`, which writes a buffer that nothing else has used. Only for the pool.
    pub async fn upload(device: &Arc<DeviceInner>, command: impl Command + 'static) -> Result<()> {
        let open = async || open_queue(&device.context, &device.ze, device.compute, false);
        let queue = Self::of(device).uploads.get_or_try_init(open).await?;
        run(queue, device, command).await
    }

    /// Runs `command` on a queue of `device` that nothing else is using. Only for the pool.
    pub async fn run_alone(
        device: &Arc<DeviceInner>,
        profiling: bool,
        command: impl Command + 'static,
    ) -> Result<()> {
        let idle = &Self::of(device).idle;
        let fits = |queue: &mut QueueInner| queue.list().config.profiling || !profiling;
        let spare = idle.lock().extract_if(.., fits).next();
        let open = || open_queue(&device.context, &device.ze, device.compute, profiling);
        let queue = spare.map_or_else(open, Ok)?;
        let result = run(&queue, device, command).await;
        idle.lock().push(queue);
        result
    }
}

impl Mover for InternalQueues {
    fn run<'a>(
        &'a self,
        device: &'a Arc<DeviceInner>,
        append: RawAppend,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(run(&self.migrations, device, RawCopy(append)))
    }
}

fn open_queue(
    context: &ContextInner,
    device: &Arc<ze::Device>,
    ordinal: u32,
    profiling: bool,
) -> Result<QueueInner> {
    let list = ze::List::immediate(&context.ze, device, (ordinal, 0), Default::default())?;
    let config = QueueConfig {
        device: device.clone(),
        engines: device.info.queue_groups[ordinal as usize],
        replays: true,
        profiling,
        // The commands that cause this queue's work are bounded on their own queues.
        bounds: Bounds {
            commands: usize::MAX,
            bytes: usize::MAX,
        },
        label: None,
        is_internal: true,
    };
    QueueInner::open(context, config, || list)
}

/// Enqueues `command`, and waits until the device is past it or lost.
async fn run(
    queue: &QueueInner,
    device: &Arc<DeviceInner>,
    command: impl Command + 'static,
) -> Result<()> {
    let point = (queue.enqueue(device, (&[], Part::Whole), command, |command| {
        Box::new(command)
    }))
    .point;
    point.passed().await;
    let result = point.observe();
    // Memory may be let go of after any other error, so a loss takes precedence.
    match point.is_lost() {
        true => queue.list().timeline.health().check(),
        false => result,
    }
}

/// A copy or fill whose order and memory are looked after by whoever runs it.
struct RawCopy(RawAppend);

impl fmt::Display for RawCopy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("copy")
    }
}

impl Command for RawCopy {
    fn add_uses<'a>(&'a self, _: &mut Uses<'a>) {}

    unsafe fn encode(&self, encoder: &mut Encoder<'_>) -> Result<()> {
        encoder.after_previous();
        encoder.transfer(&self.0)
    }
}
