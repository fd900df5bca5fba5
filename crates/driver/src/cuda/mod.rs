//! The engine for NVIDIA GPUs: streams, marks and graphs are CUDA's own, and NVRTC compiles.
//!
//! Both libraries are opened at run time. Listing the GPUs starts no context; a GPU's starts when
//! it is first used, and stays. After a kernel faults, CUDA fails every call until the process
//! ends, so the loss is permanent and covers all GPUs.

mod capture;
mod clock;
mod context;
mod deferred;
mod device;
mod gpu;
mod graph;
mod library;
mod locate;
mod mark;
mod memory;
mod module;
mod nvrtc;
mod operation;
mod peers;
mod program;
mod stream;
mod sys;
#[cfg(test)]
mod tests;

use std::sync::{Arc, OnceLock};

use async_ze_spirv::translate::{Dialect, Program};
use parking_lot::Mutex;

use crate::engine::{
    Allocation, BuildOptions, DeviceIndex, DeviceInfo, Engine, Error, Function, Graph, Mark,
    MemoryKind, Node, OpenError, Priority, Result, Stream, Timing,
};
use clock::Clock;
use device::Device;
use gpu::Gpu;
use graph::CudaGraph;
use mark::CudaMark;
use nvrtc::Nvrtc;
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
    // A GPU that is too old for the compiler could do nothing, yet might be taken as the default.
    let devices: Vec<_> = std::iter::zip(devices, architectures)
        .filter_map(|(device, architecture)| nvrtc.compiles_for(architecture).then_some(device))
        .collect();
    // Managed memory belongs to all GPUs, so one that cannot share it rules it out.
    let shared = match devices.iter().all(|device| device.shares_managed_memory()) {
        true => MemoryKind::Shared,
        false => MemoryKind::Host,
    };
    let infos = devices.iter().map(|device| device.info());
    let engine = Cuda {
        infos: infos.collect::<Result<_>>().map_err(failed)?,
        slots: devices.into_iter().map(Slot::new).collect(),
        nvrtc,
        shared,
    };
    crate::exit::outlast_destructors();
    Ok(Box::new(engine))
}

struct Cuda {
    infos: Vec<DeviceInfo>,
    slots: Vec<Slot>,
    nvrtc: Nvrtc,
    /// What the heaps are asked for when the caller wants shared memory.
    shared: MemoryKind,
}

/// One GPU, and the parts of it that have been started.
struct Slot {
    device: Device,
    gpu: Lasting<Gpu>,
    clock: Lasting<Clock>,
}

impl Slot {
    fn new(device: Device) -> Self {
        Self {
            device,
            gpu: Lasting(OnceLock::new(), Mutex::new(())),
            clock: Lasting(OnceLock::new(), Mutex::new(())),
        }
    }
}

/// A value that is made once and never dropped. A failed attempt can be repeated.
struct Lasting<T: 'static>(OnceLock<&'static T>, Mutex<()>);

impl<T> Lasting<T> {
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
        let slot = &self.slots[device.0];
        slot.gpu
            .get_or_make(|| Gpu::start(slot.device, &self.nvrtc))
    }
}

impl Engine for Cuda {
    fn devices(&self) -> &[DeviceInfo] {
        &self.infos
    }

    fn status(&self, device: DeviceIndex) -> Result<()> {
        library::healthy()?;
        match self.slots[device.0].gpu.0.get() {
            Some(gpu) => gpu.heap.stream.is_idle().map(drop),
            None => Ok(()),
        }
    }

    fn free_memory(&self, device: DeviceIndex) -> Result<u64> {
        self.gpu(device)?.heap.free_bytes()
    }

    fn now(&self, _: DeviceIndex) -> Result<u64> {
        Ok(clock::now())
    }

    fn can_access_peer(&self, device: DeviceIndex, peer: DeviceIndex) -> bool {
        // A kernel may follow a pointer as soon as this says yes, so the grant cannot come later.
        let user = self.slots[device.0].device;
        user.can_access(self.slots[peer.0].device)
            && self.gpu(peer).is_ok_and(|peer| peer.heap.open_to(user))
    }

    fn allocate(
        &self,
        device: DeviceIndex,
        kind: MemoryKind,
        size: usize,
        align: usize,
    ) -> Result<Box<dyn Allocation>> {
        let kind = match kind {
            MemoryKind::Shared => self.shared,
            other => other,
        };
        Ok(Box::new(
            self.gpu(device)?.heap.allocate(kind, size, align)?,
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
    ) -> Result<Vec<Arc<dyn Function>>> {
        program::build(self.gpu(device)?, &self.nvrtc, program, options)
    }

    fn stream(&self, device: DeviceIndex, priority: Priority) -> Result<Box<dyn Stream>> {
        Ok(Box::new(CudaStream::new(self.gpu(device)?, priority)?))
    }

    fn mark(&self, device: DeviceIndex, timing: Timing) -> Result<Arc<dyn Mark>> {
        let context = self.gpu(device)?.context;
        let clock = match timing {
            Timing::Off => None,
            Timing::On => Some(
                self.slots[device.0]
                    .clock
                    .get_or_make(|| Clock::new(context))?,
            ),
        };
        Ok(Arc::new(CudaMark::new(context, clock)?))
    }

    fn graph(&self, device: DeviceIndex, nodes: &[Node]) -> Result<Box<dyn Graph>> {
        Ok(Box::new(CudaGraph::new(self.gpu(device)?, nodes)?))
    }
}
