//! Streams as CUDA streams.

use std::ptr::null_mut;
use std::sync::Arc;

use super::activity::WatchedStream;
use super::context::RawStream;
use super::event::CudaEvent;
use super::flags::Habit;
use super::gpu::Gpu;
use super::graph::CudaGraph;
use super::library::call;
use super::operation::{self, KernelCall, Operation};
use super::program;
use super::sys::CUlaunchConfig;
use crate::engine::{EngineEvent, Graph, Launch, Priority, Result, Stream, Transfer, downcast};

pub(super) struct CudaStream {
    gpu: &'static Gpu,
    stream: Arc<WatchedStream>,
    habit: Habit,
}

impl CudaStream {
    pub fn new(gpu: &'static Gpu, priority: Priority) -> Result<Self> {
        Ok(Self {
            gpu,
            stream: WatchedStream::new(RawStream::new(gpu.context, priority)?),
            habit: gpu.flags.habit(),
        })
    }

    /// # Safety
    ///
    /// The context is current, the values are the function's parameters, and the launch is
    /// [valid](crate::engine#safety).
    #[inline]
    unsafe fn run(&self, kernel: &KernelCall<'_>) -> Result<()> {
        let attributes = self.gpu.overlap.attributes();
        let config = CUlaunchConfig {
            gridDimX: kernel.groups[0],
            gridDimY: kernel.groups[1],
            gridDimZ: kernel.groups[2],
            blockDimX: kernel.group_size[0],
            blockDimY: kernel.group_size[1],
            blockDimZ: kernel.group_size[2],
            sharedMemBytes: kernel.dynamic_local,
            hStream: self.stream.inner.raw(),
            attrs: attributes.as_ptr().cast_mut(),
            numAttrs: attributes.len() as u32,
        };
        let mut parameters = kernel.parameters();
        let (function, parameters) = (kernel.function, parameters.as_mut_ptr());
        // SAFETY: the caller's promise. CUDA copies the parameters, and only reads the attributes.
        unsafe { call!(cuLaunchKernelEx(&config, function, parameters, null_mut())) }
    }
}

impl Stream for CudaStream {
    unsafe fn launch(&mut self, launch: &Launch) -> Result<()> {
        let _entered = self.gpu.context.enter_to_submit()?;
        // SAFETY: the context was entered above, and the rest is the caller's promise.
        let launched = program::dispatch(launch, |kernel| unsafe { self.run(&kernel) });
        self.stream.note_work();
        launched
    }

    unsafe fn transfer(&mut self, transfer: &Transfer) -> Result<()> {
        let _entered = self.gpu.context.enter()?;
        let stream = self.stream.inner.raw();
        let submitted = operation::lower(self.gpu, transfer, |operation| match operation {
            // SAFETY: the context was entered above, and the rest is the caller's promise.
            Operation::Kernel(kernel) => unsafe { self.run(&kernel) },
            // SAFETY: the caller's promise.
            Operation::Copy { to, from, len } => unsafe {
                call!(cuMemcpyAsync(to.0 as u64, from.0 as u64, len, stream))
            },
            // SAFETY: as for a copy.
            Operation::Region(region) => unsafe { call!(cuMemcpy3DAsync_v2(&region, stream)) },
        });
        self.stream.note_work();
        submitted
    }

    unsafe fn replay(&mut self, graph: &dyn Graph) -> Result<()> {
        // SAFETY: the caller's promise.
        let launched = unsafe { downcast::<CudaGraph>(graph).launch(&self.stream.inner) };
        self.stream.note_work();
        launched
    }

    fn wait(&mut self, event: &dyn EngineEvent) -> Result<()> {
        let event = downcast::<CudaEvent>(event).awaited_by_stream();
        let _entered = self.gpu.context.enter_to_submit()?;
        // SAFETY: both handles are live.
        unsafe { call!(cuStreamWaitEvent(self.stream.inner.raw(), event, 0)) }
    }

    fn begin(&mut self, event: &dyn EngineEvent) -> Result<()> {
        downcast::<CudaEvent>(event).begin(&self.stream.inner)
    }

    fn record(&mut self, event: &dyn EngineEvent) -> Result<()> {
        downcast::<CudaEvent>(event).record(&self.stream.inner, &mut self.habit)
    }
}
