//! Command buffers, and making changed ones.

use std::fmt;
use std::sync::Arc;

use super::{Args, Device, Kernel, Parameter, ParameterType, Step, Update};
use crate::command::Grid;
use crate::error::Result;
use crate::replay::Recording;

/// Recorded commands, which [`Queue::replay`](crate::Queue::replay) runs as one. A
/// [`Recorder`](crate::Recorder) makes it.
///
/// A command buffer never changes, so tasks can share one. An update returns a new one, and leaves the
/// original and its running replays as they were. If an update is invalid, replaying the result fails
/// with the reason, until a later update corrects that step. The
/// [manual](crate::guide::command_buffers) has more.
///
/// ```
/// # use async_ze::*;
/// # futures::executor::block_on(async {
/// # let device = async_ze::Device::best()?;
/// # let queue = device.queue()?;
/// # let module = device.module(std::fs::read("kernels/saxpy.spv").unwrap()).await?;
/// # let saxpy: Kernel<(f32, In<f32>, InOut<f32>)> = unsafe { module.kernel("saxpy")? };
/// # let (x, y) = (device.alloc::<f32>(2).await?, device.alloc::<f32>(2).await?);
/// let mut recorder = device.record();
/// recorder.fill(&x, 1.0);
/// recorder.launch(&saxpy, 2, (2.0, &x, &y));
/// let commands = recorder.await?;
/// for _ in 0..3 {
///     queue.replay(&commands).detach();
/// }
/// assert_eq!(queue.read(&y).await?, [6.0, 6.0]);
/// # Ok::<(), async_ze::Error>(()) }).unwrap();
/// ```
#[doc(alias("CUgraphExec", "cudaGraphExec_t", "command_graph", "graph"))]
#[derive(Clone)]
pub struct CommandBuffer {
    pub(super) recording: Arc<Recording>,
}

impl CommandBuffer {
    /// A copy of this command buffer in which a launch has other arguments.
    ///
    /// ```
    /// # use async_ze::*;
    /// # futures::executor::block_on(async {
    /// # let device = async_ze::Device::best()?;
    /// # let queue = device.queue()?;
    /// # let module = device.module(std::fs::read("kernels/saxpy.spv").unwrap()).await?;
    /// # let saxpy: Kernel<(f32, In<f32>, InOut<f32>)> = unsafe { module.kernel("saxpy")? };
    /// # let (x, y) = (device.alloc::<f32>(2).await?, device.alloc::<f32>(2).await?);
    /// let mut recorder = device.record();
    /// recorder.fill(&x, 1.0);
    /// let step = recorder.launch(&saxpy, 2, (1.0, &x, &y));
    /// let commands = recorder.await?;
    /// queue.replay(&commands.with(&step, (5.0, &x, &y))).detach();
    /// assert_eq!(queue.read(&y).await?, [5.0, 5.0]);
    /// # Ok::<(), async_ze::Error>(()) }).unwrap();
    /// ```
    #[doc(alias("cudaGraphExecKernelNodeSetParams", "dynamic_parameter"))]
    #[must_use = "the update is in the returned command buffer"]
    pub fn with<A: Args>(&self, step: &Step<A>, args: A::Values<'_>) -> Self {
        self.update().with(step, args).finish()
    }

    /// A copy of this command buffer in which a launch has another grid, group or offset.
    ///
    /// ```
    /// # use async_ze::*;
    /// # futures::executor::block_on(async {
    /// # let device = async_ze::Device::best()?;
    /// # let queue = device.queue()?;
    /// # let module = device.module(std::fs::read("kernels/saxpy.spv").unwrap()).await?;
    /// # let saxpy: Kernel<(f32, In<f32>, InOut<f32>)> = unsafe { module.kernel("saxpy")? };
    /// # let (x, y) = (device.alloc::<f32>(2).await?, device.alloc::<f32>(2).await?);
    /// let mut recorder = device.record();
    /// recorder.fill(&x, 1.0);
    /// let step = recorder.launch(&saxpy, 2, (1.0, &x, &y));
    /// let commands = recorder.await?;
    /// queue.replay(&commands.with_grid(&step, 1)).detach();
    /// assert_eq!(queue.read(&y).await?, [1.0, 0.0]);
    /// # Ok::<(), async_ze::Error>(()) }).unwrap();
    /// ```
    #[doc(alias("update_range", "update_nd_range"))]
    #[must_use = "the update is in the returned command buffer"]
    pub fn with_grid<A: Args>(&self, step: &Step<A>, grid: impl Into<Grid>) -> Self {
        self.update().with_grid(step, grid).finish()
    }

