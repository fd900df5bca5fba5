//! Queues.

use std::fmt;
use std::sync::Arc;

use bytemuck::Pod;

use super::buffer::bytes_of;
use super::lazy::Launcher;
use super::{
    Args, Buffer, BufferRect, CommandBuffer, Device, Event, ImageRegion, Launchable, QueueOptions,
    Recorder, Submission,
};
use crate::command::{self, Argument, Grid, KeptLaunch, Launch};
use crate::device::DeviceInner;
use crate::error::{Error, Result};
use crate::info::QueueGroup;
use crate::memory::{Allocation, Backing, HostBytes, ReadResult, Region, UserRef};
use crate::queue::{AfterEvents, Barrier, Command, Enqueued, Part, QueueInner};
use crate::replay::{Batch, QueueScratch, RecorderInner, Replay};
use crate::rt;
use crate::sched::SyncPoint;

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
#[doc(alias("CUstream", "cudaStream_t", "stream"))]
#[derive(Clone)]
pub struct Queue {
    shared: Arc<Shared>,
    /// The events that this handle's commands wait for.
    after: AfterEvents,
}

struct Shared {
    inner: QueueInner,
    device: Arc<DeviceInner>,
    scratch: QueueScratch,
}

impl Queue {
    /// Runs a kernel on a [`Grid`] of work-items. An empty grid does nothing.
    ///
    /// ```
    /// # use async_ze::*;
    /// # futures::executor::block_on(async {
    /// # let device = async_ze::Device::best()?;
    /// # let queue = device.queue()?;
    /// # let module = device.module(std::fs::read("kernels/saxpy.spv").unwrap()).await?;
    /// # let saxpy: Kernel<(f32, In<f32>, InOut<f32>)> = unsafe { module.kernel("saxpy")? };
    /// # let (x, y) = (device.alloc::<f32>(2).await?, device.alloc::<f32>(2).await?);
    /// queue.write(&x, [1.0, 2.0]).detach();
    /// queue.launch(&saxpy, 2, (3.0, &x, &y)).detach();
    /// assert_eq!(queue.read(&y).await?, [3.0, 6.0]);
    /// # Ok::<(), async_ze::Error>(()) }).unwrap();
    /// ```
    ///
    /// The arguments must have the kernel's types:
    ///
    /// ```compile_fail,E0308
    /// # use async_ze::{Buffer, In, Kernel, Queue};
    /// fn launch(queue: &Queue, kernel: &Kernel<(In<f32>,)>, integers: &Buffer<u32>) {
    ///     queue.launch(kernel, 1, (integers,)).detach();
    /// }
    /// ```
    #[doc(alias("cudaLaunchKernel", "cuLaunchKernel", "parallel_for"))]
    #[doc(alias = "single_task")]
    pub fn launch<A: Args>(
        &self,
        kernel: &impl Launchable<Args = A>,
        grid: impl Into<Grid>,
        args: A::Values<'_>,
    ) -> Submission<()> {
        let grid = grid.into();
        A::pass(&args, |arguments| {
            self.launch_arguments(kernel.launcher(), &grid, arguments)
        })
    }

    /// Uploads `data`, which must have the buffer's length.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let device = async_ze::Device::best()?;
    /// # let queue = device.queue()?;
    /// # let (x, y) = (device.alloc::<f32>(2).await?, device.alloc::<f32>(2).await?);
    /// queue.write(&x, vec![1.0, 2.0]).detach();
    /// assert_eq!(queue.read(&x).await?, [1.0, 2.0]);
    /// # Ok::<(), async_ze::Error>(()) }).unwrap();
    /// ```
    ///
    /// The command owns `data` until it has been copied, so a borrow needs
    /// [`write_slice`](Self::write_slice):
    ///
    /// ```compile_fail,E0521
    /// fn lend(queue: &async_ze::Queue, buffer: &async_ze::Buffer<u32>, data: &[u32]) {
    ///     queue.write(buffer, data).detach();
    /// }
    /// ```
    #[doc(alias("cudaMemcpyAsync", "cuMemcpyHtoDAsync", "memcpy", "upload"))]
    pub fn write<T: Pod>(
        &self,
        to: &Buffer<T>,
        data: impl AsRef<[T]> + Send + 'static,
    ) -> Submission<()> {
        let (region, host) = (to.region.clone(), HostBytes::holding(data));
        self.push(command::Upload { region, host })
    }

