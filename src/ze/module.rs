//! Modules and kernel handles.

use std::ffi::{CStr, CString};
use std::ptr::{from_ref, null};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use level_zero_sys::*;

use super::call::{Reply, Table, bytes, enumerate, fetch, text};
use super::{Address, Context, Device, Driver, Owned, Ownership};
use crate::error::{Error, ErrorKind, Result};
use crate::info::KernelInfo;

/// The compiler's flag for kernels that address more than 4 GiB (C21: others can't).
pub(crate) const LARGE_BUFFERS: &str = "-ze-opt-greater-than-4GB-buffer-required";

/// One input of a build.
#[derive(Clone)]
pub(crate) struct Unit {
    pub code: Arc<[u8]>,
    pub format: ze_module_format_t,
    pub flags: CString,
    /// The specialisation constants. Each value has eight bytes (C30: the driver reads the declared
    /// width).
    pub constants: Vec<(u32, u64)>,
}

/// Built and linked code: one handle, or several that were linked dynamically (C31: imports are
/// linked before a kernel is made).
pub(crate) struct Module {
    parts: Vec<Owned<ze_module_handle_t>>,
    pub log: String,
    kernels: KernelTable,
}

/// A lock for the table in which Intel's driver keeps a module's printing kernels (C5: creating a
/// kernel grows that table without a lock, while launching or destroying another searches it).
#[derive(Clone, Default)]
struct KernelTable(Arc<RwLock<()>>);

impl KernelTable {
    fn grow(&self) -> RwLockWriteGuard<'_, ()> {
        self.0.write().unwrap_or_else(PoisonError::into_inner)
    }

    fn search(&self) -> RwLockReadGuard<'_, ()> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Module {
    /// Compiles and links at least one unit, which may take seconds.
    pub fn build(context: &Arc<Context>, device: &Device, units: &[Unit]) -> Result<Self> {
        let driver = context.driver;
        let mut module = Self {
            parts: Vec::new(),
            log: String::new(),
            kernels: KernelTable::default(),
        };
        let together = if driver.has_extension(ZE_MODULE_PROGRAM_EXP_NAME) {
            units.len()
        } else {
            1
        };
        driver.slowly(|| {
            units
                .chunks(together)
                .try_for_each(|units| module.add_part(context, device, units))?;
            let mut parts: Vec<_> = module.parts.iter().map(|part| part.raw).collect();
            if parts.len() == 1 {
                return Ok(());
            }
            // SAFETY: the modules are live, of one context, and no other thread has them yet.
            module.logged(context, |log| unsafe {
                driver.zeModuleDynamicLink(parts.len() as u32, parts.as_mut_ptr(), log)
            })
        })?;
        Ok(module)
    }

    fn add_part(&mut self, context: &Arc<Context>, device: &Device, units: &[Unit]) -> Result<()> {
        let ids: Vec<Vec<u32>> = units
            .iter()
            .map(|unit| unit.constants.iter().map(|(id, _)| *id).collect())
            .collect();
        let pointers = |unit: &Unit| {
            unit.constants
                .iter()
                .map(|(_, value)| from_ref(value).cast())
                .collect()
        };
        let mut values: Vec<Vec<*const c_void>> = units.iter().map(pointers).collect();
        let constants: Vec<_> = (ids.iter().zip(&mut values))
            .map(|(ids, values)| ze_module_constants_t {
                numConstants: ids.len() as u32,
                pConstantIds: ids.as_ptr(),
                pConstantValues: values.as_mut_ptr(),
            })
            .collect();
        let mut constants: Vec<_> = constants
            .iter()
            .map(|set| match set.numConstants {
                0 => null(),
                _ => from_ref(set),
            })
            .collect();
        let sizes: Vec<_> = units.iter().map(|unit| unit.code.len()).collect();
        let mut code: Vec<_> = units.iter().map(|unit| unit.code.as_ptr()).collect();
        // Intel's driver would join the units' own flags without a space.
        let flags: Vec<_> = units.iter().map(|unit| unit.flags.as_bytes()).collect();
        let flags = CString::new(flags.join(&b' ')).expect("no part has a zero");
        let mut desc = ze_module_desc_t {
            format: units[0].format,
            inputSize: sizes[0],
            pInputModule: code[0],
            pBuildFlags: flags.as_ptr(),
            pConstants: constants[0],
            ..Default::default()
        };
        let program = ze_module_program_exp_desc_t {
            count: units.len() as u32,
            inputSizes: sizes.as_ptr(),
            pInputModules: code.as_mut_ptr(),
            pConstants: constants.as_mut_ptr(),
            ..Default::default()
        };
        if units.len() > 1 {
            desc.pNext = from_ref(&program).cast();
        }
        let (driver, mut raw) = (context.driver, ze_module_handle_t::default());
        // SAFETY: the handles are live, and all that the descriptors point to outlives the call.
        self.logged(context, |log| unsafe {
            driver.zeModuleCreate(context.raw, context.member(device), &desc, &mut raw, log)
        })?;
        // SAFETY: the handle is new.
        self.parts
            .push(unsafe { context.adopt(raw, Ownership::Transfer) });
        Ok(())
    }

    /// Makes a call that yields a log, which is kept, or put into the error.
    fn logged<'a>(
        &mut self,
        context: &Arc<Context>,
        call: impl FnOnce(*mut ze_module_build_log_handle_t) -> Reply<'a>,
    ) -> Result<()> {
        let mut log = ze_module_build_log_handle_t::default();
        let result = call(&mut log).within(&context.table).ok();
        if !log.is_null() {
            // SAFETY: the log is new, and `bytes` passes a size and room for that much.
            let written = unsafe {
                let log = context.adopt(log, Ownership::Transfer);
                bytes(|size, out| {
                    log.table
                        .zeModuleBuildLogGetString(log.raw, size, out.cast())
                })
            };
            self.log += &text(&written.unwrap_or_default());
        }
        result.map_err(|error| {
            // When a build reports an unavailable dependency, that is a missing compiler.
            let kind = match error.kind() {
                ErrorKind::NoDevice => ErrorKind::Build,
                kind => kind,
            };
            error.as_kind(kind).with_build_log(self.log.trim())
        })
    }

    pub fn adopted(handle: Owned<ze_module_handle_t>) -> Self {
        Self {
            parts: vec![handle],
            log: String::new(),
            kernels: KernelTable::default(),
        }
    }

    pub fn handles(&self) -> impl Iterator<Item = ze_module_handle_t> {
        self.parts.iter().map(|part| part.raw)
    }

    /// The part that was built from the unit with this index.
    fn part(&self, unit: usize) -> &Owned<ze_module_handle_t> {
        self.parts.get(unit).unwrap_or(&self.parts[0])
    }

    /// The kernels of a module of one part.
    pub fn kernel_names(&self) -> Result<Vec<String>> {
        let part = self.part(0);
        // SAFETY: the module is live, and owns the names.
        unsafe {
            let names =
                enumerate(|count, out| part.table.zeModuleGetKernelNames(part.raw, count, out))?;
            Ok(names
                .into_iter()
                .map(|name| CStr::from_ptr(name).to_string_lossy().into_owned())
                .collect())
        }
    }

    pub fn native_binary(&self) -> Result<Vec<u8>> {
        let [part] = &self.parts[..] else {
            return Err(Error::unsupported(
                "this driver links dynamically, which yields no single binary",
            ));
        };
        // SAFETY: the module is live, and `bytes` passes a size and room for that much.
        bytes(|size, out| unsafe { part.table.zeModuleGetNativeBinary(part.raw, size, out) })
    }

    /// The address and size of a program-scope variable.
    pub fn variable(&self, unit: usize, name: &CStr) -> Result<(Address, usize)> {
        let (part, mut size) = (self.part(unit), 0);
        // SAFETY: the module is live, and the outputs are valid.
        let address = fetch(|out| unsafe {
            part.table
                .zeModuleGetGlobalPointer(part.raw, name.as_ptr(), &mut size, out)
        })?;
        Ok((Address(address), size))
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        self.parts.iter_mut().for_each(Owned::destroy_slowly);
    }
}

