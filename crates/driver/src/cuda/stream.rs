//! Streams as CUDA streams.

use std::ptr::null_mut;

use super::context::RawStream;
use super::gpu::Gpu;
use super::graph::CudaGraph;
use super::library::call;
use super::mark::CudaMark;
use super::operation::{self, KernelCall, Operation};
use super::program;
use super::sys::CUlaunchConfig;
use crate::engine::{Graph, Launch, Mark, Priority, Result, Stream, Transfer, downcast};

pub(super) struct CudaStream {
    gpu: &'static Gpu,
    stream: RawStream,
}

impl CudaStream {
    pub fn new(gpu: &'static Gpu, priority: Priority) -> Result<Self> {
        Ok(Self {
            gpu,
            stream: RawStream::new(gpu.context, priority)?,
        })
    }

    /// The context must be current.
    #[inline]
    fn run(&self, kernel: &KernelCall<'_>) -> Result<()> {
        let config = CUlaunchConfig {
            gridDimX: kernel.groups[0],
            gridDimY: kernel.groups[1],
            gridDimZ: kernel.groups[2],
            blockDimX: kernel.group_size[0],
            blockDimY: kernel.group_size[1],
            blockDimZ: kernel.group_size[2],
            sharedMemBytes: kernel.dynamic_local,
            hStream: self.stream.raw(),
            attrs: null_mut(),
            numAttrs: 0,
        };
        let mut parameters = kernel.parameters();
        // SAFETY: the parameters are those of the function, and CUDA copies them.
        unsafe {
            call!(cuLaunchKernelEx(
                &config,
                kernel.function,
                parameters.as_mut_ptr(),
                null_mut()
            ))
        }
    }
}

impl Stream for CudaStream {
    fn launch(&mut self, launch: &Launch) -> Result<()> {
        let _entered = self.gpu.context.enter_to_submit()?;
        program::dispatch(launch, |kernel| self.run(&kernel))
    }

    fn transfer(&mut self, transfer: &Transfer) -> Result<()> {
        let _entered = self.gpu.context.enter()?;
        let stream = self.stream.raw();
        operation::lower(self.gpu, transfer, |operation| match operation {
            Operation::Kernel(kernel) => self.run(&kernel),
            // SAFETY: the layer above checked both ranges, and keeps them alive.
            Operation::Copy { to, from, len } => unsafe {
                call!(cuMemcpyAsync(to.0 as u64, from.0 as u64, len, stream))
            },
            // SAFETY: as for a copy.
            Operation::Region(region) => unsafe { call!(cuMemcpy3DAsync_v2(&region, stream)) },
        })
    }

    fn replay(&mut self, graph: &dyn Graph) -> Result<()> {
        downcast::<CudaGraph>(graph).launch(&self.stream)
    }

    fn wait(&mut self, mark: &dyn Mark) -> Result<()> {
        let event = downcast::<CudaMark>(mark).raw();
        let _entered = self.gpu.context.enter_to_submit()?;
        // SAFETY: both are live.
        unsafe { call!(cuStreamWaitEvent(self.stream.raw(), event, 0)) }
    }

    fn begin(&mut self, mark: &dyn Mark) -> Result<()> {
        downcast::<CudaMark>(mark).begin(&self.stream)
    }

    fn record(&mut self, mark: &dyn Mark) -> Result<()> {
        downcast::<CudaMark>(mark).record(&self.stream)
    }
}
