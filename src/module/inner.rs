//! The inside of a module: linking it, and binding its kernels.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::fmt;
use std::sync::Arc;

use async_ze_spirv as spirv;
use level_zero_sys::ZE_MODULE_FORMAT_NATIVE;

use super::object::{ModuleOptions, Object};
use super::signature::{self, Expected};
use crate::command::BoundKernel;
use crate::device::DeviceInner;
use crate::error::{Error, ErrorKind, Result};
use crate::memory::{Allocation, Backing, Region};
use crate::program::{Function, Program, room_to_build};
use crate::ze::Memory;

/// The inside of a module. `home` is the device that it was first built on.
pub(crate) struct ModuleInner {
    pub home: Arc<DeviceInner>,
    pub program: Arc<Program>,
    pub log: String,
    kernels: Vec<KernelEntry>,
    variables: Vec<Variable>,
    /// The variables whose types the home device lacks, each with the error that says so.
    unsupported_variables: BTreeMap<String, Error>,
}

/// A writable program-scope variable. If the driver does not reveal its address, it has no name, and
/// its region is one spare byte that only serves to order the launches.
struct Variable {
    name: Option<String>,
    region: Region,
    /// The variable's index within its object.
    index: usize,
}

struct KernelEntry {
    name: String,
    unit: usize,
    /// `None` in a native binary.
    signature: Option<spirv::Kernel>,
}

impl ModuleInner {
    /// Runs `make`, which is [`link`](Self::link) or [`load`](Self::load), once the device has room
    /// for another build. Only for the pool.
    pub async fn build(
        home: &DeviceInner,
        make: impl Fn() -> Result<Self> + Send + Sync,
    ) -> Result<Arc<Self>> {
        let _room = room_to_build(home).await;
        home.allocator.making_room(make).await.map(Arc::new)
    }

    /// Builds objects into one module.
    pub fn link(home: &Arc<DeviceInner>, objects: &[Object]) -> Result<Self> {
        check_linkage(objects)?;
        let units = objects.iter().map(|object| object.unit.clone()).collect();
        let modules = objects.iter().map(|object| object.parsed.clone()).collect();
        let large_buffers = objects.iter().all(|object| object.large_buffers);
        let program = Program::new(units, modules, large_buffers);
        let log = program.build(home)?.log.clone();
        let mut module = Self::new(home, program, Vec::new(), log);
        for (unit, Object { parsed, .. }) in objects.iter().enumerate() {
            let entry = |kernel: &spirv::Kernel| KernelEntry {
                name: kernel.name.clone(),
                unit,
                signature: Some(kernel.clone()),
            };
            module.kernels.extend(parsed.kernels().iter().map(entry));
            let declared = parsed.variables().iter().enumerate();
            for (index, variable) in declared.filter(|(_, each)| !each.constant) {
                module.add_variable(unit, index, &variable.name)?;
            }
        }
        Ok(module)
    }

    fn add_variable(&mut self, unit: usize, index: usize, name: &str) -> Result<()> {
        let (home, program) = (&self.home, &self.program);
        if let Err(error) = program.check_variable(home, unit, name) {
            self.unsupported_variables.insert(name.into(), error);
            return Ok(());
        }
        let (name, allocation) = match Allocation::variable(home, program, unit, c_name(name)?) {
            Err(error) if error.kind() == ErrorKind::InvalidArgument => (
                None,
                Allocation::zeroed(home, 1, Backing::Memory(Memory::Device)),
            ),
            allocation => (Some(name.into()), allocation?),
        };
        let region = Region::whole(allocation);
        self.variables.push(Variable {
            name,
            region,
            index,
        });
        Ok(())
    }

    /// Loads a native binary.
    pub fn load(
        home: &Arc<DeviceInner>,
        binary: Arc<[u8]>,
        options: &ModuleOptions,
    ) -> Result<Self> {
        if binary.is_empty() {
            return Err(Error::new(ErrorKind::Build, "the native binary is empty"));
        }
        let unit = options.unit(binary, ZE_MODULE_FORMAT_NATIVE, None)?;
        let program = Program::new(vec![unit], Vec::new(), options.large_buffers);
        let build = program.build(home)?;
        let (names, log) = (build.kernel_names()?, build.log.clone());
        Ok(Self::new(home, program, names, log))
    }

