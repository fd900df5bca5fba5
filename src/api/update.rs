//! Several changes to a command buffer, made as one.

use std::fmt;

use super::{Args, CommandBuffer, Kernel, Parameter, ParameterType, Step};
use crate::command::{Grid, KeptLaunch};
use crate::error::Error;
use crate::replay::{Recording, UpdateInner};

/// Changes to a [`CommandBuffer`], which [`finish`](Self::finish) makes as one. Each changed step is
/// checked once, as all the changes leave it.
///
/// ```
/// # use async_ze::*;
/// # futures::executor::block_on(async {
/// # let device = async_ze::Device::best()?;
/// # let queue = device.queue()?;
/// # let module = device.checked_module(std::fs::read("kernels/saxpy.spv").unwrap()).await?;
/// # let saxpy: Kernel<(f32, In<f32>, InOut<f32>)> = module.kernel("saxpy")?;
/// let (x, y) = (device.upload([1.0, 2.0]).await?, device.alloc(2).await?);
/// let mut recorder = device.record();
/// let steps = [1.0, 2.0].map(|a| recorder.launch(&saxpy, 2, (a, &x, &y)));
/// let commands = recorder.await?;
///
/// let mut update = commands.update();
/// for step in &steps {
///     update = update.with(step, (10.0, &x, &y)).with_grid(step, 1);
/// }
/// queue.replay(&update.finish()).detach();
/// assert_eq!(queue.read(&y).await?, [20.0, 0.0]);
/// # Ok::<(), async_ze::Error>(()) }).unwrap();
/// ```
#[must_use = "`finish` gives the changed command buffer"]
pub struct Update<'a> {
    pub(super) inner: UpdateInner<'a>,
}

impl<'a> Update<'a> {
    /// As [`CommandBuffer::with`].
    pub fn with<A: Args>(self, step: &Step<A>, args: A::Values<'_>) -> Self {
        self.change(step, |old| {
            A::pass(&args, |arguments| {
                KeptLaunch::new(
                    &old.kernel,
                    old.grid(),
                    arguments.iter().copied().chain(old.count()),
                )
            })
        })
    }

    /// As [`CommandBuffer::with_grid`].
    pub fn with_grid<A: Args>(self, step: &Step<A>, grid: impl Into<Grid>) -> Self {
        self.change(step, |old| {
            KeptLaunch::new(&old.kernel, grid.into(), old.arguments())
        })
    }

    /// As [`CommandBuffer::with_kernel`].
    pub fn with_kernel<A: Args>(self, step: &Step<A>, kernel: &Kernel<A>) -> Self {
        self.change(step, |old| {
            KeptLaunch::new(&kernel.bound, old.grid(), old.arguments())
        })
    }

    /// As [`CommandBuffer::set`].
    pub fn set<V: ParameterType>(mut self, parameter: &Parameter<V>, value: V::Value<'_>) -> Self {
        V::set(parameter, value, &mut self);
        self
    }

    /// The command buffer with all the changes.
    #[must_use = "the update is in the returned command buffer"]
    pub fn finish(self) -> CommandBuffer {
        CommandBuffer::new(self.inner.finish())
    }

    pub(super) fn new(recording: &'a Recording) -> Self {
        let inner = UpdateInner::new(recording);
        Self { inner }
    }

    fn change<A>(mut self, step: &Step<A>, change: impl FnOnce(&KeptLaunch) -> KeptLaunch) -> Self {
        let index = step.index();
        let wrong = |problem| {
            Error::invalid(format_args!(
                "an update names step {index}, which is {problem}"
            ))
        };
        if step.recording != self.inner.base.id {
            self.inner.refuse(wrong("of another recording"));
        } else if !step.is_launch {
            (self.inner).refuse(wrong("not a launch").at_step(Some(index)));
        } else {
            self.inner.change(index, change);
        }
        self
    }
}

impl fmt::Debug for Update<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Update").finish_non_exhaustive()
    }
}
