//! Programs, which are built for each device on first use there.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use async_ze_spirv as spirv;
use level_zero_sys::ZE_MODULE_FORMAT_IL_SPIRV;

use super::attempts::{Attempts, room_to_build};
use super::fitting::{Losses, fit};
use crate::device::{DeviceInner, Evict, GoneDevice, OnPool, PerDevice};
use crate::diag::{Counted, MODULES};
use crate::error::{Error, Result};
use crate::ze;

pub(crate) struct Program {
    /// None for an adopted module, which exists only where it was made.
    units: Vec<ze::Unit>,
    /// What was read from each unit, unless they are native binaries.
    modules: Vec<Arc<spirv::Module>>,
    /// Whether its kernels can address more than 4 GiB (C21).
    pub large_buffers: bool,
    builds: PerDevice<BuildCell>,
}

/// The place for a program's build on one device.
#[derive(Default)]
struct BuildCell {
    build: OnceLock<Build>,
    /// Held during an attempt.
    attempts: async_lock::Mutex<Attempts>,
}

/// A program on one device.
struct Build {
    module: OnPool<Arc<ze::Module>>,
    losses: Losses,
    _counted: Counted,
}

impl Build {
    fn new(device: &DeviceInner, module: ze::Module, losses: Losses) -> Self {
        let module = OnPool::new(device.platform(), Arc::new(module));
        Self {
            module,
            losses,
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
        _ = (program.slot(device).build).set(Build::new(device, module, Losses::default()));
        program
    }

    /// Whether it has several units.
    pub fn is_linked(&self) -> bool {
        self.units.len() > 1
    }

    /// Its build for `device`. Those who need the same one share an attempt, and hold no thread while
    /// they wait for it. Only for the pool.
    pub async fn built<'a>(
        self: &'a Arc<Self>,
        device: &'a DeviceInner,
    ) -> Result<&'a Arc<ze::Module>> {
        if self.builds.get(device).is_none() {
            device.evict_when_gone(self);
        }
        let slot = self.slot(device);
        if slot.build.get().is_none() {
            let asked = Instant::now();
            let mut attempts = slot.attempts.lock().await;
            if slot.build.get().is_none() {
                attempts.check(asked)?;
                let _room = room_to_build(device).await;
                let began = Instant::now();
                (device
                    .allocator
                    .making_room(|| self.build_for(device))
                    .await)
                    .inspect_err(|error| attempts.fail(error, [began, Instant::now()]))?;
            }
        }
        self.build(device)
    }

    /// Its build for `device`, which is made on this thread if there is none. A program that others
    /// can reach is [`built`](Self::built) first.
    pub fn build<'a>(&'a self, device: &'a DeviceInner) -> Result<&'a Arc<ze::Module>> {
        Ok(&self.build_for(device)?.module)
    }

    /// Fails if a unit's kernel needs what the device lacks. It builds the program there.
    pub fn check_kernel(&self, device: &DeviceInner, unit: usize, name: &str) -> Result<()> {
        self.build_for(device)?
            .losses
            .check_kernel(device, unit, name)
    }

    /// Fails if a unit's variable has a type that the device lacks. It builds the program there.
    pub fn check_variable(&self, device: &DeviceInner, unit: usize, name: &str) -> Result<()> {
        self.build_for(device)?
            .losses
            .check_variable(device, unit, name)
    }

    fn slot<'a>(&'a self, device: &'a DeviceInner) -> &'a BuildCell {
        (self.builds.get(device))
            .unwrap_or_else(|| self.builds.insert(device, BuildCell::default()))
    }

    fn build_for<'a>(&'a self, device: &'a DeviceInner) -> Result<&'a Build> {
        let slot = self.slot(device);
        if let Some(build) = slot.build.get() {
            return Ok(build);
        }
        if self.units.is_empty() {
            return Err(Error::unsupported(
                "an adopted module runs only on its own device",
            ));
        }
        let (units, losses) = fit(device, &self.units, &self.modules)?;
        let module = ze::Module::build(&device.context.ze, &device.ze, &units);
        let is_native = self.units[0].format != ZE_MODULE_FORMAT_IL_SPIRV;
        let operation = if is_native {
            "loading a native binary on"
        } else {
            "building for"
        };
        let module = module
            .map_err(|error| error.during(format_args!("{operation} {}", device.info().name())))?;
        Ok(slot
            .build
            .get_or_init(|| Build::new(device, module, losses)))
    }
}

impl Evict for Program {
    fn evict(self: Arc<Self>, device: GoneDevice) {
        drop(self.builds.take(device));
    }
}