    /// Uploads like [`write`](Self::write), from a copy of `data` that is made on this thread.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let device = async_ze::Device::best()?;
    /// # let (queue, x) = (device.queue()?, device.alloc::<f32>(2).await?);
    /// let data = [1.0, 2.0, 3.0];
    /// queue.write_slice(&x, &data[1..]).detach();
    /// assert_eq!(queue.read(&x).await?, [2.0, 3.0]);
    /// # Ok::<(), async_ze::Error>(()) }).unwrap();
    /// ```
    pub fn write_slice<T: Pod>(&self, to: &Buffer<T>, data: &[T]) -> Submission<()> {
        let bytes = bytemuck::cast_slice::<T, u8>(data).to_vec();
        let (region, host) = (to.region.clone(), HostBytes::holding(bytes));
        self.push(command::Upload { region, host })
    }

    /// Uploads like [`write`](Self::write), and resolves to `data`, so that a loop can reuse it.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let device = async_ze::Device::best()?;
    /// # let queue = device.queue()?;
    /// # let (x, y) = (device.alloc::<f32>(2).await?, device.alloc::<f32>(2).await?);
    /// let mut data = vec![0.0; 2];
    /// for round in 0..3 {
    ///     data.fill(round as f32);
    ///     data = queue.write_returning(&x, data).await?;
    /// }
    /// assert_eq!(queue.read(&x).await?, data);
    /// # Ok::<(), async_ze::Error>(()) }).unwrap();
    /// ```
    pub fn write_returning<T: Pod, D: AsRef<[T]> + Send + 'static>(
        &self,
        to: &Buffer<T>,
        data: D,
    ) -> Submission<D> {
        let host = HostBytes::holding(data);
        let enqueued = self.submit(command::Upload {
            region: to.region.clone(),
            host: host.clone(),
        });
        // SAFETY: a completed upload has read all that it is going to.
        Submission::yielding(enqueued, move || Ok(unsafe { host.take() }))
    }

    /// Downloads a buffer, once the earlier commands that write it have ended.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let device = async_ze::Device::best()?;
    /// # let queue = device.queue()?;
    /// # let (x, y) = (device.alloc::<f32>(2).await?, device.alloc::<f32>(2).await?);
    /// queue.fill(&x, 7.0).detach();
    /// assert_eq!(queue.read(&x).await?, [7.0, 7.0]);
    /// # Ok::<(), async_ze::Error>(()) }).unwrap();
    /// ```
    #[doc(alias("cudaMemcpyAsync", "cuMemcpyDtoHAsync", "memcpy"))]
    #[doc(alias = "download")]
    pub fn read<T: Pod>(&self, from: &Buffer<T>) -> Submission<Vec<T>> {
        self.read_into(from, Vec::new())
    }

    /// Downloads a buffer into `vec`, whose elements it replaces. The vector's allocation is reused if
    /// it is large enough.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let device = async_ze::Device::best()?;
    /// # let queue = device.queue()?;
    /// # let (x, y) = (device.alloc::<f32>(2).await?, device.alloc::<f32>(2).await?);
    /// let mut values = Vec::with_capacity(x.len());
    /// for _ in 0..3 {
    ///     values = queue.read_into(&x, values).await?;
    /// }
    /// assert_eq!(values, [0.0, 0.0]);
    /// # Ok::<(), async_ze::Error>(()) }).unwrap();
    /// ```
    pub fn read_into<T: Pod>(&self, from: &Buffer<T>, vec: Vec<T>) -> Submission<Vec<T>> {
        self.download(self.order(), from.region.clone(), vec)
    }

    /// Downloads a rectangle, as its rows without gaps.
    #[doc(alias = "cudaMemcpy2DAsync")]
    pub fn read_rect<T: Pod>(&self, from: &BufferRect<T>) -> Submission<Vec<T>> {
        let from = from.pitched.clone();
        self.download_through(from.bytes(), |packed| command::CopyRect {
            to: command::Pitched::packed_like(&from, packed),
            from,
        })
    }

    /// Downloads an image, or a region of one, as its pixels without gaps.
    #[doc(alias = "cudaMemcpy2DFromArrayAsync")]
    pub fn read_image<T: Pod>(&self, from: impl Into<ImageRegion>) -> Submission<Vec<T>> {
        let (pixels, direction) = (from.into().pixels, command::Direction::FromImage);
        self.download_through(pixels.bytes(), |linear| command::TransferImage {
            pixels,
            linear,
            direction,
        })
    }

    device_commands!(& => Submission<()>);

    /// Runs a command buffer, as one command. Earlier replays of it may still be running, on any queue.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let device = async_ze::Device::best()?;
    /// # let queue = device.queue()?;
    /// # let (x, y) = (device.alloc::<f32>(2).await?, device.alloc::<f32>(2).await?);
    /// let mut recorder = device.record();
    /// recorder.fill(&x, 7.0);
    /// queue.replay(&recorder.await?).detach();
    /// assert_eq!(queue.read(&x).await?, [7.0, 7.0]);
    /// # Ok::<(), async_ze::Error>(()) }).unwrap();
    /// ```
    #[doc(alias("cudaGraphLaunch", "cuGraphLaunch", "ext_oneapi_graph"))]
    pub fn replay(&self, command_buffer: &CommandBuffer) -> Submission<()> {
        let (device, list) = (self.device_inner(), self.inner().list());
        let replay = Replay::new(&command_buffer.recording, device, list.config.replays);
        let keep = |replay: Replay<'_>| Box::new(replay.into_owned()) as _;
        Submission::plain(replay.enqueue(&list.timeline, |replay| {
            self.inner().enqueue(device, self.order(), replay, keep)
        }))
    }

    /// Runs the commands of `steps` in order, as one command with a label for errors and the timeline.
    ///
    /// All of them are checked before any runs. So if one is invalid, or `steps` returns an error, the
    /// group is refused and has changed nothing. [`Commands`](crate::Commands) has an example.
    pub fn group(
        &self,
        label: &str,
        steps: impl FnOnce(&mut Recorder) -> Result<()>,
    ) -> Submission<()> {
        let new = || RecorderInner::new(self.device_inner(), Some(*self.engines()));
        let mut recorder = Recorder { inner: new() };
        let (group, id) = (recorder.inner.start_group(), recorder.inner.id);
        let mut result = steps(&mut recorder);
        if recorder.inner.id != id {
            recorder.inner = new();
            result = Err(Error::invalid(super::recorder::REPLACED));
        }
        recorder.inner.end_group(group, result);
        let queue = (&self.inner().list().timeline, &self.shared.scratch);
        let (batch, _user_refs) = Batch::new(label, recorder.inner, queue);
        self.push(batch)
    }

    /// Runs a closure in the queue's order, on a thread of the runtime's, and resolves to its result.
    ///
    /// The closure may block. If it panics, the submission fails with `Panicked`. If it waits for
    /// itself or for a later command of this queue, that wait fails with `Busy`.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let device = async_ze::Device::best()?;
    /// # let queue = device.queue()?;
    /// # let (x, y) = (device.alloc::<f32>(2).await?, device.alloc::<f32>(2).await?);
    /// let start = std::time::Instant::now();
    /// queue.fill(&x, 1.0).detach();
    /// let elapsed = queue.host(move || start.elapsed()).await?;
    /// println!("the fill had ended after {elapsed:?}");
    /// # Ok::<(), async_ze::Error>(()) }).unwrap();
    /// ```
    #[doc(alias("cudaLaunchHostFunc", "cudaStreamAddCallback", "host_task"))]
    pub fn host<T: Send + 'static>(
        &self,
        closure: impl FnOnce() -> T + Send + 'static,
    ) -> Submission<T> {
        let (command, result) = command::returning(closure);
        Submission::yielding(self.submit(command), result)
    }

    /// Resolves once all commands that were enqueued on this queue before it have ended.
    ///
    /// It fails with the first failure among them that no await has returned yet. Each failure is
    /// reported once, and the failures that it caused are not reported separately. Past 1,024 such
    /// failures, one error may stand for the rest, and then says how many they are.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let device = async_ze::Device::best()?;
    /// # let queue = device.queue()?;
    /// # let (x, y) = (device.alloc::<f32>(2).await?, device.alloc::<f32>(2).await?);
    /// queue.write(&x, [1.0, 2.0, 3.0]).detach(); // one element too many
    /// assert!(queue.finish().await.is_err());
    /// assert!(queue.finish().await.is_ok());
    /// # Ok::<(), async_ze::Error>(()) }).unwrap();
    /// ```
    #[doc(alias("cudaStreamSynchronize", "cuStreamSynchronize"))]
    #[doc(alias = "wait_and_throw")]
    pub fn finish(&self) -> Submission<()> {
        if !self.after.is_empty() {
            self.push(Barrier).detach();
        }
        match self.inner().tail() {
            Ok((enqueued, report)) => Submission::yielding(enqueued, report),
            Err(error) => Submission::plain(Enqueued::failed(error)),
        }
    }

    /// A handle to the same queue whose commands also wait for `event`, and fail if the event does.
    ///
    /// Commands that share written bytes are ordered without this.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let device = async_ze::Device::best()?;
    /// # let queue = device.queue()?;
    /// # let (x, y) = (device.alloc::<f32>(2).await?, device.alloc::<f32>(2).await?);
    /// let other = device.queue()?;
    /// let failed = other.write(&x, [1.0, 2.0, 3.0]).event(); // one element too many
    /// assert!(queue.after(&failed).fill(&y, 2.0).await.is_err());
    /// assert!(queue.fill(&y, 2.0).await.is_ok());
    /// # Ok::<(), async_ze::Error>(()) }).unwrap();
    /// ```
    #[doc(alias("cudaStreamWaitEvent", "depends_on"))]
    #[doc(alias = "ext_oneapi_submit_barrier")]
    #[must_use = "only commands on the returned handle wait"]
    pub fn after(&self, event: &Event) -> Self {
        Self {
            shared: self.shared.clone(),
            after: self.after.and(event.point(), self.inner()),
        }
    }

    /// Waits until the queue has room, so that a producer does not outrun the device.
    ///
    /// It resolves once the [backlog](QueueOptions::backlog_commands) is at most half full. The next
    /// command is then admitted, whatever its size. It also waits while unfinished commands of this
    /// queue keep too much memory of dropped buffers and images alive: over a quarter of
    /// [`backlog_bytes`](QueueOptions::backlog_bytes).
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let device = async_ze::Device::best()?;
    /// # let queue = device.queue()?;
    /// # let (x, y) = (device.alloc::<f32>(2).await?, device.alloc::<f32>(2).await?);
    /// for round in 0..100 {
    ///     queue.ready().await;
    ///     queue.fill(&x, round as f32).detach();
    /// }
    /// queue.finish().await?;
    /// # Ok::<(), async_ze::Error>(()) }).unwrap();
    /// ```
    pub fn ready(&self) -> impl Future<Output = ()> + Send + use<> {
        let queue = self.inner().submitter.clone();
        async move {
            // A `host` closure would wait for ever for the commands behind it.
            if !rt::is_held_up_by_this_thread(&queue.list.timeline) {
                _ = rt::unless_stopped(queue.ready()).await;
            }
        }
    }

    /// Like [`Device::alloc`], but the buffer may reuse memory that earlier commands of this queue
    /// still use. Commands on the new buffer then wait for those.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let device = async_ze::Device::best()?;
    /// # let queue = device.queue()?;
    /// # let (x, y) = (device.alloc::<f32>(2).await?, device.alloc::<f32>(2).await?);
    /// for _ in 0..3 {
    ///     let scratch = queue.alloc::<f32>(2).await?;
    ///     queue.copy(&x, &scratch).detach();
    /// }
    /// queue.finish().await?;
    /// # Ok::<(), async_ze::Error>(()) }).unwrap();
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`Device::alloc`].
    #[doc(alias("cudaMallocAsync", "cuMemAllocAsync", "async_malloc"))]
    pub fn alloc<T: Pod>(
        &self,
        len: usize,
    ) -> impl Future<Output = Result<Buffer<T>>> + Send + use<T> {
        let (device, timeline) = (self.device_inner(), self.inner().list().timeline.clone());
        Buffer::allocate(device.clone(), (Memory::Device, len, 1), Some(timeline))
    }

    /// Like [`alloc`](Self::alloc), without an await. Unless there is memory to reuse, it is allocated
    /// for the first command that needs it, which fails if there is none.
    ///
    /// # Errors
    ///
    /// `OutOfMemory` if that is more than the device has, and `DeviceLost`.
    pub fn scratch<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        Buffer::scratch(len, || {
            let request = (Memory::Device, bytes_of::<T>(len)?, 1);
            let queue = Some(&self.inner().list().timeline);
            Allocation::from_cache(self.device_inner(), request, queue).map(Region::whole)
        })
    }

    /// The device that the queue runs on.
    #[doc(alias = "get_device")]
    pub fn device(&self) -> Device {
        Device::of(self.device_inner())
    }
}

