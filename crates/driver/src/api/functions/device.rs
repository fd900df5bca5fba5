//! Devices and their properties.

use async_ze_spirv::translate::SUB_GROUP_SIZES;

use super::prelude::*;
use crate::engine::DeviceKind;
use crate::model::device::QueueGroup;
use crate::model::instance::Personality;
use crate::model::{context, image, printing, program};

const INTEL: u32 = 0x8086;

fn flag_if(condition: bool, flags: u32) -> u32 {
    if condition { flags } else { 0 }
}

pub fn zeDeviceGet(
    driver: Shared<Driver>,
    room: Capacity,
    devices: Items<ze_device_handle_t>,
) -> Result {
    devices.set(room, driver.devices.iter().map(Device::handle))
}

pub fn zeDeviceGetRootDevice(device: Shared<Device>, out: Out<ze_device_handle_t>) -> Result {
    let root = device.root.as_ref().and_then(|(root, _)| root.upgrade());
    out.set(root.as_ref().map(Device::handle).unwrap_or_default())
}

pub fn zeDeviceGetSubDevices(
    device: Shared<Device>,
    room: Capacity,
    parts: Items<ze_device_handle_t>,
) -> Result {
    parts.set(room, device.sub_devices.iter().map(Device::handle))
}

pub fn zeDeviceGetProperties(
    device: Shared<Device>,
    out: Properties<ze_device_properties_t>,
) -> Result {
    let (info, profile) = (device.info(), &device.header.instance.profile);
    let part = device.root.as_ref().map(|(_, id)| *id);
    let slices = if part.is_some() {
        1
    } else {
        profile.sub_devices.max(1)
    };
    let units = (info.compute_units / profile.sub_devices.max(1)).max(1);
    let mut id = info.uuid;
    id[14] ^= profile.devices.map_or(0, |_| device.family.index as u8);
    id[15] ^= part.map_or(0, |id| id as u8 + 1);
    let name = match profile.personality {
        Some(personality) => format!("{} as {personality:?}", info.name),
        None => info.name.clone(),
    };
    out.fill(ze_device_properties_t {
        r#type: match info.kind {
            DeviceKind::Cpu if !profile.as_gpu => ZE_DEVICE_TYPE_CPU,
            _ => ZE_DEVICE_TYPE_GPU,
        },
        vendorId: profile.intel_build.map_or(info.vendor_id, |_| INTEL),
        deviceId: info.device_id,
        flags: flag_if(
            (info.integrated || profile.personality.is_some()) && !profile.separate_memory,
            ZE_DEVICE_PROPERTY_FLAG_INTEGRATED,
        ) | flag_if(part.is_some(), ZE_DEVICE_PROPERTY_FLAG_SUBDEVICE)
            | flag_if(info.ecc, ZE_DEVICE_PROPERTY_FLAG_ECC),
        subdeviceId: part.unwrap_or(0),
        coreClockRate: info.clock_mhz,
        maxMemAllocSize: device.max_allocation(),
        maxHardwareContexts: 1 << 16,
        numThreadsPerEU: info.threads_per_unit,
        physicalEUSimdWidth: info.simd_width,
        numEUsPerSubslice: 1,
        numSubslicesPerSlice: units,
        numSlices: slices,
        timerResolution: match out.tag() {
            ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2 => profile.timer.hertz,
            _ => 1_000_000_000 / profile.timer.hertz,
        },
        timestampValidBits: profile.timer.device_bits,
        kernelTimestampValidBits: profile.timer.kernel_bits,
        uuid: ze_device_uuid_t { id },
        name: fixed_text(name.as_bytes()),
        ..Default::default()
    })
    .extend(ze_eu_count_ext_t {
        numTotalEUs: units * slices,
        ..Default::default()
    })
    .extend(ze_device_ip_version_ext_t {
        ipVersion: profile.personality.map_or(0, Personality::ip_version),
        ..Default::default()
    })
    .extend(ze_device_event_properties_t::default());
    if out.asks_for::<ze_device_usablemem_size_ext_properties_t>() {
        out.extend(ze_device_usablemem_size_ext_properties_t {
            currUsableMemSize: device.free_memory()?,
            ..Default::default()
        });
    }
    if profile.offers(Extension::MutableCommandList) {
        out.extend(ze_mutable_command_list_exp_properties_t {
            mutableCommandFlags: profile.mutable,
            ..Default::default()
        });
    }
    Ok(())
}

