//! The inputs of a build: SPIR-V that has been read, and its options.

use std::ffi::CString;
use std::fmt;
use std::sync::Arc;

use async_ze_spirv as spirv;
use bytemuck::Pod;
use level_zero_sys::{ZE_MODULE_FORMAT_IL_SPIRV, ze_module_format_t};

use crate::error::{Error, Result, catch_panic};
use crate::program::module_error;
use crate::rt::UserData;
use crate::ze;

/// Lets kernels address more than 4 GiB (C21: a kernel does so only if it was built to).
/// Without this, Intel's compiler keeps no addresses of program-scope variables.
pub(super) const VARIABLE_ADDRESSES: &str = "-ze-take-global-address";

/// How [`Device::module_with`](crate::Device::module_with) builds a module.
///
/// ```
/// # use async_ze::*;
/// # futures::executor::block_on(async {
/// # let device = async_ze::Device::best()?;
/// # let spirv = std::fs::read("tests/runtime/kernels/constants.spv").unwrap();
/// let options = ModuleOptions::new().constant(3, 64_i32).large_buffers(true);
/// let module = device.module_with(spirv, options).await?;
/// # Ok::<(), async_ze::Error>(()) }).unwrap();
/// ```
#[doc(alias("CUjit_option", "build_options"))]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[must_use]
pub struct ModuleOptions {
    flags: String,
    constants: std::collections::BTreeMap<u32, Vec<u8>>,
    pub(super) large_buffers: bool,
}

impl ModuleOptions {
    /// No flags and no constants.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds flags for the driver's compiler, such as `-ze-opt-disable`.
    pub fn flags(mut self, flags: &str) -> Self {
        self.flags = format!("{} {flags}", self.flags);
        self
    }

    /// Sets a specialisation constant. `T` must have the constant's width. A boolean is a `u8`.
    #[doc(alias = "set_specialization_constant")]
    pub fn constant<T: Pod>(mut self, id: u32, value: T) -> Self {
        self.constants
            .insert(id, bytemuck::bytes_of(&value).to_vec());
        self
    }

    /// Sets whether the module's kernels can be given buffers above 4 GiB. That makes them slower on
    /// Intel GPUs.
    pub fn large_buffers(mut self, large_buffers: bool) -> Self {
        self.large_buffers = large_buffers;
        self
    }

    /// The unit that the driver is given for `code`. `parsed` is `None` for a native binary.
    pub(super) fn unit(
        &self,
        code: Arc<[u8]>,
        format: ze_module_format_t,
        parsed: Option<&spirv::Module>,
    ) -> Result<ze::Unit> {
        let variables = parsed.map_or(&[][..], spirv::Module::variables);
        let mut flags: Vec<_> = self.flags.split_whitespace().collect();
        flags.extend((self.large_buffers && parsed.is_some()).then_some(ze::LARGE_BUFFERS));
        flags.extend((variables.iter().any(|each| !each.constant)).then_some(VARIABLE_ADDRESSES));
        let flags = CString::new(flags.join(" "))
            .map_err(|_| Error::invalid("the compiler's flags contain a zero byte"))?;
        let declared = parsed.map_or(&[][..], spirv::Module::spec_constants);
        let widened = |(&id, value): (_, &Vec<u8>)| Ok((id, widen(id, value, declared)?));
        Ok(ze::Unit {
            code,
            format,
            flags,
            constants: self.constants.iter().map(widened).collect::<Result<_>>()?,
        })
    }
}

/// Extends a constant's value to eight bytes, if it has the declared width (C30: the driver takes no
/// size with a constant, and reads as many bytes as the module declares).
fn widen(id: u32, value: &[u8], declared: &[spirv::SpecConstant]) -> Result<u64> {
    let Some(constant) = declared.iter().find(|constant| constant.id == id) else {
        let known: Vec<_> = declared.iter().map(|constant| constant.id).collect();
        return Err(Error::invalid(format_args!(
            "the module has no specialisation constant {id}; it has {known:?}"
        )));
    };
    let (size, given, mut bytes) = (constant.size, value.len(), [0; 8]);
    if given != size {
        return Err(Error::invalid(format_args!(
            "specialisation constant {id} has {size} bytes, and its value {given}"
        )));
    }
    bytes[..size].copy_from_slice(value);
    Ok(u64::from_ne_bytes(bytes))
}

/// SPIR-V that [`Device::compile`](crate::Device::compile) has checked, for
/// [`Device::link`](crate::Device::link). It may import from other objects.
///
/// ```
/// # use async_ze::*;
/// # futures::executor::block_on(async {
/// # let device = async_ze::Device::best()?;
/// # let read = |name| std::fs::read(format!("tests/runtime/kernels/{name}")).unwrap();
/// let library = device.compile(read("library.spv"), ModuleOptions::new()).await?;
/// let client = device.compile(read("client.spv"), ModuleOptions::new()).await?;
/// let module = device.link(&[&library, &client]).await?;
/// # Ok::<(), async_ze::Error>(()) }).unwrap();
/// ```
#[doc(alias = "cuLinkAddData")]
#[derive(Clone)]
pub struct Object {
    pub(super) parsed: Arc<spirv::Module>,
    pub(super) unit: ze::Unit,
    pub(super) large_buffers: bool,
}

/// Returns a closure that copies a user's bytes, to be run on the pool. The copy is kept, because a
/// build for another device needs it later.
pub(crate) fn copying<B: AsRef<[u8]> + Send + 'static>(
    bytes: B,
) -> impl FnOnce() -> Result<Arc<[u8]>> + Send {
    let bytes = UserData::new(bytes);
    move || catch_panic(|| bytes.get().as_ref().into())
}

impl Object {
    /// Returns a closure that copies and parses a user's SPIR-V, to be run on the pool.
    pub(crate) fn reading<B: AsRef<[u8]> + Send + 'static>(
        bytes: B,
        options: ModuleOptions,
    ) -> impl FnOnce() -> Result<Self> + Send {
        let code = copying(bytes);
        move || {
            let code = code()?;
            let parsed = spirv::Module::parse(&code)
                .map_err(|error| module_error(&error).during("reading a module"))?;
            let unit = options.unit(code, ZE_MODULE_FORMAT_IL_SPIRV, Some(&parsed))?;
            Ok(Self {
                parsed: Arc::new(parsed),
                unit,
                large_buffers: options.large_buffers,
            })
        }
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Object")
            .field("imports", &self.parsed.imports())
            .field("exports", &self.parsed.exports())
            .finish()
    }
}
