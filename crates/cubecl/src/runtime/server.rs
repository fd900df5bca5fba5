//! What CubeCL's client calls.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use async_ze::{Buffer, CommandBuffer, Device, Queue};
use cubecl::bytes::Bytes;
use cubecl::prelude::{CubeCount, CubeKernel, KernelId};
use cubecl::profile::ProfileDuration;
use cubecl::server::{
    BufferBinding, CopyDescriptor, IoError, KernelArguments, ProfileError, ProfilingToken,
    ServerCommunication, ServerError, ServerStorage, ServerUtilities,
};
use cubecl_common::device::{DeviceId, DeviceService, ServerUtilitiesHandle, ServiceId};
use cubecl_environment::backtrace::BackTrace;
use cubecl_environment::future::DynFut;
use cubecl_environment::stream::StreamId;
use cubecl_server::allocator::ContiguousMemoryLayoutPolicy;
use cubecl_server::config::{CubeClRuntimeConfig, RuntimeConfig};
use cubecl_server::dry_run::LaunchMode;
use cubecl_server::id::GraphId;
use cubecl_server::logging::ServerLogger;
use cubecl_server::memory_management::{
    ManagedMemoryHandle, MemoryAllocationMode, StreamMemoryReport,
};
use cubecl_server::runtime::Runtime;
use cubecl_server::storage::ManagedResource;
use cubecl_server::stream::FailureStore;
use cubecl_server::timestamp_profiler::TimestampProfiler;
use futures::executor::block_on;
use futures::future::try_join_all;

use super::capture::{Captures, Touched};
use super::compiled::Compiled;
use super::memory::Memory;
use super::storage::Storage;
use super::{ZeRuntime, device_of, errors};
use crate::properties::{self, ALIGNMENT};

/// The server of [`ZeRuntime`]. CubeCL makes one for each device.
pub struct Server {
    pub(super) device: Device,
    pub(super) utilities: Arc<ServerUtilities>,
    pub(super) memory: Memory,
    pub(super) captures: Captures,
    pub(super) kernels: HashMap<KernelId, Arc<Compiled>>,
    pub(super) shapes: HashMap<Box<[u64]>, Buffer<u8>>,
    /// Streams share these by their number. Each is made when it is first used.
    queues: Vec<Option<Queue>>,
    /// Serves the streams whose own queue can't be made.
    first_queue: Queue,
    /// The modes of allocation that each stream has set and not yet ended.
    modes: HashMap<StreamId, Vec<MemoryAllocationMode>>,
    graphs: HashMap<GraphId, (CommandBuffer, Touched)>,
    profiler: TimestampProfiler,
}

impl DeviceService for Server {
    fn init(id: DeviceId) -> Self {
        let ((device, imports), logger) = (device_of(id), Arc::new(ServerLogger::default()));
        let properties = properties::of(device.info());
        let memory = Memory::new(device.clone(), imports, &properties.memory, logger.clone());
        let (service, target) = (ServiceId::of::<Self>(id), ZeRuntime::target_properties());
        let layouts = ContiguousMemoryLayoutPolicy::new(ALIGNMENT);
        let (utilities, captures) =
            ServerUtilities::init(service, "async-ze", properties, target, logger, layouts);
        Self {
            first_queue: device.queue().unwrap_or_else(|error| panic!("{error}")),
            device,
            utilities: Arc::new(utilities),
            memory,
            captures: Captures::new(captures),
            kernels: HashMap::new(),
            shapes: HashMap::new(),
            queues: vec![
                None;
                CubeClRuntimeConfig::get()
                    .streaming
                    .max_streams
                    .max(1)
                    .into()
            ],
            modes: HashMap::new(),
            graphs: HashMap::new(),
            profiler: TimestampProfiler::default(),
        }
    }

    fn utilities(&self) -> ServerUtilitiesHandle {
        self.utilities.clone()
    }
}

struct HostBytes(Bytes);

impl AsRef<[u8]> for HostBytes {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Server {
    /// The stream's queue, once it has room.
    pub(super) fn queue(&mut self, stream: StreamId) -> Queue {
        let index = (stream.value % self.queues.len() as u64) as usize;
        let make = || {
            self.device
                .queue()
                .unwrap_or_else(|_| self.first_queue.clone())
        };
        let queue = self.queues[index].get_or_insert_with(make);
        block_on(queue.ready());
        queue.clone()
    }

