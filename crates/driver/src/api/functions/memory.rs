//! Allocations.

use std::sync::Arc;

use super::prelude::*;
use crate::engine::MemoryKind;
use crate::model::memory::AllocationRequest;

type DeviceDesc<'a> = Desc<'a, ze_device_mem_alloc_desc_t>;
type HostDesc<'a> = Desc<'a, ze_host_mem_alloc_desc_t>;

fn allocate(
    context: &Arc<Context>,
    (kind, device): (MemoryKind, Option<&Arc<Device>>),
    (for_device, for_host): (Option<DeviceDesc>, Option<HostDesc>),
    (size, alignment): (usize, usize),
    out: Out<*mut c_void>,
) -> Result {
    let instance = context.header.instance;
    if let Some(desc) = &for_device {
        check_flags(desc.flags, ZE_DEVICE_MEM_ALLOC_FLAG_BIAS_INITIAL_PLACEMENT)?;
        require!(desc.ordinal == 0 || !instance.strict(); C44: INVALID_ARGUMENT,
            "the device has no memory {}", desc.ordinal);
    }
    if let Some(desc) = &for_host {
        check_flags(desc.flags, ZE_HOST_MEM_ALLOC_FLAG_MEM_READ_ONLY)?;
    }
    let chains = [for_device.map(|d| d.chain()), for_host.map(|d| d.chain())];
    let limits = chains.into_iter().flatten().find_map(Chain::find);
    let relaxed = limits.is_some_and(|limits: &ze_relaxed_allocation_limits_exp_desc_t| {
        limits.flags & ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE != 0
    });
    if let Some(limits) = limits.filter(|_| relaxed) {
        let extension = match limits.stype {
            ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXT_DESC => {
                Extension::StandardRelaxedAllocationLimits
            }
            _ => Extension::RelaxedAllocationLimits,
        };
        require_extension(&instance.profile, extension)?;
    }
    let request = AllocationRequest {
        kind,
        device,
        size,
        alignment,
        relaxed,
    };
    out.set(context.allocate(&request)?.pointer())
}

pub fn zeMemAllocShared(
    context: Shared<Context>,
    for_device: DeviceDesc,
    for_host: HostDesc,
    size: usize,
    alignment: usize,
    device: Option<Live<Device>>,
    out: Out<*mut c_void>,
) -> Result {
    let place = (MemoryKind::Shared, device.as_deref());
    let descs = (Some(for_device), Some(for_host));
    allocate(&context, place, descs, (size, alignment), out)
}

pub fn zeMemAllocDevice(
    context: Shared<Context>,
    desc: DeviceDesc,
    size: usize,
    alignment: usize,
    device: Shared<Device>,
    out: Out<*mut c_void>,
) -> Result {
    let place = (MemoryKind::Device, Some(&*device));
    allocate(&context, place, (Some(desc), None), (size, alignment), out)
}

pub fn zeMemAllocHost(
    context: Shared<Context>,
    desc: HostDesc,
    size: usize,
    alignment: usize,
    out: Out<*mut c_void>,
) -> Result {
    let place = (MemoryKind::Host, None);
    allocate(&context, place, (None, Some(desc)), (size, alignment), out)
}

pub fn zeMemFree(context: Shared<Context>, start: Address) -> Result {
    require!(start.0 != 0; C44: INVALID_NULL_POINTER, "ptr is null");
    context.free(start)
}

/// Both policies are met by waiting for all that was submitted.
pub fn zeMemFreeExt(
    context: Shared<Context>,
    desc: Desc<ze_memory_free_ext_desc_t>,
    start: Address,
) -> Result {
    let last = ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_DEFER_FREE;
    check_flags(desc.freePolicy, last)?;
    if desc.freePolicy != 0 {
        context.synchronize(None)?;
    }
    zeMemFree(context, start)
}

pub fn zeMemGetAllocProperties(
    context: Shared<Context>,
    address: Address,
    out: Properties<ze_memory_allocation_properties_t>,
    owner: Option<Out<ze_device_handle_t>>,
) -> Result {
    let block = context.driver.memory.find(address);
    out.fill(block.as_ref().map_or_else(Default::default, |block| {
        ze_memory_allocation_properties_t {
            r#type: match block.kind {
                MemoryKind::Host => ZE_MEMORY_TYPE_HOST,
                MemoryKind::Device => ZE_MEMORY_TYPE_DEVICE,
                MemoryKind::Shared => ZE_MEMORY_TYPE_SHARED,
            },
            id: block.id,
            pageSize: 4096,
            ..Default::default()
        }
    }));
    let device = block.and_then(|block| block.device.as_ref().map(Device::handle));
    owner.map_or(Ok(()), |owner| owner.set(device.unwrap_or_default()))
}

pub fn zeMemGetAddressRange(
    context: Shared<Context>,
    address: Address,
    start: Option<Out<*mut c_void>>,
    size: Option<Out<usize>>,
) -> Result {
    let block = context.driver.memory.find(address);
    let block =
        block.ok_or_else(|| error!(ADDRESS_NOT_FOUND, "{:#x} is in no allocation", address.0))?;
    start.map_or(Ok(()), |start| start.set(block.start.pointer()))?;
    size.map_or(Ok(()), |size| size.set(block.size))
}
