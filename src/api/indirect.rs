//! Launches that take their grids from buffers.

use smallvec::SmallVec;

use super::lazy::Launcher;
use super::{Args, Buffer, Launchable, Operands, Queue, Recorder, Step, Submission};
use crate::command::{Argument, Grid, KeptLaunch, Passed};
use crate::replay::Batch;

/// The arguments of an indirect launch, which end with its count.
fn counted<'a>(
    arguments: &[Argument<'a>],
    count: &'a Buffer<u32>,
) -> impl Iterator<Item = Argument<'a>> {
    (arguments.iter().copied()).chain([Argument(Passed::Buffer(&count.region))])
}

impl Queue {
    /// Runs `kernel` on as many work-items as `count` holds by then. The host does not wait for that.
    ///
    /// `count` has an element for each dimension of `most`, which is the largest grid and gives the
    /// group and the offset. The count is rounded up to whole groups, so a kernel that must not run on
    /// more takes `count` as an argument too. Zero runs nothing. A count above `most` runs nothing
    /// either, and is a [`Fault`](crate::ErrorKind::Fault).
    ///
    /// The kernel is checked, or has [`allow_indirect`](crate::Kernel::allow_indirect). Each of its
    /// [`Out`](crate::Out) arguments counts as an [`InOut`](crate::InOut).
    ///
    /// ```
    /// # use async_ze::*;
    /// # futures::executor::block_on(async {
    /// # let device = async_ze::Device::best()?;
    /// # let queue = device.queue()?;
    /// # let module = device.checked_module(std::fs::read("kernels/saxpy.spv").unwrap()).await?;
    /// # let saxpy: Kernel<(f32, In<f32>, InOut<f32>)> = module.kernel("saxpy")?;
    /// let (x, y) = (device.upload([1.0; 6]).await?, device.alloc(6).await?);
    /// let count = device.upload([3]).await?; // usually an earlier kernel's output
    /// queue.launch_indirect(&saxpy, Grid::new(6).group(2), &count, (5.0, &x, &y)).detach();
    /// assert_eq!(queue.read(&y).await?, [5.0, 5.0, 5.0, 5.0, 0.0, 0.0]);
    /// # Ok::<(), async_ze::Error>(()) }).unwrap();
    /// ```
    #[doc(alias(
        "zeCommandListAppendLaunchKernelIndirect",
        "dispatch_workgroups_indirect"
    ))]
    pub fn launch_indirect<A: Args>(
        &self,
        kernel: &impl Launchable<Args = A>,
        most: impl Into<Grid>,
        count: &Buffer<u32>,
        operands: impl Operands<A>,
    ) -> Submission<()> {
        let Launcher(kernel, unloaded) = kernel.launcher();
        let launch = operands
            .pass(|arguments, _| KeptLaunch::new(kernel, most.into(), counted(arguments, count)));
        match unloaded {
            Some(kernel) => self.push(Batch::of_unloaded(launch, kernel)),
            None => self.push(launch),
        }
    }
}

impl Recorder {
    /// Records a launch that [takes its grid from a buffer](Queue::launch_indirect) in each replay.
    ///
    /// [`with_grid`](crate::CommandBuffer::with_grid) changes `most`. No driver changes such a step in
    /// place, so after any update of it the device's list is recorded again.
    pub fn launch_indirect<A: Args>(
        &mut self,
        kernel: &impl Launchable<Args = A>,
        most: impl Into<Grid>,
        count: &Buffer<u32>,
        operands: impl Operands<A>,
    ) -> Step<A> {
        operands.pass(|arguments, scalars| {
            let arguments: SmallVec<[_; 8]> = counted(arguments, count).collect();
            self.add_launch(kernel.launcher(), most.into(), &arguments, scalars)
        })
    }
}
