//! Translated programs as CUDA modules, and their kernels.

use std::sync::Arc;

use async_ze_spirv::translate::{CudaHeader, Dialect, Entry, Program};

use super::compiler::Nvrtc;
use super::gpu::Gpu;
use super::library::{Handle, ask, call};
use super::module::Module;
use super::operation::KernelCall;
use super::sys::*;
use crate::engine::{BuildOptions, KernelFunction, Launch, Result, downcast};

pub(super) fn build(
    gpu: &Gpu,
    nvrtc: &Nvrtc,
    program: &Program,
    options: &BuildOptions,
) -> Result<Vec<Arc<dyn KernelFunction>>> {
    let mut flags = Dialect::Cuda.flags().to_vec();
    flags.extend(options.unoptimised.then_some("--ptxas-options=-O0"));
    flags.extend(options.debug.then_some("--generate-line-info"));
    let image = nvrtc.image(program.source(), gpu.device.architecture()?, &flags)?;
    // SAFETY: NVRTC made the image.
    let module = Arc::new(unsafe { Module::load(gpu.context, &image) }?);
    let function = |entry| Ok(Arc::new(CudaFunction::new(gpu, &module, entry)?) as _);
    program.entries().iter().map(function).collect()
}

struct CudaFunction {
    general: Handle<CUfunction>,
    plain: Handle<CUfunction>,
    entry: Entry,
    max_group_size: u32,
    _module: Arc<Module>,
}

impl CudaFunction {
    fn new(gpu: &Gpu, module: &Arc<Module>, entry: &Entry) -> Result<Self> {
        let shared =
            (gpu.device).attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?;
        let _entered = gpu.context.enter()?;
        let mut max_group_size = u32::MAX;
        let mut prepare = |symbol: &str| -> Result<_> {
            let handle = module.function(symbol)?;
            // SAFETY: the function is live, and a query only writes its answer.
            unsafe {
                let get = |attribute| ask!(cuFuncGetAttribute(_, attribute, handle.0));
                // Without this a launch gets at most 48 KiB of local memory.
                let dynamic = shared as i32 - get(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?;
                let limit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
                call!(cuFuncSetAttribute(handle.0, limit, dynamic))?;
                max_group_size =
                    max_group_size.min(get(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)? as u32);
            }
            Ok(handle)
        };
        Ok(Self {
            general: prepare(entry.symbol())?,
            plain: prepare(&entry.plain_symbol())?,
            entry: entry.clone(),
            max_group_size,
            _module: Arc::clone(module),
        })
    }
}

impl KernelFunction for CudaFunction {
    fn max_group_size(&self) -> u32 {
        self.max_group_size
    }
}

/// Works out the CUDA launch for `launch`, and passes it to `body`.
#[inline]
pub(super) fn dispatch<T>(
    launch: &Launch,
    body: impl FnOnce(KernelCall<'_>) -> Result<T>,
) -> Result<T> {
    let function: &CudaFunction = downcast(&*launch.function);
    let (block, mut header) = (&*launch.arguments, CudaHeader::default());
    let shape = function
        .entry
        .dispatch_cuda(block, &mut header, &launch.shape)?;
    body(KernelCall {
        function: if shape.is_plain {
            function.plain.0
        } else {
            function.general.0
        },
        groups: shape.grid,
        group_size: shape.block,
        dynamic_local: shape.shared_bytes,
        values: header.parameters(block).map(Into::into),
    })
}
