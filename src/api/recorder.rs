//! Recording commands.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;

use bytemuck::Pod;

use super::buffer::bytes_of;
use super::lazy::Launcher;
use super::{
    Args, Buffer, BufferRect, CommandBuffer, Device, ImageRegion, Launchable, Operands, Step,
};
use crate::command::{self, Argument, Grid, KeptLaunch, Rebind};
use crate::device::DeviceInner;
use crate::error::{Error, Result};
use crate::info::QueueGroup;
use crate::memory::{Allocation, HostBytes, Region};
use crate::replay::RecorderInner;

/// The closure of a group has a `&mut Recorder`, and so can put another recorder in its place.
pub(super) const REPLACED: &str = "a group has replaced its recorder by another";

/// Records commands. Awaiting it gives a [`CommandBuffer`], or the error of the first invalid step.
///
/// Steps that share written bytes run in the order of their recording, and others may overlap. The
/// recording keeps alive all that its steps use.
///
/// ```
/// # futures::executor::block_on(async {
/// let device = async_ze::Device::best()?;
/// let (a, b) = (device.alloc::<u8>(2).await?, device.alloc::<u8>(2).await?);
/// let mut recorder = device.record();
/// recorder.write(&a, [4, 2]);
/// recorder.copy(&a, &b);
/// let command_buffer = recorder.await?;
///
/// let queue = device.queue()?;
/// queue.replay(&command_buffer).detach();
/// assert_eq!(queue.read(&b).await?, [4, 2]);
/// # Ok::<(), async_ze::Error>(()) }).unwrap();
/// ```
#[doc(alias("CUgraph", "cudaGraph_t", "command_graph"))]
#[must_use = "await it for the command buffer"]
pub struct Recorder {
    pub(super) inner: RecorderInner,
}

impl Recorder {
    /// Records a launch, whose arguments, grid and kernel can be [changed](CommandBuffer::with) later.
    #[doc(alias = "cudaGraphAddKernelNode")]
    pub fn launch<A: Args>(
        &mut self,
        kernel: &impl Launchable<Args = A>,
        grid: impl Into<Grid>,
        args: A::Values<'_>,
    ) -> Step<A> {
        A::pass(&args, |arguments| {
            self.add_launch(kernel.launcher(), grid.into(), arguments, &[])
        })
    }

    /// Records a launch whose scalars may be [`Parameter`](crate::Parameter)s, which has an example.
    pub fn launch_with<A: Args>(
        &mut self,
        kernel: &impl Launchable<Args = A>,
        grid: impl Into<Grid>,
        operands: impl Operands<A>,
    ) -> Step<A> {
        operands.pass(|arguments, scalars| {
            self.add_launch(kernel.launcher(), grid.into(), arguments, scalars)
        })
    }

    /// Records an upload of `data`, which has the buffer's length. Every replay writes it again.
    #[doc(alias = "cudaGraphAddMemcpyNode")]
    pub fn write<T: Pod>(
        &mut self,
        to: &Buffer<T>,
        data: impl AsRef<[T]> + Send + 'static,
    ) -> Step {
        let from = Allocation::holding(self.device_inner(), HostBytes::holding(data));
        let (from, to) = (Region::whole(from), to.region.clone());
        self.push(command::Copy { from, to })
    }

    device_commands!(&mut => Step);

