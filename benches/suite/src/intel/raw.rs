//! The floor: the same work through raw calls, with no runtime. Its objects are left to the end of the process.

use std::ffi::c_void;
use std::ptr::{from_ref, null_mut};

use async_ze::raw::{self, sys::*};

use super::sides::{INPUT, STEPS, Side};
use crate::common::level_zero::{ONE_GROUP, ze};
use crate::common::rig::{Rig, SPIRV};
use crate::peers::unified_runtime::Page;

/// No round has more commands.
const EVENTS: u32 = 64;
const BYTES: usize = size_of::<Page>();

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    /// Ordinary events, and copies that are staged through pinned memory.
    Pooled,
    /// Counter-based events, and the same copies.
    CounterBased,
    /// Counter-based events, and copies of ordinary memory.
    Unstaged,
}

pub struct Raw {
    api: &'static Api,
    style: Style,
    /// The current list, and the other one.
    lists: [ze_command_list_handle_t; 2],
    closed: ze_command_list_handle_t,
    tiny: ze_kernel_handle_t,
    /// The kernel's input and output on the device, and their pinned copies.
    buffers: [*mut c_void; 2],
    pinned: [*mut c_void; 2],
    events: Vec<ze_event_handle_t>,
    /// How many events have been used since the last wait.
    used: usize,
    /// Whether the pinned output has yet to be copied.
    is_staging: bool,
    output: *mut Page,
}

impl Raw {
    pub fn new(rig: &Rig, style: Style) -> Self {
        let platform = rig.device.platform();
        let (api, device) = (raw::api(&platform), raw::device(&rig.device));
        let queue = ze_command_queue_desc_t {
            flags: ZE_COMMAND_QUEUE_FLAG_IN_ORDER,
            mode: ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS,
            ..Default::default()
        };
        let chain = ze_command_list_desc_t {
            flags: ZE_COMMAND_LIST_FLAG_IN_ORDER,
            ..Default::default()
        };
        let source = ze_module_desc_t {
            inputSize: SPIRV.len(),
            pInputModule: SPIRV.as_ptr(),
            ..Default::default()
        };
        let name = ze_kernel_desc_t {
            pKernelName: c"tiny".as_ptr(),
            ..Default::default()
        };
        // SAFETY: every call gets what the ones before it returned, and they all succeeded.
        unsafe {
            let context =
                ze!(api, zeContextCreate(raw::driver(&platform), &Default::default()) -> _);
            let mut module = Default::default();
            ze!(
                api,
                zeModuleCreate(context, device, &source, &mut module, null_mut())
            );
            let tiny = ze!(api, zeKernelCreate(module, &name) -> _);
            ze!(api, zeKernelSetGroupSize(tiny, 1, 1, 1));
            let buffers = [1, 2].map(|index| {
                let words: *mut c_void =
                    ze!(api, zeMemAllocDevice(context, &Default::default(), BYTES, 4, device) -> _);
                ze!(
                    api,
                    zeKernelSetArgumentValue(tiny, index, 8, from_ref(&words).cast())
                );
                words
            });
            let list = |()| ze!(api, zeCommandListCreateImmediate(context, device, &queue) -> _);
            let pin = |()| ze!(api, zeMemAllocHost(context, &Default::default(), BYTES, 4) -> _);
            let this = Self {
                api,
                style,
                lists: [(); 2].map(list),
                closed: ze!(api, zeCommandListCreate(context, device, &chain) -> _),
                tiny,
                buffers,
                pinned: [(); 2].map(pin),
                events: events(api, context, style),
                used: 0,
                is_staging: false,
                output: Box::into_raw(Box::new([0; _])),
            };
            (0..STEPS).for_each(|term| this.append(this.closed, term, Default::default(), None));
            ze!(api, zeCommandListClose(this.closed));
            this
        }
    }

    fn next_event(&mut self) -> ze_event_handle_t {
        self.used += 1;
        self.events[self.used - 1]
    }

    fn append(
        &self,
        list: ze_command_list_handle_t,
        term: u32,
        signal: ze_event_handle_t,
        mut awaited: Option<ze_event_handle_t>,
    ) {
        let count = awaited.is_some().into();
        let waits = awaited.as_mut().map_or(null_mut(), std::ptr::from_mut);
        // SAFETY: the handles are live, and the kernel touches one word of each buffer.
        unsafe {
            ze!(
                self.api,
                zeKernelSetArgumentValue(self.tiny, 0, 4, from_ref(&term).cast())
            );
            ze!(
                self.api,
                zeCommandListAppendLaunchKernel(list, self.tiny, &ONE_GROUP, signal, count, waits)
            );
        }
    }

