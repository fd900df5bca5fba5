//! Creating, closing and destroying command lists, and asking a list about its settings.

use super::prelude::*;
use crate::model::list::Mode;

pub fn zeCommandListCreate(
    context: Shared<Context>,
    device: Shared<Device>,
    desc: Desc<ze_command_list_desc_t>,
    out: Out<ze_command_list_handle_t>,
) -> Result {
    check_flags(desc.flags, ZE_COMMAND_LIST_FLAG_COPY_OFFLOAD_HINT)?;
    let profile = &context.header.instance.profile;
    require!(desc.flags & ZE_COMMAND_LIST_FLAG_IN_ORDER == 0 || profile.has_in_order_lists();
        C2: INVALID_ENUMERATION, "in-order lists came with version 1.7");
    let mutable = (desc.chain().find::<ze_mutable_command_list_exp_desc_t>()).is_some();
    if mutable {
        require_extension(profile, Extension::MutableCommandList)?;
    }
    publish(List::regular(&context, &device, &desc, mutable)?, out)
}

pub fn zeCommandListCreateImmediate(
    context: Shared<Context>,
    device: Shared<Device>,
    desc: Desc<ze_command_queue_desc_t>,
    out: Out<ze_command_list_handle_t>,
) -> Result {
    check_flags(desc.flags, ZE_COMMAND_QUEUE_FLAG_COPY_OFFLOAD_HINT)?;
    let profile = &context.header.instance.profile;
    require!(desc.flags & ZE_COMMAND_QUEUE_FLAG_IN_ORDER == 0 || profile.has_in_order_lists();
        C2: INVALID_ENUMERATION, "in-order lists came with version 1.7");
    publish(List::immediate(&context, &device, &desc)?, out)
}

pub fn zeCommandListDestroy(list: Destroying<List>) -> Result {
    list.destroy(List::destroy)
}

pub fn zeCommandListClose(list: Exclusive<List>) -> Result {
    match &list.mode {
        Mode::Regular(_, recording) => recording.lock().close(&list),
        Mode::Immediate(_) => Ok(()),
    }
}

pub fn zeCommandListReset(list: Exclusive<List>) -> Result {
    match &list.mode {
        Mode::Regular(_, recording) => recording.lock().reset(),
        Mode::Immediate(_) => Ok(()),
    }
}

pub fn zeCommandListHostSynchronize(list: Shared<List>, timeout: Timeout) -> Result<bool> {
    list.synchronize(timeout)
}

pub fn zeCommandListGetDeviceHandle(list: Shared<List>, out: Out<ze_device_handle_t>) -> Result {
    out.set(Device::handle(&list.target.device))
}

pub fn zeCommandListGetContextHandle(list: Shared<List>, out: Out<ze_context_handle_t>) -> Result {
    out.set(Context::handle(&list.target.context))
}

pub fn zeCommandListGetOrdinal(list: Shared<List>, out: Out<u32>) -> Result {
    out.set(list.target.group as u32)
}

pub fn zeCommandListIsImmediate(list: Shared<List>, out: Out<ze_bool_t>) -> Result {
    out.set(matches!(list.mode, Mode::Immediate(_)).into())
}

pub fn zeCommandListGetFlags(list: Shared<List>, out: Out<u32>) -> Result {
    match list.mode {
        Mode::Regular(flags, _) => out.set(flags),
        Mode::Immediate(_) => Err(error!(C41: INVALID_ARGUMENT,
            "an immediate list's flags come from zeCommandListImmediateGetFlags")),
    }
}

pub fn zeCommandListImmediateGetIndex(list: Shared<List>, out: Out<u32>) -> Result {
    out.set(list.submitter()?.index)
}

pub fn zeCommandListImmediateGetFlags(list: Shared<List>, out: Out<u32>) -> Result {
    out.set(list.submitter()?.flags)
}

pub fn zeCommandListImmediateGetMode(
    list: Shared<List>,
    out: Out<ze_command_queue_mode_t>,
) -> Result {
    out.set(list.submitter()?.mode)
}

pub fn zeCommandListImmediateGetPriority(
    list: Shared<List>,
    out: Out<ze_command_queue_priority_t>,
) -> Result {
    out.set(list.submitter()?.priority)
}