/// Owns a kernel handle.
pub(crate) struct Kernel {
    handle: Owned<ze_kernel_handle_t>,
    kernels: KernelTable,
}

impl Drop for Kernel {
    fn drop(&mut self) {
        let _searching = self.kernels.search();
        self.handle.destroy();
    }
}

impl Kernel {
    pub fn new(module: &Arc<Module>, unit: usize, name: &CStr) -> Result<Self> {
        let part = module.part(unit);
        let desc = ze_kernel_desc_t {
            pKernelName: name.as_ptr(),
            ..Default::default()
        };
        let _growing = module.kernels.grow();
        // SAFETY: the module is live, and no other thread uses its table of kernels.
        let handle = part
            .context
            .create(|out| unsafe { part.table.zeKernelCreate(part.raw, &desc, out) })?;
        Ok(Self::adopted(module, handle))
    }

    pub fn adopted(module: &Arc<Module>, handle: Owned<ze_kernel_handle_t>) -> Self {
        Self {
            handle: handle.within(module.clone()),
            kernels: module.kernels.clone(),
        }
    }

    /// Returns a handle through which the kernel's state can be set.
    ///
    /// # Safety
    ///
    /// At most one such handle is in use at a time (C4: setting a kernel's state is not
    /// thread-safe), and none after the kernel is dropped.
    pub unsafe fn handle(&self) -> KernelHandle {
        KernelHandle {
            table: self.handle.table.clone(),
            raw: self.raw(),
            kernels: self.kernels.clone(),
        }
    }

    pub fn raw(&self) -> ze_kernel_handle_t {
        self.handle.raw
    }

