//! Command lists. Their methods take `&mut self` (C4: one thread at a time may append, close or
//! reset).
//!
//! # Safety
//!
//! Every append is `unsafe` for the same reason. The memory, events, kernels and images that it names
//! must be valid for it and of the list's context, and must stay so until the device is past it.

use std::ptr::{from_ref, null, null_mut};
use std::sync::Arc;

use level_zero_sys::*;

use super::call::fetch;
use super::{Address, Context, Device, KernelHandle, Owned, Value};
use crate::error::{Error, Result};

/// What an append waits for and signals.
#[derive(Clone, Copy, Default)]
pub(crate) struct Order<'a> {
    pub waits: &'a [ze_event_handle_t],
    /// The event to signal, or null for none.
    pub signal: ze_event_handle_t,
}

/// Calls an append, with the order as its last three arguments.
macro_rules! append {
    ($list:ident.$name:ident($($argument:expr),*; $order:ident)) => {{
        let waits = if $order.waits.is_empty() { null_mut() } else { $order.waits.as_ptr().cast_mut() };
        let (count, Owned { table, raw, .. }) = ($order.waits.len() as u32, &$list.handle);
        // SAFETY: the list is live and exclusive, and the caller vouches for the rest.
        unsafe { table.$name(*raw, $($argument,)* $order.signal, count, waits) }.ok()
    }};
}

/// Makes any other call whose first argument is the list.
macro_rules! call {
    ($list:ident.$name:ident($($argument:expr),*)) => {
        $list.handle.table.$name($list.handle.raw, $($argument),*)
    };
}

/// How a regular list is created.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct ListKind {
    pub in_order: bool,
    pub mutable: bool,
}

/// A box within an image, in pixels, or within memory, where the first coordinate is in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Rect {
    pub origin: [u32; 3],
    pub extent: [u32; 3],
}

impl Rect {
    fn in_memory(self) -> ze_copy_region_t {
        let ze_image_region_t {
            originX,
            originY,
            originZ,
            width,
            height,
            depth,
        } = self.in_image();
        ze_copy_region_t {
            originX,
            originY,
            originZ,
            width,
            height,
            depth,
        }
    }

    fn in_image(self) -> ze_image_region_t {
        let Self {
            origin: [x, y, z],
            extent: [width, height, depth],
        } = self;
        ze_image_region_t {
            originX: x,
            originY: y,
            originZ: z,
            width,
            height,
            depth,
        }
    }
}

/// Rows and slices in memory, from an address on.
#[derive(Clone, Copy)]
pub(crate) struct Surface {
    pub address: Address,
    /// The bytes from one row, and from one slice, to the next.
    pub pitch: [u32; 2],
}

/// A change to a launch in a closed list.
pub(crate) enum Mutation<'a> {
    Argument(usize, Value<'a>),
    GroupCount([u32; 3]),
    Group([u32; 3]),
    Offset([u32; 3]),
}

fn group_count([x, y, z]: [u32; 3]) -> ze_group_count_t {
    ze_group_count_t {
        groupCountX: x,
        groupCountY: y,
        groupCountZ: z,
    }
}

/// How long a synchronize of an idle list may take, in nanoseconds.
const SETTLING: u64 = 100_000_000;
/// An immediate list is asked to give back the patterns of its fills after this many.
const MOST_PATTERNS: u32 = 256;

pub(crate) struct List {
    handle: Owned<ze_command_list_handle_t>,
    /// How many fills with a pattern the list has had since it was synchronized, or `None` if it
    /// can't be.
    patterns: Option<u32>,
}

impl List {
    /// Wraps an immediate list of `device`.
    pub fn of_immediate(handle: Owned<ze_command_list_handle_t>, device: &Device) -> Self {
        Self {
            handle,
            patterns: device.synchronizes_lists.then_some(0),
        }
    }

