//! Modules, which are checked, linked, translated and handed to the engine.

use std::collections::HashSet;
use std::ffi::CString;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use async_ze_spirv::translate::{self, Input, Program};
use async_ze_spirv::{self as spirv, ErrorKind};
use parking_lot::Mutex;

use super::binary::BuildSpec;
use crate::engine::{Address, BuildOptions, KernelFunction, MemoryKind, Priority, Transfer};
use crate::model::context::{Context, ContextRef};
use crate::model::device::Device;
use crate::model::driver::Driver;
use crate::model::instance::{ChildCount, Header, Instance, Kind};
use crate::model::memory::ChargedMemory;
use crate::model::usage::Usage;
use crate::model::{Error, Result, code, error, require};

#[repr(C)]
pub struct BuildLog {
    pub header: Header,
    pub text: String,
}

impl BuildLog {
    pub fn new(instance: &'static Instance, text: String) -> Arc<Self> {
        let header = Header::new(Kind::BuildLog, instance);
        Arc::new(Self { header, text })
    }
}

/// The error for a module that the translator refuses. A valid module is an unsupported feature,
/// and no build failure.
fn refusal(error: spirv::Error) -> Error {
    match error.kind() {
        ErrorKind::Invalid => error!(MODULE_BUILD_FAILURE, "{error}"),
        ErrorKind::Unsupported => error!(UNSUPPORTED_FEATURE, "{error}"),
    }
}

/// Reads SPIR-V, and checks that the instance's devices can run it.
pub fn read(instance: &Instance, bytes: &[u8]) -> Result<spirv::Module> {
    let module = spirv::Module::parse(bytes).map_err(|error| match error.kind() {
        ErrorKind::Invalid => error!(C29: MODULE_BUILD_FAILURE, "{error}"),
        ErrorKind::Unsupported => refusal(error),
    })?;
    let (needs, newest) = (module.requirements(), instance.profile.spirv_version);
    require!(needs.version <= newest; C29: MODULE_BUILD_FAILURE,
        "the module is SPIR-V {:?}, and the device accepts {newest:?}", needs.version);
    require!(!needs.fp16 || instance.profile.fp16; C29: MODULE_BUILD_FAILURE,
        "the module needs half precision, which the device lacks");
    require!(!needs.int64_atomics || instance.profile.int64_atomics; C29: MODULE_BUILD_FAILURE,
        "the module needs 64-bit atomics, which the device lacks");
    require!(!needs.fp64 || instance.profile.fp64; C29: MODULE_BUILD_FAILURE,
        "the module needs double precision, which the device lacks");
    require!(!needs.images || instance.profile.images; C29: MODULE_BUILD_FAILURE,
        "the module needs images, which the device lacks");
    Ok(module)
}

/// Loaded code and its variables, shared by the modules that were linked together.
pub struct LinkedProgram {
    pub program: Program,
    pub functions: Vec<Arc<dyn KernelFunction>>,
    driver: Arc<Driver>,
    globals: Option<ChargedMemory>,
    /// The commands that use one of the program's variables.
    usage: Usage,
}