pub fn zeDeviceGetComputeProperties(
    device: Shared<Device>,
    out: Properties<ze_device_compute_properties_t>,
) -> Result {
    let info = device.info();
    let [maxGroupSizeX, maxGroupSizeY, maxGroupSizeZ] = info.max_group_extent;
    let [maxGroupCountX, maxGroupCountY, maxGroupCountZ] = info.max_group_count;
    out.fill(ze_device_compute_properties_t {
        maxTotalGroupSize: info.max_group_size,
        maxGroupSizeX,
        maxGroupSizeY,
        maxGroupSizeZ,
        maxGroupCountX,
        maxGroupCountY,
        maxGroupCountZ,
        maxSharedLocalMemory: info.local_memory,
        numSubGroupSizes: SUB_GROUP_SIZES.len() as u32,
        subGroupSizes: std::array::from_fn(|at| SUB_GROUP_SIZES.get(at).copied().unwrap_or(0)),
        ..Default::default()
    });
    Ok(())
}

pub fn zeDeviceGetModuleProperties(
    device: Shared<Device>,
    out: Properties<ze_device_module_properties_t>,
) -> Result {
    const IEEE: u32 = ZE_DEVICE_FP_FLAG_DENORM
        | ZE_DEVICE_FP_FLAG_INF_NAN
        | ZE_DEVICE_FP_FLAG_ROUND_TO_NEAREST
        | ZE_DEVICE_FP_FLAG_ROUND_TO_ZERO
        | ZE_DEVICE_FP_FLAG_ROUND_TO_INF
        | ZE_DEVICE_FP_FLAG_FMA;
    const ATOMICS: u32 = ZE_DEVICE_FP_ATOMIC_EXT_FLAG_GLOBAL_LOAD_STORE
        | ZE_DEVICE_FP_ATOMIC_EXT_FLAG_GLOBAL_ADD
        | ZE_DEVICE_FP_ATOMIC_EXT_FLAG_GLOBAL_MIN_MAX
        | ZE_DEVICE_FP_ATOMIC_EXT_FLAG_LOCAL_LOAD_STORE
        | ZE_DEVICE_FP_ATOMIC_EXT_FLAG_LOCAL_ADD
        | ZE_DEVICE_FP_ATOMIC_EXT_FLAG_LOCAL_MIN_MAX;
    let profile = &device.header.instance.profile;
    let (fp64, (major, minor)) = (profile.fp64, profile.spirv_version);
    out.fill(ze_device_module_properties_t {
        spirvVersionSupported: ZE_MAKE_VERSION(major.into(), minor.into()),
        flags: flag_if(profile.fp16, ZE_DEVICE_MODULE_FLAG_FP16)
            | flag_if(profile.int64_atomics, ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS)
            | flag_if(fp64, ZE_DEVICE_MODULE_FLAG_FP64),
        fp16flags: flag_if(profile.fp16, IEEE),
        fp32flags: IEEE | ZE_DEVICE_FP_FLAG_ROUNDED_DIVIDE_SQRT,
        fp64flags: flag_if(fp64, IEEE),
        maxArgumentsSize: device.info().max_arguments_size,
        printfBufferSize: printing::BUFFER_SIZE,
        nativeKernelSupported: ze_native_kernel_uuid_t { id: program::MAGIC },
        ..Default::default()
    })
    .extend(ze_float_atomic_ext_properties_t {
        fp32Flags: ATOMICS,
        fp64Flags: flag_if(fp64, ATOMICS),
        ..Default::default()
    });
    Ok(())
}

pub fn zeDeviceGetCommandQueueGroupProperties(
    device: Shared<Device>,
    room: Capacity,
    out: Items<ze_command_queue_group_properties_t>,
) -> Result {
    let groups = QueueGroup::ALL.map(|group| ze_command_queue_group_properties_t {
        flags: ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY
            | flag_if(
                group == QueueGroup::Compute,
                ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE
                    | ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COOPERATIVE_KERNELS,
            ),
        maxMemoryFillPatternSize: group.max_pattern(device.header.instance),
        numQueues: group.queues(),
        ..Default::default()
    });
    out.fill(room, &groups)
}

pub fn zeDeviceGetMemoryProperties(
    device: Shared<Device>,
    room: Capacity,
    out: Items<ze_device_memory_properties_t>,
) -> Result {
    let info = device.info();
    let memory = ze_device_memory_properties_t {
        maxClockRate: info.memory_clock_mhz,
        maxBusWidth: info.memory_bus_width,
        totalSize: device.memory(),
        name: fixed_text(if info.integrated {
            b"system"
        } else {
            b"device"
        }),
        ..Default::default()
    };
    out.fill(room, &[memory])
}

