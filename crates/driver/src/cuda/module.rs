//! A loaded CUDA module.

use std::ffi::CString;

use super::context::Context;
use super::library::{Handle, ask};
use super::memory::deferred::{self, Resource, ResourceKind};
use super::sys::{CUfunction, CUmodule};
use crate::engine::{Error, Result};
use crate::exit;

pub(super) struct Module {
    context: Context,
    handle: Handle<CUmodule>,
    size: usize,
}

impl Module {
    /// Loads an image from NVRTC. CUDA makes that wait for all running kernels.
    ///
    /// # Safety
    ///
    /// The image is a whole cubin, or PTX that ends with a zero.
    pub unsafe fn load(context: Context, image: &[u8]) -> Result<Self> {
        let _exit = exit::postpone()?;
        let _entered = context.enter()?;
        Ok(Self {
            context,
            // SAFETY: the caller's promise.
            handle: Handle(unsafe { ask!(cuModuleLoadData(_, image.as_ptr().cast())) }?),
            size: image.len(),
        })
    }

    /// Finds a function and loads its code, which CUDA would otherwise leave to a launch.
    pub fn function(&self, symbol: &str) -> Result<Handle<CUfunction>> {
        let symbol = CString::new(symbol).map_err(|error| Error::Build(error.to_string()))?;
        let _entered = self.context.enter()?;
        // SAFETY: the module is live.
        unsafe { ask!(cuModuleGetFunction(_, self.handle.0, symbol.as_ptr())) }.map(Handle)
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        let resource = Resource {
            context: self.context,
            kind: ResourceKind::Module(self.handle),
            size: self.size,
        };
        // SAFETY: this was the only owner of the module.
        unsafe { deferred::release(resource) };
    }
}
