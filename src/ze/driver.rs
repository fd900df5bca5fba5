//! A driver: its version, its extensions and its devices.

use std::ffi::CStr;
use std::ops::Deref;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use level_zero_sys::*;

use super::call::{Table, enumerate, fetch, text};
use crate::error::Result;
use crate::info::Extension;

pub(crate) struct Driver {
    table: Table,
    pub raw: ze_driver_handle_t,
    pub api_version: ze_api_version_t,
    pub version: u32,
    #[cfg_attr(not(any(feature = "cpu", feature = "cuda")), expect(dead_code))]
    pub uuid: [u8; 16],
    pub extensions: Vec<Extension>,
    /// The calls under way that can hold up other threads' appends.
    slow_calls: AtomicU32,
}

impl Deref for Driver {
    type Target = Table;

    fn deref(&self) -> &Table {
        &self.table
    }
}

pub(crate) fn split_version(version: u32) -> (u16, u16) {
    (
        ZE_MAJOR_VERSION(version) as u16,
        ZE_MINOR_VERSION(version) as u16,
    )
}

impl Driver {
    /// Initialises a loader and lists its GPU drivers (C1: that comes before any other call). An
    /// NPU's driver runs no kernels.
    pub fn handles(table: &Table) -> Result<Vec<ze_driver_handle_t>> {
        // SAFETY: `enumerate` passes a count and room for that many, and the descriptor is tagged.
        unsafe {
            let listed = enumerate(|count, drivers| {
                let mut desc = ze_init_driver_type_desc_t {
                    flags: ZE_INIT_DRIVER_TYPE_FLAG_GPU,
                    ..Default::default()
                };
                table.zeInitDrivers(count, drivers, &mut desc)
            });
            if listed.as_ref().is_ok_and(|drivers| !drivers.is_empty()) {
                return listed;
            }
            // `zeInitDrivers` finds no driver that is older than that call. `zeInit` does, but it
            // hides an NPU from other code's `zeDriverGet`, until that calls `zeInit` again.
            table.zeInit(ZE_INIT_FLAG_GPU_ONLY).ok()?;
            enumerate(|count, drivers| table.zeDriverGet(count, drivers))
        }
    }

    /// # Safety
    ///
    /// `raw` is an initialised driver of `table` that is never unloaded.
    pub unsafe fn new(mut table: Table, raw: ze_driver_handle_t) -> Result<Self> {
        // SAFETY: the caller vouches for the handle, and the outputs are tagged (C3: even an output
        // has its `stype`).
        let (api_version, properties, extensions) = unsafe {
            (
                fetch(|version| table.zeDriverGetApiVersion(raw, version))?,
                fetch(|properties| table.zeDriverGetProperties(raw, properties))?,
                enumerate(|count, list| table.zeDriverGetExtensionProperties(raw, count, list))?,
            )
        };
        table.describer = (api_version >= ZE_API_VERSION_1_6).then_some(raw);
        let describe = |extension: &ze_driver_extension_properties_t| Extension {
            name: text(&extension.name),
            version: split_version(extension.version),
        };
        Ok(Self {
            table,
            raw,
            api_version,
            version: properties.driverVersion,
            uuid: properties.uuid.id,
            extensions: extensions.iter().map(describe).collect(),
            slow_calls: AtomicU32::new(0),
        })
    }

    pub fn has_extension(&self, name: &CStr) -> bool {
        self.extensions
            .iter()
            .any(|extension| extension.name.as_bytes() == name.to_bytes())
    }

    /// Whether the driver has the standard call that runs closed lists (C17: before API 1.16 it
    /// takes an extension).
    pub(super) fn appends_lists_with_parameters(&self) -> bool {
        self.api_version >= ZE_API_VERSION_1_16
            && (self
                .api
                .zeCommandListImmediateAppendCommandListsWithParameters)
                .is_some()
    }

    pub fn devices(&self) -> Result<Vec<ze_device_handle_t>> {
        // SAFETY: the driver is live, and `enumerate` passes a count and room for that many.
        enumerate(|count, devices| unsafe { self.zeDeviceGet(self.raw, count, devices) })
    }

    /// Announces calls that may hold up appends on other threads for as long as the device is busy.
    /// Enqueues leave the driver to the feeders until the result is dropped.
    pub fn stalling(&self) -> Stalling<'_> {
        self.slow_calls.fetch_add(1, Relaxed);
        Stalling(self)
    }

    /// Makes a call that is [`stalling`](Self::stalling).
    pub(super) fn slowly<R>(&self, call: impl FnOnce() -> R) -> R {
        let _stalling = self.stalling();
        call()
    }

    pub fn may_stall(&self) -> bool {
        self.slow_calls.load(Relaxed) != 0
    }
}

pub(crate) struct Stalling<'a>(&'a Driver);

impl Drop for Stalling<'_> {
    fn drop(&mut self) {
        self.0.slow_calls.fetch_sub(1, Relaxed);
    }
}