    /// Fails the capture and the profiles that failed work is part of.
    pub(super) fn fail_windows(&mut self, stream: StreamId, error: &ServerError) {
        self.profiler.failure(error);
        if let Some(recording) = self.captures.recording(stream) {
            recording.failure.get_or_insert_with(|| error.clone());
        }
    }

    pub(super) fn refuse(
        &mut self,
        stream: StreamId,
        written: &[BufferBinding],
        error: ServerError,
    ) {
        self.fail_windows(stream, &error);
        let queue = self.queue(stream);
        self.memory.refuse(written, error, &queue);
    }

    fn bytes_of(&mut self, copy: &CopyDescriptor) -> Result<Buffer<u8>, ServerError> {
        let len = copy.shape.iter().product::<usize>() * copy.elem_size;
        if len != 0 && !ZeRuntime::can_read_tensor(&copy.shape, &copy.strides) {
            return Err(IoError::UnsupportedStrides {
                backtrace: BackTrace::capture(),
            }
            .into());
        }
        self.memory
            .buffer(&copy.handle)?
            .slice(..len)
            .map_err(errors::of_command)
    }

    fn write_one(
        &mut self,
        copy: &CopyDescriptor,
        data: Bytes,
        stream: StreamId,
    ) -> Result<(), ServerError> {
        let (to, queue) = (self.bytes_of(copy)?, self.queue(stream));
        if to.len() != data.len() {
            return Err(errors::generic(format_args!(
                "a write of {} bytes is given {}",
                to.len(),
                data.len()
            )));
        }
        let mut written = copy.handle.clone();
        written.offset_end = Some(written.size - written.range().start - to.len() as u64);
        match self.captures.recording(stream) {
            Some(recording) => {
                recording.recorder.write(&to, HostBytes(data));
                recording.note([], vec![written], Vec::new());
            }
            None => {
                queue.write(&to, HostBytes(data)).detach();
                self.memory.written([&written].into_iter());
            }
        }
        Ok(())
    }

    fn drain(&mut self, stream: StreamId) -> Result<(), ServerError> {
        self.captures.forbid(stream, "a profile")?;
        self.queue(stream)
            .finish()
            .wait()
            .map_err(errors::of_command)
    }
}

impl cubecl::server::Server for Server {
    fn initialize_memory(
        &mut self,
        memory: ManagedMemoryHandle,
        size: u64,
        stream: StreamId,
    ) -> Result<(), ServerError> {
        let (queue, mode) = (
            self.queue(stream),
            self.modes
                .get(&stream)
                .and_then(|modes| modes.last().copied()),
        );
        self.memory.allocate(memory, size, mode, &queue)
    }

    fn logger(&self) -> Arc<ServerLogger> {
        self.utilities.logger.clone()
    }

    fn utilities(&self) -> Arc<ServerUtilities> {
        self.utilities.clone()
    }

    fn read(
        &mut self,
        copies: Vec<CopyDescriptor>,
        stream: StreamId,
    ) -> DynFut<Result<Vec<Bytes>, ServerError>> {
        self.memory.sweep();
        let mut start = || -> Result<Vec<_>, ServerError> {
            self.captures.forbid(stream, "a read")?;
            self.memory.check(copies.iter().map(|copy| &copy.handle))?;
            copies
                .iter()
                .map(|copy| Ok(self.queue(stream).read(&self.bytes_of(copy)?)))
                .collect()
        };
        let reads = start();
        Box::pin(async {
            let all = try_join_all(reads?).await.map_err(errors::of_command)?;
            Ok(all.into_iter().map(Bytes::from_bytes_vec).collect())
        })
    }

    fn write(&mut self, copies: Vec<(CopyDescriptor, Bytes)>, stream: StreamId) {
        for (copy, data) in copies {
            if let Err(error) = self.write_one(&copy, data, stream) {
                self.refuse(stream, &[copy.handle], error);
            }
        }
    }

    fn sync(
        &mut self,
        handles: Vec<BufferBinding>,
        stream: StreamId,
    ) -> DynFut<Result<(), ServerError>> {
        self.memory.sweep();
        let mut start = || -> Result<Vec<_>, ServerError> {
            self.captures.forbid(stream, "a sync")?;
            let queue = self.queue(stream);
            // To the runtime a prefetch is a read, which follows the bytes' writer on any queue.
            let mut waits = Vec::new();
            for handle in &handles {
                waits.extend(
                    self.memory
                        .buffer(handle)
                        .map(|bytes| queue.prefetch(&bytes)),
                );
            }
            waits.push(queue.finish());
            Ok(waits)
        };
        let (waits, checked) = (start(), self.memory.check(&handles));
        Box::pin(async {
            try_join_all(waits?)
                .await
                .map_err(errors::of_command)
                .and(checked)
        })
    }