impl Queue {
    pub(super) fn create(device: &Arc<DeviceInner>, options: QueueOptions) -> Result<Self> {
        let create = || {
            device.check()?;
            let place = options.place_on(device)?;
            let priority = options.raw_priority();
            let list = ze::List::immediate(&device.context.ze, &device.ze, place, priority)?;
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
        let device = device.clone();
        Ok(Self {
            shared: Arc::new(Shared {
                inner,
                device,
                scratch: QueueScratch::default(),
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

    /// The events that a command waits for, if the command is not one of two parts.
    fn order(&self) -> (&[SyncPoint], Part) {
        (&self.after, Part::Whole)
    }

    fn submit_as(&self, order: (&[SyncPoint], Part), command: impl Command + 'static) -> Enqueued {
        (self.inner()).enqueue(self.device_inner(), order, command, |command| {
            Box::new(command)
        })
    }

    pub(super) fn submit(&self, command: impl Command + 'static) -> Enqueued {
        self.submit_as(self.order(), command)
    }

    pub(super) fn push(&self, command: impl Command + 'static) -> Submission<()> {
        Submission::plain(self.submit(command))
    }

    pub(super) fn launch_arguments(
        &self,
        launcher: Launcher<'_>,
        grid: &Grid,
        arguments: &[Argument<'_>],
    ) -> Submission<()> {
        let Launcher(kernel, None) = launcher else {
            return self.launch_unloaded(launcher, grid, arguments);
        };
        let launch = Launch {
            kernel,
            grid,
            arguments,
        };
        let keep = |launch| Box::new(KeptLaunch::from(launch)) as _;
        Submission::plain((self.inner()).enqueue(self.device_inner(), self.order(), launch, keep))
    }

    #[cold]
    fn launch_unloaded(
        &self,
        launcher: Launcher<'_>,
        grid: &Grid,
        arguments: &[Argument<'_>],
    ) -> Submission<()> {
        let launch = Launch {
            kernel: launcher.0,
            grid,
            arguments,
        };
        let batch = Batch::of_unloaded(launch.into(), launcher.1.expect("it is not loaded"));
        self.push(batch)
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

    /// Has the command that `gather` makes pack `bytes` into scratch memory, and downloads that.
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
        // The download depends on the gather directly. Poison on the scratch memory would not be
        // enough, because another thread might dismiss it between the two enqueues.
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
