//! A physical device, and reading its properties.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use level_zero_sys::*;

use super::call::{enumerate, fetch, text};
use super::driver::{Driver, split_version};
use super::intel::IntelGpu;
use crate::error::Result;
use crate::info::*;

pub(crate) struct Device {
    /// A number for the device, counted from 1 within the process.
    pub id: u64,
    pub driver: &'static Driver,
    pub raw: ze_device_handle_t,
    pub info: DeviceInfo,
    /// What can be changed in a closed list (C38: only the device's flags say so).
    pub mutable: ze_mutable_command_exp_flags_t,
    /// Whether lists can be trusted to keep order by themselves (C16: otherwise commands overlap).
    pub keeps_order: bool,
    /// Whether an immediate list can be synchronized (C26: until then it keeps its fill patterns).
    pub synchronizes_lists: bool,
    pub intel: Option<IntelGpu>,
    /// The handles of its tiles, if it has several.
    pub sub_devices: Vec<ze_device_handle_t>,
}

/// Reads the properties of an extension, which are chained to those of the device.
///
/// # Safety
///
/// `raw` is a device of `driver`, which has the extension that `T` is the tagged structure of.
unsafe fn extended<T: Default>(driver: &Driver, raw: ze_device_handle_t) -> Result<T> {
    let mut extension = T::default();
    let mut properties = ze_device_properties_t {
        pNext: (&raw mut extension).cast(),
        ..Default::default()
    };
    // SAFETY: the caller's promise, and both outputs are tagged (C3: even an output has its
    // `stype`).
    unsafe { driver.zeDeviceGetProperties(raw, &mut properties) }.ok()?;
    Ok(extension)
}

impl Device {
    /// Whether a thread should block for its events, because polling takes a core from its kernels.
    /// A wait must not if calls are serialised, as it would hold up all others.
    pub fn prefers_blocking(&self) -> bool {
        self.info.kind() == DeviceKind::Cpu && !self.driver.serialize
    }

    /// # Safety
    ///
    /// `raw` is a device of `driver`.
    pub unsafe fn new(driver: &'static Driver, raw: ze_device_handle_t) -> Result<Self> {
        // This tag makes the timer's resolution a frequency (C12: without it, it is in truncated
        // nanoseconds).
        let in_hertz = driver.api_version >= ZE_API_VERSION_1_2;
        let mut core = ze_device_properties_t::default();
        if in_hertz {
            core.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2;
        }
        // SAFETY: the caller vouches for the handle, and the output is tagged.
        unsafe { driver.zeDeviceGetProperties(raw, &mut core) }.ok()?;
        if !in_hertz {
            core.timerResolution = 1_000_000_000 / core.timerResolution.max(1);
        }

        let mut ip_version = ze_device_ip_version_ext_t::default();
        if driver.has_extension(ZE_DEVICE_IP_VERSION_EXT_NAME) {
            // SAFETY: the caller vouches for the handle, and the driver has the extension.
            ip_version = unsafe { extended(driver, raw) }?;
        }
        let intel = IntelGpu::identify(driver, &core, ip_version.ipVersion);
        // Intel's driver lists these extensions of API 1.9 under an earlier version (C2: its
        // version lags its features).
        let has_list_extension = |name| {
            driver.has_extension(name)
                && (intel.is_some() || driver.api_version >= ZE_API_VERSION_1_9)
        };
        let mut mutable = ze_mutable_command_list_exp_properties_t::default();
        if has_list_extension(ZE_MUTABLE_COMMAND_LIST_EXP_NAME)
            && driver.api.zeCommandListUpdateMutableCommandsExp.is_some()
        {
            // SAFETY: the caller vouches for the handle, and the driver has the extension.
            mutable = unsafe { extended(driver, raw) }?;
            mutable.mutableCommandFlags &= intel.map_or(!0, IntelGpu::safe_changes);
        }
        let replays = driver.appends_lists_with_parameters()
            || has_list_extension(ZE_IMMEDIATE_COMMAND_LIST_APPEND_EXP_NAME)
                && intel.is_none_or(IntelGpu::replays_lists)
                && (driver.api.zeCommandListImmediateAppendCommandListsExp).is_some();

        // SAFETY: the caller vouches for the handle, and every output is tagged.
        let properties = unsafe {
            let has_pci = driver.has_extension(ZE_PCI_PROPERTIES_EXT_NAME);
            Properties {
                core,
                mutable: mutable.mutableCommandFlags,
                replays,
                compute: fetch(|out| driver.zeDeviceGetComputeProperties(raw, out))?,
                module: fetch(|out| driver.zeDeviceGetModuleProperties(raw, out))?,
                access: fetch(|out| driver.zeDeviceGetMemoryAccessProperties(raw, out))?,
                image: fetch(|out| driver.zeDeviceGetImageProperties(raw, out))?,
                memories: enumerate(|count, out| {
                    driver.zeDeviceGetMemoryProperties(raw, count, out)
                })?,
                caches: enumerate(|count, out| driver.zeDeviceGetCacheProperties(raw, count, out))?,
                groups: enumerate(|count, out| {
                    driver.zeDeviceGetCommandQueueGroupProperties(raw, count, out)
                })?,
                // Integrated devices list the extension and refuse the call.
                pci: has_pci
                    .then(|| fetch(|out| driver.zeDevicePciGetPropertiesExt(raw, out)).ok())
                    .flatten(),
            }
        };
        // SAFETY: the caller vouches for the handle, and `enumerate` passes a count and its room.
        let sub_devices =
            enumerate(|count, out| unsafe { driver.zeDeviceGetSubDevices(raw, count, out) })?;
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Ok(Self {
            id: NEXT.fetch_add(1, Relaxed),
            driver,
            raw,
            info: properties.describe(driver),
            mutable: properties.mutable,
            keeps_order: driver.api_version >= ZE_API_VERSION_1_7
                || intel.is_some_and(IntelGpu::keeps_order),
            synchronizes_lists: driver.api.zeCommandListHostSynchronize.is_some()
                && (driver.api_version >= ZE_API_VERSION_1_6
                    || intel.is_some_and(IntelGpu::synchronizes_lists)),
            intel,
            sub_devices,
        })
    }

