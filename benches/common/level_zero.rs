//! The baseline below the runtime: the same work through raw calls to the same driver.
//!
//! It has a context of its own, and leaves its few objects to the end of the process.

use std::ffi::{CStr, c_void};
use std::ptr::{from_ref, null_mut};

use async_ze::raw::sys::*;
use async_ze::{Device, raw};

use super::contest::micros;
use super::rig::{BATCH, SPIRV, Wait};

/// Makes a call that must succeed. `-> _` adds a last argument that receives the answer.
macro_rules! ze {
    ($api:expr, $function:ident($($argument:expr),*) -> _) => {{
        let mut answer = Default::default();
        ze!($api, $function($($argument),*, &mut answer));
        answer
    }};
    ($api:expr, $function:ident($($argument:expr),*)) => {
        assert_eq!($api.$function.unwrap()($($argument),*), ZE_RESULT_SUCCESS, stringify!($function))
    };
}
#[allow(unused_imports, reason = "only the suite has raw calls of its own")]
pub(crate) use ze;

pub const ONE_GROUP: ze_group_count_t = ze_group_count_t {
    groupCountX: 1,
    groupCountY: 1,
    groupCountZ: 1,
};

pub struct LevelZero {
    api: &'static Api,
    context: ze_context_handle_t,
    device: ze_device_handle_t,
    list: ze_command_list_handle_t,
    empty: ze_kernel_handle_t,
    tiny: ze_kernel_handle_t,
    spin: ze_kernel_handle_t,
    events: Vec<ze_event_handle_t>,
    timed: ze_event_handle_t,
}

pub struct ClosedList(ze_command_list_handle_t);

impl LevelZero {
    /// Opens the same device through the same driver.
    pub fn beside(ours: &Device) -> Self {
        let platform = ours.platform();
        let (api, driver, device) = (
            raw::api(&platform),
            raw::driver(&platform),
            raw::device(ours),
        );
        let queue = ze_command_queue_desc_t {
            flags: ZE_COMMAND_QUEUE_FLAG_IN_ORDER,
            mode: ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS,
            ..Default::default()
        };
        let source = ze_module_desc_t {
            inputSize: SPIRV.len(),
            pInputModule: SPIRV.as_ptr(),
            ..Default::default()
        };
        // SAFETY: every call gets what the ones before it returned, and they all succeeded.
        unsafe {
            let context = ze!(api, zeContextCreate(driver, &Default::default()) -> _);
            let mut module = Default::default();
            ze!(
                api,
                zeModuleCreate(context, device, &source, &mut module, null_mut())
            );
            let kernel = |name: &CStr, buffers| {
                let desc = ze_kernel_desc_t {
                    pKernelName: name.as_ptr(),
                    ..Default::default()
                };
                let kernel = ze!(api, zeKernelCreate(module, &desc) -> _);
                ze!(api, zeKernelSetGroupSize(kernel, 1, 1, 1));
                for index in 1..=buffers {
                    let word: *mut c_void =
                        ze!(api, zeMemAllocDevice(context, &Default::default(), 4, 4, device) -> _);
                    ze!(
                        api,
                        zeKernelSetArgumentValue(kernel, index, 8, from_ref(&word).cast())
                    );
                }
                kernel
            };
            let pool = |count, flags| -> Vec<_> {
                let desc = ze_event_pool_desc_t {
                    flags: flags | ZE_EVENT_POOL_FLAG_HOST_VISIBLE,
                    count,
                    ..Default::default()
                };
                let pool = ze!(api, zeEventPoolCreate(context, &desc, 0, null_mut()) -> _);
                let desc = |index| ze_event_desc_t {
                    index,
                    signal: ZE_EVENT_SCOPE_FLAG_HOST,
                    ..Default::default()
                };
                (0..count)
                    .map(|index| ze!(api, zeEventCreate(pool, &desc(index)) -> _))
                    .collect()
            };
            Self {
                api,
                context,
                device,
                list: ze!(api, zeCommandListCreateImmediate(context, device, &queue) -> _),
                empty: kernel(c"empty", 0),
                tiny: kernel(c"tiny", 2),
                spin: kernel(c"spin", 1),
                events: pool(BATCH as u32, 0),
                timed: pool(1, ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP)[0],
            }
        }
    }

