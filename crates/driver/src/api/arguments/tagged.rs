//! Descriptors and property structures as arguments (C3: each starts with its `stype` tag and a
//! valid `pNext` chain).

use std::marker::PhantomData;
use std::ops::Deref;

use level_zero_sys::*;

use super::{Argument, non_null};
use crate::api::call::ApiCall;
use crate::model::{Result, require};

/// A structure that starts with a tag and a chain.
///
/// # Safety
///
/// The type starts like [`ze_base_desc_t`], and its default value has the type's own tag.
pub unsafe trait Tagged: Copy + Default {
    fn accepts(tag: ze_structure_type_t) -> bool;
}

macro_rules! tagged {
    ($($type:ident $(| $other:ident)?)*) => {$(
        // SAFETY: `level-zero-sys` gives that layout and default to every structure with a `stype`.
        unsafe impl Tagged for $type {
            fn accepts(tag: ze_structure_type_t) -> bool {
                tag == Self::default().stype $(|| tag == $other)?
            }
        }
    )*};
}

tagged! {
    ze_init_driver_type_desc_t ze_driver_properties_t ze_driver_ipc_properties_t
    ze_driver_memory_free_ext_properties_t ze_context_desc_t
    ze_device_properties_t | ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2
    ze_device_compute_properties_t ze_device_module_properties_t
    ze_command_queue_group_properties_t ze_device_memory_properties_t
    ze_device_memory_access_properties_t ze_device_cache_properties_t ze_device_image_properties_t
    ze_device_external_memory_properties_t ze_device_p2p_properties_t ze_device_event_properties_t
    ze_float_atomic_ext_properties_t ze_eu_count_ext_t ze_device_ip_version_ext_t
    ze_device_usablemem_size_ext_properties_t
    ze_pci_ext_properties_t ze_command_queue_desc_t ze_command_list_desc_t ze_fence_desc_t
    ze_mutable_command_id_exp_desc_t ze_mutable_command_list_exp_properties_t
    ze_mutable_command_list_exp_desc_t ze_mutable_commands_exp_desc_t
    ze_mutable_kernel_argument_exp_desc_t ze_mutable_group_count_exp_desc_t
    ze_mutable_group_size_exp_desc_t ze_mutable_global_offset_exp_desc_t
    ze_event_pool_desc_t ze_event_desc_t ze_event_pool_counter_based_exp_desc_t
    ze_event_counter_based_desc_t ze_image_desc_t ze_image_properties_t ze_sampler_desc_t
    ze_device_mem_alloc_desc_t ze_host_mem_alloc_desc_t ze_memory_allocation_properties_t
    ze_relaxed_allocation_limits_exp_desc_t | ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXT_DESC
    ze_memory_free_ext_desc_t ze_module_desc_t ze_module_program_exp_desc_t ze_module_properties_t
    ze_kernel_desc_t ze_kernel_properties_t ze_kernel_preferred_group_size_properties_t
    ze_kernel_max_group_size_properties_ext_t
    ze_command_list_append_launch_kernel_param_cooperative_desc_t
}

/// A pointer to a tagged structure and all that follow it through `pNext`, or null.
#[derive(Clone, Copy)]
pub struct Chain<'a>(*const ze_base_desc_t, PhantomData<&'a ()>);

impl Argument<*const c_void> for Chain<'_> {
    unsafe fn new(raw: *const c_void, _: &'static str, _: &ApiCall) -> Result<Self> {
        Ok(Self(raw.cast(), PhantomData))
    }
}

impl<'a> Chain<'a> {
    fn head(self) -> Option<ze_base_desc_t> {
        // SAFETY: whoever made the chain promised that each link is null or a tagged structure.
        unsafe { self.0.as_ref() }.copied()
    }

    fn rest(self) -> Self {
        let next = self.head().unwrap_or_default().pNext;
        Self(next.cast(), PhantomData)
    }