    /// The bytes that can still be allocated, if the driver can tell.
    pub fn free_memory(&self) -> Result<Option<u64>> {
        if !(self.driver).has_extension(ZE_DEVICE_USABLEMEM_SIZE_PROPERTIES_EXT_NAME) {
            return Ok(None);
        }
        // SAFETY: the device is live, and its driver has the extension.
        let usable: ze_device_usablemem_size_ext_properties_t =
            unsafe { extended(self.driver, self.raw) }?;
        Ok(Some(usable.currUsableMemSize))
    }

    /// Whether this device can reach the memory of `peer` (C20: device memory is its owner's unless
    /// peers have access).
    pub fn can_access(&self, peer: &Self) -> bool {
        // SAFETY: both devices are live, and of this driver.
        let ask =
            || fetch(|out| unsafe { self.driver.zeDeviceCanAccessPeer(self.raw, peer.raw, out) });
        std::ptr::eq(self.driver, peer.driver)
            && (self.raw == peer.raw || ask().is_ok_and(|yes| yes != 0))
    }

    /// Fails if the device or one of its tiles is lost (C13: only this call notices a hang, and a
    /// root device's status leaves out the copy engines).
    pub fn status(&self) -> Result<()> {
        std::iter::once(&self.raw)
            .chain(&self.sub_devices)
            // SAFETY: the device and its tiles are live.
            .try_for_each(|raw| unsafe { self.driver.zeDeviceGetStatus(*raw) }.ok())
    }

    /// The device's clock, in ticks.
    pub fn ticks(&self) -> Result<u64> {
        let mut host = 0;
        // SAFETY: the device is live, and both outputs are valid.
        fetch(|out| unsafe {
            self.driver
                .zeDeviceGetGlobalTimestamps(self.raw, &mut host, out)
        })
    }
}

struct Properties {
    core: ze_device_properties_t,
    mutable: ze_mutable_command_exp_flags_t,
    replays: bool,
    compute: ze_device_compute_properties_t,
    module: ze_device_module_properties_t,
    access: ze_device_memory_access_properties_t,
    image: ze_device_image_properties_t,
    memories: Vec<ze_device_memory_properties_t>,
    caches: Vec<ze_device_cache_properties_t>,
    groups: Vec<ze_command_queue_group_properties_t>,
    pci: Option<ze_pci_ext_properties_t>,
}