pub fn zeDeviceGetMemoryAccessProperties(
    device: Shared<Device>,
    out: Properties<ze_device_memory_access_properties_t>,
) -> Result {
    const ALONE: u32 = ZE_MEMORY_ACCESS_CAP_FLAG_RW | ZE_MEMORY_ACCESS_CAP_FLAG_ATOMIC;
    let instance = device.header.instance;
    let concurrent =
        device.info().concurrent_shared_access && instance.profile.concurrent_shared_access;
    let shared = ALONE | flag_if(concurrent, ZE_MEMORY_ACCESS_CAP_FLAG_CONCURRENT);
    // Kernels may not use the process's heap in strict mode (C32: each argument is checked, and a
    // pointer must be in an allocation).
    let reaches_heap = device.info().kind == DeviceKind::Cpu
        && !instance.strict()
        && !instance.profile.separate_memory;
    out.fill(ze_device_memory_access_properties_t {
        sharedSystemAllocCapabilities: flag_if(reaches_heap, shared),
        hostAllocCapabilities: ALONE | ZE_MEMORY_ACCESS_CAP_FLAG_CONCURRENT,
        deviceAllocCapabilities: ALONE,
        sharedSingleDeviceAllocCapabilities: shared,
        sharedCrossDeviceAllocCapabilities: shared,
        ..Default::default()
    });
    Ok(())
}

pub fn zeDeviceGetCacheProperties(
    device: Shared<Device>,
    room: Capacity,
    out: Items<ze_device_cache_properties_t>,
) -> Result {
    let cache = ze_device_cache_properties_t {
        cacheSize: device.info().cache as usize,
        ..Default::default()
    };
    out.fill(room, &[cache])
}

pub fn zeDeviceGetImageProperties(
    device: Shared<Device>,
    out: Properties<ze_device_image_properties_t>,
) -> Result {
    out.fill(match device.header.instance.profile.images {
        true => ze_device_image_properties_t {
            maxImageDims1D: image::MAX_1D_2D,
            maxImageDims2D: image::MAX_1D_2D,
            maxImageDims3D: image::MAX_3D,
            maxImageBufferSize: image::MAX_BUFFER.into(),
            maxImageArraySlices: image::MAX_LAYERS,
            // This many of each fit an argument block together.
            maxSamplers: 16,
            maxReadImageArgs: 64,
            maxWriteImageArgs: 32,
            ..Default::default()
        },
        false => Default::default(),
    });
    Ok(())
}

pub fn zeDeviceGetExternalMemoryProperties(
    _: Shared<Device>,
    out: Properties<ze_device_external_memory_properties_t>,
) -> Result {
    out.fill(Default::default());
    Ok(())
}

pub fn zeDeviceGetP2PProperties(
    device: Shared<Device>,
    peer: Shared<Device>,
    out: Properties<ze_device_p2p_properties_t>,
) -> Result {
    let access = device.can_access(&peer);
    let atomics = access && device.physical() == peer.physical();
    out.fill(ze_device_p2p_properties_t {
        flags: flag_if(access, ZE_DEVICE_P2P_PROPERTY_FLAG_ACCESS)
            | flag_if(atomics, ZE_DEVICE_P2P_PROPERTY_FLAG_ATOMICS),
        ..Default::default()
    });
    Ok(())
}

pub fn zeDeviceCanAccessPeer(
    device: Shared<Device>,
    peer: Shared<Device>,
    out: Out<ze_bool_t>,
) -> Result {
    out.set(device.can_access(&peer).into())
}

pub fn zeDeviceGetStatus(device: Shared<Device>) -> Result {
    context::device_status(&device)
}

pub fn zeDeviceGetGlobalTimestamps(
    device: Shared<Device>,
    host: Out<u64>,
    ticks: Out<u64>,
) -> Result {
    ticks.set(device.timestamp()?)?;
    host.set(crate::clock::host_nanoseconds())
}

pub fn zeDeviceSynchronize(device: Shared<Device>) -> Result {
    let contexts = Context::all(device.header.instance).members();
    let mut live = contexts.iter().filter(|it| !it.health.is_noticed());
    live.try_for_each(|context| context.synchronize(Some(&device)))?;
    context::device_status(&device)
}

pub fn zeDevicePciGetPropertiesExt(
    device: Shared<Device>,
    out: Properties<ze_pci_ext_properties_t>,
) -> Result {
    let address = device.info().pci.map(|pci| ze_pci_address_ext_t {
        domain: pci.domain,
        bus: pci.bus,
        device: pci.device,
        function: pci.function,
    });
    out.fill(ze_pci_ext_properties_t {
        address: address.unwrap_or_default(),
        maxSpeed: ze_pci_speed_ext_t {
            genVersion: -1,
            width: -1,
            maxBandwidth: -1,
        },
        ..Default::default()
    });
    Ok(())
}
