//! A private driver with one context, and short ways to make its objects.

use std::cell::RefCell;
use std::ffi::CStr;
pub use std::ptr::{from_mut, from_ref, null, null_mut};

use async_ze_driver::EngineKind;
pub use async_ze_driver::testing::Rule::*;
pub use async_ze_driver::testing::*;
pub use level_zero_sys::*;

/// Makes a call, and gives its result.
macro_rules! ze {
    ($name:ident($($argument:expr),* $(,)?)) => {
        // SAFETY: tests pass live pointers, and break only the rules that the driver checks.
        unsafe { async_ze_driver::api().$name.unwrap()($($argument),*) }
    };
}

/// Makes a call whose last argument is the place for its answer, and gives that answer.
macro_rules! get {
    ($name:ident($($argument:expr),* $(,)?)) => {{
        let mut answer = Default::default();
        ok(ze!($name($($argument,)* &mut answer)));
        answer
    }};
}

macro_rules! spirv {
    ($name:literal) => {
        include_bytes!(concat!("kernels/", $name, ".spv"))
    };
}

pub type List = ze_command_list_handle_t;
pub type Event = ze_event_handle_t;
pub type Kernel = ze_kernel_handle_t;
pub type Module = ze_module_handle_t;
pub type Pointer = *mut c_void;

pub const FOREVER: u64 = u64::MAX;
pub const NO_EVENT: Event = ze_event_handle_t(null_mut());

#[track_caller]
pub fn ok(result: ze_result_t) {
    assert_eq!(result, ZE_RESULT_SUCCESS);
}

/// Gives a structure its own tag and zeros, but for the fields that are named.
macro_rules! desc {
    ($type:ident { $($field:tt $(: $value:expr)?),* $(,)? }) => {
        $type { $($field $(: $value)?,)* ..Default::default() }
    };
}

pub fn on_gpu() -> bool {
    std::env::var("ASYNC_ZE_ENGINE").is_ok_and(|engine| engine == "cuda")
}

fn builder() -> Builder {
    match on_gpu() {
        true => TestDriver::builder().engine(EngineKind::Cuda),
        false => TestDriver::builder(),
    }
}

type Release = Box<dyn FnOnce() -> ze_result_t>;

/// When dropped it waits for the devices, destroys what it made, and checks that nothing is left.
pub struct Rig {
    pub driver: TestDriver,
    pub devices: Vec<ze_device_handle_t>,
    /// Where new objects are made.
    pub device: ze_device_handle_t,
    pub context: ze_context_handle_t,
    owned: RefCell<Vec<(Pointer, Release)>>,
}

macro_rules! owned {
    ($rig:ident, $destroy:ident, $handle:expr) => {{
        let handle = $handle;
        $rig.own(handle.0, move || ze!($destroy(handle)));
        handle
    }};
}

impl Rig {
    pub fn new() -> Self {
        Self::with(|builder| builder)
    }

    pub fn with(change: impl FnOnce(Builder) -> Builder) -> Self {
        let driver = change(builder()).build().unwrap();
        let (mut count, mut devices) = (8, vec![Default::default(); 8]);
        ok(ze!(zeDeviceGet(
            driver.handle(),
            &mut count,
            devices.as_mut_ptr()
        )));
        devices.truncate(count as usize);
        let mut rig = Self {
            driver,
            device: devices[0],
            devices,
            context: Default::default(),
            owned: RefCell::default(),
        };
        rig.context = rig.new_context();
        rig
    }

    pub fn own(&self, handle: Pointer, release: impl FnOnce() -> ze_result_t + 'static) {
        self.owned.borrow_mut().push((handle, Box::new(release)));
    }

    /// Destroys one of its objects now.
    #[track_caller]
    pub fn release(&self, handle: Pointer) {
        let mut owned = self.owned.borrow_mut();
        let at = owned.iter().position(|(own, _)| *own == handle).unwrap();
        ok(owned.remove(at).1());
    }