impl Properties {
    fn describe(&self, driver: &Driver) -> DeviceInfo {
        let Self {
            core,
            module,
            image,
            ..
        } = self;
        let queue_groups: Vec<_> = self.groups.iter().map(queue_group).collect();
        let features = self.features(driver, &queue_groups);
        DeviceInfo {
            name: text(&core.name),
            kind: match core.r#type {
                ZE_DEVICE_TYPE_CPU => DeviceKind::Cpu,
                ZE_DEVICE_TYPE_GPU => DeviceKind::Gpu,
                _ => DeviceKind::Other,
            },
            vendor_id: core.vendorId,
            device_id: core.deviceId,
            uuid: core.uuid.id,
            pci_address: self.pci.map(|pci| {
                let ze_pci_address_ext_t {
                    domain,
                    bus,
                    device,
                    function,
                } = pci.address;
                PciAddress {
                    domain,
                    bus,
                    device,
                    function,
                }
            }),
            is_integrated: core.flags & ZE_DEVICE_PROPERTY_FLAG_INTEGRATED != 0,
            sub_device_index: (core.flags & ZE_DEVICE_PROPERTY_FLAG_SUBDEVICE != 0)
                .then_some(core.subdeviceId),
            half: features
                .contains(&Feature::Half)
                .then(|| float(module.fp16flags)),
            single: float(module.fp32flags),
            double: features
                .contains(&Feature::Double)
                .then(|| float(module.fp64flags)),
            images: features.contains(&Feature::Images).then_some(ImageLimits {
                max_edge: [
                    image.maxImageDims1D,
                    image.maxImageDims2D,
                    image.maxImageDims3D,
                ],
                max_layers: image.maxImageArraySlices,
                max_samplers: image.maxSamplers,
            }),
            timer: TimerInfo {
                frequency: core.timerResolution.max(1),
                bits: core.timestampValidBits,
                kernel_bits: core.kernelTimestampValidBits,
            },
            compute: self.compute(),
            memory: self.memory(),
            queue_groups,
            features,
            extensions: driver.extensions.clone(),
        }
    }

    fn features(&self, driver: &Driver, groups: &[QueueGroup]) -> Vec<Feature> {
        let kernels_have = |flag| self.module.flags & flag != 0;
        let shared = self.access.sharedSingleDeviceAllocCapabilities;
        let offsets = driver.has_extension(ZE_GLOBAL_OFFSET_EXP_NAME)
            && driver.api.zeKernelSetGlobalOffsetExp.is_some();
        let features = [
            (Feature::Half, kernels_have(ZE_DEVICE_MODULE_FLAG_FP16)),
            (Feature::Double, kernels_have(ZE_DEVICE_MODULE_FLAG_FP64)),
            (
                Feature::Int64Atomics,
                kernels_have(ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS),
            ),
            (Feature::Images, self.image.maxImageDims2D != 0),
            (Feature::GlobalOffset, offsets),
            (
                Feature::SharedMemory,
                shared & ZE_MEMORY_ACCESS_CAP_FLAG_RW != 0,
            ),
            (
                Feature::LargeAllocations,
                driver.has_extension(ZE_RELAXED_ALLOCATION_LIMITS_EXT_NAME)
                    || driver.has_extension(ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME),
            ),
            (
                Feature::CopyEngine,
                groups.iter().any(|group| group.copies && !group.computes),
            ),
            (
                Feature::MutableArguments,
                self.mutable & ZE_MUTABLE_COMMAND_EXP_FLAG_KERNEL_ARGUMENTS != 0,
            ),
            (Feature::ListReplay, self.replays),
        ];
        features
            .into_iter()
            .filter_map(|(feature, present)| present.then_some(feature))
            .collect()
    }

    fn compute(&self) -> ComputeInfo {
        let Self {
            core,
            compute,
            module,
            ..
        } = self;
        ComputeInfo {
            units: core.numSlices * core.numSubslicesPerSlice * core.numEUsPerSubslice,
            threads_per_unit: core.numThreadsPerEU,
            simd_width: core.physicalEUSimdWidth,
            clock_mhz: core.coreClockRate,
            max_group_items: compute.maxTotalGroupSize,
            max_group_size: [
                compute.maxGroupSizeX,
                compute.maxGroupSizeY,
                compute.maxGroupSizeZ,
            ],
            max_group_count: [
                compute.maxGroupCountX,
                compute.maxGroupCountY,
                compute.maxGroupCountZ,
            ],
            local_memory: compute.maxSharedLocalMemory,
            max_argument_bytes: module.maxArgumentsSize,
            printf_bytes: module.printfBufferSize,
            spirv_version: split_version(module.spirvVersionSupported),
            sub_group_sizes: compute
                .subGroupSizes
                .into_iter()
                .take(compute.numSubGroupSizes as usize)
                .collect(),
        }
    }

    fn memory(&self) -> MemoryInfo {
        let first = self.memories.first().copied().unwrap_or_default();
        let shared = self.access.sharedSingleDeviceAllocCapabilities;
        MemoryInfo {
            total: self.memories.iter().map(|memory| memory.totalSize).sum(),
            max_allocation: self.core.maxMemAllocSize,
            clock_mhz: first.maxClockRate,
            bus_width: first.maxBusWidth,
            has_ecc: self.core.flags & ZE_DEVICE_PROPERTY_FLAG_ECC != 0,
            has_concurrent_sharing: shared & ZE_MEMORY_ACCESS_CAP_FLAG_CONCURRENT != 0,
            caches: self.caches.iter().map(|cache| cache.cacheSize).collect(),
        }
    }
}

fn queue_group(group: &ze_command_queue_group_properties_t) -> QueueGroup {
    QueueGroup {
        computes: group.flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE != 0,
        copies: group.flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY != 0,
        engines: group.numQueues,
        max_fill_pattern: group.maxMemoryFillPatternSize,
    }
}

fn float(flags: ze_device_fp_flags_t) -> FloatInfo {
    let has = |wanted| flags & wanted == wanted;
    FloatInfo {
        has_subnormals: has(ZE_DEVICE_FP_FLAG_DENORM),
        has_inf_nan: has(ZE_DEVICE_FP_FLAG_INF_NAN),
        has_fma: has(ZE_DEVICE_FP_FLAG_FMA),
        has_directed_rounding: has(ZE_DEVICE_FP_FLAG_ROUND_TO_ZERO | ZE_DEVICE_FP_FLAG_ROUND_TO_INF),
        has_rounded_divide_sqrt: has(ZE_DEVICE_FP_FLAG_ROUNDED_DIVIDE_SQRT),
        is_emulated: has(ZE_DEVICE_FP_FLAG_SOFT_FLOAT),
    }
}
