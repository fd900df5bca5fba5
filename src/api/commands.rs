//! The trait that lets one function either run its commands or record them.

use std::borrow::Cow;
use std::fmt;

use bytemuck::Pod;

use self::sealed::{Issued, Target};
use super::{
    Args, Buffer, BufferRect, CommandBuffer, Device, Event, ImageRegion, Launchable, Operands,
    Queue, Receipt, Recorder, Step, Submission,
};
use crate::command::{Advice, Grid};
use crate::error::Result;

#[allow(missing_debug_implementations, reason = "users can't name them")]
mod sealed {
    use super::{Cow, Queue, Recorder, Step, Submission};

    #[doc(alias = "handler")]
    pub trait Commands {}

    /// Where a command goes.
    pub enum Target<'a> {
        Queue(Cow<'a, Queue>),
        Recorder(&'a mut Recorder),
    }

    /// What the target has returned.
    pub enum Issued<A> {
        Submission(Submission<()>),
        Step(Step<A>),
    }
}

/// Expands to methods that call those of the same name on a queue or a recorder.
macro_rules! forward {
    ($(fn $name:ident$(<$element:ident>)?($($argument:ident: $type:ty),*);)*) => {$(
        #[doc = concat!("As [`Queue::", stringify!($name), "`].")]
        fn $name$(<$element: Pod>)?(&mut self, $($argument: $type),*) -> Self::Receipt<()> {
            Self::receipt(match self.target() {
                Target::Queue(queue) => Issued::Submission(Queue::$name(&queue, $($argument),*)),
                Target::Recorder(recorder) => Issued::Step(recorder.$name($($argument),*)),
            })
        }
    )*};
}

/// A [`Queue`] or a [`Recorder`], for code that serves both.
///
/// A library's function is best one [`group`](Self::group). Its caller then gets one receipt, and on a
/// queue the function runs or fails as a whole.
///
/// ```
/// use async_ze::{Buffer, Commands, Error, ErrorKind};
///
/// fn swap<C: Commands>(commands: &mut C, a: &Buffer<u32>, b: &Buffer<u32>) -> C::Receipt<()> {
///     commands.group("swap", |steps| {
///         if a.overlaps(b) {
///             return Err(Error::new(ErrorKind::InvalidArgument, "the buffers overlap"));
///         }
///         let spare = steps.scratch(a.len())?;
///         steps.copy(a, &spare);
///         steps.copy(b, a);
///         steps.copy(&spare, b);
///         Ok(())
///     })
/// }
///
/// # futures::executor::block_on(async {
/// let device = async_ze::Device::best()?;
/// let (mut queue, mut recorder) = (device.queue()?, device.record());
/// let (a, b) = (device.upload([1, 2]).await?, device.upload([3, 4]).await?);
/// swap(&mut queue, &a, &b).await?;
/// assert!(swap(&mut queue, &a, &b.slice(1..)?).await.is_err());
/// assert_eq!(queue.read(&a).await?, [3, 4]);
///
/// swap(&mut recorder, &a, &b);
/// queue.replay(&recorder.await?).detach();
/// assert_eq!(queue.read(&a).await?, [1, 2]);
/// # Ok::<(), async_ze::Error>(()) }).unwrap();
/// ```
pub trait Commands: sealed::Commands {
    /// A [`Submission`], or a [`Step`] whose arguments are `A`. Dropping either cancels nothing.
    type Receipt<A>: Receipt<Point = Self::Point>;

    /// What a command can run [`after`](Self::after): an [`Event`], or a [`Step`].
    type Point: Clone + Send + Sync;

    /// The device that the next command runs on.
    fn device(&self) -> Device;

    /// `len` zeros, as from [`Queue::scratch`] or [`Recorder::scratch`].
    ///
    /// # Errors
    ///
    /// `OutOfMemory` if that is more than the device has.
    fn scratch<T: Pod>(&mut self, len: usize) -> Result<Buffer<T>> {
        match self.target() {
            Target::Queue(queue) => Queue::scratch(&queue, len),
            Target::Recorder(recorder) => recorder.scratch(len),
        }
    }

    /// The same commands, of which each also waits for the command that has this
    /// [`point`](Receipt::point).
    #[must_use = "only commands on the returned value wait"]
    fn after(&mut self, point: &Self::Point) -> After<'_, Self> {
        let (commands, point) = (self, point.clone());
        After { commands, point }
    }

    /// As [`Queue::launch`].
    fn launch<A: Args>(
        &mut self,
        kernel: &impl Launchable<Args = A>,
        grid: impl Into<Grid>,
        args: A::Values<'_>,
    ) -> Self::Receipt<A> {
        Self::receipt(match self.target() {
            Target::Queue(queue) => Issued::Submission(Queue::launch(&queue, kernel, grid, args)),
            Target::Recorder(recorder) => Issued::Step(recorder.launch(kernel, grid, args)),
        })
    }

    /// As [`Recorder::launch_with`]. On a queue, a scalar parameter has the value that it was made with.
    fn launch_with<A: Args>(
        &mut self,
        kernel: &impl Launchable<Args = A>,
        grid: impl Into<Grid>,
        operands: impl Operands<A>,
    ) -> Self::Receipt<A> {
        Self::receipt(match self.target() {
            Target::Queue(queue) => Issued::Submission(operands.pass(|arguments, _| {
                queue.launch_arguments(kernel.launcher(), &grid.into(), arguments)
            })),
            Target::Recorder(recorder) => {
                Issued::Step(recorder.launch_with(kernel, grid, operands))
            }
        })
    }