    /// A copy of this command buffer in which a launch runs another kernel of the same signature.
    #[doc(alias = "dynamic_command_group")]
    #[must_use = "the update is in the returned command buffer"]
    pub fn with_kernel<A: Args>(&self, step: &Step<A>, kernel: &Kernel<A>) -> Self {
        self.update().with_kernel(step, kernel).finish()
    }

    /// A copy of this command buffer in which a [`Parameter`] has another value, in all steps that use
    /// it. A buffer must be as long as the parameter's first.
    #[must_use = "the update is in the returned command buffer"]
    pub fn set<V: ParameterType>(&self, parameter: &Parameter<V>, value: V::Value<'_>) -> Self {
        self.update().set(parameter, value).finish()
    }

    /// Starts several changes that are made as one. [`Update`] has an example.
    pub fn update(&self) -> Update<'_> {
        Update::new(&self.recording)
    }

    /// Places the same commands on other devices, of any platform.
    ///
    /// - With as many devices as it [has](Self::devices), each takes the steps of the one at its position.
    /// - With one device, that device takes all steps.
    /// - With any other number, independent branches are spread so as to balance the work and to keep
    ///   data where it is.
    ///
    /// ```
    /// # use async_ze::*;
    /// # futures::executor::block_on(async {
    /// # let device = async_ze::Device::best()?;
    /// # let (x, y) = (device.alloc::<f32>(2).await?, device.alloc::<f32>(2).await?);
    /// # let mut recorder = device.record();
    /// # recorder.fill(&x, 1.0);
    /// # let commands = recorder.await?;
    /// let cpu = Device::select("cpu")?;
    /// let on_cpu = commands.remap(&[&cpu]).await?;
    /// cpu.queue()?.replay(&on_cpu).await?;
    /// assert_eq!(on_cpu.devices(), [cpu]);
    /// # Ok::<(), async_ze::Error>(()) }).unwrap();
    /// ```
    ///
    /// # Errors
    ///
    /// `InvalidArgument` without any device, and the error of a step that a device can't run.
    pub fn remap(&self, devices: &[&Device]) -> impl Future<Output = Result<Self>> + Send + use<> {
        let devices: Vec<_> = devices.iter().map(|device| device.inner.clone()).collect();
        let recording = self.recording.clone();
        let platform = devices.first().unwrap_or(&recording.devices[0]).platform();
        platform.run(async move {
            let remapped = recording.remap(devices).await.map(Self::new);
            remapped.map_err(|error| error.during("remapping"))
        })
    }

    /// The devices whose queues can replay this command buffer, in the order in which they were first
    /// named.
    pub fn devices(&self) -> Vec<Device> {
        self.recording.devices.iter().map(Device::of).collect()
    }

    /// The device that runs a step, or `None` for a step of another recording.
    pub fn device_of<A>(&self, step: &Step<A>) -> Option<Device> {
        let recording = &self.recording;
        let placed = (step.recording == recording.id).then(|| &recording.steps[step.index()])?;
        Some(Device::of(&recording.devices[placed.device_index]))
    }

    /// The steps and their dependencies, grouped by device and by label, in the language of Graphviz's `dot`.
    #[doc(alias("cudaGraphDebugDotPrint", "print_graph"))]
    pub fn to_dot(&self) -> String {
        self.recording.to_dot()
    }

    pub(super) fn new(recording: Recording) -> Self {
        Self {
            recording: Arc::new(recording),
        }
    }
}

impl fmt::Debug for CommandBuffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (steps, devices) = (self.recording.steps.len(), self.devices());
        write!(f, "CommandBuffer({steps} steps on {devices:?})")
    }
}