    /// `len` elements for the steps of this recording alone, which are zeros at the start of each replay.
    ///
    /// Scratch takes up memory only from the first step that uses it to the last, and other scratch
    /// has that memory before and after. Elements that a step may read before any has written them are
    /// cleared by a step that is added before it.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let device = async_ze::Device::best()?;
    /// let (x, y) = (device.upload([1, 2]).await?, device.upload([3, 4]).await?);
    /// let mut recorder = device.record();
    /// let spare = recorder.scratch::<i32>(2)?;
    /// recorder.copy(&x, &spare);
    /// recorder.copy(&y, &x);
    /// recorder.copy(&spare, &y);
    ///
    /// let queue = device.queue()?;
    /// queue.replay(&recorder.await?).detach();
    /// assert_eq!(queue.read(&y).await?, [1, 2]);
    /// assert!(queue.read(&spare).await.is_err());
    /// # Ok::<(), async_ze::Error>(()) }).unwrap();
    /// ```
    ///
    /// # Errors
    ///
    /// `OutOfMemory` if that is more than the device has.
    #[doc(alias = "cudaGraphAddMemAllocNode")]
    pub fn scratch<T: Pod>(&mut self, len: usize) -> Result<Buffer<T>> {
        Buffer::scratch(len, || self.inner.scratch(bytes_of::<T>(len)?))
    }

    /// Records the commands of `steps` under a label, which errors, the timeline and
    /// [`to_dot`](CommandBuffer::to_dot) show. The returned step stands for all of them. If `steps`
    /// returns an error, so does awaiting the recorder. [`Commands`](crate::Commands) has an example.
    pub fn group(&mut self, label: &str, steps: impl FnOnce(&mut Self) -> Result<()>) -> Step {
        let (group, id) = (self.inner.start_group(), self.inner.id);
        let result = steps(self);
        if self.inner.id != id {
            return self.refuse(REPLACED);
        }
        let steps = self.inner.end_group(group, result);
        self.inner.label_steps(steps.clone(), label);
        Step::new(id, steps, false)
    }

    /// Requires that two buffers have no byte in common, for the steps that follow.
    ///
    /// Unlike [`Buffer::overlaps`], this also holds for each value that a [`Parameter`](crate::Parameter)
    /// among them has or is given later. The next step is refused with `problem` if they overlap then.
    ///
    /// # Errors
    ///
    /// `InvalidArgument`, with `problem` as its text, if the buffers overlap.
    pub fn keep_apart<T, U>(
        &mut self,
        a: &Buffer<T>,
        b: &Buffer<U>,
        problem: impl fmt::Display,
    ) -> Result<()> {
        self.inner.keep_apart([&a.region, &b.region], &problem)
    }

    /// Names a buffer that a [group on a queue](crate::Queue::group) is to write. If the group is
    /// refused before it has a step that does so, the buffer is marked all the same. So the failure
    /// reaches whatever reads the buffer.
    pub fn output<T: Pod>(&mut self, buffer: &Buffer<T>) {
        self.inner.outputs.push(buffer.region.clone());
    }

    /// Records all steps of another command buffer, on the devices that they have there. The returned
    /// step stands for all of them. Their parameters keep the values that they have there, and become
    /// parameters of this recording.
    #[doc(alias = "cudaGraphAddChildGraphNode")]
    pub fn replay(&mut self, command_buffer: &CommandBuffer) -> Step {
        let steps = self.inner.nest(&command_buffer.recording);
        Step::new(self.inner.id, steps, false)
    }

    /// Makes the next command or group also wait for `step`, even if they share no bytes.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let device = async_ze::Device::best()?;
    /// # let (x, y) = (device.alloc::<f32>(2).await?, device.alloc::<f32>(2).await?);
    /// let mut recorder = device.record();
    /// let first = recorder.fill(&x, 1.0);
    /// recorder.after(&first).fill(&y, 2.0);
    /// assert!(recorder.await?.to_dot().contains("->"));
    /// # Ok::<(), async_ze::Error>(()) }).unwrap();
    /// ```
    #[doc(alias("cudaGraphAddDependencies", "make_edge"))]
    pub fn after<A>(&mut self, step: &Step<A>) -> &mut Self {
        if self.has(step, "is to follow") {
            self.inner.follow(step.indices());
        }
        self
    }

    /// Gives the command buffer a name for errors and traces.
    pub fn label(&mut self, label: &str) -> &mut Self {
        self.inner.label = Some(label.into());
        self
    }