    fn check(&mut self, handles: Vec<BufferBinding>, _: StreamId) -> Result<(), ServerError> {
        self.memory.check(&handles)
    }

    unsafe fn launch(
        &mut self,
        kernel: Box<dyn CubeKernel>,
        count: CubeCount,
        arguments: KernelArguments,
        stream: StreamId,
        mode: LaunchMode,
    ) {
        self.launch_kernel(&*kernel, &count, &arguments, (stream, mode));
    }

    /// Work starts when it is enqueued, so there is nothing to send.
    fn flush(&mut self, _: StreamId) -> Result<(), ServerError> {
        self.memory.sweep();
        Ok(())
    }

    fn graph_prepare(&mut self, stream: StreamId) -> Result<(), ServerError> {
        self.captures.prepare(stream)
    }

    fn begin_capture(&mut self, stream: StreamId) -> Result<(), ServerError> {
        self.captures.begin(stream, &self.device)
    }

    fn end_capture(&mut self, stream: StreamId) -> Result<GraphId, ServerError> {
        let (graph, id) = (self.captures.end(stream)?, GraphId::new());
        self.graphs.insert(id, graph);
        Ok(id)
    }

    fn replay(&mut self, graph: GraphId, stream: StreamId) -> Result<(), ServerError> {
        let queue = self.queue(stream);
        let (commands, touched) = self
            .graphs
            .get(&graph)
            .ok_or_else(|| errors::generic("there is no such graph"))?;
        if let Err(error) = self.memory.check(&touched.inputs) {
            let outputs = [&touched.outputs[..], &touched.maybe_written].concat();
            self.refuse(stream, &outputs, error.clone());
            return Err(error);
        }
        match self.captures.recording(stream) {
            Some(recording) => {
                recording.recorder.replay(commands);
                recording.note(
                    &touched.inputs,
                    touched.outputs.clone(),
                    touched.maybe_written.clone(),
                );
            }
            None => {
                self.memory.repair(&touched.outputs, touched.inputs.iter());
                self.memory
                    .marks
                    .watch(queue.replay(commands).event(), false);
                self.memory.written(touched.outputs.iter());
            }
        }
        Ok(())
    }

    fn graph_destroy(&mut self, graph: GraphId, _: StreamId) {
        self.graphs.remove(&graph);
    }

    fn memory_report(&mut self, stream: StreamId) -> Option<StreamMemoryReport> {
        Some(StreamMemoryReport {
            stream,
            pools: self.memory.report(),
            auxiliary: Vec::new(),
        })
    }

    fn memory_cleanup(&mut self, _: StreamId) -> Result<(), ServerError> {
        self.shapes.clear();
        self.memory.clean_up();
        block_on(self.device.trim());
        Ok(())
    }

    fn start_profile(&mut self, stream: StreamId) -> Result<ProfilingToken, ServerError> {
        self.drain(stream).map(|()| self.profiler.start())
    }

    fn end_profile(
        &mut self,
        stream: StreamId,
        token: ProfilingToken,
    ) -> Result<ProfileDuration, ProfileError> {
        if let Err(error) = self.drain(stream) {
            self.profiler.failure(&error);
        }
        self.profiler.stop(token)
    }

    fn allocation_mode(&mut self, mode: MemoryAllocationMode, stream: StreamId) {
        let modes = self.modes.entry(stream).or_default();
        match mode {
            MemoryAllocationMode::Auto => drop(modes.pop()),
            _ => modes.push(mode),
        }
        self.modes.retain(|_, modes| !modes.is_empty());
    }
}

impl ServerStorage for Server {
    type Storage = Storage;

    fn get_resource(
        &mut self,
        binding: BufferBinding,
        _: StreamId,
    ) -> Result<ManagedResource<Buffer<u8>>, ServerError> {
        let buffer = self.memory.lend(&binding)?;
        Ok(ManagedResource::new(binding.memory, buffer))
    }
}

impl ServerCommunication for Server {}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Server").field(&self.device).finish()
    }
}
