//! Kernels that need no device to be made, and are loaded at their first launch.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::Arc;

use super::kernel::check_of;
use super::{Args, Device, Kernel};
use crate::command::{BoundKernel, LaunchView};
use crate::error::Result;
use crate::module::{Expected, LazyKernelInner, LazyModuleInner, ModuleOptions, Object};

/// SPIR-V that is built for each device when one of its kernels is first launched there.
///
/// It needs no device and no await, so a library can keep it in a `static`. It keeps no device open:
/// what was built for a device goes when that does. Clones are the same module, and it can have no
/// writable variables.
///
/// ```
/// use std::sync::LazyLock;
/// use async_ze::*;
///
/// # const SPIRV: &[u8] = include_bytes!(concat!(env!("CARGO_MANIFEST_DIR"), "/kernels/saxpy.spv"));
/// static SAXPY: LazyLock<LazyKernel<(f32, In<f32>, InOut<f32>)>> = LazyLock::new(|| {
///     LazyModule::new(SPIRV, ModuleOptions::new()).kernel("saxpy")
/// });
///
/// # futures::executor::block_on(async {
/// let device = Device::best()?;
/// let (x, y) = (device.upload([1.0, 2.0]).await?, device.alloc(2).await?);
/// let queue = device.queue()?;
/// queue.launch(&SAXPY, 2, (3.0, &x, &y)).detach();
/// assert_eq!(queue.read(&y).await?, [3.0, 6.0]);
/// # Ok::<(), async_ze::Error>(()) }).unwrap();
/// ```
#[derive(Clone)]
pub struct LazyModule {
    inner: Arc<LazyModuleInner>,
}

impl LazyModule {
    /// A module of this SPIR-V, which is not looked at yet.
    pub fn new(spirv: impl AsRef<[u8]> + Send + 'static, options: ModuleOptions) -> Self {
        let inner = LazyModuleInner::new(Object::reading(spirv, options));
        Self { inner }
    }

    /// A module whose SPIR-V `generate` makes when it is first needed, on a thread of the runtime's.
    /// It runs at most once. If it fails or panics, so does every launch of the module's kernels.
    pub fn generated(
        generate: impl FnOnce() -> Result<(Vec<u8>, ModuleOptions)> + Send + 'static,
    ) -> Self {
        let inner = LazyModuleInner::new(|| {
            let (spirv, options) = generate()?;
            Object::reading(spirv, options)()
        });
        Self { inner }
    }

    /// Names a kernel and the types of its arguments. The kernel is checked, as those of a
    /// [`CheckedModule`](crate::CheckedModule) are. Where binding it from one would fail, its launches do.
    pub fn kernel<A: Args>(&self, name: &str) -> LazyKernel<A> {
        self.name_kernel(name, A::expected(), true)
    }

    /// Like [`kernel`](Self::kernel), but the kernel runs as it was written.
    ///
    /// # Safety
    ///
    /// As for [`Module::kernel`](crate::Module::kernel).
    pub unsafe fn unchecked_kernel<A: Args>(&self, name: &str) -> LazyKernel<A> {
        self.name_kernel(name, A::expected(), false)
    }

    pub(super) fn name_kernel<A>(
        &self,
        name: &str,
        expected: Vec<Expected>,
        is_checked: bool,
    ) -> LazyKernel<A> {
        LazyKernel {
            inner: Arc::new(LazyKernelInner::new(
                &self.inner,
                name,
                expected.into(),
                is_checked,
            )),
            arguments: PhantomData,
        }
    }
}

impl fmt::Debug for LazyModule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LazyModule").finish_non_exhaustive()
    }
}

/// A kernel of a [`LazyModule`], which is launched as a [`Kernel`] is.
///
/// The first launch on a device does not block. It waits in its queue's backlog for the build, and
/// fails if that does. In a recording, it is awaiting the recorder that waits or fails.
pub struct LazyKernel<A> {
    inner: Arc<LazyKernelInner>,
    arguments: PhantomData<fn(A)>,
}

impl<A: Args> LazyKernel<A> {
    /// As [`Kernel::only_if`].
    #[must_use]
    pub fn only_if(
        mut self,
        admits: impl Fn(&LaunchView<'_>) -> bool + Send + Sync + 'static,
    ) -> Self {
        Arc::make_mut(&mut self.inner).add_check(check_of(admits));
        self
    }

    /// As [`Kernel::allow_indirect`].
    ///
    /// # Safety
    ///
    /// As for that.
    #[must_use]
    pub unsafe fn allow_indirect(mut self) -> Self {
        Arc::make_mut(&mut self.inner).allow_indirect();
        self
    }

    /// The kernel's name in its module.
    pub fn name(&self) -> &str {
        &self.inner.name
    }

    /// Builds the kernel for `device` ahead of its first launch, and returns it as one of that device.
    ///
    /// # Errors
    ///
    /// As for [`Device::module`] and [`Module::kernel`](crate::Module::kernel).
    pub fn load(&self, device: &Device) -> impl Future<Output = Result<Kernel<A>>> + Send + use<A> {
        let (kernel, home) = (self.inner.clone(), device.inner.clone());
        device.inner.run(async move {
            let bound = kernel.load(&home).await?;
            for function in bound.functions() {
                function.program.built(&home).await?;
                function.create_on(&home)?;
                home.evict_when_gone(function);
            }
            Ok(Kernel::new(BoundKernel::clone(bound), &home))
        })
    }
}

impl<A> Clone for LazyKernel<A> {
    fn clone(&self) -> Self {
        Self {
            inner: self.inner.clone(),
            arguments: PhantomData,
        }
    }
}

impl<A> fmt::Debug for LazyKernel<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("LazyKernel").field(&self.inner.name).finish()
    }
}

/// The kernel that a launch names. If that is a stand-in, this also has the lazy kernel to load.
#[derive(Clone, Copy)]
#[allow(missing_debug_implementations, reason = "users can't name it")]
pub struct Launcher<'a>(
    pub(super) &'a Arc<BoundKernel>,
    pub(super) Option<&'a Arc<LazyKernelInner>>,
);

mod sealed {
    pub trait Launchable {}
    impl<A> Launchable for super::Kernel<A> {}
    impl<A> Launchable for super::LazyKernel<A> {}
    impl<P: super::Deref<Target: Launchable>> Launchable for P {}
}

/// What a launch takes: a [`Kernel`], a [`LazyKernel`], or anything that dereferences to one.
pub trait Launchable: sealed::Launchable {
    /// The types of the kernel's arguments.
    type Args: Args;

    #[doc(hidden)]
    fn launcher(&self) -> Launcher<'_>;
}

impl<A: Args> Launchable for Kernel<A> {
    type Args = A;

    #[inline]
    fn launcher(&self) -> Launcher<'_> {
        Launcher(&self.bound, None)
    }
}

impl<A: Args> Launchable for LazyKernel<A> {
    type Args = A;

    #[inline]
    fn launcher(&self) -> Launcher<'_> {
        match self.inner.loaded() {
            Some(kernel) => Launcher(kernel, None),
            None => Launcher(&self.inner.stand_in, Some(&self.inner)),
        }
    }
}

impl<P: Deref<Target: Launchable>> Launchable for P {
    type Args = <P::Target as Launchable>::Args;

    #[inline]
    fn launcher(&self) -> Launcher<'_> {
        (**self).launcher()
    }
}