    /// # Safety
    ///
    /// `raw` is a live kernel of `driver`.
    pub unsafe fn name_of(driver: &Driver, raw: ze_kernel_handle_t) -> Result<String> {
        // SAFETY: the caller's promise, and `bytes` passes a size and room for that much.
        bytes(|size, out| unsafe { driver.zeKernelGetName(raw, size, out.cast()) })
            .map(|name| text(&name))
    }

    pub fn info(&self, device: &Device) -> Result<KernelInfo> {
        let driver = self.handle.context.driver;
        let mut own_limit = ze_kernel_max_group_size_properties_ext_t::default();
        let mut properties = ze_kernel_properties_t::default();
        if driver.has_extension(ZE_KERNEL_MAX_GROUP_SIZE_PROPERTIES_EXT_NAME) {
            properties.pNext = (&raw mut own_limit).cast();
        }
        // SAFETY: the kernel is live, and the outputs are tagged.
        unsafe {
            self.handle
                .table
                .zeKernelGetProperties(self.raw(), &mut properties)
        }
        .ok()?;
        let required = [
            properties.requiredGroupSizeX,
            properties.requiredGroupSizeY,
            properties.requiredGroupSizeZ,
        ];
        let limits = [
            own_limit.maxGroupSize,
            properties
                .maxSubgroupSize
                .saturating_mul(properties.maxNumSubgroups),
            device.info.compute.max_group_items,
        ];
        Ok(KernelInfo {
            parameters: properties.numKernelArgs,
            required_group: (required[0] != 0).then(|| required.map(|size| size.max(1))),
            max_group_items: limits
                .into_iter()
                .filter(|limit| *limit != 0)
                .min()
                .unwrap_or(1),
            max_sub_group: properties.maxSubgroupSize,
            local_memory: properties.localMemSize,
            private_memory: properties.privateMemSize,
            spill_memory: properties.spillMemSize,
        })
    }
}

/// An argument as the driver takes it.
#[derive(Clone, Copy)]
pub(crate) enum Value<'a> {
    Bytes(&'a [u8]),
    U32(u32),
    U64(u64),
    /// An address, an image or a sampler.
    Pointer(Address),
    /// An amount of local memory (C33: it is passed as a size with no value).
    Local(usize),
}

impl Value<'_> {
    /// The size and address for the driver, valid while this is borrowed.
    #[inline]
    pub(super) fn parts(&self) -> (usize, *const c_void) {
        match self {
            Self::Bytes(bytes) => (bytes.len(), bytes.as_ptr().cast()),
            Self::U32(number) => (size_of::<u32>(), from_ref(number).cast()),
            Self::U64(number) => (size_of::<u64>(), from_ref(number).cast()),
            Self::Pointer(address) => (size_of::<Address>(), from_ref(address).cast()),
            Self::Local(size) => (*size, null()),
        }
    }
}

/// Exclusive use of a live kernel handle (C34, C36: its arguments, group and offset stay set).
pub(crate) struct KernelHandle {
    table: Arc<Table>,
    pub(super) raw: ze_kernel_handle_t,
    kernels: KernelTable,
}

impl KernelHandle {
    /// Keeps kernels of the same module from being created until the result is dropped (C5: that
    /// would race with the append of a kernel that prints).
    #[cold]
    pub fn search_table(&self) -> RwLockReadGuard<'_, ()> {
        self.kernels.search()
    }

    #[inline]
    pub fn set_argument(&mut self, index: usize, value: Value<'_>) -> Result<()> {
        let (size, pointer) = value.parts();
        // SAFETY: the handle is live and exclusive, and the value has `size` bytes.
        unsafe {
            self.table
                .zeKernelSetArgumentValue(self.raw, index as u32, size, pointer)
        }
        .ok()
    }

    pub fn set_group(&mut self, [x, y, z]: [u32; 3]) -> Result<()> {
        // SAFETY: the handle is live and exclusive.
        unsafe { self.table.zeKernelSetGroupSize(self.raw, x, y, z) }.ok()
    }

    pub fn set_offset(&mut self, [x, y, z]: [u32; 3]) -> Result<()> {
        // SAFETY: the handle is live and exclusive.
        unsafe { self.table.zeKernelSetGlobalOffsetExp(self.raw, x, y, z) }.ok()
    }

    /// Makes memory that is reached through stored pointers resident (C23: by default only
    /// arguments are).
    pub fn set_indirect_access(&mut self, flags: ze_kernel_indirect_access_flags_t) -> Result<()> {
        // SAFETY: the handle is live and exclusive.
        unsafe { self.table.zeKernelSetIndirectAccess(self.raw, flags) }.ok()
    }

    /// A group size that divides `size`.
    pub fn suggest_group(&mut self, [x, y, z]: [u32; 3]) -> Result<[u32; 3]> {
        let mut group = [0; 3];
        let [group_x, group_y, group_z] = &mut group;
        // SAFETY: the handle is live and exclusive (C5: this call is not thread-safe either).
        unsafe {
            self.table
                .zeKernelSuggestGroupSize(self.raw, x, y, z, group_x, group_y, group_z)
        }
        .ok()?;
        Ok(group)
    }
}