impl LinkedProgram {
    fn build(
        context: &Arc<Context>,
        device: &Arc<Device>,
        inputs: &[Input<'_>],
        options: &BuildOptions,
    ) -> Result<Arc<Self>> {
        let instance = context.header.instance;
        let engine = instance.engine;
        let program = translate::translate(inputs, engine.dialect()).map_err(refusal)?;
        let functions = engine.build(device.physical(), &program, options)?;
        let usage = Usage::new(instance, Kind::Module);
        let len = program.globals().size();
        let globals = (len > 0).then(|| {
            let storage =
                ChargedMemory::new(device, MemoryKind::Device, len, translate::ALIGNMENT)?;
            let to = storage.address();
            let bytes = program.globals().initial_bytes(to.0 as u64);
            let from = bytes.as_ptr().into();
            let mut stream = engine.stream(device.physical(), Priority::Normal)?;
            // SAFETY: both sides have `len` bytes, and the stream is drained below.
            unsafe { stream.transfer(&Transfer::Copy { to, from, len }) }?;
            device.drain(&mut *stream)?;
            (context.driver.memory).expose(context.id, device, (to, len), &usage);
            Ok::<_, Error>(storage)
        });
        Ok(Arc::new(Self {
            globals: globals.transpose()?,
            program,
            functions,
            driver: context.driver.clone(),
            usage,
        }))
    }

    pub fn globals(&self) -> Address {
        self.globals
            .as_ref()
            .map_or(Address(0), ChargedMemory::address)
    }
}

impl Drop for LinkedProgram {
    fn drop(&mut self) {
        if let Some(globals) = &self.globals {
            self.driver.memory.forget(globals.address());
        }
    }
}

#[repr(C)]
pub struct Module {
    pub header: Header,
    pub context: ContextRef,
    pub device: Arc<Device>,
    pub spec: BuildSpec,
    /// The parsed form of each source in `spec`.
    parts: Vec<spirv::Module>,
    pub kernel_names: Vec<CString>,
    /// Whether the module imports anything from other modules.
    pub imports: bool,
    pub kernels: ChildCount,
    /// A hash of `spec`, made when it is first asked for.
    pub id: OnceLock<[u8; 16]>,
    link: Mutex<Option<ModuleLink>>,
}

struct ModuleLink {
    linked: Arc<LinkedProgram>,
    /// Which of the program's inputs are this module's.
    inputs: Range<usize>,
    /// Whether a kernel or the caller has the addresses of the module's variables.
    in_use: bool,
}

impl Module {
    /// Makes a module. It is built at once, unless it has imports that only a later link can
    /// resolve.
    pub fn new(
        context: &Arc<Context>,
        device: &Arc<Device>,
        spec: BuildSpec,
        parts: Vec<spirv::Module>,
    ) -> Result<Arc<Self>> {
        context.health.check()?;
        context.require_device(device)?;
        let imports = !unresolved(parts.iter()).is_empty();
        let link = (!imports).then(|| {
            let inputs: Vec<_> = inputs(&spec, &parts).collect();
            Ok::<_, Error>(ModuleLink {
                linked: LinkedProgram::build(context, device, &inputs, &spec.options.build)?,
                inputs: 0..inputs.len(),
                in_use: false,
            })
        });
        let kernels = parts.iter().flat_map(spirv::Module::kernels);
        Ok(Arc::new(Self {
            header: Header::new(Kind::Module, context.header.instance),
            link: Mutex::new(link.transpose()?),
            context: context.add_child()?,
            device: device.clone(),
            spec,
            kernel_names: (kernels.filter_map(|kernel| CString::new(&*kernel.name).ok())).collect(),
            parts,
            imports,
            kernels: ChildCount::default(),
            id: OnceLock::new(),
        }))
    }

    pub fn destroy(&self) -> Result {
        if self.header.instance.strict() {
            let left = self.kernels.count();
            require!(left == 0; C42: HANDLE_OBJECT_IN_USE,
                "{left} kernels of the module are not destroyed yet");
            let link = self.link.lock();
            require!(!link.as_ref().is_some_and(|link| link.linked.usage.is_busy());
                C42: HANDLE_OBJECT_IN_USE, "a command still uses one of the module's variables");
        }
        self.context.release();
        Ok(())
    }

    pub fn prints(&self) -> bool {
        let mut kernels = self.parts.iter().flat_map(spirv::Module::kernels);
        kernels.any(|kernel| kernel.prints)
    }

    fn use_link(&self) -> Result<(Arc<LinkedProgram>, Range<usize>)> {
        let mut link = self.link.lock();
        let Some(link) = &mut *link else {
            return Err(error!(C31: INVALID_MODULE_UNLINKED,
                "the module's imports are not linked: {}", unresolved(self.parts.iter()).join("; ")));
        };
        link.in_use = true;
        Ok((link.linked.clone(), link.inputs.clone()))
    }

