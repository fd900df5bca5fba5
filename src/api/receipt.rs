//! What generic code can do with a command that it has issued.

use super::{Event, Step, Submission};
use crate::error::Result;

mod sealed {
    pub trait Receipt {}
    impl Receipt for super::Submission<()> {}
    impl<A> Receipt for super::Step<A> {}
}

/// What a method of [`Commands`](crate::Commands) returns: a [`Submission`], or a [`Step`].
///
/// Awaiting a submission waits for its command. A step is ready at once, since it has only been
/// recorded.
///
/// ```
/// use async_ze::{Buffer, Commands, Receipt, Result};
///
/// async fn reset(commands: &mut impl Commands, a: &Buffer<u32>, b: &Buffer<u32>) -> Result<()> {
///     let first = commands.fill(a, 1);
///     let second = commands.after(&first.point()).fill(b, 2);
///     first.detach();
///     second.await
/// }
/// ```
pub trait Receipt:
    IntoFuture<Output = Result<()>, IntoFuture: Send> + Send + Sync + Sized + sealed::Receipt
{
    /// An [`Event`], or a [`Step`].
    type Point;

    /// What other commands can run [`after`](crate::Commands::after).
    fn point(&self) -> Self::Point;

    /// As [`Submission::detach`]. A step needs none.
    fn detach(self) {}
}

impl Receipt for Submission<()> {
    type Point = Event;

    fn point(&self) -> Event {
        self.event()
    }
}

impl<A> Receipt for Step<A> {
    type Point = Step;

    fn point(&self) -> Step {
        Step::new(self.recording, self.indices(), false)
    }
}
