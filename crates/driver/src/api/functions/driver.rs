//! Initialisation and drivers.

use super::prelude::*;
use crate::api::call;
use crate::open;

pub fn zeInit(flags: u32) -> Result {
    check_flags(flags, ZE_INIT_FLAG_VPU_ONLY)?;
    require!(flags != ZE_INIT_FLAG_VPU_ONLY; UNINITIALIZED, "the driver has no VPU");
    open::all().map(drop)
}

pub fn zeInitDrivers(
    room: Capacity,
    drivers: Items<ze_driver_handle_t>,
    desc: Desc<ze_init_driver_type_desc_t>,
) -> Result {
    require!(desc.flags != 0; C1: INVALID_ENUMERATION, "no kind of driver is asked for");
    require!(desc.flags & ZE_INIT_DRIVER_TYPE_FLAG_GPU != 0; UNINITIALIZED, "the driver has no NPU");
    drivers.set(room, open::all()?.iter().map(Driver::handle))
}

pub fn zeDriverGet(room: Capacity, drivers: Items<ze_driver_handle_t>) -> Result {
    require!(open::is_initialised(); C1: UNINITIALIZED, "zeInit was not called");
    drivers.set(room, open::all()?.iter().map(Driver::handle))
}

pub fn zeDriverGetApiVersion(driver: Shared<Driver>, version: Out<ze_api_version_t>) -> Result {
    version.set(driver.header.instance.profile.api_version)
}

pub fn zeDriverGetProperties(
    driver: Shared<Driver>,
    out: Properties<ze_driver_properties_t>,
) -> Result {
    let part = |text: &str| text.parse().unwrap_or(0);
    let version: [u8; 4] = [
        part(env!("CARGO_PKG_VERSION_MAJOR")),
        part(env!("CARGO_PKG_VERSION_MINOR")),
        0,
        part(env!("CARGO_PKG_VERSION_PATCH")),
    ];
    let intel_build = driver.header.instance.profile.intel_build;
    out.fill(ze_driver_properties_t {
        uuid: ze_driver_uuid_t { id: driver.uuid },
        // Intel's version is 1.3, with the build in the low half.
        driverVersion: intel_build.map_or(u32::from_be_bytes(version), |build| {
            0x0103_0000 | u32::from(build)
        }),
        ..Default::default()
    })
    .extend(ze_driver_memory_free_ext_properties_t {
        freePolicies: ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE
            | ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_DEFER_FREE,
        ..Default::default()
    });
    Ok(())
}

pub fn zeDriverGetIpcProperties(
    _: Shared<Driver>,
    out: Properties<ze_driver_ipc_properties_t>,
) -> Result {
    out.fill(Default::default());
    Ok(())
}

pub fn zeDriverGetExtensionProperties(
    driver: Shared<Driver>,
    room: Capacity,
    extensions: Items<ze_driver_extension_properties_t>,
) -> Result {
    let profile = &driver.header.instance.profile;
    let offered = Extension::ALL
        .iter()
        .filter(|(extension, ..)| profile.offers(*extension));
    let describe =
        |&(_, name, version): &(_, &std::ffi::CStr, _)| ze_driver_extension_properties_t {
            name: fixed_text(name.to_bytes()),
            version,
        };
    extensions.set(room, offered.map(describe))
}

pub fn zeDriverGetLastErrorDescription(_: Shared<Driver>, text: Out<*const c_char>) -> Result {
    text.set(call::last_error())
}