    /// The code of a kernel, and its position among the entries.
    pub fn entry(&self, name: &str) -> Result<(Arc<LinkedProgram>, usize)> {
        let (linked, inputs) = self.use_link()?;
        let mut entries = linked.program.entries().iter();
        let at = entries.position(|e| inputs.contains(&e.module()) && e.kernel().name == name);
        let at = at.ok_or_else(|| {
            error!(
                INVALID_KERNEL_NAME,
                "no kernel is named {name:?}; the module has {:?}", self.kernel_names
            )
        })?;
        Ok((linked, at))
    }

    /// The address and size of a program-scope variable.
    pub fn variable(&self, name: &str) -> Result<(Address, usize)> {
        let (linked, mut inputs) = self.use_link()?;
        let bytes = inputs.find_map(|input| linked.program.globals().find(input, name));
        let bytes =
            bytes.ok_or_else(|| error!(INVALID_GLOBAL_NAME, "no variable is named {name:?}"))?;
        Ok((linked.globals().offset(bytes.start), bytes.len()))
    }

    /// Whether linking the module again would leave two copies of a variable that can change.
    fn has_state_in_use(&self) -> bool {
        let mut variables = self.parts.iter().flat_map(spirv::Module::variables);
        self.link.lock().as_ref().is_some_and(|link| link.in_use) && variables.any(|v| !v.constant)
    }
}

/// Resolves the modules' imports among them, by building them all as one program.
pub fn link(given: &[Arc<Module>]) -> Result {
    let mut modules: Vec<&Arc<Module>> = Vec::new();
    for module in given {
        require!(module.context.is(&given[0].context); C31: INVALID_ARGUMENT,
            "the modules belong to different contexts");
        require!(module.device.is_related_to(&given[0].device); C31: INVALID_ARGUMENT,
            "the modules were built for different devices");
        if !modules.iter().any(|known| Arc::ptr_eq(known, module)) {
            modules.push(module);
        }
    }
    let Some(first) = modules.iter().find(|module| module.link.lock().is_none()) else {
        return Ok(());
    };
    let faults = unresolved(modules.iter().flat_map(|module| &module.parts));
    require!(faults.is_empty(); MODULE_LINK_FAILURE, "{}", faults.join("\n"));
    require!(!modules.iter().any(|module| module.has_state_in_use()); MODULE_LINK_FAILURE,
        "a module whose variables are already in use cannot be linked to another");
    let all: Vec<_> = (modules.iter().flat_map(|m| inputs(&m.spec, &m.parts))).collect();
    let options = &first.spec.options.build;
    let linked = LinkedProgram::build(&first.context, &first.device, &all, options);
    let linked = linked.map_err(|mut error| {
        if error.0.code == code::MODULE_BUILD_FAILURE {
            error.0.code = code::MODULE_LINK_FAILURE;
        }
        error
    })?;
    let mut next = 0;
    for module in modules {
        let inputs = next..next + module.parts.len();
        next = inputs.end;
        let mut link = module.link.lock();
        if !link.as_ref().is_some_and(|link| link.in_use) {
            let (linked, in_use) = (linked.clone(), false);
            *link = Some(ModuleLink {
                linked,
                inputs,
                in_use,
            });
        }
    }
    Ok(())
}

fn inputs<'a>(spec: &'a BuildSpec, parts: &'a [spirv::Module]) -> impl Iterator<Item = Input<'a>> {
    (spec.sources.iter().zip(parts)).map(|(source, module)| Input {
        module,
        constants: &source.constants,
    })
}

/// One line for each import that none of the modules exports.
fn unresolved<'a>(parts: impl Iterator<Item = &'a spirv::Module> + Clone) -> Vec<String> {
    let exports: HashSet<_> = parts.clone().flat_map(spirv::Module::exports).collect();
    let imports = parts.flat_map(spirv::Module::imports);
    (imports.filter(|name| !exports.contains(name)))
        .map(|name| format!("no module exports {name:?}"))
        .collect()
}