    /// Checks that the call with this result failed, and broke this rule and no other.
    #[track_caller]
    pub fn breaks(&self, rule: Rule, result: ze_result_t) {
        let violations = self.driver.take_violations();
        let rules: Vec<_> = violations.iter().map(|violation| violation.rule).collect();
        assert_eq!(rules, [rule], "{result:?}: {violations:?}");
        assert_ne!(result, ZE_RESULT_SUCCESS);
    }

    pub fn last_error(&self) -> String {
        let text = get!(zeDriverGetLastErrorDescription(self.driver.handle()));
        // SAFETY: the driver gives a C string that lasts until this thread's next failure.
        unsafe { CStr::from_ptr(text) }.to_string_lossy().into()
    }

    pub fn new_context(&self) -> ze_context_handle_t {
        let context: ze_context_handle_t =
            get!(zeContextCreate(self.driver.handle(), &Default::default()));
        owned!(self, zeContextDestroy, context)
    }

    /// Makes objects in a context of their own.
    pub fn elsewhere<T>(&mut self, make: impl FnOnce(&Self) -> T) -> T {
        let context = self.context;
        self.context = self.new_context();
        let made = make(self);
        self.context = context;
        made
    }

    /// Makes objects on another device.
    pub fn on<T>(&mut self, device: usize, make: impl FnOnce(&Self) -> T) -> T {
        self.device = self.devices[device];
        let made = make(self);
        self.device = self.devices[0];
        made
    }

    pub fn immediate_with(&self, ordinal: u32, flags: u32) -> List {
        let mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS;
        let desc = desc!(ze_command_queue_desc_t {
            ordinal,
            flags,
            mode
        });
        let list: List = get!(zeCommandListCreateImmediate(
            self.context,
            self.device,
            &desc
        ));
        owned!(self, zeCommandListDestroy, list)
    }

    /// An immediate, in-order list of the compute group.
    pub fn immediate(&self) -> List {
        self.immediate_with(0, ZE_COMMAND_QUEUE_FLAG_IN_ORDER)
    }

    pub fn regular_with(&self, desc: ze_command_list_desc_t) -> List {
        let list: List = get!(zeCommandListCreate(self.context, self.device, &desc));
        owned!(self, zeCommandListDestroy, list)
    }

    /// A regular, in-order list of the compute group.
    pub fn regular(&self) -> List {
        self.regular_with(desc!(ze_command_list_desc_t {
            flags: ZE_COMMAND_LIST_FLAG_IN_ORDER
        }))
    }

    pub fn queue(&self) -> ze_command_queue_handle_t {
        let queue: ze_command_queue_handle_t = get!(zeCommandQueueCreate(
            self.context,
            self.device,
            &Default::default()
        ));
        owned!(self, zeCommandQueueDestroy, queue)
    }

    /// A pool of two events for the present device.
    pub fn pool(&self, flags: u32) -> ze_event_pool_handle_t {
        let (desc, mut device) = (desc!(ze_event_pool_desc_t { flags, count: 2 }), self.device);
        let pool: ze_event_pool_handle_t =
            get!(zeEventPoolCreate(self.context, &desc, 1, &mut device));
        owned!(self, zeEventPoolDestroy, pool)
    }

    pub fn event_in(&self, pool: ze_event_pool_handle_t) -> Event {
        let desc = desc!(ze_event_desc_t {
            signal: ZE_EVENT_SCOPE_FLAG_HOST
        });
        let event: Event = get!(zeEventCreate(pool, &desc));
        owned!(self, zeEventDestroy, event)
    }

    pub fn event(&self) -> Event {
        self.event_in(self.pool(ZE_EVENT_POOL_FLAG_HOST_VISIBLE))
    }

    pub fn timed_event(&self) -> Event {
        self.event_in(
            self.pool(ZE_EVENT_POOL_FLAG_HOST_VISIBLE | ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP),
        )
    }

