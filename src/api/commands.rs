//! The trait that lets one function either run its commands or record them.

use bytemuck::Pod;

use super::{Args, Buffer, CommandBuffer, Kernel, Queue, Recorder, Step, Submission};
use crate::command::Grid;

mod sealed {
    #[doc(alias = "handler")]
    pub trait Commands {}
    impl Commands for &super::Queue {}
    impl Commands for super::Recorder {}
}

/// A `&Queue` or a [`Recorder`], for code that serves both.
///
/// ```
/// use async_ze::{Buffer, Commands};
///
/// fn reset(commands: &mut impl Commands, sums: &Buffer<u32>) {
///     commands.fill(sums, 7);
/// }
///
/// # futures::executor::block_on(async {
/// let device = async_ze::Device::best()?;
/// let (queue, mut recorder) = (device.queue()?, device.record());
/// let (now, later) = (device.alloc(1).await?, device.alloc(1).await?);
/// reset(&mut &queue, &now);
/// reset(&mut recorder, &later);
/// assert_eq!((queue.read(&now).await?, queue.read(&later).await?), (vec![7], vec![0]));
/// queue.replay(&recorder.await?).detach();
/// assert_eq!(queue.read(&later).await?, [7]);
/// # Ok::<(), async_ze::Error>(()) }).unwrap();
/// ```
pub trait Commands: sealed::Commands {
    /// A [`Submission`], or a [`Step`] whose arguments are `A`. Dropping either cancels nothing.
    type Receipt<A>;

    /// As [`Queue::launch`].
    fn launch<A: Args>(
        &mut self,
        kernel: &Kernel<A>,
        grid: impl Into<Grid>,
        args: A::Values<'_>,
    ) -> Self::Receipt<A>;

    /// As [`Queue::write`].
    fn write<T: Pod>(
        &mut self,
        to: &Buffer<T>,
        data: impl AsRef<[T]> + Send + 'static,
    ) -> Self::Receipt<()>;

    /// As [`Queue::copy`].
    fn copy<T: Pod>(&mut self, from: &Buffer<T>, to: &Buffer<T>) -> Self::Receipt<()>;

    /// As [`Queue::fill`].
    fn fill<T: Pod>(&mut self, to: &Buffer<T>, value: T) -> Self::Receipt<()>;

    /// As [`Queue::replay`].
    fn replay(&mut self, command_buffer: &CommandBuffer) -> Self::Receipt<()>;
}

macro_rules! forward {
    ($receiver:ty => $owner:ident, for<$args:ident> $receipt:ty) => {
        impl Commands for $receiver {
            type Receipt<$args> = $receipt;

            fn launch<A: Args>(
                &mut self,
                kernel: &Kernel<A>,
                grid: impl Into<Grid>,
                args: A::Values<'_>,
            ) -> Self::Receipt<A> {
                $owner::launch(self, kernel, grid, args)
            }

            fn write<T: Pod>(
                &mut self,
                to: &Buffer<T>,
                data: impl AsRef<[T]> + Send + 'static,
            ) -> Self::Receipt<()> {
                $owner::write(self, to, data)
            }

            fn copy<T: Pod>(&mut self, from: &Buffer<T>, to: &Buffer<T>) -> Self::Receipt<()> {
                $owner::copy(self, from, to)
            }

            fn fill<T: Pod>(&mut self, to: &Buffer<T>, value: T) -> Self::Receipt<()> {
                $owner::fill(self, to, value)
            }

            fn replay(&mut self, command_buffer: &CommandBuffer) -> Self::Receipt<()> {
                $owner::replay(self, command_buffer)
            }
        }
    };
}

forward!(&Queue => Queue, for<A> Submission<()>);
forward!(Recorder => Recorder, for<A> Step<A>);
