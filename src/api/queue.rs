//! Queues.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use bytemuck::Pod;

use super::{
    Args, Buffer, BufferRect, CommandBuffer, Device, Event, ImageRegion, Kernel, QueueOptions,
    Submission,
};
use crate::command::{self, Argument, BoundKernel, Grid, Launch, Op, Reported};
use crate::device::DeviceInner;
use crate::error::{Error, Result};
use crate::info::QueueGroup;
use crate::memory::{Allocation, Backing, HostBytes, ReadResult, Region, UserRef};
use crate::queue::{After, Enqueued, OpenQueue, QueueInner, Work};
use crate::replay::Replay;
use crate::rt;
use crate::sched::hazards::Access;
use crate::sched::sync_point::SyncPoint;
use crate::sync::Mutex;
use crate::ze::{self, Memory};

/// Runs commands on one device, in order.
///
/// An enqueue never blocks and never fails by itself: a bad argument gives a [`Submission`] that
/// has already failed. Commands on different queues overlap unless they share written bytes, and
/// then run in the order of their enqueues. Clones are the same queue.
///
/// ```
/// # futures::executor::block_on(async {
/// let device = async_ze::Device::best()?;
/// let (uploads, downloads) = (device.queue()?, device.queue()?);
/// let buffer = device.alloc::<u32>(3).await?;
/// uploads.write(&buffer, [1, 2, 3]).detach();
/// assert_eq!(downloads.read(&buffer).await?, [1, 2, 3]);
/// # Ok::<(), async_ze::Error>(()) }).unwrap();
/// ```
#[derive(Clone)]
pub struct Queue {
    shared: Arc<Shared>,
    /// What the commands of this handle also depend on.
    after: After,
}

struct Shared {
    queue: OpenQueue,
    device: Arc<DeviceInner>,
}

impl Queue {
    /// Runs a kernel on a grid of work-items. An empty grid does nothing.
    ///
    /// The arguments have the kernel's types:
    ///
    /// ```compile_fail,E0308
    /// # use async_ze::{Buffer, In, Kernel, Queue};
    /// fn launch(queue: &Queue, kernel: &Kernel<(In<f32>,)>, integers: &Buffer<u32>) {
    ///     queue.launch(kernel, 1, (integers,)).detach();
    /// }
    /// ```
    #[inline]
    pub fn launch<A: Args>(
        &self,
        kernel: &Kernel<A>,
        grid: impl Into<Grid>,
        args: A::Values<'_>,
    ) -> Submission<()> {
        let grid = grid.into();
        A::pass(&args, |arguments| {
            self.launch_with(&kernel.bound, &grid, arguments)
        })
    }

    /// Uploads `data`, which has the buffer's length. The command owns it meanwhile, so it can't be
    /// a borrow:
    ///
    /// ```compile_fail,E0521
    /// fn lend(queue: &async_ze::Queue, buffer: &async_ze::Buffer<u32>, data: &[u32]) {
    ///     queue.write(buffer, data).detach();
    /// }
    /// ```
    pub fn write<T: Pod>(
        &self,
        to: &Buffer<T>,
        data: impl AsRef<[T]> + Send + 'static,
    ) -> Submission<()> {
        Submission::plain(self.submit(command::Upload {
            region: to.region.clone(),
            host: HostBytes::holding(data),
        }))
    }