    pub fn counter_event(&self, flags: u32) -> Event {
        let flags = flags | ZE_EVENT_COUNTER_BASED_FLAG_HOST_VISIBLE;
        let desc = desc!(ze_event_counter_based_desc_t { flags });
        let event: Event = get!(zeEventCounterBasedCreate(self.context, self.device, &desc));
        owned!(self, zeEventDestroy, event)
    }

    pub fn own_memory(&self, pointer: Pointer) -> Pointer {
        let context = self.context;
        self.own(pointer, move || ze!(zeMemFree(context, pointer)));
        pointer
    }

    pub fn device_memory(&self, bytes: usize) -> Pointer {
        let desc = Default::default();
        self.own_memory(get!(zeMemAllocDevice(
            self.context,
            &desc,
            bytes,
            0,
            self.device
        )))
    }

    /// Host memory that holds these values.
    pub fn host<T: Copy>(&self, values: &[T]) -> Pointer {
        let (desc, bytes) = (Default::default(), size_of_val(values));
        let pointer = self.own_memory(get!(zeMemAllocHost(self.context, &desc, bytes, 0)));
        write(pointer, values);
        pointer
    }

    /// Gives the result, the module and the build log.
    pub fn try_module(&self, desc: ze_module_desc_t) -> (ze_result_t, Module, String) {
        let (mut module, mut log) = Default::default();
        let result = ze!(zeModuleCreate(
            self.context,
            self.device,
            &desc,
            &mut module,
            &mut log
        ));
        if result == ZE_RESULT_SUCCESS {
            owned!(self, zeModuleDestroy, module);
        }
        (result, module, take_log(log))
    }

    pub fn module(&self, bytes: &[u8]) -> Module {
        let (result, module, log) = self.try_module(source(bytes));
        assert_eq!(result, ZE_RESULT_SUCCESS, "{log}");
        module
    }

    pub fn kernel_in(&self, module: Module, name: &CStr) -> Kernel {
        let desc = desc!(ze_kernel_desc_t {
            pKernelName: name.as_ptr()
        });
        let kernel: Kernel = get!(zeKernelCreate(module, &desc));
        owned!(self, zeKernelDestroy, kernel)
    }

    /// A kernel of `basic.cl`.
    pub fn kernel(&self, name: &CStr) -> Kernel {
        self.kernel_in(self.module(spirv!("basic")), name)
    }

    /// The kernel that adds `amount` to each word.
    pub fn adder(&self, words: Pointer, amount: u32) -> Kernel {
        let kernel = self.kernel(c"add");
        ok(set(kernel, 0, words));
        ok(set(kernel, 1, amount));
        kernel
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        if std::thread::panicking() {
            return;
        }
        self.driver.clear_faults();
        let version: ze_api_version_t = get!(zeDriverGetApiVersion(self.driver.handle()));
        for (at, &device) in self.devices.iter().enumerate() {
            self.driver.release(at);
            // A lost device refuses, and has nothing left to wait for.
            if version >= ZE_API_VERSION_1_14 {
                ze!(zeDeviceSynchronize(device));
            }
        }
        for (_, release) in self.owned.take().into_iter().rev() {
            assert_eq!(release(), ZE_RESULT_SUCCESS, "{}", self.last_error());
        }
        assert_eq!(self.driver.live_handles(), []);
    }
}

pub fn source(bytes: &[u8]) -> ze_module_desc_t {
    desc!(ze_module_desc_t {
        inputSize: bytes.len(),
        pInputModule: bytes.as_ptr()
    })
}

pub fn take_log(log: ze_module_build_log_handle_t) -> String {
    let mut len = 0;
    ok(ze!(zeModuleBuildLogGetString(log, &mut len, null_mut())));
    let mut text = vec![0u8; len];
    ok(ze!(zeModuleBuildLogGetString(
        log,
        &mut len,
        text.as_mut_ptr().cast()
    )));
    ok(ze!(zeModuleBuildLogDestroy(log)));
    assert_eq!(text.pop(), Some(0));
    String::from_utf8(text).unwrap()
}

