//! Mutable command lists.

use super::kernel::{RawValue, set_argument};
use super::prelude::*;
use crate::api::arguments::handle::OptionalHandles;
use crate::api::arguments::{group_count, non_null};
use crate::model::list::{Mode, Recording};
use crate::model::program::Kernel;
use crate::model::submit::Events;

pub fn zeCommandListIsMutableExp(list: Shared<List>, out: Out<ze_bool_t>) -> Result {
    out.set(matches!(&list.mode, Mode::Regular(_, recording) if recording.lock().mutable).into())
}

pub fn zeCommandListGetNextCommandIdExp(
    list: Exclusive<List>,
    desc: Desc<ze_mutable_command_id_exp_desc_t>,
    id: Out<u64>,
) -> Result {
    id.set(list.recording()?.next_id(desc.flags, Vec::new())?)
}

pub fn zeCommandListGetNextCommandIdWithKernelsExp(
    list: Exclusive<List>,
    desc: Desc<ze_mutable_command_id_exp_desc_t>,
    _: Count,
    kernels: Handles<Kernel>,
    id: Out<u64>,
) -> Result {
    let kernels = kernels.iter().map(|kernel| kernel.code.clone()).collect();
    id.set(list.recording()?.next_id(desc.flags, kernels)?)
}

pub fn zeCommandListUpdateMutableCommandsExp(
    list: Exclusive<List>,
    desc: Desc<ze_mutable_commands_exp_desc_t>,
) -> Result {
    let mut recording = list.recording()?;
    (desc.chain().links()).try_for_each(|change| apply(&mut recording, change))
}

fn apply(recording: &mut Recording, change: Chain<'_>) -> Result {
    if let Some(new) = change.get::<ze_mutable_kernel_argument_exp_desc_t>() {
        let state =
            recording.kernel_state(new.commandId, ZE_MUTABLE_COMMAND_EXP_FLAG_KERNEL_ARGUMENTS)?;
        require!(!state.code.takes_handle(new.argIndex)?; C38: UNSUPPORTED_FEATURE,
            "an image or sampler argument cannot be changed");
        let size = Some(new.argSize);
        // SAFETY: the specification asks the same of this value as of `zeKernelSetArgumentValue`'s.
        unsafe { set_argument(state, new.argIndex, size, RawValue::of(new.pArgValue)) }
    } else if let Some(new) = change.get::<ze_mutable_group_count_exp_desc_t>() {
        // SAFETY: the descriptor points at a count.
        let count = group_count(unsafe { non_null(new.pGroupCount, "pGroupCount")?.as_ref() });
        let state =
            recording.kernel_state(new.commandId, ZE_MUTABLE_COMMAND_EXP_FLAG_GROUP_COUNT)?;
        state.launch.shape.group_count = count;
        Ok(())
    } else if let Some(new) = change.get::<ze_mutable_group_size_exp_desc_t>() {
        let state =
            recording.kernel_state(new.commandId, ZE_MUTABLE_COMMAND_EXP_FLAG_GROUP_SIZE)?;
        state.set_group_size([new.groupSizeX, new.groupSizeY, new.groupSizeZ])
    } else if let Some(new) = change.get::<ze_mutable_global_offset_exp_desc_t>() {
        let state =
            recording.kernel_state(new.commandId, ZE_MUTABLE_COMMAND_EXP_FLAG_GLOBAL_OFFSET)?;
        state.launch.shape.global_offset = [new.offsetX, new.offsetY, new.offsetZ];
        Ok(())
    } else {
        Err(error!(C3: INVALID_ARGUMENT, "a structure in the chain describes no change"))
    }
}

pub fn zeCommandListUpdateMutableCommandSignalEventExp(
    list: Exclusive<List>,
    id: u64,
    signal: Option<Live<Event>>,
) -> Result {
    let signal = signal.as_deref();
    list.check_events(Events::signalling(signal), &mut Default::default())?;
    list.recording()?.set_signal(id, signal.cloned())
}

pub fn zeCommandListUpdateMutableCommandWaitEventsExp(
    list: Exclusive<List>,
    id: u64,
    _: Count,
    OptionalHandles(waits): OptionalHandles<Event>,
) -> Result {
    list.recording()?.set_waits(id, waits)
}

pub fn zeCommandListUpdateMutableCommandKernelsExp(
    list: Exclusive<List>,
    _: Count,
    ids: Array<u64>,
    kernels: Handles<Kernel>,
) -> Result {
    let mut recording = list.recording()?;
    (ids.iter().zip(&*kernels)).try_for_each(|(&id, kernel)| recording.set_kernel(id, &kernel.code))
}
