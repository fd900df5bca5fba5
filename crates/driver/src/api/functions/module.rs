//! Modules and build logs.

use std::sync::Arc;

use async_ze_spirv as spirv;

use super::prelude::*;
use crate::api::arguments::{non_null, slice};
use crate::model::instance::Instance;
use crate::model::program::{BuildLog, BuildSpec, Module, SpirvInput, module};

type Log = Option<Out<ze_module_build_log_handle_t>>;

/// Gives the caller its build log, if it asked for one. The log ends with the text of a failure.
fn finish<T>(
    instance: &'static Instance,
    log: Log,
    mut text: String,
    result: Result<T>,
) -> Result<T> {
    if let Some(log) = log {
        text.extend(result.as_ref().err().map(|error| &*error.0.text));
        publish(BuildLog::new(instance, text), log)?;
    }
    result
}

pub fn zeModuleCreate(
    context: Shared<Context>,
    device: Shared<Device>,
    desc: Desc<ze_module_desc_t>,
    out: Out<ze_module_handle_t>,
    log: Log,
) -> Result {
    let mut reader = Reader {
        instance: context.header.instance,
        spec: BuildSpec::default(),
        parts: Vec::new(),
        warnings: String::new(),
    };
    let read = reader.read(&desc);
    let module = read.and_then(|()| Module::new(&context, &device, reader.spec, reader.parts));
    publish(finish(reader.instance, log, reader.warnings, module)?, out)
}

/// Collects what a module's descriptor points at.
struct Reader {
    instance: &'static Instance,
    spec: BuildSpec,
    parts: Vec<spirv::Module>,
    warnings: String,
}

impl Reader {
    fn read(&mut self, desc: &Desc<ze_module_desc_t>) -> Result {
        require!(desc.format.name().is_some(); C44: INVALID_ENUMERATION, "{:?} is unknown", desc.format);
        let Some(program) = desc.chain().find::<ze_module_program_exp_desc_t>() else {
            let bytes = (desc.pInputModule, desc.inputSize);
            // SAFETY: the descriptor's pointers are as the specification says.
            return unsafe { self.add(desc.format, bytes, desc.pBuildFlags, desc.pConstants) };
        };
        require_extension(&self.instance.profile, Extension::ModuleProgram)?;
        let count = program.count as usize;
        require!(count > 0; C44: INVALID_SIZE, "the program has no module");
        // SAFETY: as above; each array that is not null has `count` items.
        unsafe {
            let sizes = slice(program.inputSizes, count, "inputSizes")?;
            let modules = slice(program.pInputModules, count, "pInputModules")?;
            let flags = slice(program.pBuildFlags, count, "").unwrap_or_default();
            let constants = slice(program.pConstants, count, "").unwrap_or_default();
            for at in 0..count {
                let flags = flags.get(at).copied().unwrap_or(desc.pBuildFlags);
                let constants = constants.get(at).copied().unwrap_or_default();
                self.add(desc.format, (modules[at], sizes[at]), flags, constants)?;
            }
        }
        Ok(())
    }

    /// # Safety
    ///
    /// The pointers are what the specification asks of those in a `ze_module_desc_t`.
    unsafe fn add(
        &mut self,
        format: ze_module_format_t,
        (bytes, len): (*const u8, usize),
        flags: *const c_char,
        constants: *const ze_module_constants_t,
    ) -> Result {
        require!(len > 0; C44: INVALID_SIZE, "the module has no bytes");
        // SAFETY: the caller's promise.
        let (bytes, constants) =
            unsafe { (slice(bytes, len, "pInputModule")?, constants.as_ref()) };
        let constants = constants.filter(|constants| constants.numConstants > 0);
        if format == ZE_MODULE_FORMAT_NATIVE {
            require!(constants.is_none() || !self.instance.strict(); C30: INVALID_ARGUMENT,
                "a native binary cannot be specialised");
            let spec = BuildSpec::from_binary(bytes).ok_or_else(|| {
                error!(
                    INVALID_NATIVE_BINARY,
                    "the bytes are damaged, or not a binary of this driver"
                )
            })?;
            for source in &spec.sources {
                self.parts.push(module::read(self.instance, &source.spirv)?);
            }
            self.spec.sources.extend(spec.sources);
            self.spec.options = spec.options;
            return Ok(());
        }
        // SAFETY: the caller's promise.
        if let Ok(Text(flags)) = unsafe { Text::of(flags, "") } {
            for flag in self.spec.options.apply(&flags) {
                self.warnings += &format!("warning: the flag {flag:?} is unknown, and ignored\n");
            }
        }
        let part = module::read(self.instance, bytes)?;
        // SAFETY: the caller's promise.
        let constants = constants.map(|constants| unsafe { read_constants(&part, constants) });
        self.spec.sources.push(SpirvInput {
            spirv: bytes.to_vec(),
            constants: constants.transpose()?.unwrap_or_default(),
        });
        self.parts.push(part);
        Ok(())
    }
}

