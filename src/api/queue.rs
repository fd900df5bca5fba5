//! Queues.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use bytemuck::Pod;

use super::{
    Args, Buffer, BufferRect, CommandBuffer, Device, Event, ImageRegion, Kernel, QueueOptions,
    Submission,
};
use crate::command::{self, Argument, BoundKernel, Grid, KeptLaunch, Launch};
use crate::device::DeviceInner;
use crate::error::Result;
use crate::info::QueueGroup;
use crate::memory::{Allocation, Backing, HostBytes, ReadResult, Region, UserRef};
use crate::queue::{AfterEvents, Barrier, Command, Enqueued, Part, QueueInner};
use crate::replay::Replay;
use crate::rt;
use crate::sched::SyncPoint;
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
    after: AfterEvents,
}

struct Shared {
    inner: QueueInner,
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
        self.download(self.order(), from.region.clone(), vec)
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
        let replay = Replay {
            recording: Cow::Borrowed(&command_buffer.recording),
            device: self.device_inner().id,
            has_engines: self.inner().list().config.replays,
        };
        let keep = |replay: Replay<'_>| Box::new(replay.into_owned()) as _;
        Submission::plain((self.inner()).enqueue(self.device_inner(), self.order(), replay, keep))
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
        let receipt = self.submit(command::Host::new(move || {
            let value = closure();
            *slot.lock() = Some(value);
        }));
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
        if !self.after.is_empty() {
            self.push(Barrier).detach();
        }
        match self.inner().tail() {
            Ok((enqueued, report)) => Submission::yielding(enqueued, report),
            Err(error) => Submission::plain(Enqueued::failed(error)),
        }
    }

    /// A handle to the same queue whose commands also wait for `event`, and fail if that does.
    #[must_use = "only commands on the returned handle wait"]
    pub fn after(&self, event: &Event) -> Self {
        Self {
            shared: self.shared.clone(),
            after: self.after.and(event.point(), self.inner()),
        }
    }

    /// Back-pressure: waits until the [backlog](QueueOptions::backlog_commands) is at most half
    /// full. The next command that is enqueued is then admitted, whatever its size.
    ///
    /// It also waits while the queue's scratch memory is above a quarter of the
    /// [bound on data](QueueOptions::backlog_bytes). That is the memory of dropped buffers and
    /// images that its unfinished commands still use.
    pub fn ready(&self) -> impl Future<Output = ()> + Send + use<> {
        let queue = self.inner().submitter.clone();
        async move {
            // A `host` closure would wait for ever for the commands behind it.
            if !rt::is_held_up_by_this_thread(&queue.list.timeline) {
                _ = rt::unless_stopped(queue.ready()).await;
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
            Some(self.inner().list().timeline.clone()),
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
            )?;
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
        let inner = QueueInner::open(&device.context, options.for_queue(device, ordinal)?, list)?;
        Ok(Self {
            shared: Arc::new(Shared {
                inner,
                device: device.clone(),
            }),
            after: AfterEvents::default(),
        })
    }

    pub(super) fn inner(&self) -> &QueueInner {
        &self.shared.inner
    }

    fn device_inner(&self) -> &Arc<DeviceInner> {
        &self.shared.device
    }

    fn engines(&self) -> &QueueGroup {
        &self.inner().list().config.engines
    }

    /// What a whole command of this handle follows.
    #[inline]
    fn order(&self) -> (&[SyncPoint], Part) {
        (&self.after, Part::Whole)
    }

    fn submit_as(&self, order: (&[SyncPoint], Part), command: impl Command + 'static) -> Enqueued {
        (self.inner()).enqueue(self.device_inner(), order, command, |command| {
            Box::new(command)
        })
    }

    fn submit(&self, command: impl Command + 'static) -> Enqueued {
        self.submit_as(self.order(), command)
    }

    pub(super) fn push(&self, command: impl Command + 'static) -> Submission<()> {
        Submission::plain(self.submit(command))
    }

    fn launch_with(
        &self,
        kernel: &Arc<BoundKernel>,
        grid: &Grid,
        arguments: &[Argument<'_>],
    ) -> Submission<()> {
        let launch = Launch {
            kernel,
            grid,
            arguments,
        };
        let keep = |launch| Box::new(KeptLaunch::from(launch)) as _;
        Submission::plain((self.inner()).enqueue(self.device_inner(), self.order(), launch, keep))
    }

    fn download<T: Pod>(
        &self,
        order: (&[SyncPoint], Part),
        region: Region,
        vec: Vec<T>,
    ) -> Submission<Vec<T>> {
        let host = ReadResult::new(region.len(), vec);
        let enqueued = match host.clone() {
            Ok(host) => self.submit_as(order, command::Download { region, host }),
            Err(error) => self.submit(command::RefusedRead { region, error }),
        };
        // SAFETY: a submission makes its output once.
        Submission::yielding(enqueued, move || unsafe { host?.take() })
    }

    /// Downloads the `bytes` that the command of `gather` puts into scratch memory.
    fn download_through<T: Pod, C: Command + 'static>(
        &self,
        bytes: usize,
        gather: impl FnOnce(Region) -> C,
    ) -> Submission<Vec<T>> {
        let backing = Backing::Memory(Memory::Device);
        let scratch = Region::whole(Allocation::zeroed(self.device_inner(), bytes, backing));
        let _user_ref = UserRef::new(&scratch.allocation);
        let gathered = self
            .submit_as((&self.after, Part::First), gather(scratch.clone()))
            .point;
        let part = gathered.timeline().map_or(Part::Whole, |_| Part::Second);
        // The poison on the scratch would not do, since another thread might dismiss it in between.
        self.download((&[gathered], part), scratch, Vec::new())
    }
}

/// Handles are equal if they are of the same queue, whatever they wait [`after`](Queue::after).
impl PartialEq for Queue {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.shared, &other.shared)
    }
}

impl Eq for Queue {}

impl std::hash::Hash for Queue {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.shared).hash(state);
    }
}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Queue")
            .field(&self.device_inner().info().name())
            .finish()
    }
}
