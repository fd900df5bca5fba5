//! Recording commands.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::ops::Range;
use std::pin::Pin;
use std::sync::Arc;

use bytemuck::Pod;

use super::{Args, Buffer, BufferRect, CommandBuffer, Device, ImageRegion, Kernel};
use crate::command::{self, Grid, KeptLaunch};
use crate::device::DeviceInner;
use crate::error::{Error, Result};
use crate::info::QueueGroup;
use crate::memory::{Allocation, HostBytes, Region};
use crate::queue::{Barrier, Command};
use crate::replay::{After, Placed, Recording, enlist};
use crate::rt::unique_id;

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
    id: u64,
    devices: Vec<Arc<DeviceInner>>,
    /// The next step's device, and the steps that it is to wait for.
    next: Placed,
    steps: Vec<Placed>,
    commands: Vec<Arc<dyn Command>>,
    error: Option<Error>,
    label: Option<Arc<str>>,
}

/// Names one command of a recording, also in the recording's updates and remappings. For a launch, `A`
/// is the type of the kernel's arguments.
///
/// ```
/// # use async_ze::*;
/// # futures::executor::block_on(async {
/// # let device = async_ze::Device::best()?;
/// # let module = device.module(std::fs::read("kernels/saxpy.spv").unwrap()).await?;
/// # let saxpy: Kernel<(f32, In<f32>, InOut<f32>)> = unsafe { module.kernel("saxpy")? };
/// # let (x, y) = (device.alloc::<f32>(2).await?, device.alloc::<f32>(2).await?);
/// let mut recorder = device.record();
/// recorder.fill(&x, 1.0);
/// let step = recorder.launch(&saxpy, 2, (1.0, &x, &y));
/// let doubled = recorder.await?.with(&step, (2.0, &x, &y));
/// assert_eq!(step.index(), 1);
/// # Ok::<(), async_ze::Error>(()) }).unwrap();
/// ```
#[doc(alias("CUgraphNode", "cudaGraphNode_t", "node"))]
pub struct Step<A = ()> {
    pub(super) recording: u64,
    first: usize,
    /// How many steps this stands for. Only a recorded replay has more than one.
    count: usize,
    /// Whether the step is a launch whose arguments are `A`.
    pub(super) is_launch: bool,
    arguments: PhantomData<fn(A)>,
}

impl Recorder {
    /// Records a launch, whose arguments, grid and kernel can be [changed](CommandBuffer::with) later.
    #[doc(alias = "cudaGraphAddKernelNode")]
    pub fn launch<A: Args>(
        &mut self,
        kernel: &Kernel<A>,
        grid: impl Into<Grid>,
        args: A::Values<'_>,
    ) -> Step<A> {
        let grid = grid.into();
        let launch = A::pass(&args, |arguments| {
            KeptLaunch::new(&kernel.bound, grid, arguments.iter().copied())
        });
        let first = self.push(launch).first;
        Step {
            is_launch: true,
            ..self.steps_from(first)
        }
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

    /// Records all steps of another command buffer, on the devices that they have there. The returned
    /// step stands for all of them.
    #[doc(alias = "cudaGraphAddChildGraphNode")]
    pub fn replay(&mut self, command_buffer: &CommandBuffer) -> Step {
        let (inner, first) = (&command_buffer.recording, self.steps.len());
        let in_step = |error: Error| error.during(format_args!("step {first}, a replay"));
        self.check(inner.check().map_err(in_step));
        if inner.steps.is_empty() {
            return self.push(Barrier);
        }
        let enlisted = |device| enlist(&mut self.devices, device);
        let devices: Vec<_> = inner.devices.iter().map(enlisted).collect();
        let mut after = std::mem::take(&mut self.next.after);
        (after.iter_mut()).for_each(|after| after.followers = inner.steps.len());
        for (index, placed) in inner.steps.iter().enumerate() {
            let mut after = std::mem::take(&mut after);
            after.extend(placed.after.iter().map(|inner| After {
                steps: first + inner.steps.start..first + inner.steps.end,
                followers: inner.followers,
            }));
            self.steps.push(Placed {
                device_index: devices[placed.device_index],
                after,
            });
            self.commands.push(inner.command(index).clone());
        }
        self.steps_from(first)
    }

    /// Makes the next command also wait for `step`, even if they share no bytes.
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
        if step.recording == self.id {
            self.next.after.push(After {
                steps: step.indices(),
                followers: 1,
            });
        } else {
            let index = self.steps.len();
            self.check(Err(Error::invalid(format_args!(
                "step {index} is to follow a step of another recording"
            ))));
        }
        self
    }

