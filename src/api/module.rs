//! Modules: linking them, and finding their kernels and variables.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::fmt;
use std::sync::Arc;

use async_ze_spirv as spirv;
use bytemuck::Pod;
use level_zero_sys::ZE_MODULE_FORMAT_NATIVE;

use super::{Args, Buffer, Device, Kernel, ModuleOptions, Object};
use crate::device::DeviceInner;
use crate::error::{Error, ErrorKind, Result};
use crate::memory::{Allocation, Backing, Region};
use crate::program::{Function, Program};
use crate::ze::Memory;

/// Kernels that have been built. They run on any device, and are built for it on first use there.
#[derive(Clone)]
pub struct Module {
    pub(super) shared: Arc<Shared>,
}

pub(super) struct Shared {
    pub home: Arc<DeviceInner>,
    pub program: Arc<Program>,
    log: String,
    kernels: Vec<KernelEntry>,
    variables: Vec<Variable>,
    /// The variables whose types its own device lacks, each with the error that says so.
    unsupported_variables: Vec<(String, Error)>,
}

/// A writable program-scope variable. One whose address the driver keeps to itself has no name, and
/// a stand-in that only orders the launches.
struct Variable {
    name: Option<String>,
    region: Region,
    /// Its index among the variables of its object.
    index: usize,
}

struct KernelEntry {
    name: String,
    unit: usize,
    /// `None` in a native binary.
    signature: Option<spirv::Kernel>,
}

impl Module {
    /// Binds a kernel to the types of its arguments. This blocks briefly.
    ///
    /// # Errors
    ///
    /// `InvalidArgument` if there is no such kernel, or the number, sizes, address spaces or element
    /// types of `A` are not those of its parameters. `Unsupported` if the kernel needs what the
    /// module's own device lacks, such as double precision or a newer version of SPIR-V.
    ///
    /// # Safety
    ///
    /// In every launch that the kernel's [`only_if`](Kernel::only_if) admits, it stays inside its
    /// arguments and the buffers that it is declared as [`reading`](Kernel::reading) or
    /// [`updating`](Kernel::updating), writes only what it declares, and writes all of each
    /// [`Out`](crate::Out).
    pub unsafe fn kernel<A: Args>(&self, name: &str) -> Result<Kernel<A>> {
        let Shared {
            home,
            program,
            kernels,
            variables,
            ..
        } = &*self.shared;
        let Some(KernelEntry {
            unit, signature, ..
        }) = kernels.iter().find(|entry| entry.name == name)
        else {
            let known: Vec<_> = self.kernel_names().collect();
            return Err(Error::invalid(format_args!(
                "the module has no kernel {name:?}; it has {known:?}"
            )));
        };
        // What another unit or a native binary does is not known.
        let prints =
            signature.as_ref().is_none_or(|signature| signature.prints) || program.is_linked();
        let is_touched = |variable: &&Variable| match signature {
            Some(signature) if !program.is_linked() => {
                signature.variables.binary_search(&variable.index).is_ok()
            }
            _ => true,
        };
        let touched = (variables.iter().filter(is_touched))
            .map(|variable| (variable.name.clone(), variable.region.clone()))
            .collect();
        let variables = variables.iter().map(|each| each.region.clone()).collect();
        // No types of arguments would help a kernel that the device cannot run, so that comes first.
        let function = (program
            .check_kernel(home, *unit, name)
            .and_then(|()| c_name(name)))
        .map(|name| Function::new(program.clone(), *unit, name, prints));
        let kernel = function.and_then(|function| {
            Kernel::bind(home, function, signature.as_ref(), variables, touched)
        });
        kernel.map_err(|error| error.during(format_args!("kernel {name:?}")))
    }

    /// The names of its kernels, including any that its device cannot run.
    pub fn kernel_names(&self) -> impl Iterator<Item = &str> {
        self.shared.kernels.iter().map(|entry| entry.name.as_str())
    }

    /// A program-scope variable in global memory. Every launch of the module's kernels is ordered
    /// as if it updated it. A failure passes through it only for the kernels that use it.
    ///
    /// # Errors
    ///
    /// `InvalidArgument` if there is no such variable, or it is not a whole number of `T`;
    /// `Unsupported` if the module's own device lacks its type.
    pub fn variable<T: Pod>(&self, name: &str) -> Result<Buffer<T>> {
        let mut unsupported = self.shared.unsupported_variables.iter();
        if let Some((_, error)) = unsupported.find(|(other, _)| other == name) {
            return Err(error.clone().during(format_args!("variable {name:?}")));
        }
        let named = || {
            self.shared
                .variables
                .iter()
                .filter_map(|variable| Some((variable.name.as_deref()?, &variable.region)))
        };
        let Some((_, region)) = named().find(|(other, _)| *other == name) else {
            let known: Vec<_> = named().map(|(name, _)| name).collect();
            return Err(Error::invalid(format_args!(
                "the module has no writable variable {name:?}; it has {known:?}"
            )));
        };
        Buffer::over(region.clone())
            .map_err(|error| error.during(format_args!("variable {name:?}")))
    }

    /// What the compiler said while building it for its own device.
    pub fn log(&self) -> &str {
        &self.shared.log
    }

