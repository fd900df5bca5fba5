//! Which version or extension brought each function (C2: an older driver lacks functions that the
//! loader exports).

use level_zero_sys::{ZE_MAKE_VERSION, ze_api_version_t};

use crate::model::instance::controls::Function::{self, *};
use crate::model::instance::{DriverProfile, Extension};
use crate::model::{Result, require};

/// Checks that a driver with this profile has the function.
pub fn check(profile: &DriverProfile, function: Function) -> Result {
    let (minor, extension) = origin(function);
    // Intel's driver had these functions before it reported the version that brought them.
    let is_early = profile.intel_build.is_some_and(|build| {
        extension.is_some() || function == zeCommandListHostSynchronize && build >= 26516
    });
    require!(is_early || is_in(function, profile.api_version); C2: UNSUPPORTED_FEATURE,
        "it came with version 1.{minor}, and the driver has {:?}", profile.api_version);
    extension.map_or(Ok(()), |extension| require_extension(profile, extension))
}

pub fn is_in(function: Function, version: ze_api_version_t) -> bool {
    ZE_MAKE_VERSION(1, origin(function).0) <= version.0
}

pub fn require_extension(profile: &DriverProfile, extension: Extension) -> Result {
    require!(profile.offers(extension); C2: UNSUPPORTED_FEATURE,
        "the driver does not list the extension {extension:?}");
    Ok(())
}

fn origin(function: Function) -> (u32, Option<Extension>) {
    let mutable = Some(Extension::MutableCommandList);
    match function {
        zeContextCreateEx | zeDeviceGetGlobalTimestamps | zeDriverGetExtensionFunctionAddress => {
            (1, None)
        }
        zeKernelSetGlobalOffsetExp => (1, Some(Extension::GlobalOffset)),
        zeDevicePciGetPropertiesExt => (3, Some(Extension::PciProperties)),
        zeMemFreeExt => (3, Some(Extension::MemoryFreePolicies)),
        zeCommandListAppendImageCopyToMemoryExt | zeCommandListAppendImageCopyFromMemoryExt => {
            (3, Some(Extension::ImageCopy))
        }
        zeCommandListHostSynchronize | zeDriverGetLastErrorDescription => (6, None),
        zeDeviceGetRootDevice => (7, None),
        zeCommandQueueGetOrdinal
        | zeCommandQueueGetIndex
        | zeCommandListGetDeviceHandle
        | zeCommandListGetContextHandle
        | zeCommandListGetOrdinal
        | zeCommandListImmediateGetIndex
        | zeCommandListIsImmediate
        | zeEventGetEventPool
        | zeEventGetSignalScope
        | zeEventGetWaitScope
        | zeEventPoolGetContextHandle
        | zeEventPoolGetFlags => (9, None),
        zeCommandListImmediateAppendCommandListsExp => (9, Some(Extension::ImmediateAppend)),
        zeCommandListGetNextCommandIdExp
        | zeCommandListUpdateMutableCommandsExp
        | zeCommandListUpdateMutableCommandSignalEventExp
        | zeCommandListUpdateMutableCommandWaitEventsExp => (9, mutable),
        zeCommandListGetNextCommandIdWithKernelsExp
        | zeCommandListUpdateMutableCommandKernelsExp => (10, mutable),
        zeInitDrivers => (10, None),
        zeDeviceSynchronize
        | zeCommandListAppendLaunchKernelWithArguments
        | zeCommandListAppendLaunchKernelWithParameters => (14, None),
        zeEventCounterBasedCreate => (15, None),
        zeCommandListImmediateAppendCommandListsWithParameters => (16, None),
        zeCommandQueueGetFlags
        | zeCommandQueueGetMode
        | zeCommandQueueGetPriority
        | zeCommandListGetFlags
        | zeCommandListImmediateGetFlags
        | zeCommandListImmediateGetMode
        | zeCommandListImmediateGetPriority
        | zeEventGetCounterBasedFlags => (17, None),
        zeCommandListIsMutableExp => (17, mutable),
        _ => (0, None),
    }
}
