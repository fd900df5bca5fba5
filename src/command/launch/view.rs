//! What a kernel's `only_if` sees of a launch.

use std::any::TypeId;
use std::cell::Cell;
use std::fmt;
use std::sync::Arc;

use bytemuck::Pod;

use super::argument::{Argument, Parameter, Passed, Slot};
use crate::command::Grid;
use crate::error::{Error, Result, catch_panic};
use crate::memory::Backing;

pub(crate) type Check = Arc<dyn Fn(&LaunchView<'_>) -> bool + Send + Sync>;

/// A launch, as [`Kernel::only_if`](crate::Kernel::only_if) sees it. Arguments are counted from 0.
///
/// Asking for an argument that is not there, or not of that kind, gives zero and refuses the launch.
///
/// ```
/// # use async_ze::*;
/// # futures::executor::block_on(async {
/// # let device = async_ze::Device::best()?;
/// # let queue = device.queue()?;
/// # let module = device.module(std::fs::read("kernels/saxpy.spv").unwrap()).await?;
/// # let saxpy: Kernel<(f32, In<f32>, InOut<f32>)> = unsafe { module.kernel("saxpy")? };
/// # let (x, y) = (device.alloc::<f32>(2).await?, device.alloc::<f32>(2).await?);
/// let checked = saxpy.only_if(|launch| {
///     launch.value::<f32>(0).is_finite() && launch.end() <= launch.len(1).min(launch.len(2))
/// });
/// assert!(queue.launch(&checked, 2, (f32::NAN, &x, &y)).await.is_err());
/// # Ok::<(), async_ze::Error>(()) }).unwrap();
/// ```
pub struct LaunchView<'a> {
    grid: &'a Grid,
    arguments: &'a [Argument<'a>],
    slots: &'a [Slot],
    parameters: &'a [Parameter],
    /// The first argument that was asked for wrongly, and what it was taken to be.
    mistake: Cell<Option<(usize, &'static str)>>,
}

impl<'a> LaunchView<'a> {
    pub(super) fn new(
        grid: &'a Grid,
        arguments: &'a [Argument<'a>],
        slots: &'a [Slot],
        parameters: &'a [Parameter],
    ) -> Self {
        Self {
            grid,
            arguments,
            slots,
            parameters,
            mistake: Cell::new(None),
        }
    }

    /// The grid.
    pub fn grid(&self) -> Grid {
        *self.grid
    }

    /// One past the highest global id of the first dimension.
    #[inline]
    pub fn end(&self) -> usize {
        self.grid.end()[0]
    }

    /// The number of elements in a buffer or local-memory argument, or of pixels in an image.
    #[inline]
    pub fn len(&self, argument: usize) -> usize {
        match self.arguments.get(argument).map(|argument| argument.0) {
            Some(Passed::Buffer(region)) => region.len() / self.slots[argument].stride,
            Some(Passed::Local(bytes)) => bytes / self.slots[argument].stride,
            Some(Passed::Image(_)) => self.extent(argument).iter().product(),
            _ => self.mistaken(argument, "a buffer"),
        }
    }

    /// The [extent](crate::ImageShape::extent) of an image argument.
    pub fn extent(&self, argument: usize) -> [usize; 3] {
        let region = self
            .arguments
            .get(argument)
            .and_then(|argument| argument.region());
        match region.map(|region| &region.allocation.backing) {
            Some(Backing::Image(desc)) => desc.shape.extent(),
            _ => self.mistaken(argument, "an image"),
        }
    }

    /// The value of an argument that is passed by value, and has the type `T` in the kernel's.
    #[inline]
    pub fn value<T: Pod>(&self, argument: usize) -> T {
        match self.arguments.get(argument).map(|argument| argument.0) {
            Some(Passed::Value(bytes)) if self.slots[argument].value == Some(TypeId::of::<T>()) => {
                bytemuck::pod_read_unaligned(bytes)
            }
            _ => self.mistaken(argument, std::any::type_name::<T>()),
        }
    }

    #[cold]
    fn mistaken<T: Pod>(&self, argument: usize, taken_for: &'static str) -> T {
        self.mistake
            .set(self.mistake.get().or(Some((argument, taken_for))));
        T::zeroed()
    }

    #[inline(always)]
    pub(super) fn judge(&self, check: &Check) -> Result<()> {
        match catch_panic(|| check(self)) {
            Ok(true) if self.mistake.get().is_none() => Ok(()),
            verdict => Err(self.refusal(verdict)),
        }
    }

    #[cold]
    fn refusal(&self, verdict: Result<bool>) -> Error {
        match (verdict, self.mistake.get()) {
            (_, Some((argument, taken_for))) => Error::invalid(format_args!(
                "`only_if` takes argument {argument} for {taken_for}, which it is not"
            )),
            (Ok(_), None) => Error::invalid(format_args!("`only_if` refuses {self:?}")),
            (Err(error), None) => error.during("`only_if`"),
        }
    }
}

impl fmt::Debug for LaunchView<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let grid = self.grid();
        write!(f, "the grid {:?} from {:?}", grid.size(), grid.start())?;
        let parameters = self.arguments.iter().zip(self.parameters);
        for (index, (argument, Parameter { name, show })) in parameters.enumerate() {
            match (argument.0, name) {
                (Passed::Sampler(_), _) => Ok(()),
                (Passed::Value(bytes), Some(name)) => write!(f, ", {name} = {}", show(bytes)),
                (Passed::Value(bytes), None) => write!(f, ", value({index}) = {}", show(bytes)),
                (_, Some(name)) => write!(f, ", len({index}) = {} ({name})", self.len(index)),
                (_, None) => write!(f, ", len({index}) = {}", self.len(index)),
            }?;
        }
        Ok(())
    }
}
