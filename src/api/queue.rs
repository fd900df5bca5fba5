//! Queues.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use bytemuck::Pod;

use super::{
    Args, Buffer, BufferRect, CommandBuffer, Device, Event, ImageRegion, Kernel, QueueOptions,
    Submission,
};
use crate::command::{self, Argument, Bound, Enqueued, Grid, Launch, Op};
use crate::error::{Error, Result};
use crate::exec::{
    After, Allocation, Backing, HostBytes, Lane, OpenLane, Owner, ReadResult, Receipt, Region,
    Site, Work, threads,
};
use crate::info::QueueGroup;
use crate::replay::Replay;
use crate::sched::hazards::Access;
use crate::sched::mark::Mark;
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
    lane: OpenLane,
    site: Arc<Site>,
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
            site: self.site().id,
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
        let receipt = self.submit(command::Host(threads::Users::new(move || {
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
        if let Err(error) = threads::check_process() {
            return Submission::plain(Receipt::failed(error));
        }
        if !self.after.is_empty() {
            self.push(command::Barrier).detach();
        }
        let (receipt, report) = self.shared.lane.tail();
        Submission::yielding(receipt, report)
    }

    /// A handle to the same queue whose commands also wait for `event`, and fail if that does.
    #[must_use = "only commands on the returned handle wait"]
    pub fn after(&self, event: &Event) -> Self {
        Self {
            shared: self.shared.clone(),
            after: self.after.and(event.mark(), self.lane()),
        }
    }

    /// Back-pressure: waits until the [backlog](QueueOptions::backlog_commands) is at most half
    /// full. The next command that is enqueued is then admitted, whatever its size.
    ///
    /// It also waits while the queue's scratch memory is above a quarter of the
    /// [bound on data](QueueOptions::backlog_bytes). That is the memory of dropped buffers and
    /// images that its unfinished commands still use.
    pub fn ready(&self) -> impl Future<Output = ()> + Send + use<> {
        let lane = Arc::clone(&self.shared.lane);
        async move {
            // A `host` closure would wait for ever for the commands behind it.
            if !command::is_held_up_by_this_thread(&lane.timeline) {
                _ = threads::unless_exiting(lane.ready()).await;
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
            self.site().clone(),
            (Memory::Device, len, 1),
            Some(self.lane().timeline.clone()),
        )
    }

    /// The device that it runs on.
    pub fn device(&self) -> Device {
        Device {
            site: self.site().clone(),
        }
    }
}

impl Queue {
    pub(super) fn create(site: &Arc<Site>, options: QueueOptions) -> Result<Self> {
        let create = || {
            site.check()?;
            let place = options.place_on(site)?;
            let list = ze::List::immediate(
                &site.domain.context,
                &site.device,
                place,
                options.raw_priority(),
            );
            let list = list.inspect_err(|error| site.domain.health.notice(error))?;
            Self::open(site, &options, place.0, || list)
        };
        create().map_err(|error| error.during("opening a queue"))
    }

    pub(super) fn open(
        site: &Arc<Site>,
        options: &QueueOptions,
        ordinal: u32,
        list: impl FnOnce() -> ze::List,
    ) -> Result<Self> {
        let lane = Lane::open(&site.domain, list, options.for_lane(site, ordinal)?)?;
        Ok(Self {
            shared: Arc::new(Shared {
                lane,
                site: site.clone(),
            }),
            after: After::default(),
        })
    }

    pub(super) fn lane(&self) -> &Arc<Lane> {
        &self.shared.lane
    }

    fn site(&self) -> &Arc<Site> {
        &self.shared.site
    }

    fn engines(&self) -> &QueueGroup {
        &self.lane().options.engines
    }

    #[inline]
    fn submit(&self, work: impl Work) -> Receipt {
        self.lane().submit(self.site(), &self.after, work)
    }

    pub(super) fn push(&self, op: impl Op + 'static) -> Submission<()> {
        Submission::plain(self.submit(Enqueued::reported(op)))
    }

    fn launch_with(
        &self,
        kernel: &Arc<Bound>,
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
        gathered: Option<&Mark>,
    ) -> Submission<Vec<T>> {
        let (receipt, host) = match ReadResult::new(region.len(), vec) {
            Ok(host) => {
                let download = command::Download {
                    region,
                    host: host.clone(),
                    // A backlog that has admitted the first part takes the second too.
                    is_bounded: gathered.is_none_or(|mark| mark.timeline().is_none()),
                };
                let after = gathered.map_or(&*self.after, std::slice::from_ref);
                (self.lane().submit(self.site(), after, download), Ok(host))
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
            Allocation::zeroed(self.site(), bytes, Backing::Memory(Memory::Device)).whole();
        let _owner = Owner::new(&scratch.allocation);
        let gathered = self.submit(Enqueued::unreported(gather(scratch.clone())));
        // The mark on the scratch would not do, since another thread might dismiss it in between.
        self.download(scratch, Vec::new(), Some(&gathered.mark))
    }

    fn refuse_read(&self, region: &Region, error: &Error) -> Receipt {
        let refuse = |()| {
            let name = self.lane().name(
                &format_args!("read of {} bytes", region.len()),
                region.used(Access::Read).as_slice(),
            );
            self.lane().refuse_as(&[], &name, error, true)
        };
        threads::check_process().map_or_else(Receipt::failed, refuse)
    }
}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Queue")
            .field(&self.site().info().name())
            .finish()
    }
}