    /// As [`Queue::launch_indirect`].
    fn launch_indirect<A: Args>(
        &mut self,
        kernel: &impl Launchable<Args = A>,
        most: impl Into<Grid>,
        count: &Buffer<u32>,
        operands: impl Operands<A>,
    ) -> Self::Receipt<A> {
        Self::receipt(match self.target() {
            Target::Queue(queue) => Issued::Submission(Queue::launch_indirect(
                &queue, kernel, most, count, operands,
            )),
            Target::Recorder(recorder) => {
                Issued::Step(recorder.launch_indirect(kernel, most, count, operands))
            }
        })
    }

    forward! {
        fn group(label: &str, steps: impl FnOnce(&mut Recorder) -> Result<()>);
        fn replay(command_buffer: &CommandBuffer);
        fn write<T>(to: &Buffer<T>, data: impl AsRef<[T]> + Send + 'static);
        fn copy<T>(from: &Buffer<T>, to: &Buffer<T>);
        fn fill<T>(to: &Buffer<T>, value: T);
        fn copy_rect<T>(from: &BufferRect<T>, to: &BufferRect<T>);
        fn write_rect<T>(to: &BufferRect<T>, data: impl AsRef<[T]> + Send + 'static);
        fn prefetch<T>(buffer: &Buffer<T>);
        fn advise<T>(buffer: &Buffer<T>, advice: Advice);
        fn write_image<T>(to: impl Into<ImageRegion>, data: impl AsRef<[T]> + Send + 'static);
        fn copy_image(from: impl Into<ImageRegion>, to: impl Into<ImageRegion>);
        fn fill_image<P>(to: impl Into<ImageRegion>, pixel: P);
        fn copy_to_image<T>(from: &Buffer<T>, to: impl Into<ImageRegion>);
        fn copy_from_image<T>(from: impl Into<ImageRegion>, to: &Buffer<T>);
    }

    #[doc(hidden)]
    fn target(&mut self) -> Target<'_>;

    /// The target whose next command also waits for `point`.
    #[doc(hidden)]
    fn follow<'a>(target: Target<'a>, point: &Self::Point) -> Target<'a>;

    #[doc(hidden)]
    fn receipt<A>(issued: Issued<A>) -> Self::Receipt<A>;
}

macro_rules! on_a_queue {
    ($($receiver:ty),*) => {$(
        impl sealed::Commands for $receiver {}

        impl Commands for $receiver {
            type Receipt<A> = Submission<()>;
            type Point = Event;

            fn device(&self) -> Device {
                Queue::device(self)
            }

            #[inline]
            fn target(&mut self) -> Target<'_> {
                Target::Queue(Cow::Borrowed(self))
            }

            fn follow<'a>(target: Target<'a>, event: &Event) -> Target<'a> {
                let Target::Queue(queue) = target else { unreachable!("a queue is its own target") };
                Target::Queue(Cow::Owned(Queue::after(&queue, event)))
            }

            #[inline]
            fn receipt<A>(issued: Issued<A>) -> Submission<()> {
                let Issued::Submission(submission) = issued else { unreachable!("a queue submits") };
                submission
            }
        }
    )*};
}

on_a_queue!(Queue, &Queue);

impl sealed::Commands for Recorder {}

impl Commands for Recorder {
    type Receipt<A> = Step<A>;
    type Point = Step;

    fn device(&self) -> Device {
        self.device()
    }

    fn target(&mut self) -> Target<'_> {
        Target::Recorder(self)
    }

    fn follow<'a>(target: Target<'a>, step: &Step) -> Target<'a> {
        let Target::Recorder(recorder) = target else {
            unreachable!("a recorder is its own target")
        };
        Target::Recorder(recorder.after(step))
    }

    fn receipt<A>(issued: Issued<A>) -> Step<A> {
        let Issued::Step(step) = issued else {
            unreachable!("a recorder records")
        };
        step
    }
}

/// [`Commands`] that also wait for an earlier command, made by [`Commands::after`].
pub struct After<'a, C: Commands + ?Sized> {
    commands: &'a mut C,
    point: C::Point,
}

impl<C: Commands + ?Sized> sealed::Commands for After<'_, C> {}

impl<C: Commands + ?Sized> Commands for After<'_, C> {
    type Receipt<A> = C::Receipt<A>;
    type Point = C::Point;

    fn device(&self) -> Device {
        self.commands.device()
    }

    fn scratch<T: Pod>(&mut self, len: usize) -> Result<Buffer<T>> {
        self.commands.scratch(len)
    }

    fn target(&mut self) -> Target<'_> {
        C::follow(self.commands.target(), &self.point)
    }

    fn follow<'a>(target: Target<'a>, point: &C::Point) -> Target<'a> {
        C::follow(target, point)
    }

    fn receipt<A>(issued: Issued<A>) -> C::Receipt<A> {
        C::receipt(issued)
    }
}

impl<C: Commands + ?Sized> fmt::Debug for After<'_, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("After").finish_non_exhaustive()
    }
}
