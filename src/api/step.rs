//! The names of recorded commands.

use std::fmt;
use std::future::{Ready, ready};
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::ops::Range;

use crate::error::Result;

/// Names one command of a recording, also in the recording's updates and remappings. For a launch, `A`
/// is the type of the kernel's arguments.
///
/// ```
/// # use async_ze::*;
/// # futures::executor::block_on(async {
/// # let device = async_ze::Device::best()?;
/// # let module = device.checked_module(std::fs::read("kernels/saxpy.spv").unwrap()).await?;
/// # let saxpy: Kernel<(f32, In<f32>, InOut<f32>)> = module.kernel("saxpy")?;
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
    /// How many steps this stands for. Only a group or a recorded replay has more than one.
    count: usize,
    /// Whether the step is a launch whose arguments are `A`.
    pub(super) is_launch: bool,
    arguments: PhantomData<fn(A)>,
}

impl<A> Step<A> {
    /// The step's number in its recording, from zero, as [`Error::step`](crate::Error::step) and error
    /// texts give it.
    /// A group or a recorded replay has a number for each of its steps, and this is the first.
    pub fn index(&self) -> usize {
        self.first
    }

    pub(super) fn new(recording: u64, steps: Range<usize>, is_launch: bool) -> Self {
        Self {
            recording,
            first: steps.start,
            count: steps.len(),
            is_launch,
            arguments: PhantomData,
        }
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

/// A step is ready at once, so that generic code can await a [`Receipt`](crate::Receipt). If the step
/// is invalid, it is awaiting the recorder that fails.
impl<A> IntoFuture for Step<A> {
    type Output = Result<()>;
    type IntoFuture = Ready<Result<()>>;

    fn into_future(self) -> Self::IntoFuture {
        ready(Ok(()))
    }
}
