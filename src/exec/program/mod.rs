//! Programs and their kernels, built for each device on first use there.

mod attempts;
mod fitting;

use std::ffi::CString;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use async_ze_spirv as spirv;
use level_zero_sys::ZE_MODULE_FORMAT_IL_SPIRV;

use self::attempts::{Attempts, room_to_build};
use self::fitting::Losses;
use super::census::{Counted, MODULES};
use super::{GoneSite, Hub, OnPool, PerSite, Region, Resident, Site, unique_id};
use crate::error::{Error, Result};
use crate::info::KernelInfo;
use crate::sched::mark::Mark;
use crate::sched::timeline::Timeline;
use crate::sync::Mutex;
use crate::ze;

pub(crate) struct Program {
    /// None for an adopted module, which exists only where it was made.
    units: Vec<ze::Unit>,
    /// What was read from each unit, unless they are native binaries.
    modules: Vec<Arc<spirv::Module>>,
    /// Whether its kernels can address more than 4 GiB (C21).
    pub large_buffers: bool,
    builds: PerSite<Slot>,
}

/// The place for a program's build on one device.
#[derive(Default)]
struct Slot {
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
    fn new(site: &Site, module: ze::Module, losses: Losses) -> Self {
        let module = OnPool::new(site.hub(), Arc::new(module));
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
            builds: PerSite::default(),
        })
    }

    pub fn adopt(site: &Site, module: ze::Module) -> Arc<Self> {
        let program = Self::new(Vec::new(), Vec::new(), true);
        _ = (program.slot(site).build).set(Build::new(site, module, Losses::default()));
        program
    }

    /// Whether it has several units.
    pub fn is_linked(&self) -> bool {
        self.units.len() > 1
    }

    /// Its build for `site`. Those who need the same one share an attempt, and hold no thread while
    /// they wait for it. Only for the pool.
    pub async fn built<'a>(self: &'a Arc<Self>, site: &'a Site) -> Result<&'a Arc<ze::Module>> {
        if self.builds.get(site).is_none() {
            site.admit(self);
        }
        let slot = self.slot(site);
        if slot.build.get().is_none() {
            let asked = Instant::now();
            let mut attempts = slot.attempts.lock().await;
            if slot.build.get().is_none() {
                attempts.check(asked)?;
                let _room = room_to_build(site).await;
                let began = Instant::now();
                (site.heap.making_room(|| self.build_for(site)).await)
                    .inspect_err(|error| attempts.fail(error, [began, Instant::now()]))?;
            }
        }
        self.build(site)
    }

    /// Its build for `site`, which is made on this thread if there is none. A program that others
    /// can reach is [`built`](Self::built) first.
    pub fn build<'a>(&'a self, site: &'a Site) -> Result<&'a Arc<ze::Module>> {
        Ok(&self.build_for(site)?.module)
    }

    /// Fails if a unit's kernel needs what the device lacks. It builds the program there.
    pub fn check_kernel(&self, site: &Site, unit: usize, name: &str) -> Result<()> {
        self.build_for(site)?.losses.check_kernel(site, unit, name)
    }

    /// Fails if a unit's variable has a type that the device lacks. It builds the program there.
    pub fn check_variable(&self, site: &Site, unit: usize, name: &str) -> Result<()> {
        self.build_for(site)?
            .losses
            .check_variable(site, unit, name)
    }

    fn slot<'a>(&'a self, site: &'a Site) -> &'a Slot {
        (self.builds.get(site)).unwrap_or_else(|| self.builds.insert(site, Slot::default()))
    }

    fn build_for<'a>(&'a self, site: &'a Site) -> Result<&'a Build> {
        let slot = self.slot(site);
        if let Some(build) = slot.build.get() {
            return Ok(build);
        }
        if self.units.is_empty() {
            return Err(Error::unsupported(
                "an adopted module runs only on its own device",
            ));
        }
        let (units, losses) = fitting::fit(site, &self.units, &self.modules)?;
        let module = ze::Module::build(&site.domain.context, &site.device, &units);
        let is_native = self.units[0].format != ZE_MODULE_FORMAT_IL_SPIRV;
        let operation = if is_native {
            "loading a native binary on"
        } else {
            "building for"
        };
        let module = module
            .map_err(|error| error.during(format_args!("{operation} {}", site.info().name())))?;
        Ok(slot.build.get_or_init(|| Build::new(site, module, losses)))
    }
}

impl Resident for Program {
    fn evict(self: Arc<Self>, site: GoneSite) {
        drop(self.builds.take(site));
    }
}

/// A kernel of a program.
pub(crate) struct Function {
    pub id: u64,
    pub name: CString,
    pub program: Arc<Program>,
    /// The index of the program's unit that defines it.
    unit: usize,
    pub prints: bool,
    /// The program's writable variables, any of which it may touch.
    pub variables: Vec<Region>,
    bindings: PerSite<Binding>,
}

/// A kernel on one device.
pub(crate) struct Binding {
    pub info: KernelInfo,
    hub: &'static Hub,
    module: OnPool<Arc<ze::Module>>,
    /// A handle that the runtime only asks, and never launches.
    pub probe: OnPool<Mutex<ze::Kernel>>,
    /// The handles that queues use. A queue launches with its own, and holds no reference to it.
    lent: Mutex<Vec<(Arc<Timeline>, ze::Kernel)>>,
}

impl Function {
    pub fn new(
        program: Arc<Program>,
        unit: usize,
        name: CString,
        prints: bool,
        variables: Vec<Region>,
    ) -> Self {
        Self {
            id: unique_id(),
            name,
            program,
            unit,
            prints,
            variables,
            bindings: PerSite::default(),
        }
    }

    #[inline]
    pub fn binding<'a>(&'a self, site: &'a Site) -> Option<&'a Binding> {
        self.bindings.get(site)
    }

    /// Binds it on `site`, for which the program is built.
    pub fn bind<'a>(&'a self, site: &'a Site) -> Result<&'a Binding> {
        self.bindings.get_or_make(site, || {
            let (module, hub) = (self.program.build(site)?, site.hub());
            (self.program).check_kernel(site, self.unit, &self.name.to_string_lossy())?;
            let probe = ze::Kernel::new(module, self.unit, &self.name)?;
            let info = probe.info(&site.device)?;
            let probe = OnPool::new(hub, Mutex::new(probe));
            Ok(Binding {
                info,
                hub,
                module: OnPool::new(hub, module.clone()),
                probe,
                lent: Mutex::default(),
            })
        })
    }

    /// A handle for one list's own use.
    pub(super) fn instantiate(&self, binding: &Binding) -> Result<ze::Kernel> {
        ze::Kernel::new(&binding.module, self.unit, &self.name)
    }
}

impl Resident for Function {
    fn evict(self: Arc<Self>, site: GoneSite) {
        drop(self.bindings.take(site));
    }
}

impl Binding {
    /// Keeps a queue's handle until both the kernel is dropped and the device is past that queue.
    pub(super) fn keep_for(&self, queue: &Arc<Timeline>, kernel: ze::Kernel) {
        let mut lent = self.lent.lock();
        let unused: Vec<_> = lent
            .extract_if(.., |(queue, _)| queue.is_closed())
            .collect();
        lent.push((queue.clone(), kernel));
        drop(lent);
        drop(unused);
    }
}

impl Drop for Binding {
    fn drop(&mut self) {
        // Whoever launches a kernel holds it until the launch is submitted.
        for (queue, kernel) in self.lent.lock().drain(..) {
            self.hub
                .release(kernel, vec![Mark::at(&queue, queue.submitted())]);
        }
    }
}
