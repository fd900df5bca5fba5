//! CubeCL's pools, and which of their bytes carry a failure.
//!
//! Work that the server refuses is marked with CubeCL's own bookkeeping, whose errors its users
//! expect. Work that fails on the device is marked by the runtime.

use std::sync::Arc;

use async_ze::{Buffer, Device, Error, ErrorKind, Queue, Submission};
use cubecl::ir::MemoryDeviceProperties;
use cubecl::server::{BufferBinding, ServerError};
use cubecl_environment::stream::StreamId;
use cubecl_server::logging::ServerLogger;
use cubecl_server::memory_management::{
    Cleanup, ErrorGraph, FailureId, ManagedMemoryHandle, MemoryAllocationMode, MemoryConfiguration,
    MemoryManagement, MemoryManagementOptions, MemoryPoolsReport, PageUpdate, WeakMemoryBinding,
};
use cubecl_server::stream::{FailureStore, Failures, StreamFactory, StreamMemory, StreamPool};

use super::errors;
use super::marks::Marks;
use super::sharing::SharedHandles;
use super::storage::Storage;

pub(super) struct Pools(MemoryManagement<Storage>);

impl StreamMemory for Pools {
    fn failure(&self, binding: &BufferBinding) -> Option<FailureId> {
        self.0.failure(&binding.memory, binding.range())
    }

    fn taint(&mut self, binding: &BufferBinding, failure: FailureId, failures: &mut ErrorGraph) {
        self.0
            .taint(&binding.memory, binding.range(), failure, failures);
    }

    fn written(&mut self, binding: &BufferBinding, failures: &mut ErrorGraph) {
        self.0.written(&binding.memory, binding.range(), failures);
    }
}

/// CubeCL's bookkeeping expects pools for each stream. Here all share one set, which this hands out.
pub(super) struct OneSet(Option<Pools>);

impl StreamFactory for OneSet {
    type Stream = Pools;

    fn create(&mut self) -> Result<Pools, ServerError> {
        Ok(self.0.take().expect("there is room for one stream"))
    }
}

pub(super) struct Memory {
    pools: StreamPool<OneSet>,
    failures: Failures,
    /// The handles whose memory is a user's buffer, and in no pool.
    imports: SharedHandles,
    /// The handles in the pools that users have as buffers.
    lent: SharedHandles,
    /// The refused commands that have marked shared handles. Awaiting one lifts its mark.
    refusals: Vec<Refusal>,
    pub marks: Marks,
}

struct Refusal {
    handle: WeakMemoryBinding,
    bytes: Buffer<u8>,
    command: Submission<()>,
}

impl FailureStore for Memory {
    type Factory = OneSet;

    fn split(&mut self) -> (&mut StreamPool<OneSet>, &mut Failures) {
        (&mut self.pools, &mut self.failures)
    }

    fn parts(&self) -> (&StreamPool<OneSet>, &Failures) {
        (&self.pools, &self.failures)
    }
}

impl Memory {
    pub fn new(
        device: Device,
        imports: SharedHandles,
        properties: &MemoryDeviceProperties,
        logger: Arc<ServerLogger>,
    ) -> Self {
        let (storage, options) = (
            Storage::new(device),
            MemoryManagementOptions::new("async-ze"),
        );
        let configuration = MemoryConfiguration::default();
        let pools = MemoryManagement::from_configuration(
            storage,
            properties,
            configuration,
            logger.clone(),
            options,
        );
        Self {
            pools: StreamPool::new(OneSet(Some(Pools(pools))), 1, 0),
            failures: Failures::new(logger),
            imports,
            lent: SharedHandles::default(),
            refusals: Vec::new(),
            marks: Marks::new(),
        }
    }

    fn pools(&mut self) -> (&mut MemoryManagement<Storage>, &mut ErrorGraph) {
        (
            &mut self.pools.get_mut(&StreamId { value: 0 }).0,
            self.failures.graph_mut(),
        )
    }

