//! The inside of a module: linking it, and binding its kernels.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::sync::Arc;

use async_ze_spirv as spirv;
use async_ze_spirv::check::CheckedKernel;
use level_zero_sys::ZE_MODULE_FORMAT_NATIVE;

use super::linked::Linked;
use super::object::{ModuleOptions, Object};
use super::signature::{self, Expected};
use super::substitute::Substitute;
use crate::command::{BoundKernel, hidden_count};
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
    substitute: Option<Substitute<Self>>,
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
    /// In a checked module, how the kernel was rewritten or why it was refused.
    checked: Option<Result<Arc<CheckedKernel>>>,
}

impl ModuleInner {
    /// Runs `make`, which links or loads a module, once the device has room for another build. Only
    /// for the pool.
    pub async fn build(
        home: &DeviceInner,
        make: impl Fn() -> Result<Self> + Send + Sync,
    ) -> Result<Arc<Self>> {
        let _room = room_to_build(home).await;
        home.allocator.making_room(make).await.map(Arc::new)
    }

    /// Builds objects into one module.
    pub fn link(home: &Arc<DeviceInner>, objects: &[Object]) -> Result<Self> {
        let module = Self::of(home, &Linked::plain(objects)?)?;
        module.with_substitute(|| Self::link_checked(home, objects))
    }

    /// Builds objects into one module whose kernels are checked.
    pub fn link_checked(home: &Arc<DeviceInner>, objects: &[Object]) -> Result<Self> {
        Self::of(home, &Linked::checked(objects)?)
    }

    /// Gives a plain module the build that `checked` makes, if `ASYNC_ZE_CHECK` asks for that.
    pub(super) fn with_substitute(
        mut self,
        checked: impl FnOnce() -> Result<Self>,
    ) -> Result<Self> {
        if let Some(mut substitute) = Substitute::if_wanted(checked) {
            substitute.has_variables = match &substitute.module {
                Ok(checked) => (self.kernels.iter())
                    .all(|entry| checked.refusal(entry).is_none() || !self.uses_variables(entry)),
                Err(error) if error.kind() == ErrorKind::OutOfMemory => return Err(error.clone()),
                Err(_) => false,
            };
            self.substitute = Some(substitute);
        }
        Ok(self)
    }

    /// The module of `linked`, whose program this builds for `home`.
    pub(super) fn of(home: &Arc<DeviceInner>, linked: &Linked) -> Result<Self> {
        let log = linked.program.build(home)?.log.clone();
        let mut module = Self::new(home, linked.program.clone(), Vec::new(), log);
        module.substitute = None;
        for (unit, Object { parsed, .. }) in linked.objects.iter().enumerate() {
            let entry = |kernel: &spirv::Kernel| KernelEntry {
                name: kernel.name.clone(),
                unit,
                signature: Some(kernel.clone()),
                checked: None,
            };
            module.kernels.extend(parsed.kernels().iter().map(entry));
            let declared = parsed.variables().iter().enumerate();
            for (index, variable) in declared.filter(|(_, each)| !each.constant) {
                module.add_variable(unit, index, &variable.name)?;
            }
        }
        if let Some(checked) = &linked.checked {
            let entry = |(name, checked): &(String, Result<Arc<CheckedKernel>>)| KernelEntry {
                name: name.clone(),
                unit: 0,
                signature: (checked.as_ref().ok()).map(|kernel| kernel.signature.clone()),
                checked: Some(checked.clone()),
            };
            module.kernels = checked.iter().map(entry).collect();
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
            checked: None,
        };
        let unknown = || Err(Error::unsupported("its module did not come from SPIR-V"));
        Self {
            home: home.clone(),
            program,
            log,
            kernels: names.into_iter().map(entry).collect(),
            variables: Vec::new(),
            unsupported_variables: BTreeMap::new(),
            substitute: Substitute::if_wanted(unknown),
        }
    }

    pub fn kernel_names(&self) -> impl Iterator<Item = &str> {
        self.kernels.iter().map(|entry| entry.name.as_str())
    }

    /// Binds a kernel on the module's own device, if it takes the `expected` arguments.
    pub fn bind(&self, name: &str, expected: &[Expected]) -> Result<BoundKernel> {
        let Some(entry) = self.entry(name) else {
            let known: Vec<_> = self.kernel_names().collect();
            return Err(Error::invalid(format_args!(
                "the module has no kernel {name:?}; it has {known:?}"
            )));
        };
        let bound = self
            .bind_entry(entry, expected)
            .and_then(|plain| match &self.substitute {
                Some(substitute) => self.bind_substitute(substitute, entry, expected, plain),
                None => Ok(plain),
            });
        bound.map_err(|error| error.during(format_args!("kernel {name:?}")))
    }

