//! Events and their pools.

use std::sync::Arc;

use super::prelude::*;
use crate::engine::Timestamps;
use crate::model::event::{EventConfig, EventPool};

const ANY_LIST: u32 =
    ZE_EVENT_COUNTER_BASED_FLAG_IMMEDIATE | ZE_EVENT_COUNTER_BASED_FLAG_NON_IMMEDIATE;

fn timing(timed: bool) -> Timestamps {
    if timed {
        Timestamps::On
    } else {
        Timestamps::Off
    }
}

/// Completes the flags of a counter-based event. An event that names no kind of list is for
/// immediate lists.
fn counter(flags: u32) -> u32 {
    match flags & ANY_LIST {
        0 => flags | ZE_EVENT_COUNTER_BASED_FLAG_IMMEDIATE,
        _ => flags,
    }
}

pub fn zeEventPoolCreate(
    context: Shared<Context>,
    desc: Desc<ze_event_pool_desc_t>,
    _: Count,
    devices: Handles<Device>,
    out: Out<ze_event_pool_handle_t>,
) -> Result {
    const TIMED: u32 =
        ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP | ZE_EVENT_POOL_FLAG_KERNEL_MAPPED_TIMESTAMP;
    check_flags(desc.flags, ZE_EVENT_POOL_FLAG_KERNEL_MAPPED_TIMESTAMP)?;
    require!(desc.flags & TIMED != TIMED; C11: INVALID_ENUMERATION,
        "a pool has kernel timestamps or mapped ones, not both");
    let counter_based: Option<&ze_event_pool_counter_based_exp_desc_t> = desc.chain().find();
    if counter_based.is_some() {
        let profile = &context.header.instance.profile;
        require_extension(profile, Extension::CounterBasedEventPools)?;
    }
    let config = EventConfig {
        host_visible: desc.flags & ZE_EVENT_POOL_FLAG_HOST_VISIBLE != 0,
        timing: timing(desc.flags & TIMED != 0),
        counter: counter_based.map_or(0, |desc| counter(desc.flags)),
        devices: Arc::from(&*devices),
    };
    publish(EventPool::new(&context, &desc, config)?, out)
}

pub fn zeEventPoolDestroy(pool: Destroying<EventPool>) -> Result {
    pool.destroy(EventPool::destroy)
}

pub fn zeEventPoolGetContextHandle(
    pool: Shared<EventPool>,
    out: Out<ze_context_handle_t>,
) -> Result {
    out.set(Context::handle(&pool.context))
}

pub fn zeEventPoolGetFlags(pool: Shared<EventPool>, out: Out<u32>) -> Result {
    out.set(pool.flags)
}

pub fn zeEventCreate(
    pool: Exclusive<EventPool>,
    desc: Desc<ze_event_desc_t>,
    out: Out<ze_event_handle_t>,
) -> Result {
    check_flags(desc.signal | desc.wait, ZE_EVENT_SCOPE_FLAG_HOST)?;
    publish(pool.event(&desc)?, out)
}

pub fn zeEventCounterBasedCreate(
    context: Shared<Context>,
    device: Shared<Device>,
    desc: Desc<ze_event_counter_based_desc_t>,
    out: Out<ze_event_handle_t>,
) -> Result {
    const TIMED: u32 =
        ZE_EVENT_COUNTER_BASED_FLAG_DEVICE_TIMESTAMP | ZE_EVENT_COUNTER_BASED_FLAG_HOST_TIMESTAMP;
    check_flags(desc.flags, ZE_EVENT_COUNTER_BASED_FLAG_GRAPH_EXTERNAL)?;
    check_flags(desc.signal | desc.wait, ZE_EVENT_SCOPE_FLAG_HOST)?;
    context.require_device(&device)?;
    require!(desc.flags & ZE_EVENT_COUNTER_BASED_FLAG_IPC == 0; UNSUPPORTED_FEATURE,
        "events cannot be shared between processes");
    let config = EventConfig {
        host_visible: desc.flags & ZE_EVENT_COUNTER_BASED_FLAG_HOST_VISIBLE != 0,
        timing: timing(desc.flags & TIMED != 0),
        counter: counter(desc.flags),
        devices: Arc::default(),
    };
    let scopes = (desc.signal, desc.wait);
    publish(Event::new(&context, config, scopes, None)?, out)
}

pub fn zeEventDestroy(event: Destroying<Event>) -> Result {
    event.destroy(Event::destroy)
}

pub fn zeEventHostSignal(event: Live<Event>) -> Result {
    // The clone keeps the event alive, because whoever sees the signal may destroy it before this
    // call returns.
    Arc::clone(&event).host_signal()
}

#[inline]
pub fn zeEventHostSynchronize(event: Shared<Event>, timeout: Timeout) -> Result<bool> {
    event.synchronize(timeout)
}

#[inline]
pub fn zeEventQueryStatus(event: Shared<Event>) -> Result<bool> {
    event.query()
}

#[inline]
pub fn zeEventHostReset(event: Shared<Event>) -> Result {
    event.host_reset()
}

pub fn zeEventQueryKernelTimestamp(
    event: Shared<Event>,
    out: Out<ze_kernel_timestamp_result_t>,
) -> Result<bool> {
    match event.timestamp()? {
        Some(ticks) => out.set(ticks).map(|()| true),
        None => Ok(false),
    }
}

pub fn zeEventGetEventPool(event: Shared<Event>, out: Out<ze_event_pool_handle_t>) -> Result {
    let pool = event.slot.as_ref().map(|(pool, _)| EventPool::handle(pool));
    out.set(pool.unwrap_or_default())
}

pub fn zeEventGetSignalScope(event: Shared<Event>, out: Out<u32>) -> Result {
    out.set(event.scopes.0)
}

pub fn zeEventGetWaitScope(event: Shared<Event>, out: Out<u32>) -> Result {
    out.set(event.scopes.1)
}

pub fn zeEventGetCounterBasedFlags(event: Shared<Event>, out: Out<u32>) -> Result {
    out.set(event.config.counter)
}