    /// Creates an asynchronous immediate list (C15: the default mode may be synchronous). It is in
    /// order if the device keeps order.
    pub fn immediate(
        context: &Arc<Context>,
        device: &Device,
        (ordinal, index): (u32, u32),
        priority: ze_command_queue_priority_t,
    ) -> Result<Self> {
        let desc = ze_command_queue_desc_t {
            ordinal,
            index,
            flags: if device.keeps_order {
                ZE_COMMAND_QUEUE_FLAG_IN_ORDER
            } else {
                0
            },
            mode: ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS,
            priority,
            ..Default::default()
        };
        let driver = context.driver;
        // SAFETY: the handles are live, and the descriptor is tagged.
        context
            .create(|out| unsafe {
                driver.zeCommandListCreateImmediate(context.raw, context.member(device), &desc, out)
            })
            .map(|handle| Self::of_immediate(handle, device))
    }

    pub fn regular(
        context: &Arc<Context>,
        device: &Device,
        ordinal: u32,
        kind: ListKind,
    ) -> Result<Self> {
        let mutable = ze_mutable_command_list_exp_desc_t::default();
        let desc = ze_command_list_desc_t {
            pNext: if kind.mutable {
                from_ref(&mutable).cast()
            } else {
                null()
            },
            commandQueueGroupOrdinal: ordinal,
            flags: if kind.in_order {
                ZE_COMMAND_LIST_FLAG_IN_ORDER
            } else {
                0
            },
            ..Default::default()
        };
        let driver = context.driver;
        // SAFETY: the handles are live, and the descriptors are tagged.
        context
            .create(|out| unsafe {
                driver.zeCommandListCreate(context.raw, context.member(device), &desc, out)
            })
            .map(|handle| Self {
                handle,
                patterns: None,
            })
    }

    /// Checks that a foreign list can back a queue of `device` in `context` (C41: older drivers
    /// tell less about a list). Returns the list's ordinal if that is known.
    ///
    /// # Safety
    ///
    /// `raw` is a live list of the context's driver.
    pub unsafe fn vet(
        context: &Context,
        device: &Device,
        raw: ze_command_list_handle_t,
    ) -> Result<Option<u32>> {
        let (driver, table) = (context.driver, &context.table);
        let require = |holds: bool, otherwise| match holds {
            true => Ok(()),
            false => Err(Error::invalid(otherwise)),
        };
        if driver.api_version < ZE_API_VERSION_1_9 || driver.api.zeCommandListIsImmediate.is_none()
        {
            return Ok(None);
        }
        // SAFETY: the caller's promise, and the outputs are valid.
        unsafe {
            let immediate = fetch(|out| table.zeCommandListIsImmediate(raw, out))?;
            require(
                immediate != 0,
                "the list is a regular one, and a queue needs an immediate list",
            )?;
            let owner = fetch(|out| table.zeCommandListGetContextHandle(raw, out))?;
            require(owner == context.raw, "the list is of another context")?;
            let owner = fetch(|out| table.zeCommandListGetDeviceHandle(raw, out))?;
            require(owner == device.raw, "the list is of another device")?;
            if driver.api_version >= ZE_API_VERSION_1_17
                && driver.api.zeCommandListImmediateGetFlags.is_some()
            {
                let flags = fetch(|out| table.zeCommandListImmediateGetFlags(raw, out))?;
                require(
                    flags & ZE_COMMAND_QUEUE_FLAG_IN_ORDER != 0,
                    "the list is out of order, and a queue needs an in-order list",
                )?;
                let mode = fetch(|out| table.zeCommandListImmediateGetMode(raw, out))?;
                require(
                    mode != ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS,
                    "the list is synchronous, so every enqueue would block",
                )?;
            }
            fetch(|out| table.zeCommandListGetOrdinal(raw, out)).map(Some)
        }
    }

    pub fn raw(&self) -> ze_command_list_handle_t {
        self.handle.raw
    }

    pub fn close(&mut self) -> Result<()> {
        // SAFETY: the list is live and exclusive.
        unsafe { call!(self.zeCommandListClose()) }.ok()
    }

    /// # Safety
    ///
    /// The list is a regular one, and is idle.
    pub unsafe fn reset(&mut self) -> Result<()> {
        // SAFETY: the list is live and exclusive, and the caller vouches for the rest.
        unsafe { call!(self.zeCommandListReset()) }.ok()
    }

