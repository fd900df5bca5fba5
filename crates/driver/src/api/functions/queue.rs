//! Command queues and fences.

use std::time::Duration;

use super::prelude::*;
use crate::model::queue::{Fence, Queue};

pub fn zeCommandQueueCreate(
    context: Shared<Context>,
    device: Shared<Device>,
    desc: Desc<ze_command_queue_desc_t>,
    out: Out<ze_command_queue_handle_t>,
) -> Result {
    check_flags(desc.flags, ZE_COMMAND_QUEUE_FLAG_COPY_OFFLOAD_HINT)?;
    publish(Queue::new(&context, &device, &desc)?, out)
}

pub fn zeCommandQueueDestroy(queue: Destroying<Queue>) -> Result {
    queue.destroy(Queue::destroy)
}

/// # Safety
///
/// The lists' commands are [valid](crate::engine#safety).
pub unsafe fn zeCommandQueueExecuteCommandLists(
    queue: Shared<Queue>,
    _: Count,
    lists: Handles<List>,
    fence: Option<Live<Fence>>,
) -> Result {
    // SAFETY: the caller's promise.
    unsafe { queue.execute(&lists, fence.as_deref().map(|fence| &**fence)) }
}

pub fn zeCommandQueueSynchronize(queue: Shared<Queue>, timeout: Timeout) -> Result<bool> {
    queue.submitter.synchronize(timeout)
}

pub fn zeCommandQueueGetOrdinal(queue: Shared<Queue>, out: Out<u32>) -> Result {
    out.set(queue.target.group as u32)
}

pub fn zeCommandQueueGetIndex(queue: Shared<Queue>, out: Out<u32>) -> Result {
    out.set(queue.submitter.index)
}

pub fn zeCommandQueueGetFlags(queue: Shared<Queue>, out: Out<u32>) -> Result {
    out.set(queue.submitter.flags)
}

pub fn zeCommandQueueGetMode(queue: Shared<Queue>, out: Out<ze_command_queue_mode_t>) -> Result {
    out.set(queue.submitter.mode)
}

pub fn zeCommandQueueGetPriority(
    queue: Shared<Queue>,
    out: Out<ze_command_queue_priority_t>,
) -> Result {
    out.set(queue.submitter.priority)
}

pub fn zeFenceCreate(
    queue: Shared<Queue>,
    desc: Desc<ze_fence_desc_t>,
    out: Out<ze_fence_handle_t>,
) -> Result {
    check_flags(desc.flags, ZE_FENCE_FLAG_SIGNALED)?;
    let signalled = desc.flags == ZE_FENCE_FLAG_SIGNALED;
    publish(Fence::new(&queue, signalled), out)
}

pub fn zeFenceDestroy(fence: Destroying<Fence>) -> Result {
    fence.destroy(Fence::destroy)
}

pub fn zeFenceHostSynchronize(fence: Shared<Fence>, timeout: Timeout) -> Result<bool> {
    fence.synchronize(timeout)
}

pub fn zeFenceQueryStatus(fence: Shared<Fence>) -> Result<bool> {
    fence.synchronize(Some(Duration::ZERO))
}

pub fn zeFenceReset(fence: Shared<Fence>) -> Result {
    fence.reset()
}
