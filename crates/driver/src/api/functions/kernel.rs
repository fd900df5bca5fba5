//! Kernels.

use async_ze_spirv::{AddressSpace, ParameterKind};

use super::prelude::*;
use crate::api::arguments::handle::DestroyingKernel;
use crate::api::arguments::{self, slice};
use crate::api::call;
use crate::cache::CacheKey;
use crate::model::image::{Image, Sampler};
use crate::model::program::{Kernel, KernelArgument, KernelState, Module};

/// A cooperative launch has one group, because no engine promises that two run at the same time.
pub const COOPERATIVE_GROUPS: u32 = 1;

/// Null, or a pointer to a value whose size another argument or the kernel's signature gives.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct RawValue(*const c_void);

impl arguments::Argument<*const c_void> for RawValue {
    unsafe fn new(raw: *const c_void, _: &'static str, _: &call::ApiCall) -> Result<Self> {
        Ok(Self(raw))
    }
}

impl RawValue {
    /// # Safety
    ///
    /// The pointer is null, or points at a kernel argument's value until the call returns.
    pub unsafe fn of(raw: *const c_void) -> Self {
        Self(raw)
    }

    pub fn pointer(self) -> *const c_void {
        self.0
    }

    /// # Safety
    ///
    /// The value is a `T`.
    unsafe fn read<T: Default>(self) -> T {
        match self.0.is_null() {
            true => T::default(),
            // SAFETY: the caller's promise.
            false => unsafe { self.0.cast::<T>().read_unaligned() },
        }
    }

    /// # Safety
    ///
    /// The value is a handle.
    unsafe fn object<T: Object>(self, state: &KernelState) -> Result<Option<Live<T>>> {
        // SAFETY: the caller's promise.
        let handle = unsafe { self.read() };
        let owner = Some(state.code.module.header.instance);
        // SAFETY: the caller's promise.
        let live = || unsafe { Live::of(handle, "the argument", owner) };
        (!T::pointer(handle).is_null()).then(live).transpose()
    }
}

/// One [`RawValue`] for each parameter of the call's kernel.
pub struct RawValues(*const RawValue);

impl arguments::Argument<*mut *mut c_void> for RawValues {
    unsafe fn new(raw: *mut *mut c_void, _: &'static str, _: &call::ApiCall) -> Result<Self> {
        Ok(Self(raw.cast()))
    }
}

impl RawValues {
    /// # Safety
    ///
    /// `kernel` is the one that the call was given these values for.
    pub unsafe fn of(&self, kernel: &Kernel) -> Result<impl Iterator<Item = RawValue>> {
        let count = kernel.code.entry().kernel().parameters.len();
        // SAFETY: the caller's promise.
        let values = unsafe { slice(self.0, count, "pArguments") }?;
        Ok(values.iter().copied())
    }
}

/// Sets an argument. Without a `size`, the value has the parameter's size, and an argument in local
/// memory has its number of bytes as its value.
///
/// # Safety
///
/// The value is what the parameter takes, and has at least `size` bytes.
#[inline(always)]
pub unsafe fn set_argument(
    state: &mut KernelState,
    index: u32,
    size: Option<usize>,
    value: RawValue,
) -> Result {
    // SAFETY: the caller's promise.
    unsafe {
        let bytes = |len| std::slice::from_raw_parts(value.0.cast(), len);
        if !value.0.is_null() && state.set_plain(index, size, bytes) {
            return Ok(());
        }
        set_any_argument(state, index, size, value)
    }
}

