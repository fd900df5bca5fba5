//! The engine that runs kernels as native code on the host's own cores.
//!
//! A [`stream`] is a queue of jobs with no thread of its own. While it has work, one thread of the
//! [`pool`] runs its jobs in order, and a long job gets the idle cores' help as a [`gang`].

mod compiler;
mod device;
mod gang;
mod graph;
mod mark;
mod memory;
mod operation;
mod pool;
mod program;
mod stream;

use std::sync::Arc;

use async_ze_spirv::translate::{Dialect, Program};

use crate::engine::{
    Allocation, BuildOptions, DeviceIndex, DeviceInfo, Engine, Function, Graph, Mark, MemoryKind,
    Node, OpenError, Priority, Result, Stream, Timing,
};

struct Cpu {
    info: [DeviceInfo; 1],
    compiler: compiler::Compiler,
    pool: &'static pool::Pool,
}

pub fn open() -> Result<Box<dyn Engine>, OpenError> {
    let processor = device::Processor::detect();
    Ok(Box::new(Cpu {
        compiler: compiler::Compiler::from_env(processor.identity(), processor.cores)?,
        pool: pool::Pool::new(processor.cores),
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
    ) -> Result<Box<dyn Allocation>> {
        Ok(Box::new(memory::Memory::new(kind, size, align)?))
    }

    fn dialect(&self) -> Dialect {
        Dialect::C
    }

    fn build(
        &self,
        _: DeviceIndex,
        program: &Program,
        options: &BuildOptions,
    ) -> Result<Vec<Arc<dyn Function>>> {
        program::load(program, &self.compiler.compile(program.source(), options)?)
    }

    fn stream(&self, _: DeviceIndex, priority: Priority) -> Result<Box<dyn Stream>> {
        Ok(Box::new(stream::CpuStream::new(self.pool, priority)?))
    }

    fn mark(&self, _: DeviceIndex, timing: Timing) -> Result<Arc<dyn Mark>> {
        Ok(Arc::new(mark::CpuMark::new(timing)))
    }

    fn graph(&self, _: DeviceIndex, nodes: &[Node]) -> Result<Box<dyn Graph>> {
        Ok(Box::new(graph::CpuGraph::new(nodes)?))
    }
}
