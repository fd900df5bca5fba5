//! What lets one function either run its commands or record them.

use bytemuck::Pod;

use super::{Args, Buffer, CommandBuffer, Kernel, Queue, Recorder, Step, Submission};
use crate::command::Grid;

mod sealed {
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
    ($receiver:ty => $user_ref:ident, for<$args:ident> $receipt:ty) => {
        impl Commands for $receiver {
            type Receipt<$args> = $receipt;

            fn launch<A: Args>(
                &mut self,
                kernel: &Kernel<A>,
                grid: impl Into<Grid>,
                args: A::Values<'_>,
            ) -> Self::Receipt<A> {
                $user_ref::launch(self, kernel, grid, args)
            }

            fn write<T: Pod>(
                &mut self,
                to: &Buffer<T>,
                data: impl AsRef<[T]> + Send + 'static,
            ) -> Self::Receipt<()> {
                $user_ref::write(self, to, data)
            }

            fn copy<T: Pod>(&mut self, from: &Buffer<T>, to: &Buffer<T>) -> Self::Receipt<()> {
                $user_ref::copy(self, from, to)
            }

            fn fill<T: Pod>(&mut self, to: &Buffer<T>, value: T) -> Self::Receipt<()> {
                $user_ref::fill(self, to, value)
            }

            fn replay(&mut self, command_buffer: &CommandBuffer) -> Self::Receipt<()> {
                $user_ref::replay(self, command_buffer)
            }
        }
    };
}

forward!(&Queue => Queue, for<A> Submission<()>);
forward!(Recorder => Recorder, for<A> Step<A>);