/// # Safety
///
/// As for [`set_argument`].
#[inline(never)]
unsafe fn set_any_argument(
    state: &mut KernelState,
    index: u32,
    size: Option<usize>,
    value: RawValue,
) -> Result {
    let (kind, slot) = state.code.parameter(index)?;
    let strict = state.code.module.header.instance.strict();
    let check_size = |wanted: usize| {
        let size = size.unwrap_or(wanted);
        require!(!strict || size == wanted || value.0.is_null(); C32: INVALID_KERNEL_ARGUMENT_SIZE,
            "argument {index} has {wanted} bytes, not {size}");
        Ok(size)
    };
    // SAFETY: the caller's promise.
    unsafe {
        match kind {
            ParameterKind::Value(_) => {
                require!(!strict || !value.0.is_null(); C32: INVALID_NULL_POINTER,
                    "argument {index} is a value, and there is none");
                let bytes = slice(value.0.cast(), check_size(slot.size)?, "").ok();
                state.set(index, slot, &KernelArgument::Value(bytes))
            }
            ParameterKind::Pointer {
                space: AddressSpace::Local,
                ..
            } => {
                require!(!strict || size.is_none() || value.0.is_null(); C33: INVALID_ARGUMENT,
                    "argument {index} is local memory, which takes a size and no value");
                let bytes = size.unwrap_or_else(|| value.read());
                state.set(index, slot, &KernelArgument::Local(bytes))
            }
            ParameterKind::Pointer { .. } => {
                check_size(size_of::<usize>())?;
                state.set(index, slot, &KernelArgument::Pointer(Address(value.read())))
            }
            ParameterKind::Image(_) => {
                check_size(size_of::<usize>())?;
                let image = value.object::<Image>(state)?;
                let image = image.as_deref().map(|image| &**image);
                state.set(index, slot, &KernelArgument::Image(image))
            }
            ParameterKind::Sampler => {
                check_size(size_of::<usize>())?;
                let sampler = value.object::<Sampler>(state)?;
                let sampler = sampler.as_deref().map(|sampler| &**sampler);
                state.set(index, slot, &KernelArgument::Sampler(sampler))
            }
        }
    }
}

/// A module to make a kernel from. The claim is exclusive if the module prints (C5: Intel's driver
/// keeps such kernels in a list that has no lock).
pub struct KernelSource(Shared<Module>, Option<Exclusive<Module>>);

impl arguments::Argument<ze_module_handle_t> for KernelSource {
    unsafe fn new(
        raw: ze_module_handle_t,
        name: &'static str,
        call: &call::ApiCall,
    ) -> Result<Self> {
        // SAFETY: the caller's promise.
        let module = unsafe { Shared::<Module>::new(raw, name, call) }?;
        let claim = module.prints().then(|| module.exclusive(name));
        Ok(Self(module, claim.transpose()?))
    }
}

pub fn zeKernelCreate(
    KernelSource(module, _claim): KernelSource,
    desc: Desc<ze_kernel_desc_t>,
    out: Out<ze_kernel_handle_t>,
) -> Result {
    check_flags(desc.flags, ZE_KERNEL_FLAG_EXPLICIT_RESIDENCY)?;
    // SAFETY: the descriptor points at a C string.
    let Text(name) = unsafe { Text::of(desc.pKernelName, "pKernelName") }?;
    publish(Kernel::new(&module, &name)?, out)
}

pub fn zeKernelDestroy(claim: DestroyingKernel) -> Result {
    claim.kernel.destroy(Kernel::destroy)
}

/// # Safety
///
/// As for [`set_argument`].
#[inline]
pub unsafe fn zeKernelSetArgumentValue(
    kernel: Exclusive<Kernel>,
    index: u32,
    size: usize,
    value: RawValue,
) -> Result {
    // SAFETY: the caller has the kernel to itself (C4: one thread at a time sets its state). Every
    // other call that touches the state claims the kernel too, so strict mode has refused an overlap.
    let state = unsafe { &mut *kernel.state.data_ptr() };
    // SAFETY: the caller's promise.
    unsafe { set_argument(state, index, Some(size), value) }
}

#[inline]
pub fn zeKernelSetGroupSize(kernel: Exclusive<Kernel>, x: u32, y: u32, z: u32) -> Result {
    kernel.state.lock().set_group_size([x, y, z])
}

