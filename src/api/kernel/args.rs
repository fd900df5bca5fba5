//! The Rust types of a kernel's parameters, and the values that a launch takes for them.

use std::marker::PhantomData;

use bytemuck::Pod;

use crate::api::{Buffer, Image, Sampler};
use crate::command::{Argument, Passed};
use crate::module::{Element, Expected, Kind};
use crate::sched::Access;

pub(super) mod sealed {
    ///
    /// ```
    /// use async_ze::{In, Param};
    ///
    /// fn is_param<P: Param>() {}
    /// is_param::<[f32; 4]>();
    /// is_param::<In<u8>>();
    /// ```
    pub trait Param {}
    pub trait Args {}
}

/// One of a kernel's parameters: any `Pod` by value, [`In`], [`Out`], [`InOut`], [`Local`],
/// [`Image`] or [`Sampler`].
pub trait Param: sealed::Param + 'static {
    /// What a launch takes for this parameter.
    type Value<'a>;

    #[doc(hidden)]
    fn expected() -> Expected;

    #[doc(hidden)]
    fn pass<'a>(value: &'a Self::Value<'_>) -> Argument<'a>;
}

impl<T: Pod> sealed::Param for T {}

impl<T: Pod> Param for T {
    type Value<'a> = T;

    fn expected() -> Expected {
        Expected(Kind::Value(Element::of::<T>()))
    }

    fn pass<'a>(value: &'a T) -> Argument<'a> {
        Argument(Passed::Value(bytemuck::bytes_of(value)))
    }
}

macro_rules! buffer_param {
    ($(#[$doc:meta])* $name:ident, $access:expr) => {
        $(#[$doc])*
        #[derive(Debug)]
        pub struct $name<T>(PhantomData<fn() -> T>);

        impl<T: Pod> sealed::Param for $name<T> {}

        impl<T: Pod> Param for $name<T> {
            type Value<'a> = &'a Buffer<T>;

            fn expected() -> Expected {
                Expected(Kind::Buffer(Element::of::<T>(), $access))
            }

            fn pass<'a>(value: &'a &Buffer<T>) -> Argument<'a> {
                Argument(Passed::Buffer(&value.region))
            }
        }
    };
}

buffer_param! {
    /// A buffer that the kernel only reads. A launch takes a `&Buffer<T>`.
    ///
    /// ```
    /// # use async_ze::*;
    /// // kernel void sum(global const float *values, global float *total)
    /// type Sum = Kernel<(In<f32>, InOut<f32>)>;
    /// ```
    #[doc(alias = "read_only")]
    In, Access::Read
}

buffer_param! {
    /// A buffer of which the kernel writes every element, and reads none before writing it. A launch
    /// takes a `&Buffer<T>`.
    ///
    /// The old contents are not moved to the device, and an earlier failure to write them does not
    /// fail the launch. A [checked](crate::CheckedModule) kernel does get the old contents, since
    /// nothing makes it write every element.
    ///
    /// ```
    /// # use async_ze::*;
    /// // kernel void iota(global uint *out) { out[get_global_id(0)] = get_global_id(0); }
    /// fn covering(iota: Kernel<(Out<u32>,)>) -> Kernel<(Out<u32>,)> {
    ///     iota.only_if(|launch| launch.grid().start()[0] == 0 && launch.end() == launch.len(0))
    /// }
    /// ```
    #[doc(alias = "no_init")]
    Out, Access::Write
}

buffer_param! {
    /// A buffer that the kernel may read and write. A launch takes a `&Buffer<T>`.
    ///
    /// ```
    /// # use async_ze::*;
    /// // kernel void scale(float factor, global float *values)
    /// type Scale = Kernel<(f32, InOut<f32>)>;
    /// ```
    #[doc(alias = "read_write")]
    InOut, Access::Update
}

/// Local memory, which the work-items of one group share. A launch takes a [`Local::new`].
///
/// ```
/// # use async_ze::*;
/// // kernel void reduce(global float *values, local float *scratch)
/// fn reduce(on: &Queue, kernel: &Kernel<(InOut<f32>, Local<f32>)>, values: &Buffer<f32>) {
///     let grid = Grid::new(values.len()).group(64);
///     on.launch(kernel, grid, (values, Local::new(64))).detach();
/// }
/// ```
#[doc(alias("__shared__", "local_accessor"))]
#[derive(Clone, Copy, Debug)]
pub struct Local<T> {
    len: usize,
    element: PhantomData<fn() -> T>,
}

