//! Programs, which are built for each device on first use there.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use async_ze_spirv as spirv;
use level_zero_sys::ZE_MODULE_FORMAT_IL_SPIRV;

use super::attempts::{Attempts, room_to_build};
use super::fitting::{Omissions, fit};
use crate::device::{DeviceInner, Evict, GoneDevice, OnPool, PerDevice};
use crate::diag::{Counted, MODULES};
use crate::error::{Error, Result};
use crate::ze;

pub(crate) struct Program {
    /// This is empty for an adopted module, which exists only where it was made.
    units: Vec<ze::Unit>,
    /// The parsed SPIR-V of each unit. This is empty for native binaries.
    modules: Vec<Arc<spirv::Module>>,
    /// Whether the kernels can address more than 4 GiB (C21: only if they were built to).
    pub large_buffers: bool,
    builds: PerDevice<BuildCell>,
}

/// The place for a program's build on one device.
#[derive(Default)]
struct BuildCell {
    build: OnceLock<Build>,
    /// This is held during an attempt.
    attempts: async_lock::Mutex<Attempts>,
}

/// A program on one device.
struct Build {
    module: OnPool<Arc<ze::Module>>,
    omissions: Omissions,
    _counted: Counted,
}

impl Build {
    fn new(device: &DeviceInner, module: ze::Module, omissions: Omissions) -> Self {
        let module = OnPool::new(device.platform(), Arc::new(module));
        Self {
            module,
            omissions,
            _counted: Counted::new(&MODULES, 1),
        }
    }
}

impl Program {
    pub fn new(
        units: Vec<ze::Unit>,
        modules: Vec<Arc<spirv::Module>>,
        large_buffers: bool,
    ) -> Arc<Self> {
        Arc::new(Self {
            units,
            modules,
            large_buffers,
            builds: PerDevice::default(),
        })
    }

    pub fn adopt(device: &DeviceInner, module: ze::Module) -> Arc<Self> {
        let program = Self::new(Vec::new(), Vec::new(), true);
        _ = (program.cell(device).build).set(Build::new(device, module, Omissions::default()));
        program
    }

    /// Whether the program has several units.
    pub fn is_linked(&self) -> bool {
        self.units.len() > 1
    }

    /// Returns the build for `device`, after making it if need be. Those who need the same one
    /// share an attempt, and hold no thread while they wait for it. Only for the pool.
    pub async fn built<'a>(
        self: &'a Arc<Self>,
        device: &'a DeviceInner,
    ) -> Result<&'a Arc<ze::Module>> {
        if self.builds.get(device).is_none() {
            device.evict_when_gone(self);
        }
        let cell = self.cell(device);
        if cell.build.get().is_none() {
            let asked = Instant::now();
            let mut attempts = cell.attempts.lock().await;
            if cell.build.get().is_none() {
                attempts.check(asked)?;
                let _room = room_to_build(device).await;
                let began = Instant::now();
                let built = device.allocator.making_room(|| self.build_for(device));
                (built.await).inspect_err(|error| attempts.fail(error, [began, Instant::now()]))?;
            }
        }
        self.build(device)
    }

    /// Returns the build for `device`, which is made on this thread if there is none. A program
    /// that other threads can reach must be [`built`](Self::built) first, so that they share the
    /// attempt.
    pub fn build<'a>(&'a self, device: &'a DeviceInner) -> Result<&'a Arc<ze::Module>> {
        Ok(&self.build_for(device)?.module)
    }

    /// Builds the program for `device`, and fails if this kernel needs what the device lacks.
    pub fn check_kernel(&self, device: &DeviceInner, unit: usize, name: &str) -> Result<()> {
        (self.build_for(device)?.omissions).check_kernel(device, unit, name)
    }

    /// Builds the program for `device`, and fails if this variable has a type that the device
    /// lacks.
    pub fn check_variable(&self, device: &DeviceInner, unit: usize, name: &str) -> Result<()> {
        (self.build_for(device)?.omissions).check_variable(device, unit, name)
    }

    fn cell<'a>(&'a self, device: &'a DeviceInner) -> &'a BuildCell {
        (self.builds.get(device))
            .unwrap_or_else(|| self.builds.insert(device, BuildCell::default()))
    }

    fn build_for<'a>(&'a self, device: &'a DeviceInner) -> Result<&'a Build> {
        let cell = self.cell(device);
        if let Some(build) = cell.build.get() {
            return Ok(build);
        }
        if self.units.is_empty() {
            return Err(Error::unsupported(
                "an adopted module runs only on its own device",
            ));
        }
        let (units, omissions) = fit(device, &self.units, &self.modules)?;
        let module = ze::Module::build(&device.context.ze, &device.ze, &units);
        let operation = match self.units[0].format {
            ZE_MODULE_FORMAT_IL_SPIRV => "building for",
            _ => "loading a native binary on",
        };
        let module = module
            .map_err(|error| error.during(format_args!("{operation} {}", device.info().name())))?;
        let build = Build::new(device, module, omissions);
        Ok(cell.build.get_or_init(|| build))
    }
}

impl Evict for Program {
    fn evict(self: Arc<Self>, device: GoneDevice) {
        drop(self.builds.take(device));
    }
}