    /// Prints what the kernels of replayed lists have printed (C37: output appears when the host
    /// waits for the list). The list must be idle.
    pub fn flush_output(&mut self) -> Result<()> {
        self.synchronize(SETTLING)
    }

    fn synchronize(&mut self, timeout: u64) -> Result<()> {
        // SAFETY: the list is live and exclusive.
        if unsafe { call!(self.zeCommandListHostSynchronize(timeout)) }.ready()? {
            self.patterns = self.patterns.and(Some(0));
        }
        Ok(())
    }

    /// Appends a barrier (C16: without waits it orders everything before it, and with waits only
    /// those).
    pub unsafe fn barrier(&mut self, order: Order<'_>) -> Result<()> {
        append!(self.zeCommandListAppendBarrier(; order))
    }

    #[inline]
    pub unsafe fn launch(
        &mut self,
        kernel: &KernelHandle,
        groups: [u32; 3],
        order: Order<'_>,
    ) -> Result<()> {
        let (kernel, groups) = (kernel.raw, group_count(groups));
        append!(self.zeCommandListAppendLaunchKernel(kernel, &groups; order))
    }

    /// Launches as many groups as the three `u32` at `groups` say when the launch starts.
    pub unsafe fn launch_indirect(
        &mut self,
        kernel: &KernelHandle,
        groups: Address,
        order: Order<'_>,
    ) -> Result<()> {
        let (kernel, groups) = (kernel.raw, groups.0.cast_const().cast());
        append!(self.zeCommandListAppendLaunchKernelIndirect(kernel, groups; order))
    }

    pub unsafe fn copy(
        &mut self,
        from: Address,
        to: Address,
        len: usize,
        order: Order<'_>,
    ) -> Result<()> {
        append!(self.zeCommandListAppendMemoryCopy(to.0, from.0, len; order))
    }

    /// Copies from another context of the same driver (C28: no other command may name another
    /// context's memory).
    pub unsafe fn copy_across(
        &mut self,
        from: (&Context, Address),
        to: Address,
        len: usize,
        order: Order<'_>,
    ) -> Result<()> {
        let (context, from) = (from.0.raw, from.1);
        append!(self.zeCommandListAppendMemoryCopyFromContext(to.0, context, from.0, len; order))
    }

    /// Copies a box between two surfaces (C27: the first coordinate of `extent` is in bytes).
    pub unsafe fn copy_rect(
        &mut self,
        from: Surface,
        to: Surface,
        extent: [u32; 3],
        order: Order<'_>,
    ) -> Result<()> {
        let region = Rect {
            origin: [0; 3],
            extent,
        }
        .in_memory();
        let ([to_row, to_slice], [from_row, from_slice]) = (to.pitch, from.pitch);
        append!(self.zeCommandListAppendMemoryCopyRegion(
            to.address.0, &region, to_row, to_slice, from.address.0, &region, from_row, from_slice; order
        ))
    }

    pub unsafe fn fill(
        &mut self,
        to: Address,
        pattern: &[u8],
        len: usize,
        order: Order<'_>,
    ) -> Result<()> {
        if pattern.len() > 1 {
            // Intel's driver keeps each pattern until a synchronize finds the list idle.
            if self.patterns >= Some(MOST_PATTERNS) {
                self.synchronize(0)?;
            }
            self.patterns = self.patterns.map(|patterns| patterns.saturating_add(1));
        }
        append!(self.zeCommandListAppendMemoryFill(to.0, pattern.as_ptr().cast(), pattern.len(), len; order))
    }

    pub unsafe fn copy_image(
        &mut self,
        from: (ze_image_handle_t, Rect),
        to: (ze_image_handle_t, Rect),
        order: Order<'_>,
    ) -> Result<()> {
        let (from_region, to_region) = (from.1.in_image(), to.1.in_image());
        append!(self.zeCommandListAppendImageCopyRegion(to.0, from.0, &to_region, &from_region; order))
    }

    pub unsafe fn read_image(
        &mut self,
        from: (ze_image_handle_t, Rect),
        to: Address,
        order: Order<'_>,
    ) -> Result<()> {
        let region = from.1.in_image();
        append!(self.zeCommandListAppendImageCopyToMemory(to.0, from.0, &region; order))
    }

