//! Contexts, and residency. Engines keep all memory resident, so only strict mode takes note.

use super::prelude::*;
use crate::model::image::Image;

pub fn zeContextCreate(
    driver: Shared<Driver>,
    desc: Desc<ze_context_desc_t>,
    out: Out<ze_context_handle_t>,
) -> Result {
    check_flags(desc.flags, ZE_CONTEXT_FLAG_TBD)?;
    publish(Context::new(&driver, driver.devices.clone())?, out)
}

pub fn zeContextCreateEx(
    driver: Shared<Driver>,
    desc: Desc<ze_context_desc_t>,
    _: Count,
    devices: Handles<Device>,
    out: Out<ze_context_handle_t>,
) -> Result {
    if devices.is_empty() {
        return zeContextCreate(driver, desc, out);
    }
    check_flags(desc.flags, ZE_CONTEXT_FLAG_TBD)?;
    publish(Context::new(&driver, devices.to_vec())?, out)
}

pub fn zeContextDestroy(context: Destroying<Context>) -> Result {
    context.destroy(Context::destroy)
}

pub fn zeContextGetStatus(context: Shared<Context>) -> Result {
    for device in &context.devices {
        context.header.instance.engine.status(device.physical())?;
    }
    context.health.check()
}

/// There is nothing to do, because every engine's memory is coherent once a command has finished.
pub fn zeContextSystemBarrier(context: Shared<Context>, device: Shared<Device>) -> Result {
    context.require_device(&device)
}

fn set_resident(
    context: &Context,
    device: &Device,
    (start, len): (Address, usize),
    resident: bool,
) -> Result {
    context.require_device(device)?;
    let memory = &context.driver.memory;
    let block = memory.access((context.id, device), start, len, &mut Default::default())?;
    let block =
        block.ok_or_else(|| error!(C23: INVALID_ARGUMENT, "{:#x} is in no allocation", start.0))?;
    let mut devices = block.resident.lock();
    devices.retain(|&index| index != device.family.index);
    devices.extend(resident.then_some(device.family.index));
    Ok(())
}

pub fn zeContextMakeMemoryResident(
    context: Shared<Context>,
    device: Shared<Device>,
    start: Address,
    len: usize,
) -> Result {
    set_resident(&context, &device, (start, len), true)
}

pub fn zeContextEvictMemory(
    context: Shared<Context>,
    device: Shared<Device>,
    start: Address,
    len: usize,
) -> Result {
    set_resident(&context, &device, (start, len), false)
}

pub fn zeContextMakeImageResident(
    context: Shared<Context>,
    device: Shared<Device>,
    image: Shared<Image>,
) -> Result {
    image.owner.check(&context, &device)
}

pub use zeContextMakeImageResident as zeContextEvictImage;
