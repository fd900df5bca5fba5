//! Calls Intel's driver and the stand-in's controls, with no runtime in between.

use std::ffi::{CStr, c_char, c_void};
use std::process::{Command, Output};
use std::ptr::{from_ref, null, null_mut};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

pub use level_zero_sys::*;
use parking_lot::{Mutex, MutexGuard};

pub const NO_EVENT: ze_event_handle_t = ze_event_handle_t(null_mut());
const PATIENCE: Duration = Duration::from_secs(60);

pub static API: LazyLock<Api> = LazyLock::new(|| {
    // SAFETY: this is Intel's loader.
    unsafe { Api::load(LOADER_NAME.as_ref()) }
        .expect("the tests run within scripts/with-intel-driver")
});

macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {
        // SAFETY: no handle or allocation is released, and the kernels stay within their buffers.
        unsafe { API.$function.unwrap()($($argument),*) }
    };
}

macro_rules! ze {
    ($function:ident $arguments:tt) => {
        assert_eq!(call!($function $arguments), ZE_RESULT_SUCCESS, stringify!($function))
    };
}

/// Calls a function whose last argument is its result.
macro_rules! made {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        let mut result = Default::default();
        ze!($function($($argument,)* &mut result));
        result
    }};
}

/// # Safety
///
/// The control is a function of the type `F`.
unsafe fn control<F: Copy>(name: &str) -> F {
    // SAFETY: the caller promises it.
    *unsafe { libloading::os::unix::Library::this().get(name) }.unwrap()
}

pub fn hold(held: bool) {
    // SAFETY: this is its type.
    unsafe { control::<extern "C" fn(bool)>("intel_stand_in_hold")(held) }
}

pub fn hang() {
    // SAFETY: this is its type.
    unsafe { control::<extern "C" fn()>("intel_stand_in_hang")() }
}

pub fn count(name: &CStr) -> u64 {
    // SAFETY: this is its type.
    unsafe { control::<extern "C" fn(*const c_char) -> u64>("intel_stand_in_count")(name.as_ptr()) }
}

#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "it never happened");
        std::thread::yield_now();
    }
}

/// Runs `body` in another process, by running the calling test there. That process gets `None`.
pub fn in_child(variables: &[(&str, &str)], body: impl FnOnce()) -> Option<Output> {
    const CHILD: &str = "INTEL_STAND_IN_TEST_CHILD";
    if std::env::var_os(CHILD).is_some() {
        body();
        return None;
    }
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args([
        std::thread::current().name().unwrap(),
        "--exact",
        "--ignored",
        "--nocapture",
    ]);
    Some(
        command
            .env(CHILD, "1")
            .envs(variables.iter().copied())
            .output()
            .unwrap(),
    )
}

/// The controls concern the whole process, so only one of these exists at a time.
pub struct Gpu {
    pub device: ze_device_handle_t,
    pub context: ze_context_handle_t,
    _alone: MutexGuard<'static, ()>,
}

impl Gpu {
    pub fn new() -> Self {
        static ALONE: Mutex<()> = Mutex::new(());
        let alone = ALONE.lock();
        ze!(zeInit(0));
        let driver = made!(zeDriverGet(&mut 1));
        Self {
            device: made!(zeDeviceGet(driver, &mut 1)),
            context: made!(zeContextCreate(driver, &Default::default())),
            _alone: alone,
        }
    }

    pub fn compute_list(&self) -> List {
        self.list(true)
    }

    pub fn copy_list(&self) -> List {
        self.list(false)
    }

    fn list(&self, computes: bool) -> List {
        let mut groups = [ze_command_queue_group_properties_t::default(); 8];
        ze!(zeDeviceGetCommandQueueGroupProperties(
            self.device,
            &mut 8,
            groups.as_mut_ptr()
        ));
        let can_compute =
            groups.map(|group| group.flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE != 0);
        let queue = ze_command_queue_desc_t {
            ordinal: can_compute.iter().position(|&can| can == computes).unwrap() as u32,
            flags: ZE_COMMAND_QUEUE_FLAG_IN_ORDER,
            mode: ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS,
            ..Default::default()
        };
        List(made!(zeCommandListCreateImmediate(
            self.context,
            self.device,
            &queue
        )))
    }