    pub unsafe fn write_image(
        &mut self,
        from: Address,
        to: (ze_image_handle_t, Rect),
        order: Order<'_>,
    ) -> Result<()> {
        let region = to.1.in_image();
        append!(self.zeCommandListAppendImageCopyFromMemory(to.0, from.0, &region; order))
    }

    /// Runs a closed list (C17, C18: it is of this list's device and queue group, and is idle).
    #[inline(always)]
    pub unsafe fn replay(
        &mut self,
        closed: ze_command_list_handle_t,
        order: Order<'_>,
    ) -> Result<()> {
        let mut lists = [closed];
        let lists = lists.as_mut_ptr();
        if self.handle.context.driver.appends_lists_with_parameters() {
            append!(self.zeCommandListImmediateAppendCommandListsWithParameters(1, lists, null(); order))
        } else {
            append!(self.zeCommandListImmediateAppendCommandListsExp(1, lists; order))
        }
    }

    pub unsafe fn prefetch(&mut self, address: Address, len: usize) -> Result<()> {
        // SAFETY: the list is live and exclusive, and the caller vouches for the rest.
        unsafe { call!(self.zeCommandListAppendMemoryPrefetch(address.0, len)) }.ok()
    }

    pub unsafe fn advise(
        &mut self,
        device: &Device,
        address: Address,
        len: usize,
        advice: ze_memory_advice_t,
    ) -> Result<()> {
        // SAFETY: the list is live and exclusive, and the caller vouches for the rest.
        unsafe { call!(self.zeCommandListAppendMemAdvise(device.raw, address.0, len, advice)) }.ok()
    }

    pub unsafe fn reset_event(&mut self, event: ze_event_handle_t) -> Result<()> {
        // SAFETY: the list is live and exclusive, and the caller vouches for the rest.
        unsafe { call!(self.zeCommandListAppendEventReset(event)) }.ok()
    }

    /// Returns the id of the next launch of an open, mutable list (C39: only a launch with an id
    /// can change).
    pub fn next_command_id(&mut self, flags: ze_mutable_command_exp_flags_t) -> Result<u64> {
        let desc = ze_mutable_command_id_exp_desc_t {
            flags,
            ..Default::default()
        };
        // SAFETY: the list is live and exclusive.
        fetch(|out| unsafe { call!(self.zeCommandListGetNextCommandIdExp(&desc, out)) })
    }

    /// Changes a launch. The list must be closed again before it runs.
    ///
    /// # Safety
    ///
    /// The list is idle, `id` is one of its launches, and that launch was given the right to this
    /// change (C39: the rights are fixed at the append).
    pub unsafe fn mutate(&mut self, id: u64, mutation: &Mutation<'_>) -> Result<()> {
        let update = |change: *const c_void| {
            let desc = ze_mutable_commands_exp_desc_t {
                pNext: change,
                ..Default::default()
            };
            // SAFETY: the caller's promise, and `change` is a tagged descriptor that outlives this.
            unsafe { call!(self.zeCommandListUpdateMutableCommandsExp(&desc)) }.ok()
        };
        macro_rules! update {
            ($desc:ident { $($field:ident: $value:expr),* }) => {
                update(from_ref(&$desc { commandId: id, $($field: $value,)* ..Default::default() }).cast())
            };
        }
        match *mutation {
            Mutation::Argument(index, ref value) => {
                let (size, pointer) = value.parts();
                update!(ze_mutable_kernel_argument_exp_desc_t {
                    argIndex: index as u32,
                    argSize: size,
                    pArgValue: pointer
                })
            }
            Mutation::GroupCount(groups) => {
                let groups = group_count(groups);
                update!(ze_mutable_group_count_exp_desc_t {
                    pGroupCount: &groups
                })
            }
            Mutation::Group([x, y, z]) => {
                update!(ze_mutable_group_size_exp_desc_t {
                    groupSizeX: x,
                    groupSizeY: y,
                    groupSizeZ: z
                })
            }
            Mutation::Offset([x, y, z]) => {
                update!(ze_mutable_global_offset_exp_desc_t {
                    offsetX: x,
                    offsetY: y,
                    offsetZ: z
                })
            }
        }
    }
}
