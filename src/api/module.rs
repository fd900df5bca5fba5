//! Modules, in which kernels and variables are found.

use std::fmt;
use std::sync::Arc;

use bytemuck::Pod;

use super::{Args, Buffer, Device, Kernel};
use crate::error::Result;
use crate::module::ModuleInner;

/// Kernels that have been built. They run on any device, and are built for it on first use there.
#[derive(Clone)]
pub struct Module {
    pub(super) inner: Arc<ModuleInner>,
}

impl Module {
    /// Binds a kernel to the types of its arguments. This blocks briefly.
    ///
    /// # Errors
    ///
    /// `InvalidArgument` if there is no such kernel, or the number, sizes, address spaces or element
    /// types of `A` are not those of its parameters. `Unsupported` if the kernel needs what the
    /// module's own device lacks, such as double precision or a newer version of SPIR-V.
    ///
    /// # Safety
    ///
    /// In every launch that the kernel's [`only_if`](Kernel::only_if) admits, it stays inside its
    /// arguments and the buffers that it is declared as [`reading`](Kernel::reading) or
    /// [`updating`](Kernel::updating), writes only what it declares, and writes all of each
    /// [`Out`](crate::Out).
    pub unsafe fn kernel<A: Args>(&self, name: &str) -> Result<Kernel<A>> {
        let bound = self.inner.bind(name, &A::expected())?;
        Ok(Kernel::new(bound, &self.inner.home))
    }

    /// The names of its kernels, including any that its device cannot run.
    pub fn kernel_names(&self) -> impl Iterator<Item = &str> {
        self.inner.kernel_names()
    }

    /// A program-scope variable in global memory. Every launch of the module's kernels is ordered
    /// as if it updated it. A failure passes through it only for the kernels that use it.
    ///
    /// # Errors
    ///
    /// `InvalidArgument` if there is no such variable, or it is not a whole number of `T`;
    /// `Unsupported` if the module's own device lacks its type.
    pub fn variable<T: Pod>(&self, name: &str) -> Result<Buffer<T>> {
        Buffer::over(self.inner.variable(name)?)
            .map_err(|error| error.during(format_args!("variable {name:?}")))
    }

    /// What the compiler said while building it for its own device.
    pub fn log(&self) -> &str {
        &self.inner.log
    }

    /// The machine code for its own device, which [`Device::module_from_native`] loads.
    ///
    /// # Errors
    ///
    /// `Unsupported` if it has several objects that the driver could only link dynamically.
    pub fn native_binary(&self) -> impl Future<Output = Result<Vec<u8>>> + Send + use<> {
        let module = self.inner.clone();
        self.inner
            .home
            .run(async move { module.program.build(&module.home)?.native_binary() })
    }

    /// The device that it was built on.
    pub fn device(&self) -> Device {
        Device {
            inner: self.inner.home.clone(),
        }
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Module")
            .field(&self.kernel_names().collect::<Vec<_>>())
            .finish()
    }
}