    fn append(
        &self,
        list: ze_command_list_handle_t,
        kernel: ze_kernel_handle_t,
        scalar: u32,
        event: ze_event_handle_t,
    ) {
        // SAFETY: both kernels take a `u32` first, and touch one word of each buffer.
        unsafe {
            ze!(
                self.api,
                zeKernelSetArgumentValue(kernel, 0, 4, from_ref(&scalar).cast())
            );
            ze!(
                self.api,
                zeCommandListAppendLaunchKernel(list, kernel, &ONE_GROUP, event, 0, null_mut())
            );
        }
    }

    /// Launches `tiny`, to signal an event that has been reset.
    pub fn launch(&self, term: u32, event: usize) {
        self.append(self.list, self.tiny, term, self.events[event]);
    }

    /// Blocks until the first `count` events are signalled, and resets them.
    pub fn finish(&self, count: usize) {
        // SAFETY: the events are live, and the list is in order, so the last speaks for all.
        unsafe {
            ze!(
                self.api,
                zeEventHostSynchronize(self.events[count - 1], u64::MAX)
            );
            for &event in &self.events[..count] {
                ze!(self.api, zeEventHostReset(event));
            }
        }
    }

    /// Runs `empty` and blocks until it ends.
    pub fn round_trip(&self) {
        let (list, event) = (self.list, self.events[0]);
        // SAFETY: the handles are live, and the event has been reset.
        unsafe {
            ze!(
                self.api,
                zeCommandListAppendLaunchKernel(list, self.empty, &ONE_GROUP, event, 0, null_mut())
            )
        }
        self.finish(1);
    }

    /// Runs `spin` and blocks until it ends.
    pub fn wait_for_spin(&self, rounds: u32) -> Wait {
        let whole = micros(|| {
            self.append(self.list, self.spin, rounds, self.timed);
            // SAFETY: the event is live.
            unsafe { ze!(self.api, zeEventHostSynchronize(self.timed, u64::MAX)) }
        });
        let kernel = self.spun();
        Wait { whole, kernel }
    }

    /// The microseconds that the device spent in the last `spin`, whose event this resets.
    fn spun(&self) -> f64 {
        let mut timer = ze_device_properties_t {
            stype: ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2,
            ..Default::default()
        };
        // SAFETY: the handles are live, and the event is signalled.
        let ticks: ze_kernel_timestamp_result_t = unsafe {
            ze!(self.api, zeDeviceGetProperties(self.device, &mut timer));
            let ticks = ze!(self.api, zeEventQueryKernelTimestamp(self.timed) -> _);
            ze!(self.api, zeEventHostReset(self.timed));
            ticks
        };
        let valid = u64::MAX >> (64 - timer.kernelTimestampValidBits);
        let ticks = ticks
            .global
            .kernelEnd
            .wrapping_sub(ticks.global.kernelStart)
            & valid;
        ticks as f64 * 1e6 / timer.timerResolution as f64
    }

    /// A chain of launches of `tiny`.
    pub fn record(&self, steps: u32) -> ClosedList {
        let desc = ze_command_list_desc_t {
            flags: ZE_COMMAND_LIST_FLAG_IN_ORDER,
            ..Default::default()
        };
        // SAFETY: the handles are live.
        unsafe {
            let list = ze!(self.api, zeCommandListCreate(self.context, self.device, &desc) -> _);
            (0..steps).for_each(|step| self.append(list, self.tiny, step, Default::default()));
            ze!(self.api, zeCommandListClose(list));
            ClosedList(list)
        }
    }

    /// Runs a list and blocks until it ends.
    pub fn replay(&self, list: &ClosedList) {
        let (mut lists, event) = ([list.0], self.events[0]);
        let lists = lists.as_mut_ptr();
        // SAFETY: the handles are live.
        unsafe {
            ze!(
                self.api,
                zeCommandListImmediateAppendCommandListsExp(
                    self.list,
                    1,
                    lists,
                    event,
                    0,
                    null_mut()
                )
            );
        }
        self.finish(1);
    }
}