    /// A module of which only the kernels' names are known.
    pub fn new(
        home: &Arc<DeviceInner>,
        program: Arc<Program>,
        names: Vec<String>,
        log: String,
    ) -> Self {
        let entry = |name| KernelEntry {
            name,
            unit: 0,
            signature: None,
        };
        Self {
            home: home.clone(),
            program,
            log,
            kernels: names.into_iter().map(entry).collect(),
            variables: Vec::new(),
            unsupported_variables: BTreeMap::new(),
        }
    }

    pub fn kernel_names(&self) -> impl Iterator<Item = &str> {
        self.kernels.iter().map(|entry| entry.name.as_str())
    }

    /// Binds a kernel on the module's own device, if it takes the `expected` arguments.
    pub fn bind(&self, name: &str, expected: &[Expected]) -> Result<BoundKernel> {
        let Some(entry) = self.kernels.iter().find(|entry| entry.name == name) else {
            let known: Vec<_> = self.kernel_names().collect();
            return Err(Error::invalid(format_args!(
                "the module has no kernel {name:?}; it has {known:?}"
            )));
        };
        let bound = self.bind_entry(entry, expected);
        bound.map_err(|error| error.during(format_args!("kernel {name:?}")))
    }

    fn bind_entry(&self, entry: &KernelEntry, expected: &[Expected]) -> Result<BoundKernel> {
        let (home, program, declared) = (&self.home, &self.program, entry.signature.as_ref());
        // This check comes first, because no types of arguments help a kernel that the device cannot run.
        program.check_kernel(home, entry.unit, &entry.name)?;
        home.check()?;
        let slots = signature::slots(expected, declared)?;
        // A kernel that may call into another unit or a native binary may print, and touch any variable.
        let known = declared.filter(|_| !program.is_linked());
        let prints = known.is_none_or(|kernel| kernel.prints);
        let is_touched =
            |each: &&Variable| known.is_none_or(|kernel| kernel.variables.contains(&each.index));
        let function = Function::new(program.clone(), entry.unit, c_name(&entry.name)?, prints);
        let device_kernel = function.create_on(home)?;
        signature::check_count(expected, device_kernel.info.parameters as usize)?;
        Ok(BoundKernel {
            function: Arc::new(function),
            slots,
            parameters: signature::parameters(expected, declared),
            variables: self
                .variables
                .iter()
                .map(|each| each.region.clone())
                .collect(),
            touched: (self.variables.iter().filter(is_touched))
                .map(|each| (each.name.clone(), each.region.clone()))
                .collect(),
            has_extras: expected.iter().any(Expected::is_extra),
            checks: Vec::new(),
            reaches: Vec::new(),
        })
    }

    /// The bytes of a writable variable.
    pub fn variable(&self, name: &str) -> Result<Region> {
        if let Some(error) = self.unsupported_variables.get(name) {
            return Err(error.during(format_args!("variable {name:?}")));
        }
        let is_wanted = |each: &&Variable| each.name.as_deref() == Some(name);
        let Some(variable) = self.variables.iter().find(is_wanted) else {
            let known: Vec<_> = self.variables.iter().flat_map(|each| &each.name).collect();
            return Err(Error::invalid(format_args!(
                "the module has no writable variable {name:?}; it has {known:?}"
            )));
        };
        Ok(variable.region.clone())
    }
}

fn c_name(name: &str) -> Result<CString> {
    CString::new(name).map_err(|_| Error::invalid("the name contains a zero byte"))
}

/// Fails unless each import is exported exactly once, and no kernel is defined twice (C31: all imports
/// are linked before a kernel is made).
fn check_linkage(objects: &[Object]) -> Result<()> {
    if objects.is_empty() {
        return Err(Error::invalid("there are no objects to link"));
    }
    let failure =
        |problem: fmt::Arguments<'_>| Err(Error::new(ErrorKind::Build, problem).during("linking"));
    let mut kernels = BTreeMap::new();
    let mut exporters = BTreeMap::<&str, usize>::new();
    for (index, Object { parsed, .. }) in objects.iter().enumerate() {
        for name in parsed.exports() {
            *exporters.entry(name).or_default() += 1;
        }
        for spirv::Kernel { name, .. } in parsed.kernels() {
            if let Some(first) = kernels.insert(name, index) {
                return failure(format_args!(
                    "objects {first} and {index} both have the kernel {name:?}"
                ));
            }
        }
    }
    for name in objects.iter().flat_map(|object| object.parsed.imports()) {
        let exported = match exporters.get(name.as_str()) {
            Some(1) => continue,
            Some(count) => format!("{count} objects export it"),
            None => "no object exports it".into(),
        };
        return failure(format_args!("{name:?} is imported, and {exported}"));
    }
    Ok(())
}
