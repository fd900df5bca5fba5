//! The arguments of a launch in which scalars may be parameters of a recording.

use bytemuck::Pod;
use smallvec::SmallVec;

use super::{Args, Buffer, Image, In, InOut, Local, Out, Param, Parameter, Sampler};
use crate::command::Argument;

pub(super) mod sealed {
    pub trait Operand<P> {}
    pub trait Operands<A> {}
}

/// What [`launch_with`](crate::Commands::launch_with) takes for the kernel's parameter `P`: the same
/// as a launch, or a reference to a [`Parameter`] of that type.
///
/// ```
/// # use async_ze::*;
/// /// The caller passes `2.0`, or `&factor` for a `Parameter<f32>`.
/// fn scale(
///     commands: &mut impl Commands,
///     kernel: &Kernel<(f32, InOut<f32>)>,
///     factor: impl Operand<f32>,
///     values: &Buffer<f32>,
/// ) {
///     commands.launch_with(kernel, values.len(), (factor, values)).detach();
/// }
/// ```
pub trait Operand<P: Param>: sealed::Operand<P> + Copy {
    /// The argument, and the id of the scalar parameter that feeds it.
    #[doc(hidden)]
    fn pass(&self) -> (Argument<'_>, Option<u64>);
}

impl<T: Pod> sealed::Operand<T> for &Parameter<T> {}

impl<T: Pod> Operand<T> for &Parameter<T> {
    fn pass(&self) -> (Argument<'_>, Option<u64>) {
        (<T as Param>::pass(&self.value), Some(self.id))
    }
}

/// Makes the type that a launch takes for a kernel's parameter an operand for it too.
macro_rules! as_in_a_launch {
    ($($(for<$element:ident>)? [$param:ty, $operand:ty];)*) => {$(
        impl$(<$element: Pod>)? sealed::Operand<$param> for $operand {}

        impl$(<$element: Pod>)? Operand<$param> for $operand {
            fn pass(&self) -> (Argument<'_>, Option<u64>) {
                (<$param as Param>::pass(self), None)
            }
        }
    )*};
}

as_in_a_launch! {
    for<T> [T, T];
    for<T> [In<T>, &Buffer<T>];
    for<T> [Out<T>, &Buffer<T>];
    for<T> [InOut<T>, &Buffer<T>];
    for<T> [Local<T>, Local<T>];
    [Image, &Image];
    [Sampler, &Sampler];
}

macro_rules! buffer_parameters {
    ($($param:ident)*) => {$(
        impl<T: Pod> sealed::Operand<$param<T>> for &Parameter<Buffer<T>> {}

        impl<T: Pod> Operand<$param<T>> for &Parameter<Buffer<T>> {
            fn pass(&self) -> (Argument<'_>, Option<u64>) {
                (Argument(crate::command::Passed::Buffer(&self.value.region)), None)
            }
        }
    )*};
}

buffer_parameters!(In Out InOut);

/// A tuple with an [`Operand`] for each of the kernel's parameters `A`.
pub trait Operands<A: Args>: sealed::Operands<A> {
    /// Calls `then` with the arguments, and with the id and the index of each scalar parameter.
    #[doc(hidden)]
    fn pass<R>(&self, then: impl FnOnce(&[Argument<'_>], &[(u64, usize)]) -> R) -> R;
}

fn split<R>(
    passed: &[(Argument<'_>, Option<u64>)],
    then: impl FnOnce(&[Argument<'_>], &[(u64, usize)]) -> R,
) -> R {
    let arguments: SmallVec<[_; 16]> = passed.iter().map(|(argument, _)| *argument).collect();
    let fed = (passed.iter().enumerate()).filter_map(|(index, (_, id))| Some(((*id)?, index)));
    then(&arguments, &fed.collect::<SmallVec<[_; 4]>>())
}

/// Implements [`Operands`] for the tuple in brackets, and for each longer one up to the end of the list.
macro_rules! operands {
    ([$($done:tt)*]) => {
        operands!(@one $($done)*);
    };
    ([$($done:tt)*] $param:ident $operand:ident $index:tt $($rest:tt)*) => {
        operands!(@one $($done)*);
        operands!([$($done)* $param $operand $index] $($rest)*);
    };
    (@one $($param:ident $operand:ident $index:tt)*) => {
        impl<$($param, $operand),*> sealed::Operands<($($param,)*)> for ($($operand,)*) {}

        impl<$($param: Param, $operand: Operand<$param>),*> Operands<($($param,)*)>
            for ($($operand,)*)
        {
            fn pass<R>(&self, then: impl FnOnce(&[Argument<'_>], &[(u64, usize)]) -> R) -> R {
                split(&[$(self.$index.pass()),*], then)
            }
        }
    };
}

operands!([] P0 V0 0 P1 V1 1 P2 V2 2 P3 V3 3 P4 V4 4 P5 V5 5 P6 V6 6 P7 V7 7 P8 V8 8 P9 V9 9 P10
    V10 10 P11 V11 11 P12 V12 12 P13 V13 13 P14 V14 14 P15 V15 15 P16 V16 16 P17 V17 17 P18 V18 18
    P19 V19 19 P20 V20 20 P21 V21 21 P22 V22 22 P23 V23 23 P24 V24 24 P25 V25 25 P26 V26 26 P27 V27
    27 P28 V28 28 P29 V29 29 P30 V30 30 P31 V31 31 P32 V32 32 P33 V33 33 P34 V34 34 P35 V35 35 P36
    V36 36 P37 V37 37 P38 V38 38 P39 V39 39 P40 V40 40 P41 V41 41 P42 V42 42 P43 V43 43 P44 V44 44
    P45 V45 45 P46 V46 46 P47 V47 47 P48 V48 48 P49 V49 49 P50 V50 50 P51 V51 51 P52 V52 52 P53 V53
    53 P54 V54 54 P55 V55 55 P56 V56 56 P57 V57 57 P58 V58 58 P59 V59 59 P60 V60 60 P61 V61 61 P62
    V62 62 P63 V63 63);
