//! A kernel of a program, and its handles on each device.

use std::ffi::CString;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::build::Program;
use crate::device::{DeviceInner, Evict, GoneDevice, OnPool, PerDevice, PlatformInner};
use crate::error::Result;
use crate::info::KernelInfo;
use crate::rt::unique_id;
use crate::sched::{SyncPoint, Timeline};
use crate::sync::Mutex;
use crate::ze;

/// A kernel of a program.
pub(crate) struct Function {
    pub id: u64,
    pub name: CString,
    pub program: Arc<Program>,
    /// The index of the program's unit that defines the kernel.
    unit: usize,
    pub prints: bool,
    devices: PerDevice<DeviceKernel>,
}

/// A kernel on one device.
pub(crate) struct DeviceKernel {
    pub info: KernelInfo,
    /// Whether the driver has taken an indirect launch of the kernel.
    pub was_indirect: AtomicBool,
    platform: &'static PlatformInner,
    module: OnPool<Arc<ze::Module>>,
    /// A handle for queries, which the runtime never launches.
    pub probe: OnPool<Mutex<ze::Kernel>>,
    /// The handle of each queue that has launched the kernel. The queue only borrows it.
    lent: Mutex<Vec<(Arc<Timeline>, ze::Kernel)>>,
}

impl Function {
    pub fn new(program: Arc<Program>, unit: usize, name: CString, prints: bool) -> Self {
        Self {
            id: unique_id(),
            name,
            program,
            unit,
            prints,
            devices: PerDevice::default(),
        }
    }

    pub fn on_device<'a>(&'a self, device: &'a DeviceInner) -> Option<&'a DeviceKernel> {
        self.devices.get(device)
    }

    /// Returns the kernel on `device`, after creating it there if need be. The program must be
    /// built for that device.
    pub fn create_on<'a>(&'a self, device: &'a DeviceInner) -> Result<&'a DeviceKernel> {
        self.devices.get_or_make(device, || {
            let (module, platform) = (self.program.build(device)?, device.platform());
            (self.program).check_kernel(device, self.unit, &self.name.to_string_lossy())?;
            let probe = ze::Kernel::new(module, self.unit, &self.name)?;
            let info = probe.info(&device.ze)?;
            let probe = OnPool::new(platform, Mutex::new(probe));
            Ok(DeviceKernel {
                info,
                was_indirect: AtomicBool::new(false),
                platform,
                module: OnPool::new(platform, module.clone()),
                probe,
                lent: Mutex::default(),
            })
        })
    }

    /// Creates a handle for one list's own use.
    pub fn instantiate(&self, kernel: &DeviceKernel) -> Result<ze::Kernel> {
        ze::Kernel::new(&kernel.module, self.unit, &self.name)
    }
}

impl Evict for Function {
    fn evict(self: Arc<Self>, device: GoneDevice) {
        drop(self.devices.take(device));
    }
}

impl DeviceKernel {
    /// Keeps a queue's handle until that queue is closed, or else until the kernel is dropped and
    /// the queue's launches have passed.
    pub fn keep_for(&self, queue: &Arc<Timeline>, kernel: ze::Kernel) {
        let mut lent = self.lent.lock();
        let closed = lent.extract_if(.., |(queue, _)| queue.is_closed());
        let unused: Vec<_> = closed.collect();
        lent.push((queue.clone(), kernel));
        drop(lent);
        drop(unused);
    }
}

impl Drop for DeviceKernel {
    fn drop(&mut self) {
        // Whoever launches a kernel holds it until the launch is submitted.
        for (queue, kernel) in self.lent.lock().drain(..) {
            self.platform
                .release(kernel, vec![SyncPoint::at(&queue, queue.submitted())]);
        }
    }
}