    /// Gives the command buffer a name for errors and traces.
    pub fn label(&mut self, label: &str) -> &mut Self {
        self.label = Some(label.into());
        self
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
        self.next.device_index = enlist(&mut self.devices, &device.inner);
        self
    }
}

impl Recorder {
    pub(super) fn new(device: &Arc<DeviceInner>) -> Self {
        let next = Placed {
            device_index: 0,
            after: Vec::new(),
        };
        Self {
            id: unique_id(),
            devices: vec![device.clone()],
            next,
            steps: Vec::new(),
            commands: Vec::new(),
            error: None,
            label: None,
        }
    }

    fn device_inner(&self) -> &Arc<DeviceInner> {
        &self.devices[self.next.device_index]
    }

    fn engines(&self) -> &QueueGroup {
        self.device_inner().compute_engines()
    }

    /// Keeps an error of the next step, unless an earlier step has one.
    fn check(&mut self, result: Result<()>) {
        let (error, step) = (result.err(), Some(self.steps.len()));
        self.error = (self.error.take()).or(error.map(|error| error.at_step(step)));
    }

    pub(super) fn push(&mut self, op: impl Command + 'static) -> Step {
        let index = self.steps.len();
        self.check(Recording::check_step(index, &op));
        self.steps.push(Placed {
            device_index: self.next.device_index,
            after: std::mem::take(&mut self.next.after),
        });
        self.commands.push(Arc::new(op));
        self.steps_from(index)
    }

    fn steps_from<A>(&self, first: usize) -> Step<A> {
        Step {
            recording: self.id,
            first,
            count: self.steps.len() - first,
            is_launch: false,
            arguments: PhantomData,
        }
    }
}

impl IntoFuture for Recorder {
    type Output = Result<CommandBuffer>;
    type IntoFuture = Pin<Box<dyn Future<Output = Self::Output> + Send>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.devices[0].platform().run(async move {
            let (name, steps) = ((self.id, self.label.clone()), self.steps);
            let recording = match self.error {
                Some(error) => Err(error),
                None => Recording::finalise(name, self.devices, steps, self.commands).await,
            };
            recording
                .map(CommandBuffer::new)
                .map_err(|error| match self.label {
                    Some(label) => error.during(format_args!("recording {label:?}")),
                    None => error.during("recording"),
                })
        }))
    }
}

impl fmt::Debug for Recorder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Recorder({} steps)", self.steps.len())
    }
}

impl<A> Step<A> {
    /// The step's number in its recording, from zero, as [`Error::step`] and error texts give it.
    /// A recorded [`replay`](Recorder::replay) has a number for each of its steps, and this is the first.
    pub fn index(&self) -> usize {
        self.first
    }

    pub(super) fn indices(&self) -> Range<usize> {
        self.first..self.first + self.count
    }
}

impl<A> Clone for Step<A> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A> Copy for Step<A> {}

impl<A> PartialEq for Step<A> {
    fn eq(&self, other: &Self) -> bool {
        (self.recording, self.first) == (other.recording, other.first)
    }
}

impl<A> Eq for Step<A> {}

impl<A> Hash for Step<A> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.recording, self.first).hash(state);
    }
}

impl<A> fmt::Debug for Step<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Step").field(&self.first).finish()
    }
}
