//! A kernel of a program, and its handles on each device.

use std::ffi::CString;
use std::sync::Arc;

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
    /// The index of the program's unit that defines it.
    unit: usize,
    pub prints: bool,
    bindings: PerDevice<DeviceKernel>,
}

/// A kernel on one device.
pub(crate) struct DeviceKernel {
    pub info: KernelInfo,
    platform: &'static PlatformInner,
    module: OnPool<Arc<ze::Module>>,
    /// A handle that the runtime only asks, and never launches.
    pub probe: OnPool<Mutex<ze::Kernel>>,
    /// The handles that queues use. A queue launches with its own, and holds no reference to it.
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
            bindings: PerDevice::default(),
        }
    }

    #[inline]
    pub fn binding<'a>(&'a self, device: &'a DeviceInner) -> Option<&'a DeviceKernel> {
        self.bindings.get(device)
    }

    /// Binds it on `device`, for which the program is built.
    pub fn bind<'a>(&'a self, device: &'a DeviceInner) -> Result<&'a DeviceKernel> {
        self.bindings.get_or_make(device, || {
            let (module, platform) = (self.program.build(device)?, device.platform());
            (self.program).check_kernel(device, self.unit, &self.name.to_string_lossy())?;
            let probe = ze::Kernel::new(module, self.unit, &self.name)?;
            let info = probe.info(&device.ze)?;
            let probe = OnPool::new(platform, Mutex::new(probe));
            Ok(DeviceKernel {
                info,
                platform,
                module: OnPool::new(platform, module.clone()),
                probe,
                lent: Mutex::default(),
            })
        })
    }

    /// A handle for one list's own use.
    pub fn instantiate(&self, binding: &DeviceKernel) -> Result<ze::Kernel> {
        ze::Kernel::new(&binding.module, self.unit, &self.name)
    }
}

impl Evict for Function {
    fn evict(self: Arc<Self>, device: GoneDevice) {
        drop(self.bindings.take(device));
    }
}

impl DeviceKernel {
    /// Keeps a queue's handle until both the kernel is dropped and the device is past that queue.
    pub fn keep_for(&self, queue: &Arc<Timeline>, kernel: ze::Kernel) {
        let mut lent = self.lent.lock();
        let unused: Vec<_> = lent
            .extract_if(.., |(queue, _)| queue.is_closed())
            .collect();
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