    fn entry(&self, name: &str) -> Option<&KernelEntry> {
        self.kernels.iter().find(|entry| entry.name == name)
    }

    /// Why this checked module has refused the kernel of a plain one, if it has.
    fn refusal(&self, plain: &KernelEntry) -> Option<&Error> {
        self.entry(&plain.name)?.checked.as_ref()?.as_ref().err()
    }

    /// The variables that a kernel can touch. One that may call into another unit or a native binary
    /// can touch any.
    fn touched_by(&self, entry: &KernelEntry) -> impl Iterator<Item = &Variable> {
        let known = (entry.signature.as_ref()).filter(|_| !self.program.is_linked());
        (self.variables.iter())
            .filter(move |each| known.is_none_or(|kernel| kernel.variables.contains(&each.index)))
    }

    fn uses_variables(&self, entry: &KernelEntry) -> bool {
        self.touched_by(entry).next().is_some()
    }

    /// The build whose variables users and kernels see.
    fn owner_of_variables(&self) -> &Self {
        let substitute = self.substitute.as_ref().filter(|each| each.has_variables);
        (substitute.and_then(|each| each.module.as_deref().ok())).unwrap_or(self)
    }

    /// Puts the checked kernel in the place of the `plain` one, or else says why not.
    fn bind_substitute(
        &self,
        substitute: &Substitute<Self>,
        entry: &KernelEntry,
        expected: &[Expected],
        plain: BoundKernel,
    ) -> Result<BoundKernel> {
        let checked = (substitute.module.as_deref().map_err(Error::clone)).and_then(|module| {
            module.refusal(entry).cloned().map_or(Ok(()), Err)?;
            let shares =
                || Error::unsupported("it shares variables with a kernel that can't be checked");
            (module.entry(&entry.name))
                .filter(|own| substitute.has_variables || !module.uses_variables(own))
                .map(|own| (module, own))
                .ok_or_else(shares)
        });
        let mut bound = match checked {
            Ok((module, own)) => BoundKernel {
                original: Some(plain.function),
                allows_indirect: false,
                ..module.bind_entry(own, expected)?
            },
            Err(reason) => {
                substitute.leave_unchecked(&entry.name, reason);
                // A lazy kernel has been ordered as a checked one, and an update may swap it for one.
                let slots = signature::slots(expected, entry.signature.as_ref(), true)?;
                BoundKernel { slots, ..plain }
            }
        };
        bound.variables = self.owner_of_variables().regions();
        Ok(bound)
    }

    fn regions(&self) -> Arc<[Region]> {
        (self.variables.iter().map(|each| each.region.clone())).collect()
    }

    fn bind_entry(&self, entry: &KernelEntry, expected: &[Expected]) -> Result<BoundKernel> {
        let (home, program, declared) = (&self.home, &self.program, entry.signature.as_ref());
        // These checks come first, because no types of arguments help a kernel that can't be run.
        let checked = entry.checked.clone().transpose()?;
        program.check_kernel(home, entry.unit, &entry.name)?;
        home.check()?;
        let slots = signature::slots(expected, declared, checked.is_some())?;
        // A kernel that may call into another unit or a native binary may print.
        let known = declared.filter(|_| !program.is_linked());
        let prints = known.is_none_or(|kernel| kernel.prints);
        let function = Function::new(program.clone(), entry.unit, c_name(&entry.name)?, prints);
        let device_kernel = function.create_on(home)?;
        let hidden = checked.as_deref().map_or(0, hidden_count);
        let count = (device_kernel.info.parameters as usize).saturating_sub(hidden);
        signature::check_count(expected, count)?;
        Ok(BoundKernel {
            function: Arc::new(function),
            allows_indirect: checked.is_some(),
            checked,
            original: None,
            slots,
            parameters: signature::parameters(expected, declared),
            variables: self.regions(),
            touched: (self.touched_by(entry))
                .map(|each| (each.name.clone(), each.region.clone()))
                .collect(),
            has_extras: expected.iter().any(Expected::is_extra),
            checks: Vec::new(),
            reaches: Vec::new(),
        })
    }

    /// The bytes of a writable variable.
    pub fn variable(&self, name: &str) -> Result<Region> {
        self.owner_of_variables().own_variable(name)
    }

    fn own_variable(&self, name: &str) -> Result<Region> {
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