    /// Uploads like [`write`](Self::write), and resolves to `data`, so that a loop can reuse it.
    pub fn write_returning<T: Pod, D: AsRef<[T]> + Send + 'static>(
        &self,
        to: &Buffer<T>,
        data: D,
    ) -> Submission<D> {
        let host = HostBytes::holding(data);
        let receipt = self.submit(command::Upload {
            region: to.region.clone(),
            host: host.clone(),
        });
        // SAFETY: a completed upload has read all that it is going to.
        Submission::yielding(receipt, move || Ok(unsafe { host.take() }))
    }

    /// Downloads a buffer.
    pub fn read<T: Pod>(&self, from: &Buffer<T>) -> Submission<Vec<T>> {
        self.read_into(from, Vec::new())
    }

    /// Downloads a buffer in place of what `vec` holds, and in its allocation if that is enough.
    pub fn read_into<T: Pod>(&self, from: &Buffer<T>, vec: Vec<T>) -> Submission<Vec<T>> {
        self.download(from.region.clone(), vec, None)
    }

    /// Downloads a rectangle, as its rows without gaps.
    pub fn read_rect<T: Pod>(&self, from: &BufferRect<T>) -> Submission<Vec<T>> {
        let from = from.pitched.clone();
        self.download_through(from.bytes(), |packed| command::CopyRect {
            to: command::Pitched::packed_like(&from, packed),
            from,
        })
    }

    /// Downloads an image, or a region of one, as its pixels without gaps.
    pub fn read_image<T: Pod>(&self, from: impl Into<ImageRegion>) -> Submission<Vec<T>> {
        let (pixels, direction) = (from.into().pixels, command::Direction::FromImage);
        self.download_through(pixels.bytes(), |linear| command::TransferImage {
            pixels,
            linear,
            direction,
        })
    }

    device_commands!(& => Submission<()>);

    /// Runs a command buffer, as one command. It may still be running, here or on another queue.
    pub fn replay(&self, command_buffer: &CommandBuffer) -> Submission<()> {
        Submission::plain(self.submit(Replay {
            recording: Cow::Borrowed(&command_buffer.recording),
            device: self.device_inner().id,
        }))
    }

    /// Runs a closure on a thread of the runtime's, after the commands before it and ahead of those
    /// behind it. It may block. A panic fails the submission with `Panicked`, and waiting within it
    /// for itself or a later command of this queue fails that wait with `Busy`.
    pub fn host<T: Send + 'static>(
        &self,
        closure: impl FnOnce() -> T + Send + 'static,
    ) -> Submission<T> {
        let result = Arc::new(Mutex::new(None));
        let slot = result.clone();
        let receipt = self.submit(command::Host(rt::UserData::new(move || {
            let value = closure();
            *slot.lock() = Some(value);
        })));
        Submission::yielding(receipt, move || {
            Ok(result
                .lock()
                .take()
                .expect("a completed closure has returned"))
        })
    }

    /// Waits for all that has been enqueued, and reports the first failure among it that no await
    /// has returned. Each failure is reported once, together with those that it caused.
    pub fn finish(&self) -> Submission<()> {
        if let Err(error) = rt::check_process() {
            return Submission::plain(Enqueued::failed(error));
        }
        if !self.after.is_empty() {
            self.push(command::Barrier).detach();
        }
        let (receipt, report) = self.shared.queue.tail();
        Submission::yielding(receipt, report)
    }

    /// A handle to the same queue whose commands also wait for `event`, and fail if that does.
    #[must_use = "only commands on the returned handle wait"]
    pub fn after(&self, event: &Event) -> Self {
        Self {
            shared: self.shared.clone(),
            after: self.after.and(event.point(), self.queue()),
        }
    }

    /// Back-pressure: waits until the [backlog](QueueOptions::backlog_commands) is at most half
    /// full. The next command that is enqueued is then admitted, whatever its size.
    ///
    /// It also waits while the queue's scratch memory is above a quarter of the
    /// [bound on data](QueueOptions::backlog_bytes). That is the memory of dropped buffers and
    /// images that its unfinished commands still use.
    pub fn ready(&self) -> impl Future<Output = ()> + Send + use<> {
        let queue = Arc::clone(&self.shared.queue);
        async move {
            // A `host` closure would wait for ever for the commands behind it.
            if !command::is_held_up_by_this_thread(&queue.timeline) {
                _ = rt::unless_exiting(queue.ready()).await;
            }
        }
    }

    /// Like [`Device::alloc`], but it may reuse memory that earlier commands of this queue are
    /// still using. Commands on the new buffer follow those.
    ///
    /// # Errors
    ///
    /// As for [`Device::alloc`].
    pub fn alloc<T: Pod>(
        &self,
        len: usize,
    ) -> impl Future<Output = Result<Buffer<T>>> + Send + use<T> {
        Buffer::allocate(
            self.device_inner().clone(),
            (Memory::Device, len, 1),
            Some(self.queue().timeline.clone()),
        )
    }

    /// The device that it runs on.
    pub fn device(&self) -> Device {
        Device {
            inner: self.device_inner().clone(),
        }
    }
}

