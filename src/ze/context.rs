//! A context, and the owner of any handle that lives in one.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use level_zero_sys::*;

use super::call::{LossHook, Reply, Table, fetch, release};
use super::{Device, Driver};
use crate::error::{ErrorKind, Result};
use crate::process;

/// Who destroys a handle that the runtime adopts.
///
/// ```
/// # use async_ze::*;
/// # futures::executor::block_on(async {
/// # let device = async_ze::Device::best()?;
/// let (platform, handle) = (device.platform(), raw::context(&device));
/// // SAFETY: the context has this device, and outlives all use of the adopted one.
/// let adopted = unsafe {
///     raw::adopt_context(&platform, handle, &[raw::device(&device)], raw::Ownership::Keep)?
/// };
/// drop(adopted);
/// raw::released(&platform).await;
/// # Ok::<(), async_ze::Error>(()) }).unwrap();
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Ownership {
    /// The caller does, once the runtime no longer uses it.
    Keep,
    /// The runtime does, exactly once, unless adopting it fails.
    Transfer,
}

pub(crate) struct Context {
    pub driver: &'static Driver,
    /// The table for the calls on this context's handles, which reports a loss.
    pub(super) table: Arc<Table>,
    pub raw: ze_context_handle_t,
    pub devices: Vec<Arc<Device>>,
    is_owned: AtomicBool,
}

impl Context {
    /// Creates a context of `devices`, which must all be of `driver`.
    pub fn new(driver: &'static Driver, devices: Vec<Arc<Device>>) -> Result<Self> {
        assert!(devices.iter().all(|each| std::ptr::eq(each.driver, driver)));
        process::check()?;
        // A driver would make the context, and then fail all that runs in it (C14: engines stay
        // banned after a hang).
        let mut failures = devices.iter().filter_map(|device| device.status().err());
        if let Some(loss) = failures.find(|error| error.kind() == ErrorKind::DeviceLost) {
            return Err(loss.during("it stays lost until the process restarts"));
        }
        let mut handles: Vec<_> = devices.iter().map(|device| device.raw).collect();
        let desc = ze_context_desc_t::default();
        // SAFETY: the handles are live, and the count is their number.
        let raw = fetch(|out| unsafe {
            if driver.api_version >= ZE_API_VERSION_1_1 {
                driver.zeContextCreateEx(
                    driver.raw,
                    &desc,
                    handles.len() as u32,
                    handles.as_mut_ptr(),
                    out,
                )
            } else {
                driver.zeContextCreate(driver.raw, &desc, out)
            }
        })?;
        // SAFETY: the context is new, and so is nobody else's.
        unsafe {
            let context = Self::foreign(driver, raw, devices);
            context.take_over();
            Ok(context)
        }
    }

    /// Somebody else's context, until it is [taken over](Self::take_over).
    ///
    /// # Safety
    ///
    /// `raw` is a live context of `driver` that has `devices`.
    pub unsafe fn foreign(
        driver: &'static Driver,
        raw: ze_context_handle_t,
        devices: Vec<Arc<Device>>,
    ) -> Self {
        Self {
            driver,
            table: Arc::new(Table::clone(driver)),
            raw,
            devices,
            is_owned: AtomicBool::new(false),
        }
    }

    /// The handle of `device`, for a call that also names this context. Panics unless the device is
    /// one of the context's, since a driver need not check that.
    pub(super) fn member(&self, device: &Device) -> ze_device_handle_t {
        assert!(self.devices.iter().any(|own| own.raw == device.raw));
        device.raw
    }

    /// Has `hook` called whenever a call on one of the context's handles finds a device lost.
    pub fn on_loss(&mut self, hook: LossHook) {
        Arc::make_mut(&mut self.table).on_loss = Some(hook);
    }

    /// # Safety
    ///
    /// Nobody else destroys the context.
    pub unsafe fn take_over(&self) {
        self.is_owned.store(true, Relaxed);
    }

    /// Wraps a handle.
    ///
    /// # Safety
    ///
    /// `raw` is live and of this context, and if it is transferred nobody else destroys it.
    pub unsafe fn adopt<H: Handle>(self: &Arc<Self>, raw: H, ownership: Ownership) -> Owned<H> {
        Owned {
            raw,
            table: self.table.clone(),
            context: self.clone(),
            parent: None,
            ownership,
        }
    }

    /// Makes a call that creates a handle in this context, and owns the result.
    pub(super) fn create<'a, H: Handle>(
        self: &Arc<Self>,
        call: impl FnOnce(*mut H) -> Reply<'a>,
    ) -> Result<Owned<H>> {
        let raw = fetch(|out| call(out).within(&self.table))?;
        // SAFETY: the handle is new.
        Ok(unsafe { self.adopt(raw, Ownership::Transfer) })
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        if *self.is_owned.get_mut() {
            // SAFETY: every handle of the context keeps it alive, so none is left.
            release(|| unsafe { self.driver.zeContextDestroy(self.raw) });
        }
    }
}

pub(crate) trait Handle: Copy + Default {
    /// # Safety
    ///
    /// The handle is live, of `context`, and not used by anyone, now or later.
    unsafe fn destroy(self, context: &Context) -> Reply<'_>;
}

macro_rules! handles {
    ($($handle:ty => $destroy:ident,)*) => {$(
        impl Handle for $handle {
            unsafe fn destroy(self, context: &Context) -> Reply<'_> {
                // SAFETY: the caller's promise.
                unsafe { context.table.$destroy(self) }
            }
        }
    )*};
}

handles! {
    ze_command_list_handle_t => zeCommandListDestroy,
    ze_event_pool_handle_t => zeEventPoolDestroy,
    ze_event_handle_t => zeEventDestroy,
    ze_module_handle_t => zeModuleDestroy,
    ze_module_build_log_handle_t => zeModuleBuildLogDestroy,
    ze_kernel_handle_t => zeKernelDestroy,
    ze_image_handle_t => zeImageDestroy,
    ze_sampler_handle_t => zeSamplerDestroy,
}

/// A handle that is destroyed on drop. The context stays alive until then, and for good if
/// destroying the handle fails.
pub(crate) struct Owned<H: Handle> {
    pub raw: H,
    pub(super) table: Arc<Table>,
    pub context: Arc<Context>,
    /// What else has to outlive the handle (C42: events go before their pool, and kernels before
    /// their module).
    parent: Option<Arc<dyn Send + Sync>>,
    ownership: Ownership,
}

impl<H: Handle> Owned<H> {
    pub(super) fn within(mut self, parent: Arc<dyn Send + Sync>) -> Self {
        self.parent = Some(parent);
        self
    }

    /// Destroys the handle ahead of the drop, for a release that can hold up other threads.
    pub(super) fn destroy_slowly(&mut self) {
        self.context.driver.slowly(|| self.destroy());
    }

    /// Destroys the handle ahead of the drop.
    pub(super) fn destroy(&mut self) {
        if std::mem::replace(&mut self.ownership, Ownership::Keep) == Ownership::Transfer {
            // SAFETY: this is the handle's one owner, and is dropped after the device is past it.
            if !release(|| unsafe { self.raw.destroy(&self.context) }) {
                std::mem::forget((self.context.clone(), self.parent.take()));
            }
        }
    }
}

impl<H: Handle> Drop for Owned<H> {
    fn drop(&mut self) {
        self.destroy();
    }
}