impl<T: Pod> Local<T> {
    /// Room for `len` elements in each group.
    pub fn new(len: usize) -> Self {
        Self {
            len,
            element: PhantomData,
        }
    }
}

impl<T: Pod> sealed::Param for Local<T> {}

impl<T: Pod> Param for Local<T> {
    type Value<'a> = Self;

    fn expected() -> Expected {
        Expected(Kind::Local(Element::of::<T>()))
    }

    fn pass<'a>(value: &'a Self) -> Argument<'a> {
        Argument(Passed::Local(value.len.saturating_mul(size_of::<T>())))
    }
}

impl sealed::Param for Image {}

/// Whether the kernel reads or writes the image is taken from its signature.
impl Param for Image {
    type Value<'a> = &'a Image;

    fn expected() -> Expected {
        Expected(Kind::Image)
    }

    fn pass<'a>(value: &'a &Image) -> Argument<'a> {
        Argument(Passed::Image(&value.region))
    }
}

impl sealed::Param for Sampler {}

impl Param for Sampler {
    type Value<'a> = &'a Sampler;

    fn expected() -> Expected {
        Expected(Kind::Sampler)
    }

    fn pass<'a>(value: &'a &Sampler) -> Argument<'a> {
        Argument(Passed::Sampler(&value.core))
    }
}

/// All of a kernel's parameters: a tuple of up to 64 [`Param`]s. Gather more in a struct.
///
/// ```
/// use async_ze::{Args, Kernel, Queue, Result};
///
/// async fn once<A: Args>(queue: &Queue, kernel: &Kernel<A>, args: A::Values<'_>) -> Result<()> {
///     queue.launch(kernel, 1, args).await
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "a kernel's parameters are a tuple of up to 64 `Param`s",
    note = "gather more in a struct; the tuple of one is `(P,)`"
)]
pub trait Args: sealed::Args + 'static {
    /// What a launch takes: the tuple of each parameter's [`Value`](Param::Value).
    type Values<'a>;

    #[doc(hidden)]
    fn expected() -> Vec<Expected>;

    #[doc(hidden)]
    fn pass<R>(values: &Self::Values<'_>, then: impl FnOnce(&[Argument<'_>]) -> R) -> R;
}

/// Implements [`Args`] for the tuple in brackets, and for each longer one up to the end of the list.
macro_rules! tuples {
    ([$($done:tt)*]) => {
        tuples!(@one $($done)*);
    };
    ([$($done:tt)*] $next:ident $index:tt $($rest:tt)*) => {
        tuples!(@one $($done)*);
        tuples!([$($done)* $next $index] $($rest)*);
    };
    (@one $($param:ident $index:tt)*) => {
        impl<$($param),*> sealed::Args for ($($param,)*) {}

        impl<$($param: Param),*> Args for ($($param,)*) {
            type Values<'a> = ($($param::Value<'a>,)*);

            fn expected() -> Vec<Expected> {
                vec![$($param::expected()),*]
            }

            fn pass<R>(_values: &Self::Values<'_>, then: impl FnOnce(&[Argument<'_>]) -> R) -> R {
                then(&[$($param::pass(&_values.$index)),*])
            }
        }
    };
}

tuples!([] P0 0 P1 1 P2 2 P3 3 P4 4 P5 5 P6 6 P7 7 P8 8 P9 9 P10 10 P11 11 P12 12 P13 13 P14 14
    P15 15 P16 16 P17 17 P18 18 P19 19 P20 20 P21 21 P22 22 P23 23 P24 24 P25 25 P26 26 P27 27
    P28 28 P29 29 P30 30 P31 31 P32 32 P33 33 P34 34 P35 35 P36 36 P37 37 P38 38 P39 39 P40 40
    P41 41 P42 42 P43 43 P44 44 P45 45 P46 46 P47 47 P48 48 P49 49 P50 50 P51 51 P52 52 P53 53
    P54 54 P55 55 P56 56 P57 57 P58 58 P59 59 P60 60 P61 61 P62 62 P63 63);