    /// The machine code for its own device, which [`Device::module_from_native`] loads.
    ///
    /// # Errors
    ///
    /// `Unsupported` if it has several objects that the driver could only link dynamically.
    pub fn native_binary(&self) -> impl Future<Output = Result<Vec<u8>>> + Send + use<> {
        let shared = self.shared.clone();
        self.shared
            .home
            .run(async move { shared.program.build(&shared.home)?.native_binary() })
    }

    /// The device that it was built on.
    pub fn device(&self) -> Device {
        Device {
            inner: self.shared.home.clone(),
        }
    }
}

impl Module {
    /// Builds objects. Only for the pool.
    pub(super) fn link(home: Arc<DeviceInner>, objects: &[Object]) -> Result<Self> {
        check_linkage(objects)?;
        let units = objects.iter().map(|object| object.unit.clone()).collect();
        let modules = objects.iter().map(|object| object.parsed.clone()).collect();
        let program = Program::new(
            units,
            modules,
            objects.iter().all(|object| object.large_buffers),
        );
        let log = program.build(&home)?.log.clone();
        let (mut kernels, mut variables) = (Vec::new(), Vec::new());
        let mut unsupported_variables = Vec::new();
        for (unit, Object { parsed, .. }) in objects.iter().enumerate() {
            let entry = |kernel: &spirv::Kernel| KernelEntry {
                name: kernel.name.clone(),
                unit,
                signature: Some(kernel.clone()),
            };
            kernels.extend(parsed.kernels().iter().map(entry));
            let declared = parsed.variables().iter().enumerate();
            for (index, spirv::Variable { name, .. }) in declared.filter(|(_, each)| !each.constant)
            {
                if let Err(error) = program.check_variable(&home, unit, name) {
                    unsupported_variables.push((name.clone(), error));
                    continue;
                }
                let (name, region) =
                    match Allocation::variable(&home, &program, unit, c_name(name)?) {
                        Err(error) if error.kind() == ErrorKind::InvalidArgument => (
                            None,
                            Allocation::zeroed(&home, 1, Backing::Memory(Memory::Device)).whole(),
                        ),
                        variable => (Some(name.clone()), variable?.whole()),
                    };
                variables.push(Variable {
                    name,
                    region,
                    index,
                });
            }
        }
        Ok(Self {
            shared: Arc::new(Shared {
                home,
                program,
                log,
                kernels,
                variables,
                unsupported_variables,
            }),
        })
    }

    /// Loads a native binary. Only for the pool.
    pub(super) fn load(
        home: Arc<DeviceInner>,
        binary: Arc<[u8]>,
        options: &ModuleOptions,
    ) -> Result<Self> {
        if binary.is_empty() {
            return Err(Error::new(ErrorKind::Build, "the native binary is empty"));
        }
        let unit = options.unit(binary, ZE_MODULE_FORMAT_NATIVE, None)?;
        let program = Program::new(vec![unit], Vec::new(), options.large_buffers);
        let build = program.build(&home)?;
        let (names, log) = (build.kernel_names()?, build.log.clone());
        Ok(Self::opaque(home, program, names, log))
    }

    /// A module of which only the kernels' names are known.
    pub(super) fn opaque(
        home: Arc<DeviceInner>,
        program: Arc<Program>,
        names: Vec<String>,
        log: String,
    ) -> Self {
        let kernels = names
            .into_iter()
            .map(|name| KernelEntry {
                name,
                unit: 0,
                signature: None,
            })
            .collect();
        Self {
            shared: Arc::new(Shared {
                home,
                program,
                log,
                kernels,
                variables: Vec::new(),
                unsupported_variables: Vec::new(),
            }),
        }
    }
}

fn c_name(name: &str) -> Result<CString> {
    CString::new(name).map_err(|_| Error::invalid("the name contains a zero byte"))
}

/// Whether each import is exported exactly once, and no kernel is defined twice (C31).
fn check_linkage(objects: &[Object]) -> Result<()> {
    if objects.is_empty() {
        return Err(Error::invalid("there are no objects to link"));
    }
    let failure =
        |problem: fmt::Arguments<'_>| Err(Error::new(ErrorKind::Build, problem).during("linking"));
    let (mut exporters, mut kernels) = (BTreeMap::<&str, usize>::new(), BTreeMap::new());
    for (index, Object { parsed, .. }) in objects.iter().enumerate() {
        parsed
            .exports()
            .iter()
            .for_each(|name| *exporters.entry(name).or_default() += 1);
        for spirv::Kernel { name, .. } in parsed.kernels() {
            if let Some(first) = kernels.insert(name, index) {
                return failure(format_args!(
                    "objects {first} and {index} both have the kernel {name:?}"
                ));
            }
        }
    }
    for name in objects.iter().flat_map(|object| object.parsed.imports()) {
        match exporters.get(name.as_str()) {
            Some(1) => {}
            Some(count) => {
                return failure(format_args!(
                    "{name:?} is imported, and {count} objects export it"
                ));
            }
            None => {
                return failure(format_args!(
                    "{name:?} is imported, and no object exports it"
                ));
            }
        }
    }
    Ok(())
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Module")
            .field(&self.kernel_names().collect::<Vec<_>>())
            .finish()
    }
}