/// The claim is exclusive (C5: Intel's driver caches the answer without a lock).
pub fn zeKernelSuggestGroupSize(
    kernel: Exclusive<Kernel>,
    grid_x: u32,
    grid_y: u32,
    grid_z: u32,
    x: Out<u32>,
    y: Out<u32>,
    z: Out<u32>,
) -> Result {
    let size = kernel.code.suggest_group_size([grid_x, grid_y, grid_z])?;
    ([x, y, z].into_iter().zip(size)).try_for_each(|(out, along)| out.set(along))
}

pub fn zeKernelSuggestMaxCooperativeGroupCount(_: Shared<Kernel>, count: Out<u32>) -> Result {
    count.set(COOPERATIVE_GROUPS)
}

pub fn zeKernelSetGlobalOffsetExp(kernel: Exclusive<Kernel>, x: u32, y: u32, z: u32) -> Result {
    kernel.state.lock().launch.shape.global_offset = [x, y, z];
    Ok(())
}

pub fn zeKernelSetIndirectAccess(kernel: Exclusive<Kernel>, flags: u32) -> Result {
    check_flags(flags, ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED)?;
    kernel.state.lock().indirect = flags;
    Ok(())
}

pub fn zeKernelGetIndirectAccess(kernel: Reading<Kernel>, flags: Out<u32>) -> Result {
    flags.set(kernel.state.lock().indirect)
}

pub fn zeKernelGetSourceAttributes(
    kernel: Shared<Kernel>,
    room: Capacity,
    text: Items<*mut c_char>,
) -> Result {
    let kernel = kernel.code.entry().kernel();
    let attributes = [
        (kernel.required_group_size).map(|[x, y, z]| format!("reqd_work_group_size({x},{y},{z})")),
        (kernel.required_sub_group_size).map(|size| format!("intel_reqd_sub_group_size({size})")),
    ];
    let attributes: Vec<_> = attributes.into_iter().flatten().collect();
    text.indirect().set_text(room, &attributes.join(" "))
}

/// The flags are only checked, because no engine needs this hint.
pub fn zeKernelSetCacheConfig(_: Exclusive<Kernel>, flags: u32) -> Result {
    check_flags(flags, ZE_CACHE_CONFIG_FLAG_LARGE_DATA)
}

pub fn zeKernelGetProperties(
    kernel: Shared<Kernel>,
    out: Properties<ze_kernel_properties_t>,
) -> Result {
    let (code, entry) = (&kernel.code, kernel.code.entry());
    let signature = entry.kernel();
    let [x, y, z] = signature.required_group_size.unwrap_or_default();
    let required_sub_group = signature.required_sub_group_size;
    let sub_group = required_sub_group.unwrap_or(code.module.device.info().sub_group_size);
    let id = |bytes: &[u8]| {
        let hash = CacheKey::of(&[bytes]).bytes();
        std::array::from_fn(|at| hash[at])
    };
    out.fill(ze_kernel_properties_t {
        numKernelArgs: signature.parameters.len() as u32,
        requiredGroupSizeX: x,
        requiredGroupSizeY: y,
        requiredGroupSizeZ: z,
        requiredSubgroupSize: required_sub_group.unwrap_or(0),
        maxSubgroupSize: sub_group,
        maxNumSubgroups: code.max_group_size.div_ceil(sub_group),
        localMemSize: signature.local_bytes.try_into().unwrap_or(u32::MAX),
        privateMemSize: entry.private_bytes().try_into().unwrap_or(u32::MAX),
        uuid: ze_kernel_uuid_t {
            kid: id(signature.name.as_bytes()),
            mid: *code
                .module
                .id
                .get_or_init(|| id(&code.module.spec.to_binary())),
        },
        ..Default::default()
    })
    .extend(ze_kernel_preferred_group_size_properties_t {
        preferredMultiple: sub_group,
        ..Default::default()
    })
    .extend(ze_kernel_max_group_size_properties_ext_t {
        maxGroupSize: code.max_group_size,
        ..Default::default()
    });
    Ok(())
}

pub fn zeKernelGetName(
    kernel: Shared<Kernel>,
    room: Capacity<usize>,
    text: Items<c_char>,
) -> Result {
    text.set_text(room, &kernel.code.entry().kernel().name)
}
