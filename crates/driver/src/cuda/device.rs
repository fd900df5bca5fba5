//! What CUDA says about one GPU, before any context exists.

use std::ffi::CStr;

use async_ze_spirv::translate::MAX_BLOCK_BYTES;

use super::library::{ask, call};
use super::sys::*;
use crate::engine::{DeviceInfo, DeviceKind, PciAddress, Result};

const NVIDIA: u32 = 0x10de;

/// The bytes of shared memory that translated code may take for itself.
const RESERVED: u32 = 1024;

/// One GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Device(pub CUdevice);

impl Device {
    pub fn all() -> Result<Vec<Self>> {
        // SAFETY: both calls only write their answer.
        unsafe {
            (0..ask!(cuDeviceGetCount(_))?)
                .map(|ordinal| ask!(cuDeviceGet(_, ordinal)).map(Self))
                .collect()
        }
    }

    pub fn attribute(self, attribute: CUdevice_attribute) -> Result<u32> {
        // SAFETY: the call only writes its answer.
        unsafe { ask!(cuDeviceGetAttribute(_, attribute, self.0)) }.map(|value| value as u32)
    }

    /// The compute capability as NVRTC counts it: 90 for 9.0.
    pub fn architecture(self) -> Result<u32> {
        let major = self.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        Ok(major * 10 + self.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?)
    }

    /// Whether the GPU's memory can come from a pool, in stream order. Virtual GPUs may lack pools.
    pub fn has_pools(self) -> bool {
        matches!(
            self.attribute(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED),
            Ok(1)
        )
    }

    /// Whether the host may touch managed memory while a kernel runs here. On Windows, WSL, Jetson
    /// and Maxwell it may touch none, not even memory that the kernel does not use.
    pub fn shares_managed_memory(self) -> bool {
        matches!(
            self.attribute(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS),
            Ok(1)
        )
    }

    /// Whether a stream can write [completion flags](super::flags), and starts its work without being
    /// queried. Windows and WSL may hold work back until a query, and share no managed memory either.
    pub fn writes_flags(self) -> bool {
        let can_write = self.attribute(CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS);
        matches!(can_write, Ok(1)) && self.shares_managed_memory()
    }

    /// Whether this GPU can map `peer`'s memory. Access is granted through a pool, so `peer` must
    /// have pools.
    pub fn can_access(self, peer: Self) -> bool {
        // SAFETY: the call only writes its answer.
        let linked = unsafe { ask!(cuDeviceCanAccessPeer(_, self.0, peer.0)) };
        matches!(linked, Ok(1)) && peer.has_pools()
    }

    /// This GPU as the location of a pool's memory.
    pub fn location(self) -> CUmemLocation {
        CUmemLocation {
            type_: CU_MEM_LOCATION_TYPE_DEVICE,
            id: self.0,
        }
    }

    pub fn memory(self) -> Result<usize> {
        // SAFETY: the call only writes its answer.
        unsafe { ask!(cuDeviceTotalMem_v2(_, self.0)) }
    }

    pub fn info(self) -> Result<DeviceInfo> {
        let get = |attribute| self.attribute(attribute);
        let mut name = [0u8; 256];
        // SAFETY: the length leaves the last zero in place.
        unsafe { call!(cuDeviceGetName(name.as_mut_ptr().cast(), 255, self.0)) }?;
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default();
        // SAFETY: the call only writes its answer.
        let uuid = unsafe { ask!(cuDeviceGetUuid_v2(_, self.0)) }?;
        let warp = get(CU_DEVICE_ATTRIBUTE_WARP_SIZE)?;
        Ok(DeviceInfo {
            name: name.to_string_lossy().into_owned(),
            kind: DeviceKind::Gpu,
            vendor_id: NVIDIA,
            device_id: 0,
            uuid: uuid.bytes.map(|byte| byte.to_ne_bytes()[0]),
            pci: Some(PciAddress {
                domain: get(CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID)?,
                bus: get(CU_DEVICE_ATTRIBUTE_PCI_BUS_ID)?,
                device: get(CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID)?,
                function: 0,
            }),
            integrated: get(CU_DEVICE_ATTRIBUTE_INTEGRATED)? != 0,
            ecc: get(CU_DEVICE_ATTRIBUTE_ECC_ENABLED)? != 0,
            clock_mhz: get(CU_DEVICE_ATTRIBUTE_CLOCK_RATE).unwrap_or(0) / 1000,
            compute_units: get(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            threads_per_unit: get(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)? / warp,
            simd_width: warp,
            sub_group_size: warp,
            max_group_size: get(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
            max_group_extent: [
                get(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X)?,
                get(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y)?,
                get(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)?,
            ],
            preferred_group_size: 256,
            // A grid beyond CUDA's own limits is folded when it is dispatched.
            max_group_count: [u32::MAX; 3],
            local_memory: get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)? - RESERVED,
            max_arguments_size: MAX_BLOCK_BYTES as u32,
            memory: self.memory()? as u64,
            memory_clock_mhz: get(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE).unwrap_or(0) / 1000,
            memory_bus_width: get(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH)?,
            cache: get(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?.into(),
            // This holds on every GPU, because shared memory is pinned where managed memory would
            // not allow it.
            concurrent_shared_access: true,
        })
    }
}
