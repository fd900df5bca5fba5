//! Translated programs as CUDA modules, and their kernels.
//!
//! CUDA takes a grid only from the host. So an indirect launch starts as many blocks as the GPU holds
//! at once, and those loop over the groups. That entry point is compiled at a kernel's first indirect
//! launch, which spares all other kernels the time.

use std::sync::{Arc, OnceLock};

use async_ze_spirv::translate::{CudaHeader, Dialect, Entry, Program};

use super::compiler::Nvrtc;
use super::gpu::Gpu;
use super::library::{Handle, ask, call};
use super::module::Module;
use super::operation::KernelCall;
use super::sys::*;
use crate::engine::{Address, BuildOptions, KernelFunction, Launch, Result, downcast};

/// A program's source, and how it is compiled for one GPU.
struct Source {
    gpu: &'static Gpu,
    nvrtc: Arc<Nvrtc>,
    text: Box<str>,
    flags: Vec<&'static str>,
}

impl Source {
    fn load(&self, more_flags: &[String]) -> Result<Module> {
        let mut flags: Vec<&str> = self.flags.clone();
        flags.extend(more_flags.iter().map(String::as_str));
        let image = (self.nvrtc).image(&self.text, self.gpu.device.architecture()?, &flags)?;
        // SAFETY: NVRTC made the image.
        unsafe { Module::load(self.gpu.context, &image) }
    }

    /// Finds an entry point, and lets it have all the local memory that the GPU has for a block.
    /// Also returns the most threads in a block of it.
    fn function(&self, module: &Module, symbol: &str) -> Result<(Handle<CUfunction>, u32)> {
        let shared =
            (self.gpu.device).attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?;
        let _entered = self.gpu.context.enter()?;
        let handle = module.function(symbol)?;
        // SAFETY: the function is live, and a query only writes its answer.
        unsafe {
            let get = |attribute| ask!(cuFuncGetAttribute(_, attribute, handle.0));
            // Without this a launch gets at most 48 KiB of local memory.
            let dynamic = shared as i32 - get(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?;
            let limit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            call!(cuFuncSetAttribute(handle.0, limit, dynamic))?;
            Ok((handle, get(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)? as u32))
        }
    }
}

pub(super) fn build(
    gpu: &'static Gpu,
    nvrtc: &Arc<Nvrtc>,
    program: &Program,
    options: &BuildOptions,
) -> Result<Vec<Arc<dyn KernelFunction>>> {
    let mut flags = Dialect::Cuda.flags().to_vec();
    flags.extend(options.unoptimised.then_some("--ptxas-options=-O0"));
    flags.extend(options.debug.then_some("--generate-line-info"));
    let source = Arc::new(Source {
        gpu,
        nvrtc: Arc::clone(nvrtc),
        text: program.source().into(),
        flags,
    });
    let module = Arc::new(source.load(&[])?);
    let function = |entry| Ok(Arc::new(CudaFunction::new(&source, &module, entry)?) as _);
    program.entries().iter().map(function).collect()
}

struct CudaFunction {
    general: Handle<CUfunction>,
    plain: Handle<CUfunction>,
    indirect: OnceLock<Indirect>,
    entry: Entry,
    max_group_size: u32,
    source: Arc<Source>,
    _module: Arc<Module>,
}

/// A kernel's entry point for indirect launches.
struct Indirect {
    function: Handle<CUfunction>,
    multiprocessors: u32,
    _module: Module,
}

impl CudaFunction {
    fn new(source: &Arc<Source>, module: &Arc<Module>, entry: &Entry) -> Result<Self> {
        let (general, general_limit) = source.function(module, entry.symbol())?;
        let (plain, plain_limit) = source.function(module, &entry.plain_symbol())?;
        Ok(Self {
            general,
            plain,
            indirect: OnceLock::new(),
            entry: entry.clone(),
            max_group_size: general_limit.min(plain_limit),
            source: Arc::clone(source),
            _module: Arc::clone(module),
        })
    }

    fn indirect(&self) -> Result<&Indirect> {
        if let Some(indirect) = self.indirect.get() {
            return Ok(indirect);
        }
        let (source, entry) = (&self.source, &self.entry);
        let module = source.load(&entry.indirect_flags(self.max_group_size))?;
        let indirect = Indirect {
            function: source.function(&module, &entry.indirect_symbol())?.0,
            multiprocessors: (source.gpu.device)
                .attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            _module: module,
        };
        Ok(self.indirect.get_or_init(|| indirect))
    }

    /// The context must be current.
    #[inline(never)]
    fn dispatch_indirect<'a>(
        &self,
        (launch, groups_at): (&'a Launch, Address),
        header: &'a mut CudaHeader,
    ) -> Result<KernelCall<'a>> {
        let (indirect, block) = (self.indirect()?, &*launch.arguments);
        let shared_bytes = (self.entry).dispatch_cuda_indirect(
            block,
            header,
            &launch.shape,
            groups_at.0 as u64,
        )?;
        let (function, group_size) = (indirect.function.0, launch.shape.group_size);
        let (threads, bytes) = (
            group_size.iter().product::<u32>() as i32,
            shared_bytes as usize,
        );
        // SAFETY: the function is live, and the call only writes its answer.
        let blocks = unsafe {
            ask!(cuOccupancyMaxActiveBlocksPerMultiprocessor(
                _,
                function,
                threads,
                bytes
            ))
        }?;
        Ok(KernelCall {
            function,
            groups: [blocks.max(1) as u32 * indirect.multiprocessors, 1, 1],
            group_size,
            dynamic_local: shared_bytes,
            values: header.parameters(block).map(Into::into),
        })
    }
}

impl KernelFunction for CudaFunction {
    fn max_group_size(&self) -> u32 {
        self.max_group_size
    }

    fn prepare_indirect(&self) -> Result<()> {
        self.indirect().map(drop)
    }
}

/// Works out the CUDA launch for `launch`, and passes it to `body`. The context must be current.
#[inline]
pub(super) fn dispatch<T>(
    launch: &Launch,
    body: impl FnOnce(KernelCall<'_>) -> Result<T>,
) -> Result<T> {
    let function: &CudaFunction = downcast(&*launch.function);
    let (block, mut header) = (&*launch.arguments, CudaHeader::default());
    if let Some(groups_at) = launch.groups_at {
        return body(function.dispatch_indirect((launch, groups_at), &mut header)?);
    }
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