    /// Each link of the chain, as the chain that starts there.
    pub fn links(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self), |link| Some(link.rest()))
            .take_while(|link| !link.0.is_null())
    }

    /// The first structure, if it is a `T`.
    pub fn get<T: Tagged>(self) -> Option<&'a T> {
        // SAFETY: the tag says what the structure is.
        (T::accepts(self.head()?.stype)).then(|| unsafe { &*self.0.cast() })
    }

    pub fn find<T: Tagged>(self) -> Option<&'a T> {
        self.links().find_map(Self::get)
    }

    /// The chain that starts at `raw`. Strict mode checks the first tag (C3: every structure
    /// carries its own).
    ///
    /// # Safety
    ///
    /// `raw` is null or starts a chain that lasts for `'a`.
    unsafe fn tagged<T: Tagged>(raw: *const T, name: &str, strict: bool) -> Result<Self> {
        let chain = Self(non_null(raw, name)?.as_ptr().cast(), PhantomData);
        require!(!strict || chain.get::<T>().is_some(); C3: INVALID_ARGUMENT,
            "{name} has the tag {:?}, which is not its own", chain.head().unwrap_or_default().stype);
        Ok(chain)
    }
}

/// A descriptor to read. The pointers in it are as the specification says.
pub struct Desc<'a, T>(&'a T, Chain<'a>);

impl<T: Tagged> Argument<*const T> for Desc<'_, T> {
    unsafe fn new(raw: *const T, name: &'static str, call: &ApiCall) -> Result<Self> {
        // SAFETY: the caller's promise.
        let chain = unsafe { Chain::tagged(raw, name, call.strict()) }?;
        // SAFETY: the caller's promise, and `raw` was checked for null above.
        Ok(Self(unsafe { &*raw }, chain.rest()))
    }
}

impl<T: Tagged> Argument<*mut T> for Desc<'_, T> {
    unsafe fn new(raw: *mut T, name: &'static str, call: &ApiCall) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::new(raw.cast_const(), name, call) }
    }
}

impl<'a, T> Desc<'a, T> {
    pub fn chain(&self) -> Chain<'a> {
        self.1
    }
}

impl<T> Deref for Desc<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0
    }
}

/// A tagged structure to fill, and those that are chained to it.
pub struct Properties<T>(*mut T, Chain<'static>);

impl<T: Tagged> Argument<*mut T> for Properties<T> {
    unsafe fn new(raw: *mut T, name: &'static str, call: &ApiCall) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::of(raw, name, call.strict()) }
    }
}

impl<T: Tagged> Properties<T> {
    /// # Safety
    ///
    /// As for [`Argument::new`].
    pub unsafe fn of(raw: *mut T, name: &str, strict: bool) -> Result<Self> {
        // SAFETY: the caller's promise.
        Ok(Self(raw, unsafe { Chain::tagged(raw, name, strict) }?))
    }

    pub fn tag(&self) -> ze_structure_type_t {
        self.1.head().unwrap_or_default().stype
    }

    /// Writes `value`, but keeps the caller's tag and chain.
    pub fn fill(&self, value: T) -> &Self {
        let head = self.1.head().unwrap_or_default();
        // SAFETY: the caller of `of` promised a place for a `T`, and a `Tagged` type starts like a
        // base.
        unsafe {
            self.0.write(value);
            self.0.cast::<ze_base_desc_t>().write(head);
        }
        self
    }

    /// Whether the caller has chained a structure of this type.
    pub fn asks_for<U: Tagged>(&self) -> bool {
        self.1.rest().find::<U>().is_some()
    }

    /// Fills the chained structure of this type, if there is one.
    pub fn extend<U: Tagged>(&self, value: U) -> &Self {
        if let Some(link) = self.1.rest().links().find(|link| link.get::<U>().is_some()) {
            Properties(link.0.cast_mut().cast(), link).fill(value);
        }
        self
    }
}
