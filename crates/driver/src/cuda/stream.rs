//! Streams as CUDA streams.

use std::ptr::null_mut;
use std::sync::Arc;

use super::context::RawStream;
use super::gpu::Gpu;
use super::graph::CudaGraph;
use super::library::call;
use super::mark::{CudaMark, Progress};
use super::operation::{self, KernelCall, Operation};
use super::program;
use crate::engine::{Graph, Launch, Mark, Priority, Result, Stream, Transfer, downcast};

pub(super) struct CudaStream {
    gpu: &'static Gpu,
    stream: RawStream,
    progress: Arc<Progress>,
    /// The position that the next mark gets.
    next: u64,
}

impl CudaStream {
    pub fn new(gpu: &'static Gpu, priority: Priority) -> Result<Self> {
        Ok(Self {
            gpu,
            stream: RawStream::new(gpu.context, priority)?,
            progress: Arc::default(),
            next: 1,
        })
    }

    /// The context must be current.
    #[inline]
    fn run(&self, kernel: &KernelCall<'_>) -> Result<()> {
        let ([gx, gy, gz], [x, y, z]) = (kernel.groups, kernel.group_size);
        let mut parameters = kernel.parameters();
        // SAFETY: the parameters are those of the function, and CUDA copies them.
        unsafe {
            call!(cuLaunchKernel(
                kernel.function,
                gx,
                gy,
                gz,
                x,
                y,
                z,
                kernel.dynamic_local,
                self.stream.raw(),
                parameters.as_mut_ptr(),
                null_mut(),
            ))
        }
    }
}

impl Stream for CudaStream {
    fn launch(&mut self, launch: &Launch) -> Result<()> {
        let _entered = self.gpu.context.enter()?;
        program::dispatch(launch, |kernel| self.run(&kernel))
    }

    fn transfer(&mut self, transfer: &Transfer) -> Result<()> {
        let _entered = self.gpu.context.enter()?;
        let stream = self.stream.raw();
        operation::lower(&self.gpu.movers, transfer, |operation| match operation {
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
        let _entered = self.gpu.context.enter()?;
        // SAFETY: both are live.
        unsafe { call!(cuStreamWaitEvent(self.stream.raw(), event, 0)) }
    }

    fn begin(&mut self, mark: &dyn Mark) -> Result<()> {
        downcast::<CudaMark>(mark).begin(&self.stream)
    }

    fn record(&mut self, mark: &dyn Mark) -> Result<()> {
        downcast::<CudaMark>(mark).record(&self.stream, &self.progress, self.next)?;
        self.next += 1;
        Ok(())
    }
}