    /// Gives a step a name for errors, the timeline and [`to_dot`](CommandBuffer::to_dot).
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let device = async_ze::Device::best()?;
    /// # let x = device.alloc::<f32>(2).await?;
    /// let mut recorder = device.record();
    /// let step = recorder.fill(&x, 1.0);
    /// recorder.label_step(&step, "reset");
    /// assert!(recorder.await?.to_dot().contains("reset"));
    /// # Ok::<(), async_ze::Error>(()) }).unwrap();
    /// ```
    pub fn label_step<A>(&mut self, step: &Step<A>, label: &str) -> &mut Self {
        if self.has(step, "comes after a label for") {
            self.inner.label_steps(step.indices(), label);
        }
        self
    }

    /// The device that the next command is placed on.
    pub fn device(&self) -> Device {
        Device::of(self.device_inner())
    }

    /// Places the commands that follow on `device`, which may be of any platform.
    ///
    /// ```
    /// # use async_ze::*;
    /// # futures::executor::block_on(async {
    /// # let device = async_ze::Device::best()?;
    /// # let (x, y) = (device.alloc::<f32>(2).await?, device.alloc::<f32>(2).await?);
    /// let cpu = Device::select("cpu")?;
    /// let mut recorder = device.record();
    /// recorder.fill(&x, 1.0);
    /// let step = recorder.on(&cpu).copy(&x, &y);
    /// assert_eq!(recorder.await?.device_of(&step), Some(cpu));
    /// # Ok::<(), async_ze::Error>(()) }).unwrap();
    /// ```
    pub fn on(&mut self, device: &Device) -> &mut Self {
        self.inner.place_on(&device.inner);
        self
    }
}

impl Recorder {
    pub(super) fn new(device: &Arc<DeviceInner>) -> Self {
        let inner = RecorderInner::new(device, None);
        Self { inner }
    }

    fn device_inner(&self) -> &Arc<DeviceInner> {
        self.inner.device()
    }

    fn engines(&self) -> &QueueGroup {
        self.inner.engines()
    }

    /// Whether `step` is of this recording. If not, the recording fails.
    fn has<A>(&mut self, step: &Step<A>, relation: &str) -> bool {
        let (is_own, index) = (step.recording == self.inner.id, self.inner.len());
        if !is_own {
            self.inner.check(Err(Error::invalid(format_args!(
                "step {index} {relation} a step of another recording"
            ))));
        }
        is_own
    }

    /// Adds a step that makes the recording fail.
    fn refuse(&mut self, cause: &str) -> Step {
        let group = self.inner.start_group();
        let steps = self.inner.end_group(group, Err(Error::invalid(cause)));
        Step::new(self.inner.id, steps, false)
    }

    pub(super) fn push(&mut self, command: impl Rebind + 'static) -> Step {
        let index = self.inner.push(Arc::new(command), &[]);
        Step::new(self.inner.id, index..index + 1, false)
    }

    /// `scalars` has each scalar parameter, with the argument that it feeds.
    pub(super) fn add_launch<A>(
        &mut self,
        Launcher(kernel, unloaded): Launcher<'_>,
        grid: Grid,
        arguments: &[Argument<'_>],
        scalars: &[(u64, usize)],
    ) -> Step<A> {
        let launch = KeptLaunch::new(kernel, grid, arguments.iter().copied());
        let index = self.inner.push(Arc::new(launch), scalars);
        if let Some(kernel) = unloaded {
            self.inner.load_later(index, kernel);
        }
        Step::new(self.inner.id, index..index + 1, true)
    }
}

impl IntoFuture for Recorder {
    type Output = Result<CommandBuffer>;
    type IntoFuture = Pin<Box<dyn Future<Output = Self::Output> + Send>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.inner.devices[0].platform().run(async move {
            let label = self.inner.label.clone();
            (self.inner.finish().await)
                .map(CommandBuffer::new)
                .map_err(|error| match label {
                    Some(label) => error.during(format_args!("recording {label:?}")),
                    None => error.during("recording"),
                })
        }))
    }
}

impl fmt::Debug for Recorder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Recorder({} steps)", self.inner.len())
    }
}
