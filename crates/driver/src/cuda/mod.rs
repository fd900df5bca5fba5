//! The engine for NVIDIA GPUs: streams, events and graphs are CUDA's own, and NVRTC compiles.
//!
//! Both libraries are opened at run time. Listing the GPUs starts no context. A GPU's context
//! starts at its first use, and is never ended. After a kernel faults, CUDA fails every call until
//! the process ends, so the loss is permanent and covers all GPUs.

mod activity;
mod capture;
mod clock;
mod compiler;
mod context;
mod device;
mod event;
mod flags;
mod gpu;
mod graph;
mod library;
mod memory;
mod module;
mod operation;
mod overlap;
mod program;
mod stream;
mod sys;
#[cfg(test)]
mod tests;

use std::sync::{Arc, OnceLock};

use async_ze_spirv::translate::{Dialect, Program};
use parking_lot::Mutex;

use crate::engine::{
    BuildOptions, DeviceIndex, DeviceInfo, Engine, EngineEvent, EngineMemory, Error, Graph,
    KernelFunction, MemoryKind, Node, OpenError, Priority, Result, Stream, Timestamps,
};
use clock::Clock;
use compiler::Nvrtc;
use device::Device;
use event::CudaEvent;
use gpu::Gpu;
use graph::CudaGraph;
use stream::CudaStream;

pub(crate) fn open() -> Result<Box<dyn Engine>, OpenError> {
    let version = library::open()?;
    let failed = |error: Error| OpenError::Failed(error.to_string());
    let devices = Device::all().map_err(failed)?;
    if devices.is_empty() {
        return Err(OpenError::Absent("NVIDIA's driver finds no GPU".into()));
    }
    let architectures = devices.iter().map(|device| device.architecture());
    let architectures: Vec<_> = architectures.collect::<Result<_>>().map_err(failed)?;
    let nvrtc = Nvrtc::open(version, &architectures)?;
    // A GPU that is too old for the compiler is not listed. It could run nothing, yet might be
    // taken as the default.
    let devices: Vec<_> = std::iter::zip(devices, architectures)
        .filter_map(|(device, architecture)| nvrtc.compiles_for(architecture).then_some(device))
        .collect();
    // Managed memory belongs to all GPUs. So it is not used at all if one GPU cannot share it with
    // the host.
    let shared = match devices.iter().all(|device| device.shares_managed_memory()) {
        true => MemoryKind::Shared,
        false => MemoryKind::Host,
    };
    let infos = devices.iter().map(|device| device.info());
    let engine = Cuda {
        infos: infos.collect::<Result<_>>().map_err(failed)?,
        gpus: devices.into_iter().map(LazyGpu::new).collect(),
        nvrtc: Arc::new(nvrtc),
        shared,
    };
    crate::exit::register_hook();
    Ok(Box::new(engine))
}

struct Cuda {
    infos: Vec<DeviceInfo>,
    gpus: Vec<LazyGpu>,
    nvrtc: Arc<Nvrtc>,
    /// The kind of memory that is allocated when the caller asks for shared memory.
    shared: MemoryKind,
}

/// One GPU, and the parts of it that have been started.
struct LazyGpu {
    device: Device,
    gpu: OnceLeaked<Gpu>,
    clock: OnceLeaked<Clock>,
}

impl LazyGpu {
    fn new(device: Device) -> Self {
        Self {
            device,
            gpu: OnceLeaked(OnceLock::new(), Mutex::new(())),
            clock: OnceLeaked(OnceLock::new(), Mutex::new(())),
        }
    }
}

/// A value that is made once and never dropped. A failed attempt can be repeated.
struct OnceLeaked<T: 'static>(OnceLock<&'static T>, Mutex<()>);

impl<T> OnceLeaked<T> {
    fn get_or_make(&self, make: impl FnOnce() -> Result<T>) -> Result<&'static T> {
        if let Some(value) = self.0.get() {
            return Ok(value);
        }
        let _making = self.1.lock();
        if let Some(value) = self.0.get() {
            return Ok(value);
        }
        let value = Box::leak(Box::new(make()?));
        Ok(self.0.get_or_init(|| value))
    }
}

impl Cuda {
    fn gpu(&self, device: DeviceIndex) -> Result<&'static Gpu> {
        let lazy = &self.gpus[device.0];
        lazy.gpu
            .get_or_make(|| Gpu::start(lazy.device, &self.nvrtc))
    }
}

impl Engine for Cuda {
    fn devices(&self) -> &[DeviceInfo] {
        &self.infos
    }

    fn status(&self, device: DeviceIndex) -> Result<()> {
        library::healthy()?;
        match self.gpus[device.0].gpu.0.get() {
            Some(gpu) => gpu.allocator.stream.is_idle().map(drop),
            None => Ok(()),
        }
    }

    fn free_memory(&self, device: DeviceIndex) -> Result<u64> {
        self.gpu(device)?.allocator.free_bytes()
    }

    fn now(&self, _: DeviceIndex) -> Result<u64> {
        Ok(clock::now())
    }

    fn can_access_peer(&self, device: DeviceIndex, peer: DeviceIndex) -> bool {
        // Access is granted now, because a kernel may follow a pointer as soon as the answer is
        // yes.
        let user = self.gpus[device.0].device;
        user.can_access(self.gpus[peer.0].device)
            && self
                .gpu(peer)
                .is_ok_and(|peer| peer.allocator.open_to(user))
    }

    fn allocate(
        &self,
        device: DeviceIndex,
        kind: MemoryKind,
        size: usize,
        align: usize,
    ) -> Result<Box<dyn EngineMemory>> {
        let kind = match kind {
            MemoryKind::Shared => self.shared,
            other => other,
        };
        Ok(Box::new(
            self.gpu(device)?.allocator.allocate(kind, size, align)?,
        ))
    }

    fn dialect(&self) -> Dialect {
        Dialect::Cuda
    }

    fn build(
        &self,
        device: DeviceIndex,
        program: &Program,
        options: &BuildOptions,
    ) -> Result<Vec<Arc<dyn KernelFunction>>> {
        program::build(self.gpu(device)?, &self.nvrtc, program, options)
    }

    fn stream(&self, device: DeviceIndex, priority: Priority) -> Result<Box<dyn Stream>> {
        Ok(Box::new(CudaStream::new(self.gpu(device)?, priority)?))
    }

    fn event(&self, device: DeviceIndex, timing: Timestamps) -> Result<Arc<dyn EngineEvent>> {
        let gpu = self.gpu(device)?;
        let clock = match timing {
            Timestamps::Off => None,
            Timestamps::On => Some(
                self.gpus[device.0]
                    .clock
                    .get_or_make(|| Clock::new(gpu.context))?,
            ),
        };
        Ok(Arc::new(CudaEvent::new(gpu, clock)?))
    }

    fn graph(&self, device: DeviceIndex, nodes: &[Node]) -> Result<Box<dyn Graph>> {
        Ok(Box::new(CudaGraph::new(self.gpu(device)?, nodes)?))
    }
}
