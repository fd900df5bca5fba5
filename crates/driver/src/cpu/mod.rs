//! The engine that runs kernels as native code on the host's own cores.
//!
//! A [`stream`] is a [`queue`] of jobs, and has no thread of its own. While the queue has jobs, one
//! thread of the [`pool`] runs them in order. Idle cores help with a long job through [`parallel`].

mod compiler;
mod device;
mod event;
mod graph;
mod memory;
mod operation;
mod parallel;
mod pool;
mod program;
mod queue;
mod stream;

use std::sync::Arc;

use async_ze_spirv::translate::{Dialect, Program};

use crate::engine::{
    BuildOptions, DeviceIndex, DeviceInfo, Engine, EngineEvent, EngineMemory, Graph,
    KernelFunction, MemoryKind, Node, OpenError, Priority, Result, Stream, Timestamps,
};

struct Cpu {
    info: [DeviceInfo; 1],
    compiler: compiler::Compiler,
    pool: &'static pool::ThreadPool,
}

pub fn open() -> Result<Box<dyn Engine>, OpenError> {
    let processor = device::Processor::detect();
    Ok(Box::new(Cpu {
        compiler: compiler::Compiler::from_env(processor.identity(), processor.cores)?,
        pool: pool::ThreadPool::new(processor.cores),
        info: [processor.info()],
    }))
}

impl Engine for Cpu {
    fn devices(&self) -> &[DeviceInfo] {
        &self.info
    }

    fn status(&self, _: DeviceIndex) -> Result<()> {
        Ok(())
    }

    fn now(&self, _: DeviceIndex) -> Result<u64> {
        Ok(crate::clock::host_nanoseconds())
    }

    fn can_access_peer(&self, _: DeviceIndex, _: DeviceIndex) -> bool {
        true
    }

    fn allocate(
        &self,
        _: DeviceIndex,
        kind: MemoryKind,
        size: usize,
        align: usize,
    ) -> Result<Box<dyn EngineMemory>> {
        Ok(Box::new(memory::CpuMemory::new(kind, size, align)?))
    }

    fn dialect(&self) -> Dialect {
        Dialect::C
    }

    fn build(
        &self,
        _: DeviceIndex,
        program: &Program,
        options: &BuildOptions,
    ) -> Result<Vec<Arc<dyn KernelFunction>>> {
        let library = self.compiler.compile(program.source(), options)?;
        // SAFETY: the library was just compiled from this program.
        unsafe { program::load(program, &library) }
    }

    fn stream(&self, _: DeviceIndex, priority: Priority) -> Result<Box<dyn Stream>> {
        Ok(Box::new(stream::CpuStream::new(self.pool, priority)?))
    }

    fn event(&self, _: DeviceIndex, timing: Timestamps) -> Result<Arc<dyn EngineEvent>> {
        Ok(Arc::new(event::CpuEvent::new(timing)))
    }

    fn graph(&self, _: DeviceIndex, nodes: &[Node]) -> Result<Box<dyn Graph>> {
        Ok(Box::new(graph::CpuGraph::new(nodes)?))
    }
}
