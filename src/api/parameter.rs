//! Parameters of recordings.

use std::any::type_name;
use std::fmt;
use std::ops::Deref;

use bytemuck::Pod;

use super::{Buffer, Update};
use crate::memory::{Allocation, Placeholder, Region};
use crate::rt::unique_id;

/// A scalar or a buffer that feeds any number of recorded steps, and that
/// [`CommandBuffer::set`](crate::CommandBuffer::set) changes in all of them at once.
///
/// A parameter belongs to no recording, so it can feed several, and those nested in each other. A
/// step starts with the value that the parameter was made with. Clones are the same parameter.
///
/// A scalar parameter is passed to [`launch_with`](crate::Commands::launch_with). A buffer parameter
/// dereferences to a [`Buffer`], which can be sliced, and given to any command or library function
/// in a recording or a group. Anywhere else it is refused.
///
/// ```
/// # use async_ze::*;
/// # futures::executor::block_on(async {
/// # let device = async_ze::Device::best()?;
/// # let queue = device.queue()?;
/// # let module = device.checked_module(std::fs::read("kernels/saxpy.spv").unwrap()).await?;
/// # let saxpy: Kernel<(f32, In<f32>, InOut<f32>)> = module.kernel("saxpy")?;
/// let (x, y) = (device.upload([1.0, 2.0]).await?, device.alloc(2).await?);
/// let (factor, input) = (Parameter::scalar(1.0), Parameter::buffer(&x));
/// let mut recorder = device.record();
/// for _ in 0..3 {
///     recorder.launch_with(&saxpy, 2, (&factor, &input, &y));
/// }
/// let commands = recorder.await?;
///
/// queue.replay(&commands.set(&factor, 10.0)).detach();
/// assert_eq!(queue.read(&y).await?, [30.0, 60.0]);
/// let other = device.upload([-10.0, 0.0]).await?;
/// queue.replay(&commands.set(&input, &other)).detach();
/// assert_eq!(queue.read(&y).await?, [0.0, 60.0]);
/// # Ok::<(), async_ze::Error>(()) }).unwrap();
/// ```
#[doc(alias = "dynamic_parameter")]
#[derive(Clone)]
pub struct Parameter<V> {
    pub(super) id: u64,
    /// The initial value of a scalar, or the placeholder of a buffer.
    pub(super) value: V,
}

impl<T: Pod> Parameter<T> {
    /// A parameter for a kernel's argument that is passed by value.
    pub fn scalar(initial: T) -> Self {
        Self {
            id: unique_id(),
            value: initial,
        }
    }
}

impl<T: Pod> Parameter<Buffer<T>> {
    /// A parameter for buffers that are as long as `initial`. The parameter and its recordings keep
    /// `initial` alive. If that is scratch or a parameter itself, the recordings fail.
    pub fn buffer(initial: &Buffer<T>) -> Self {
        let Region { allocation, range } = initial.region.clone();
        // Only the elements' alignment holds for every value.
        let request = (range.len(), align_of::<T>());
        let home = allocation.home.clone();
        let placeholder = Placeholder::Parameter(allocation, range);
        let placeholder = Allocation::standing_for(&home, request, placeholder);
        Self {
            id: placeholder.id,
            value: Buffer::over(Region::whole(placeholder)).expect("`initial` has such elements"),
        }
    }
}

impl<T> Deref for Parameter<Buffer<T>> {
    type Target = Buffer<T>;

    fn deref(&self) -> &Buffer<T> {
        &self.value
    }
}

impl<V> fmt::Debug for Parameter<V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Parameter({})", type_name::<V>())
    }
}

mod sealed {
    pub trait ParameterType {}
}

/// What a [`Parameter`] can be of: any `Pod`, or a [`Buffer`].
pub trait ParameterType: sealed::ParameterType + Sized {
    /// What the parameter is set to: the `Pod` itself, or a reference to a buffer.
    type Value<'a>;

    #[doc(hidden)]
    fn set(parameter: &Parameter<Self>, value: Self::Value<'_>, update: &mut Update<'_>);
}

impl<T: Pod> sealed::ParameterType for T {}

impl<T: Pod> ParameterType for T {
    type Value<'a> = T;

    fn set(parameter: &Parameter<T>, value: T, update: &mut Update<'_>) {
        (update.inner).set_scalar(parameter.id, bytemuck::bytes_of(&value));
    }
}

impl<T: Pod> sealed::ParameterType for Buffer<T> {}

impl<T: Pod> ParameterType for Buffer<T> {
    type Value<'a> = &'a Self;

    fn set(parameter: &Parameter<Self>, value: &Self, update: &mut Update<'_>) {
        (update.inner).set_buffer(&parameter.value.region, &value.region);
    }
}
