//! Modules whose kernels are safe to bind.

use std::fmt;
use std::sync::Arc;

use bytemuck::Pod;

use super::{Args, Buffer, Device, Kernel, Module};
use crate::device::DeviceInner;
use crate::error::Result;
use crate::module::{ModuleInner, Object};

/// Kernels that [`Device::checked_module`] has rewritten, so that they touch only their own arguments
/// and variables, whatever the module, the grid and the data.
///
/// An access outside an argument, a write to an [`In`](crate::In) and `__builtin_trap` are *faults*.
/// The access is left out, and that launch or replay fails with [`Fault`](crate::ErrorKind::Fault). So
/// does each command that reads its output or runs [`after`](crate::Queue::after) it, even one that
/// had already run. Other commands go on. The outputs stay marked until they are overwritten or the
/// error is [dismissed](crate::Error::dismiss).
///
/// Races and endless loops are not caught. There is no native binary, since loading one is `unsafe`.
///
/// ```
/// #![forbid(unsafe_code)]
/// # use async_ze::*;
/// # futures::executor::block_on(async {
/// # let device = async_ze::Device::best()?;
/// # let queue = device.queue()?;
/// let module = device.checked_module(std::fs::read("kernels/saxpy.spv").unwrap()).await?;
/// let saxpy: Kernel<(f32, In<f32>, InOut<f32>)> = module.kernel("saxpy")?;
/// let (x, y) = (device.alloc(100).await?, device.alloc(101).await?);
/// let error = queue.launch(&saxpy, 101, (2.0, &x, &y)).await.unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::Fault);
/// assert!(error.to_string().contains("work-item 100 reads x[100], and x has 100 elements"));
/// # Ok::<(), async_ze::Error>(()) }).unwrap();
/// ```
#[derive(Clone)]
pub struct CheckedModule(Module);

impl CheckedModule {
    /// Binds a kernel to the types of its arguments. This blocks briefly.
    ///
    /// The part of an [`Out`](crate::Out) that the kernel does not write keeps its old values.
    ///
    /// # Errors
    ///
    /// As for [`Module::kernel`], and `Unsupported` with the reason if the kernel can't be checked. That
    /// is so if it makes a pointer from an integer, for example.
    pub fn kernel<A: Args>(&self, name: &str) -> Result<Kernel<A>> {
        // SAFETY: every kernel of this module that binds is checked, and so keeps that promise itself.
        unsafe { self.0.kernel(name) }
    }

    /// The names of the kernels, including any that can't be checked or that the device cannot run.
    pub fn kernel_names(&self) -> impl Iterator<Item = &str> {
        self.0.kernel_names()
    }

    /// A program-scope variable in global memory, as [`Module::variable`] gives one.
    ///
    /// # Errors
    ///
    /// As for [`Module::variable`].
    pub fn variable<T: Pod>(&self, name: &str) -> Result<Buffer<T>> {
        self.0.variable(name)
    }

    /// What the compiler wrote while it built the module for the module's own device.
    pub fn log(&self) -> &str {
        self.0.log()
    }

    /// The module's own device, on which it was first built.
    pub fn device(&self) -> Device {
        self.0.device()
    }

    /// Checks objects, and builds them into one module. Only for the pool.
    pub(super) async fn link(home: &Arc<DeviceInner>, objects: &[Object]) -> Result<Self> {
        let inner = ModuleInner::build(home, || ModuleInner::link_checked(home, objects)).await?;
        Ok(Self(Module { inner }))
    }
}

impl fmt::Debug for CheckedModule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("CheckedModule")
            .field(&self.kernel_names().collect::<Vec<_>>())
            .finish()
    }
}