impl Queue {
    pub(super) fn create(device: &Arc<DeviceInner>, options: QueueOptions) -> Result<Self> {
        let create = || {
            device.check()?;
            let place = options.place_on(device)?;
            let list = ze::List::immediate(
                &device.context.ze,
                &device.ze,
                place,
                options.raw_priority(),
            );
            let list = list.inspect_err(|error| device.context.health.notice(error))?;
            Self::open(device, &options, place.0, || list)
        };
        create().map_err(|error| error.during("opening a queue"))
    }

    pub(super) fn open(
        device: &Arc<DeviceInner>,
        options: &QueueOptions,
        ordinal: u32,
        list: impl FnOnce() -> ze::List,
    ) -> Result<Self> {
        let queue = QueueInner::open(&device.context, list, options.for_queue(device, ordinal)?)?;
        Ok(Self {
            shared: Arc::new(Shared {
                queue,
                device: device.clone(),
            }),
            after: After::default(),
        })
    }

    pub(super) fn queue(&self) -> &Arc<QueueInner> {
        &self.shared.queue
    }

    fn device_inner(&self) -> &Arc<DeviceInner> {
        &self.shared.device
    }

    fn engines(&self) -> &QueueGroup {
        &self.queue().options.engines
    }

    #[inline]
    fn submit(&self, work: impl Work) -> Enqueued {
        self.queue().submit(self.device_inner(), &self.after, work)
    }

    pub(super) fn push(&self, op: impl Op + 'static) -> Submission<()> {
        Submission::plain(self.submit(Reported::reported(op)))
    }

    fn launch_with(
        &self,
        kernel: &Arc<BoundKernel>,
        grid: &Grid,
        arguments: &[Argument<'_>],
    ) -> Submission<()> {
        Submission::plain(self.submit(Launch {
            kernel,
            grid,
            arguments,
        }))
    }

    /// `gathered` is the command that fills `region` for this download alone, if there is one.
    fn download<T: Pod>(
        &self,
        region: Region,
        vec: Vec<T>,
        gathered: Option<&SyncPoint>,
    ) -> Submission<Vec<T>> {
        let (receipt, host) = match ReadResult::new(region.len(), vec) {
            Ok(host) => {
                let download = command::Download {
                    region,
                    host: host.clone(),
                    // A backlog that has admitted the first part takes the second too.
                    is_bounded: gathered.is_none_or(|point| point.timeline().is_none()),
                };
                let after = gathered.map_or(&*self.after, std::slice::from_ref);
                (
                    self.queue().submit(self.device_inner(), after, download),
                    Ok(host),
                )
            }
            Err(error) => (self.refuse_read(&region, &error), Err(error)),
        };
        // SAFETY: a submission makes its output once.
        Submission::yielding(receipt, move || unsafe { host?.take() })
    }

    /// Downloads the `bytes` that `gather`'s command puts into scratch memory.
    fn download_through<T: Pod, O: Op + 'static>(
        &self,
        bytes: usize,
        gather: impl FnOnce(Region) -> O,
    ) -> Submission<Vec<T>> {
        let scratch =
            Allocation::zeroed(self.device_inner(), bytes, Backing::Memory(Memory::Device)).whole();
        let _user_ref = UserRef::new(&scratch.allocation);
        let gathered = self.submit(Reported::unreported(gather(scratch.clone())));
        // The mark on the scratch would not do, since another thread might dismiss it in between.
        self.download(scratch, Vec::new(), Some(&gathered.point))
    }

    fn refuse_read(&self, region: &Region, error: &Error) -> Enqueued {
        let refuse = |()| {
            let name = self.queue().name(
                &format_args!("read of {} bytes", region.len()),
                region.used(Access::Read).as_slice(),
            );
            self.queue().refuse_as(&[], &name, error, true)
        };
        rt::check_process().map_or_else(Enqueued::failed, refuse)
    }
}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Queue")
            .field(&self.device_inner().info().name())
            .finish()
    }
}