pub fn read<T: Copy, const N: usize>(from: Pointer) -> [T; N] {
    // SAFETY: tests name host memory of this size.
    unsafe { from.cast::<[T; N]>().read_volatile() }
}

pub fn words<const N: usize>(from: Pointer) -> [u32; N] {
    read(from)
}

pub fn write<T: Copy>(to: Pointer, values: &[T]) {
    // SAFETY: tests name host memory of this size.
    unsafe { to.cast::<T>().copy_from(values.as_ptr(), values.len()) };
}

pub fn set<T>(kernel: Kernel, index: u32, value: T) -> ze_result_t {
    ze!(zeKernelSetArgumentValue(
        kernel,
        index,
        size_of::<T>(),
        from_ref(&value).cast()
    ))
}

/// An event to signal, and events to wait for.
#[derive(Clone, Copy, Default)]
pub struct Events<'a>(pub Event, pub &'a [Event]);

pub const PLAIN: Events<'static> = Events(NO_EVENT, &[]);

pub fn signals(event: Event) -> Events<'static> {
    Events(event, &[])
}

pub fn after(events: &[Event]) -> Events<'_> {
    Events(NO_EVENT, events)
}

/// Makes an append that ends with [`Events`].
macro_rules! append {
    ($name:ident($($argument:expr),*), $events:expr) => {{
        let Events(signal, waits) = $events;
        ze!($name($($argument,)* signal, waits.len() as u32, waits.as_ptr().cast_mut()))
    }};
}

pub fn groups(x: u32) -> ze_group_count_t {
    ze_group_count_t {
        groupCountX: x,
        groupCountY: 1,
        groupCountZ: 1,
    }
}

pub fn launch(list: List, kernel: Kernel, count: u32, events: Events<'_>) -> ze_result_t {
    append!(
        zeCommandListAppendLaunchKernel(list, kernel, &groups(count)),
        events
    )
}

pub fn copy(
    list: List,
    to: Pointer,
    from: Pointer,
    bytes: usize,
    events: Events<'_>,
) -> ze_result_t {
    append!(zeCommandListAppendMemoryCopy(list, to, from, bytes), events)
}

pub fn fill<T>(list: List, to: Pointer, value: T, bytes: usize, events: Events<'_>) -> ze_result_t {
    let pattern = from_ref(&value).cast();
    append!(
        zeCommandListAppendMemoryFill(list, to, pattern, size_of::<T>(), bytes),
        events
    )
}

pub fn barrier(list: List, events: Events<'_>) -> ze_result_t {
    append!(zeCommandListAppendBarrier(list), events)
}

pub fn replay(list: List, mut recorded: List, events: Events<'_>) -> ze_result_t {
    append!(
        zeCommandListImmediateAppendCommandListsExp(list, 1, &mut recorded),
        events
    )
}

#[track_caller]
pub fn close(list: List) {
    ok(ze!(zeCommandListClose(list)));
}

#[track_caller]
pub fn finish(list: List) {
    ok(ze!(zeCommandListHostSynchronize(list, FOREVER)));
}

#[track_caller]
pub fn wait(event: Event) {
    ok(ze!(zeEventHostSynchronize(event, FOREVER)));
}

pub fn query(event: Event) -> ze_result_t {
    ze!(zeEventQueryStatus(event))
}

/// Keeps `first` inside a call of `function` on another thread while `second` runs.
pub fn overlap<T>(
    rig: &Rig,
    function: Function,
    first: impl FnOnce() -> ze_result_t + Send,
    second: impl FnOnce() -> T,
) -> T {
    std::thread::scope(|scope| {
        let paused = rig.driver.pause_next(function);
        scope.spawn(|| ok(first()));
        paused.wait();
        second()
    })
}