    /// # Safety
    ///
    /// Both addresses are of 4 KiB that stay valid until the next wait.
    unsafe fn copy(&mut self, to: *mut c_void, from: *const c_void) {
        let (list, event) = (self.lists[0], self.next_event());
        // SAFETY: the handles are live, and the rest is the caller's promise.
        unsafe {
            ze!(
                self.api,
                zeCommandListAppendMemoryCopy(list, to, from, BYTES, event, 0, null_mut())
            )
        }
    }
}

/// # Safety
///
/// The context is live.
unsafe fn events(api: &Api, context: ze_context_handle_t, style: Style) -> Vec<ze_event_handle_t> {
    let counter_based = ze_event_pool_counter_based_exp_desc_t {
        flags: ZE_EVENT_POOL_COUNTER_BASED_EXP_FLAG_IMMEDIATE,
        ..Default::default()
    };
    let desc = ze_event_pool_desc_t {
        pNext: match style {
            Style::Pooled => std::ptr::null(),
            Style::CounterBased | Style::Unstaged => from_ref(&counter_based).cast(),
        },
        flags: ZE_EVENT_POOL_FLAG_HOST_VISIBLE,
        count: EVENTS,
        ..Default::default()
    };
    let event = |index| ze_event_desc_t {
        index,
        signal: ZE_EVENT_SCOPE_FLAG_HOST,
        ..Default::default()
    };
    // SAFETY: the caller's promise, and each index is new.
    unsafe {
        let pool = ze!(api, zeEventPoolCreate(context, &desc, 0, null_mut()) -> _);
        (0..EVENTS)
            .map(|index| ze!(api, zeEventCreate(pool, &event(index)) -> _))
            .collect()
    }
}

impl Side for Raw {
    fn launch(&mut self, term: u32) {
        let event = self.next_event();
        self.append(self.lists[0], term, event, None);
    }

    fn hop(&mut self, term: u32) {
        self.lists.swap(0, 1);
        let (last, event) = (self.events[..self.used].last().copied(), self.next_event());
        self.append(self.lists[0], term, event, last);
    }

    fn replay(&mut self) {
        let (list, mut closed, event) = (self.lists[0], self.closed, self.next_event());
        // SAFETY: the handles are live, and the last replay has been waited for.
        unsafe {
            ze!(
                self.api,
                zeCommandListImmediateAppendCommandListsExp(
                    list,
                    1,
                    &mut closed,
                    event,
                    0,
                    null_mut()
                )
            )
        }
    }

    fn round_trip(&mut self, term: u32) {
        self.is_staging = self.style != Style::Unstaged;
        let [input, output] = match self.is_staging {
            true => self.pinned,
            false => [INPUT.as_ptr().cast_mut().cast(), self.output.cast()],
        };
        // SAFETY: all this memory is of 4 KiB, is never freed, and is idle since the last wait.
        unsafe {
            if self.is_staging {
                input.cast::<Page>().copy_from(&INPUT, 1);
            }
            self.copy(self.buffers[0], input);
            self.launch(term);
            self.copy(output, self.buffers[1]);
        }
    }

    fn wait(&mut self) {
        let used = &self.events[..std::mem::take(&mut self.used)];
        let last = *used.last().unwrap();
        // SAFETY: the events are live, and the last command follows all the others.
        unsafe {
            // After a query that succeeds, the wait for an ordinary event flushes nothing.
            if self.style == Style::Pooled {
                while self.api.zeEventQueryStatus.unwrap()(last) == ZE_RESULT_NOT_READY {}
            }
            ze!(self.api, zeEventHostSynchronize(last, u64::MAX));
            if self.style == Style::Pooled {
                (used.iter()).for_each(|event| ze!(self.api, zeEventHostReset(*event)));
            }
            if std::mem::take(&mut self.is_staging) {
                self.output.copy_from(self.pinned[1].cast(), 1);
            }
        }
    }

    fn downloaded(&self) -> u32 {
        // SAFETY: the download has been waited for.
        unsafe { (*self.output)[0] }
    }
}
