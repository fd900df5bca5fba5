//! Kernels whose parameters are known only at run time, for compilers and other runtimes.

use smallvec::SmallVec;

use super::Access;
use crate::api::{Args, Buffer, LazyKernel, LazyModule, Operands, kernel, operands};
use crate::command::{Argument, Passed};
use crate::module::{Element, Expected, Kind};

/// The [`Args`] of an [`untyped_kernel`], whose launches take a slice of [`UntypedArgument`]s.
/// Binding a kernel with it in any other way fails.
#[derive(Debug)]
pub enum Untyped {}

/// A parameter of an [`untyped_kernel`].
#[derive(Clone, Copy, Debug)]
pub enum UntypedParameter {
    /// A value of this many bytes.
    Value(usize),
    /// A buffer whose elements have this many bytes, and what the kernel does to it.
    Buffer(usize, Access),
}

/// What a launch takes for an [`UntypedParameter`].
#[derive(Clone, Copy, Debug)]
pub enum UntypedArgument<'a> {
    /// The bytes of a value.
    Value(&'a [u8]),
    /// The bytes of a buffer.
    Buffer(&'a Buffer<u8>),
}

/// As [`LazyModule::unchecked_kernel`], with a list of parameters in place of their Rust types.
///
/// ```
/// use async_ze::raw::{self, Access, UntypedArgument as Argument, UntypedParameter as Parameter};
/// # use async_ze::*;
/// # futures::executor::block_on(async {
/// # let device = Device::best()?;
/// # let queue = device.queue()?;
/// # let module = LazyModule::new(std::fs::read("kernels/saxpy.spv").unwrap(), ModuleOptions::new());
/// let list = [Parameter::Value(4), Parameter::Buffer(4, Access::Read), Parameter::Buffer(4, Access::Update)];
/// // SAFETY: the one launch passes what the list says, and has a work-item for each element.
/// let saxpy = unsafe { raw::untyped_kernel(&module, "saxpy", &list) };
/// let (a, y) = (2_f32.to_ne_bytes(), device.upload([1_f32, 2.0]).await?);
/// let bytes = y.cast()?;
/// let arguments = [Argument::Value(&a), Argument::Buffer(&bytes), Argument::Buffer(&bytes)];
/// queue.launch(&saxpy, 2, &arguments[..]).detach();
/// assert_eq!(queue.read(&y).await?, [3.0, 6.0]);
///
/// assert!(queue.launch(&module.kernel::<raw::Untyped>("saxpy"), 2, &arguments[..]).await.is_err());
/// # Ok::<(), async_ze::Error>(()) }).unwrap();
/// ```
///
/// # Safety
///
/// As for [`Module::kernel`](crate::Module::kernel). Each launch, and each update of one, must also pass
/// one argument for each parameter, of its kind, and for a value of its size.
pub unsafe fn untyped_kernel(
    module: &LazyModule,
    name: &str,
    parameters: &[UntypedParameter],
) -> LazyKernel<Untyped> {
    let expected = parameters.iter().map(|parameter| match *parameter {
        UntypedParameter::Value(size) => Expected(Kind::Value(Element::of_size(size))),
        UntypedParameter::Buffer(size, access) => {
            Expected(Kind::Buffer(Element::of_size(size), access))
        }
    });
    module.name_kernel(name, expected.collect(), false)
}

impl kernel::SealedArgs for Untyped {}

impl Args for Untyped {
    type Values<'a> = &'a [UntypedArgument<'a>];

    /// No kernel has a parameter of no bytes.
    fn expected() -> Vec<Expected> {
        vec![Expected(Kind::Value(Element::of_size(0)))]
    }

    fn pass<R>(values: &Self::Values<'_>, then: impl FnOnce(&[Argument<'_>]) -> R) -> R {
        let arguments = values.iter().map(|value| match *value {
            UntypedArgument::Value(bytes) => Argument(Passed::Value(bytes)),
            UntypedArgument::Buffer(buffer) => Argument(Passed::Buffer(&buffer.region)),
        });
        then(&arguments.collect::<SmallVec<[_; 16]>>())
    }
}

impl operands::sealed::Operands<Untyped> for &[UntypedArgument<'_>] {}

impl Operands<Untyped> for &[UntypedArgument<'_>] {
    fn pass<R>(&self, then: impl FnOnce(&[Argument<'_>], &[(u64, usize)]) -> R) -> R {
        Untyped::pass(self, |arguments| then(arguments, &[]))
    }
}