/// # Safety
///
/// The arrays have their stated length, and each value is as wide as its constant (C30: the driver
/// reads a constant's declared width).
unsafe fn read_constants(
    module: &spirv::Module,
    constants: &ze_module_constants_t,
) -> Result<Vec<(u32, u64)>> {
    let count = constants.numConstants as usize;
    // SAFETY: the caller's promise.
    let ids = unsafe { slice(constants.pConstantIds, count, "pConstantIds") }?;
    // SAFETY: the caller's promise.
    let values = unsafe { slice(constants.pConstantValues, count, "pConstantValues") }?;
    let read = |(&id, &value): (&u32, &*const c_void)| {
        let declared = module.spec_constants().iter().find(|it| it.id == id);
        let declared = declared.ok_or_else(
            || error!(C30: MODULE_BUILD_FAILURE, "the module has no specialisation constant {id}"),
        )?;
        let value = non_null(value, "a constant's value")?;
        // SAFETY: the caller's promise.
        let value = unsafe {
            match declared.size {
                1 => value.cast::<u8>().read().into(),
                2 => value.cast::<u16>().read_unaligned().into(),
                4 => value.cast::<u32>().read_unaligned().into(),
                _ => value.cast::<u64>().read_unaligned(),
            }
        };
        Ok((id, value))
    };
    ids.iter().zip(values).map(read).collect()
}

pub fn zeModuleDestroy(module: Destroying<Module>) -> Result {
    module.destroy(Module::destroy)
}

pub fn zeModuleDynamicLink(_: Count, modules: Handles<Module>, log: Log) -> Result {
    let first: &Arc<Module> =
        (modules.first()).ok_or_else(|| error!(C44: INVALID_SIZE, "there is no module"))?;
    let instance = first.header.instance;
    finish(instance, log, String::new(), module::link(&modules))
}

pub fn zeModuleBuildLogDestroy(log: Destroying<BuildLog>) -> Result {
    log.destroy(|_| Ok(()))
}

pub fn zeModuleBuildLogGetString(
    log: Shared<BuildLog>,
    room: Capacity<usize>,
    text: Items<c_char>,
) -> Result {
    text.set_text(room, &log.text)
}

pub fn zeModuleGetNativeBinary(
    module: Shared<Module>,
    room: Capacity<usize>,
    bytes: Items<u8>,
) -> Result {
    bytes.set(room, module.spec.to_binary())
}

pub fn zeModuleGetGlobalPointer(
    module: Shared<Module>,
    Text(name): Text,
    size: Option<Out<usize>>,
    start: Option<Out<*mut c_void>>,
) -> Result {
    let (address, len) = module.variable(&name)?;
    size.map_or(Ok(()), |size| size.set(len))?;
    start.map_or(Ok(()), |start| start.set(address.pointer()))
}

pub fn zeModuleGetKernelNames(
    module: Shared<Module>,
    room: Capacity,
    names: Items<*const c_char>,
) -> Result {
    names.set(room, module.kernel_names.iter().map(|name| name.as_ptr()))
}

pub fn zeModuleGetProperties(
    module: Shared<Module>,
    out: Properties<ze_module_properties_t>,
) -> Result {
    out.fill(ze_module_properties_t {
        flags: if module.imports {
            ZE_MODULE_PROPERTY_FLAG_IMPORTS
        } else {
            0
        },
        ..Default::default()
    });
    Ok(())
}

pub fn zeModuleGetFunctionPointer(
    _: Shared<Module>,
    Text(name): Text,
    _: Out<*mut c_void>,
) -> Result {
    Err(error!(
        INVALID_FUNCTION_NAME,
        "{name:?} has no address: kernels have no function pointers"
    ))
}