    /// Gives `handle` its bytes. If that fails, so does whatever reads them.
    pub fn allocate(
        &mut self,
        handle: ManagedMemoryHandle,
        size: u64,
        mode: Option<MemoryAllocationMode>,
        queue: &Queue,
    ) -> Result<(), ServerError> {
        let (pools, failures) = self.pools();
        mode.inspect(|&mode| pools.mode(mode));
        let reserved = pools
            .reserve(size, PageUpdate::Allow, failures)
            .or_else(|error| {
                if !error.may_succeed_after_reclaim() {
                    return Err(error);
                }
                pools.cleanup(Cleanup::Explicit, failures);
                pools.reserve(size, PageUpdate::Allow, failures)
            });
        // `Auto` ends the mode that was set last.
        mode.inspect(|_| pools.mode(MemoryAllocationMode::Auto));
        if let Err(error) =
            reserved.and_then(|reserved| pools.bind(reserved, handle.clone(), 0, failures))
        {
            self.fail_unallocated(&handle, error.clone().into());
            return Err(error.into());
        }
        if self.marks.are_possible() {
            // Writing bytes lifts the failure of the handle that had them before.
            queue
                .fill(
                    &self.pools().0.get_resource(handle.binding(), None, None)?,
                    0,
                )
                .detach();
        }
        Ok(())
    }

    fn import(&self, binding: &BufferBinding) -> Option<Buffer<u8>> {
        let is_pooled = binding.memory.descriptor().is_allocated();
        if is_pooled {
            None
        } else {
            self.imports.get(binding.memory.id())
        }
    }

    pub fn buffer(&mut self, binding: &BufferBinding) -> Result<Buffer<u8>, ServerError> {
        let whole = match self.import(binding) {
            Some(buffer) => {
                self.marks.expect();
                buffer
            }
            None => self
                .pools()
                .0
                .get_resource(binding.memory.clone(), None, None)?,
        };
        let range = binding.range();
        whole
            .slice(range.start as usize..range.end as usize)
            .map_err(errors::of_command)
    }

    /// As [`buffer`](Self::buffer), for a user.
    pub fn lend(&mut self, binding: &BufferBinding) -> Result<Buffer<u8>, ServerError> {
        self.check([binding])?;
        self.marks.expect();
        let buffer = self.buffer(binding)?;
        self.lent.insert(&binding.memory, buffer.clone());
        Ok(buffer)
    }

    /// Fails if what should have written any of these was refused.
    pub fn check<'a>(
        &self,
        bindings: impl IntoIterator<Item = &'a BufferBinding>,
    ) -> Result<(), ServerError> {
        self.ensure_written(
            bindings
                .into_iter()
                .filter(|binding| self.import(binding).is_none()),
        )
    }

    /// Marks what refused work should have written.
    pub fn refuse(&mut self, written: &[BufferBinding], error: ServerError, queue: &Queue) {
        self.mark_shared(written, &error, queue);
        self.taint(error, written.iter());
    }

    /// Has the runtime mark those of `written` that its own commands can read.
    pub fn mark_shared(&mut self, written: &[BufferBinding], error: &ServerError, queue: &Queue) {
        for binding in written {
            let is_shared =
                self.lent.get(binding.memory.id()).is_some() || self.import(binding).is_some();
            if is_shared && let Ok(buffer) = self.buffer(binding) {
                let command = queue.group("CubeCL", |steps| {
                    steps.output(&buffer);
                    Err(Error::new(ErrorKind::InvalidArgument, error))
                });
                self.refusals.push(Refusal {
                    handle: binding.memory.downgrade(),
                    bytes: buffer,
                    command,
                });
            }
        }
    }

    /// Lifts the marks of refusals from bytes that are about to be written without being read.
    pub fn repair<'a>(
        &mut self,
        written: &[BufferBinding],
        read: impl Iterator<Item = &'a BufferBinding>,
    ) {
        if self.refusals.is_empty() {
            return;
        }
        let read: Vec<_> = read.filter_map(|each| self.buffer(each).ok()).collect();
        let written: Vec<_> = written
            .iter()
            .filter_map(|each| self.buffer(each).ok())
            .collect();
        let is_repaired = |Refusal { bytes, .. }: &mut Refusal| {
            written.contains(bytes) && !read.iter().any(|each| each.overlaps(bytes))
        };
        for refusal in self.refusals.extract_if(.., is_repaired) {
            _ = refusal.command.wait();
        }
    }

    pub fn sweep(&mut self) {
        self.imports.sweep();
        self.lent.sweep();
        self.refusals.retain(|refusal| refusal.handle.is_alive());
    }

    pub fn clean_up(&mut self) {
        self.sweep();
        let (pools, failures) = self.pools();
        pools.cleanup(Cleanup::Explicit, failures);
    }

    pub fn report(&mut self) -> MemoryPoolsReport {
        self.pools().0.memory_report()
    }
}
