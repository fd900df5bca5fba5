//! Appending commands.

use super::kernel::{COOPERATIVE_GROUPS, RawValue, RawValues, set_argument};
use super::prelude::*;
use crate::api::arguments::handle::Launched;
use crate::api::arguments::{group_count, non_null};
use crate::model::image::Image;
use crate::model::list::{CopyDirection, RegionDesc};
use crate::model::program::Kernel;
use crate::model::submit::{CommandOrder, Events};

/// Declares appends whose last arguments are an event to signal and events to wait for, as most
/// are. The name between the parameters and the body is bound to those [`Events`].
macro_rules! with_events {
    ($(
        $(#[$meta:meta])*
        fn $name:ident($($parameter:tt: $type:ty),* $(,)?) $events:ident $body:block
    )*) => {$(
        $(#[$meta])*
        /// # Safety
        ///
        /// The caller keeps to the specification, so the command is [valid](crate::engine#safety).
        #[inline(always)]
        pub unsafe fn $name(
            $($parameter: $type,)*
            signal: Option<Live<Event>>,
            _: Count,
            waits: Handles<Event>,
        ) -> Result {
            let $events = Events { signal: signal.as_deref(), waits: &waits };
            #[allow(unused_unsafe, reason = "a barrier follows no address")]
            // SAFETY: the caller's promise.
            unsafe { $body }
        }
    )*};
}

type ImageBounds<'a> = Option<&'a ze_image_region_t>;

fn barrier(list: &List, events: Events<'_>) -> Result {
    let order = if events.waits.is_empty() {
        CommandOrder::Barrier
    } else {
        CommandOrder::Fence
    };
    list.append_order(order, events)
}

fn check_cooperative(groups: [u32; 3]) -> Result {
    require!(groups.iter().all(|&count| count <= COOPERATIVE_GROUPS); C35: INVALID_ARGUMENT,
        "a cooperative launch has one group, not {groups:?}");
    Ok(())
}

fn check_parameters(parameters: Chain<'_>, groups: [u32; 3]) -> Result {
    match parameters.find::<ze_command_list_append_launch_kernel_param_cooperative_desc_t>() {
        Some(desc) if desc.isCooperative != 0 => check_cooperative(groups),
        _ => Ok(()),
    }
}

/// # Safety
///
/// The launch is [valid](crate::engine#safety).
#[inline(always)]
unsafe fn launch(list: &List, kernel: &Kernel, groups: [u32; 3], events: Events<'_>) -> Result {
    let mut state = kernel.state.lock();
    state.launch.shape.group_count = groups;
    // SAFETY: the caller's promise.
    unsafe { list.append(list.launch(&state)?, events) }
}

with_events! {
    fn zeCommandListAppendLaunchKernel(
        list: Exclusive<List>, launched: Launched, groups: &ze_group_count_t,
    ) events {
        launch(&list, &launched.kernel, group_count(groups), events)
    }

    fn zeCommandListAppendLaunchKernelWithParameters(
        list: Exclusive<List>, launched: Launched, groups: &ze_group_count_t, more: Chain,
    ) events {
        check_parameters(more, group_count(groups))?;
        launch(&list, &launched.kernel, group_count(groups), events)
    }

    fn zeCommandListAppendLaunchKernelWithArguments(
        list: Exclusive<List>, kernel: Exclusive<Kernel>, groups: [u32; 3], size: [u32; 3],
        values: RawValues, more: Chain,
    ) events {
        check_parameters(more, groups)?;
        let mut state = kernel.state.lock();
        state.set_group_size(size)?;
        for (index, value) in (0..).zip(values.of(&kernel)?) {
            set_argument(&mut state, index, None, value)?;
        }
        state.launch.shape.group_count = groups;
        list.append(list.launch(&state)?, events)
    }

    fn zeCommandListAppendLaunchCooperativeKernel(
        list: Exclusive<List>, launched: Launched, groups: &ze_group_count_t,
    ) events {
        check_cooperative(group_count(groups))?;
        launch(&list, &launched.kernel, group_count(groups), events)
    }

    fn zeCommandListAppendLaunchKernelIndirect(
        list: Exclusive<List>, launched: Launched, groups: Address,
    ) events {
        list.append_indirect(&launched.kernel.state.lock(), groups, events)
    }

    fn zeCommandListImmediateAppendCommandListsExp(
        list: Exclusive<List>, _: Count, lists: Handles<List>,
    ) events {
        list.append_lists(&lists, events)
    }

    fn zeCommandListImmediateAppendCommandListsWithParameters(
        list: Exclusive<List>, _: Count, lists: Handles<List>, _: Chain,
    ) events {
        list.append_lists(&lists, events)
    }

    fn zeCommandListAppendBarrier(list: Exclusive<List>) events {
        barrier(&list, events)
    }

    fn zeCommandListAppendMemoryRangesBarrier(
        list: Exclusive<List>, _: Count, _: Array<usize>, _: Array<*const c_void>,
    ) events {
        barrier(&list, events)
    }

    fn zeCommandListAppendWriteGlobalTimestamp(list: Exclusive<List>, to: Address) events {
        list.append_timestamp(to, events)
    }

    fn zeCommandListAppendQueryKernelTimestamps(
        list: Exclusive<List>, _: Count, timed: Handles<Event>, to: Address,
        offsets: Option<Array<usize>>,
    ) events {
        let packed = |at| at * size_of::<ze_kernel_timestamp_result_t>();
        let place = |at| to.offset(offsets.as_ref().map_or(packed(at), |offsets| offsets[at]));
        list.append_kernel_timestamps(timed.iter().zip((0..timed.len()).map(place)), events)
    }

    fn zeCommandListAppendMemoryCopy(
        list: Exclusive<List>, to: Address, from: Address, len: usize,
    ) events {
        list.append_copy((to, from, len), None, events)
    }

    fn zeCommandListAppendMemoryCopyFromContext(
        list: Exclusive<List>, to: Address, source: Shared<Context>, from: Address, len: usize,
    ) events {
        list.append_copy((to, from, len), Some(&source), events)
    }

    fn zeCommandListAppendMemoryFill(
        list: Exclusive<List>, to: Address, pattern: RawValue, size: usize, len: usize,
    ) events {
        list.check_pattern_size(size)?;
        let pattern = non_null(pattern.pointer(), "pattern")?.as_ptr().cast();
        list.append_fill(to, len, std::slice::from_raw_parts(pattern, size), events)
    }

    fn zeCommandListAppendMemoryCopyRegion(
        list: Exclusive<List>,
        to: Address, to_bounds: &ze_copy_region_t, to_row: u32, to_slice: u32,
        from: Address, from_bounds: &ze_copy_region_t, from_row: u32, from_slice: u32,
    ) events {
        let region = |base, bounds, row_pitch, slice_pitch| {
            RegionDesc { base, bounds, row_pitch, slice_pitch }
        };
        let to = region(to, to_bounds, to_row, to_slice);
        list.append_region_copy(&to, &region(from, from_bounds, from_row, from_slice), events)
    }

    fn zeCommandListAppendImageCopy(
        list: Exclusive<List>, to: Shared<Image>, from: Shared<Image>,
    ) events {
        list.append_image_copy((&to, None), (&from, None), events)
    }

    fn zeCommandListAppendImageCopyRegion(
        list: Exclusive<List>, to: Shared<Image>, from: Shared<Image>,
        to_bounds: ImageBounds, from_bounds: ImageBounds,
    ) events {
        list.append_image_copy((&to, to_bounds), (&from, from_bounds), events)
    }

    fn zeCommandListAppendImageCopyToMemory(
        list: Exclusive<List>, to: Address, from: Shared<Image>, bounds: ImageBounds,
    ) events {
        list.append_pixel_copy(CopyDirection::FromImage, (&from, bounds), (to, 0, 0), events)
    }

    fn zeCommandListAppendImageCopyToMemoryExt(
        list: Exclusive<List>, to: Address, from: Shared<Image>, bounds: ImageBounds,
        row: u32, slice: u32,
    ) events {
        list.append_pixel_copy(CopyDirection::FromImage, (&from, bounds), (to, row, slice), events)
    }

    fn zeCommandListAppendImageCopyFromMemory(
        list: Exclusive<List>, to: Shared<Image>, from: Address, bounds: ImageBounds,
    ) events {
        list.append_pixel_copy(CopyDirection::ToImage, (&to, bounds), (from, 0, 0), events)
    }

    fn zeCommandListAppendImageCopyFromMemoryExt(
        list: Exclusive<List>, to: Shared<Image>, from: Address, bounds: ImageBounds,
        row: u32, slice: u32,
    ) events {
        list.append_pixel_copy(CopyDirection::ToImage, (&to, bounds), (from, row, slice), events)
    }
}

pub fn zeCommandListAppendSignalEvent(list: Exclusive<List>, event: Live<Event>) -> Result {
    list.append_order(CommandOrder::Last, Events::signalling(Some(&event)))
}

pub fn zeCommandListAppendWaitOnEvents(
    list: Exclusive<List>,
    _: Count,
    waits: Handles<Event>,
) -> Result {
    list.append_order(CommandOrder::Fence, Events::waiting(&waits))
}

pub fn zeCommandListAppendEventReset(list: Exclusive<List>, event: Live<Event>) -> Result {
    list.append_reset(&event)
}

pub fn zeCommandListAppendMemoryPrefetch(
    list: Exclusive<List>,
    start: Address,
    len: usize,
) -> Result {
    list.access(start, len, &mut Default::default())
}

pub fn zeCommandListAppendMemAdvise(
    list: Exclusive<List>,
    device: Shared<Device>,
    start: Address,
    len: usize,
    advice: ze_memory_advice_t,
) -> Result {
    require!(advice.name().is_some(); C44: INVALID_ENUMERATION, "{advice:?} is unknown");
    list.target.context.require_device(&device)?;
    list.access(start, len, &mut Default::default())
}