    /// Builds one module, or a program of several.
    pub fn build(&self, inputs: &[&[u8]], flags: &CStr) -> Module {
        let sizes: Vec<_> = inputs.iter().map(|input| input.len()).collect();
        let mut starts: Vec<_> = inputs.iter().map(|input| input.as_ptr()).collect();
        let program = ze_module_program_exp_desc_t {
            count: inputs.len() as u32,
            inputSizes: sizes.as_ptr(),
            pInputModules: starts.as_mut_ptr(),
            ..Default::default()
        };
        self.create_module(&ze_module_desc_t {
            pNext: if inputs.len() > 1 {
                from_ref(&program).cast()
            } else {
                null()
            },
            inputSize: inputs[0].len(),
            pInputModule: inputs[0].as_ptr(),
            pBuildFlags: flags.as_ptr(),
            ..Default::default()
        })
    }

    /// Builds a module with a value for its specialisation constant 0.
    pub fn specialise(&self, spirv: &[u8], value: u32) -> Module {
        self.create_module(&ze_module_desc_t {
            inputSize: spirv.len(),
            pInputModule: spirv.as_ptr(),
            pConstants: &ze_module_constants_t {
                numConstants: 1,
                pConstantIds: &0,
                pConstantValues: &mut from_ref(&value).cast(),
            },
            ..Default::default()
        })
    }

    fn create_module(&self, description: &ze_module_desc_t) -> Module {
        let mut module = Default::default();
        ze!(zeModuleCreate(
            self.context,
            self.device,
            description,
            &mut module,
            null_mut()
        ));
        Module(module)
    }

    pub fn host<const N: usize>(&self, values: [u32; N]) -> Host<N> {
        let address: *mut c_void =
            made!(zeMemAllocHost(self.context, &Default::default(), 4 * N, 64));
        let host = Host(address);
        host.set(values);
        host
    }

    pub fn device_memory(&self, size: usize) -> *mut c_void {
        made!(zeMemAllocDevice(
            self.context,
            &Default::default(),
            size,
            64,
            self.device
        ))
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        hold(false);
    }
}

/// Numbers in memory that the host and the GPU both reach.
pub struct Host<const N: usize>(pub *mut c_void);

impl<const N: usize> Host<N> {
    pub fn get(&self) -> [u32; N] {
        // SAFETY: the allocation has this size, and is never freed.
        unsafe { self.0.cast::<[u32; N]>().read_volatile() }
    }

    pub fn set(&self, values: [u32; N]) {
        // SAFETY: as above.
        unsafe { self.0.cast::<[u32; N]>().write_volatile(values) }
    }
}

pub struct Module(pub ze_module_handle_t);

impl Module {
    /// A kernel with groups of `group_size`, whose arguments are given as bytes.
    pub fn kernel(&self, name: &CStr, group_size: u32, arguments: &[&[u8]]) -> ze_kernel_handle_t {
        let description = ze_kernel_desc_t {
            pKernelName: name.as_ptr(),
            ..Default::default()
        };
        let kernel = made!(zeKernelCreate(self.0, &description));
        ze!(zeKernelSetGroupSize(kernel, group_size, 1, 1));
        for (index, value) in (0..).zip(arguments) {
            ze!(zeKernelSetArgumentValue(
                kernel,
                index,
                value.len(),
                value.as_ptr().cast()
            ));
        }
        kernel
    }

    pub fn variable(&self, name: &CStr) -> *mut c_void {
        made!(zeModuleGetGlobalPointer(self.0, name.as_ptr(), &mut 0))
    }
}

pub fn pointer(address: *mut c_void) -> [u8; 8] {
    (address as u64).to_ne_bytes()
}

pub struct List(pub ze_command_list_handle_t);

impl List {
    /// Appends one group of a kernel.
    pub fn launch(&self, kernel: ze_kernel_handle_t) -> &Self {
        let groups = ze_group_count_t {
            groupCountX: 1,
            groupCountY: 1,
            groupCountZ: 1,
        };
        ze!(zeCommandListAppendLaunchKernel(
            self.0,
            kernel,
            &groups,
            NO_EVENT,
            0,
            null_mut()
        ));
        self
    }

    pub fn copy(&self, to: *mut c_void, from: *mut c_void, size: usize) -> &Self {
        ze!(zeCommandListAppendMemoryCopy(
            self.0,
            to,
            from,
            size,
            NO_EVENT,
            0,
            null_mut()
        ));
        self
    }

    pub fn wait_for(&self, timeout: Duration) -> ze_result_t {
        call!(zeCommandListHostSynchronize(
            self.0,
            timeout.as_nanos() as u64
        ))
    }

    pub fn try_finish(&self) -> ze_result_t {
        self.wait_for(PATIENCE)
    }

    #[track_caller]
    pub fn finish(&self) {
        assert_eq!(self.try_finish(), ZE_RESULT_SUCCESS);
    }
}
