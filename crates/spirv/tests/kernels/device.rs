//! Builds and runs kernels on one engine of the embedded driver, in strict mode.
//!
//! The tests and the `compare` example share it, and each uses a part.

#![allow(dead_code)]

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, CString, c_void};
use std::ptr::{from_ref, null, null_mut};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

pub use async_ze_driver::EngineKind as Engine;
use async_ze_driver::testing::TestDriver;
use async_ze_spirv::check::{self, Checked, CheckedKernel, Extent, FaultRecord, Shape};
use bytemuck::{Pod, bytes_of, cast_slice, cast_slice_mut};
use level_zero_sys::*;

macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {
        // SAFETY: handles live as long as their owners, pointers come from live values, and every
        // append is waited for at once. Kernels are trusted to stay within their arguments.
        unsafe { async_ze_driver::api().$function.unwrap()($($argument),*) }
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

/// The bytes on either side of each buffer. `NO_GUARDS` leaves them out, for a sanitizer that knows only
/// the ends of allocations.
static GUARD_BYTES: LazyLock<usize> = LazyLock::new(|| {
    if std::env::var_os("NO_GUARDS").is_some() {
        0
    } else {
        256
    }
});
const GUARD_BYTE: u8 = 0xa5;

pub enum Argument<'a> {
    Value(Vec<u8>),
    In(&'a [u8]),
    InOut(&'a mut [u8]),
    Local(usize),
    Image(ze_image_desc_t, &'a mut [u8]),
    Sampler(ze_sampler_desc_t),
}

pub fn value<T: Pod>(value: T) -> Argument<'static> {
    Argument::Value(bytes_of(&value).into())
}

pub fn input<T: Pod>(data: &[T]) -> Argument<'_> {
    Argument::In(cast_slice(data))
}

pub fn output<T: Pod>(data: &mut [T]) -> Argument<'_> {
    Argument::InOut(cast_slice_mut(data))
}

/// The work-items of a launch. Without a group, the driver suggests one.
#[derive(Clone, Copy, Debug)]
pub struct Grid {
    pub size: [u32; 3],
    pub group: Option<[u32; 3]>,
    pub offset: [u32; 3],
}

impl Grid {
    pub fn new(size: [u32; 3]) -> Self {
        Self {
            size,
            group: None,
            offset: [0; 3],
        }
    }

    pub fn grouped(size: usize, group: usize) -> Self {
        Self {
            group: Some([group as u32, 1, 1]),
            ..size.into()
        }
    }

    pub fn items(&self) -> usize {
        self.size.iter().map(|&along| along as usize).product()
    }
}

impl From<usize> for Grid {
    fn from(items: usize) -> Self {
        Self::new([items as u32, 1, 1])
    }
}

pub struct Device {
    pub driver: TestDriver,
    handle: ze_device_handle_t,
    context: ze_context_handle_t,
    list: ze_command_list_handle_t,
    /// The options of each build.
    pub flags: &'static CStr,
}

impl Device {
    pub fn open(engine: Engine) -> Self {
        let driver = TestDriver::builder().engine(engine).build().unwrap();
        let handle = made!(zeDeviceGet(driver.handle(), &mut 1));
        let context = made!(zeContextCreate(driver.handle(), &Default::default()));
        let queue = ze_command_queue_desc_t {
            flags: ZE_COMMAND_QUEUE_FLAG_IN_ORDER,
            ..Default::default()
        };
        let list = made!(zeCommandListCreateImmediate(context, handle, &queue));
        Self {
            driver,
            handle,
            context,
            list,
            flags: c"",
        }
    }

    /// The module, or the log of its failed build.
    pub fn build(&self, spirv: &[u8], constants: &[(u32, u64)]) -> Result<Module<'_>, String> {
        let ids: Vec<u32> = constants.iter().map(|&(id, _)| id).collect();
        let mut values: Vec<*const c_void> = constants
            .iter()
            .map(|(_, bits)| from_ref(bits).cast())
            .collect();
        let description = ze_module_desc_t {
            inputSize: spirv.len(),
            pInputModule: spirv.as_ptr(),
            pBuildFlags: self.flags.as_ptr(),
            pConstants: &ze_module_constants_t {
                numConstants: ids.len() as u32,
                pConstantIds: ids.as_ptr(),
                pConstantValues: values.as_mut_ptr(),
            },
            ..Default::default()
        };
        let (mut handle, mut log, mut size) = Default::default();
        let result = call!(zeModuleCreate(
            self.context,
            self.handle,
            &description,
            &mut handle,
            &mut log
        ));
        ze!(zeModuleBuildLogGetString(log, &mut size, null_mut()));
        let mut text = vec![0u8; size + 1];
        ze!(zeModuleBuildLogGetString(
            log,
            &mut size,
            text.as_mut_ptr().cast()
        ));
        ze!(zeModuleBuildLogDestroy(log));
        match result {
            ZE_RESULT_SUCCESS => Ok(Module {
                device: self,
                handle,
                checked: None,
                settles: Cell::new(true),
                outcome: RefCell::default(),
            }),
            _ => Err(format!(
                "{result:?}: {}",
                CStr::from_bytes_until_nul(&text).unwrap().to_string_lossy()
            )),
        }
    }

    /// The checked form of a module. Its launches get their hidden arguments.
    pub fn build_checked(&self, spirv: &[u8]) -> Result<Module<'_>, String> {
        let parsed = async_ze_spirv::Module::parse(spirv).map_err(|error| error.to_string())?;
        let checked = check::check(&[(&parsed).into()]).map_err(|error| error.to_string())?;
        let mut module = self.build(&checked.code, &[])?;
        module.checked = Some(checked);
        Ok(module)
    }

    fn wait(&self) {
        ze!(zeCommandListHostSynchronize(self.list, u64::MAX));
    }

    fn copy(&self, to: *mut c_void, from: *const c_void, size: usize) {
        ze!(zeCommandListAppendMemoryCopy(
            self.list,
            to,
            from,
            size,
            NO_EVENT,
            0,
            null_mut()
        ));
        self.wait();
    }

    /// Sets an argument, and returns the address or the handle of what it made for that.
    fn set(&self, kernel: ze_kernel_handle_t, index: u32, argument: &Argument<'_>) -> *mut c_void {
        let upload = |bytes: &[u8]| {
            let guard = vec![GUARD_BYTE; *GUARD_BYTES];
            let all = [&guard[..], bytes, &guard].concat();
            if all.is_empty() {
                return null_mut();
            }
            let address: *mut c_void = made!(zeMemAllocDevice(
                self.context,
                &Default::default(),
                all.len(),
                128,
                self.handle
            ));
            self.copy(address, all.as_ptr().cast(), all.len());
            address.wrapping_byte_add(guard.len())
        };
        let object = match argument {
            Argument::Value(bytes) => {
                ze!(zeKernelSetArgumentValue(
                    kernel,
                    index,
                    bytes.len(),
                    bytes.as_ptr().cast()
                ));
                return null_mut();
            }
            Argument::Local(size) => {
                ze!(zeKernelSetArgumentValue(kernel, index, *size, null()));
                return null_mut();
            }
            Argument::In(bytes) => upload(bytes),
            Argument::InOut(bytes) => upload(bytes),
            Argument::Image(description, texels) => {
                let image: ze_image_handle_t =
                    made!(zeImageCreate(self.context, self.handle, description));
                let from = texels.as_ptr().cast();
                ze!(zeCommandListAppendImageCopyFromMemory(
                    self.list,
                    image,
                    from,
                    null(),
                    NO_EVENT,
                    0,
                    null_mut()
                ));
                self.wait();
                image.0
            }
            Argument::Sampler(description) => {
                let sampler: ze_sampler_handle_t =
                    made!(zeSamplerCreate(self.context, self.handle, description));
                sampler.0
            }
        };
        ze!(zeKernelSetArgumentValue(
            kernel,
            index,
            8,
            from_ref(&object).cast()
        ));
        object
    }

    /// Frees a buffer and returns its bytes, if the guards around them are whole.
    fn download(&self, address: *mut c_void, length: usize) -> Vec<u8> {
        let (start, mut all) = (
            address.wrapping_byte_sub(*GUARD_BYTES),
            vec![0; length + 2 * *GUARD_BYTES],
        );
        if !all.is_empty() {
            self.copy(all.as_mut_ptr().cast(), start, all.len());
            ze!(zeMemFree(self.context, start));
        }
        let bytes = all.drain(*GUARD_BYTES..*GUARD_BYTES + length).collect();
        assert!(
            all.iter().all(|&byte| byte == GUARD_BYTE),
            "a kernel has written beside a buffer"
        );
        bytes
    }

    /// Reads back and releases what `set` made.
    fn collect(&self, object: *mut c_void, argument: Argument<'_>) {
        match argument {
            Argument::Value(_) | Argument::Local(_) => {}
            Argument::In(bytes) => assert!(
                self.download(object, bytes.len()) == bytes,
                "an input has changed"
            ),
            Argument::InOut(bytes) => bytes.copy_from_slice(&self.download(object, bytes.len())),
            Argument::Image(_, texels) => {
                let (image, to) = (ze_image_handle_t(object), texels.as_mut_ptr().cast());
                ze!(zeCommandListAppendImageCopyToMemory(
                    self.list,
                    to,
                    image,
                    null(),
                    NO_EVENT,
                    0,
                    null_mut()
                ));
                self.wait();
                ze!(zeImageDestroy(image));
            }
            Argument::Sampler(_) => ze!(zeSamplerDestroy(ze_sampler_handle_t(object))),
        }
    }
}

const NO_EVENT: ze_event_handle_t = ze_event_handle_t(null_mut());

impl Drop for Device {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            ze!(zeCommandListDestroy(self.list));
            ze!(zeContextDestroy(self.context));
        }
    }
}

pub struct Module<'a> {
    pub device: &'a Device,
    handle: ze_module_handle_t,
    pub checked: Option<Checked>,
    /// Whether a checked launch may leave out the checks that the host has settled.
    pub settles: Cell<bool>,
    outcome: RefCell<Outcome>,
}

/// How a launch went.
#[derive(Debug, Default)]
pub struct Outcome {
    /// Whether it had any check left to make.
    pub could_fault: bool,
    pub fault: Option<String>,
}

/// The extent of an argument that is memory.
fn describe<'a>(argument: &'a Argument<'_>) -> check::Argument<'a> {
    let (bytes, is_writable) = match argument {
        Argument::Value(bytes) => return check::Argument::Value(bytes),
        Argument::Image(..) | Argument::Sampler(_) => return check::Argument::Other,
        Argument::In(bytes) => (bytes.len(), false),
        Argument::InOut(bytes) => (bytes.len(), true),
        Argument::Local(bytes) => (*bytes, true),
    };
    check::Argument::Memory(Extent {
        bytes: bytes as u64,
        alignment: 128,
        is_writable,
    })
}

impl Module<'_> {
    pub fn link(modules: &[&Self]) {
        let mut handles: Vec<_> = modules.iter().map(|module| module.handle).collect();
        ze!(zeModuleDynamicLink(
            handles.len() as u32,
            handles.as_mut_ptr(),
            null_mut()
        ));
    }

    /// The contents of a program-scope variable.
    pub fn variable<T: Pod>(&self, name: &str) -> T {
        let (name, mut size, mut value) = (CString::new(name).unwrap(), 0, T::zeroed());
        let address = made!(zeModuleGetGlobalPointer(
            self.handle,
            name.as_ptr(),
            &mut size
        ));
        assert_eq!(size, size_of::<T>());
        self.device.copy((&raw mut value).cast(), address, size);
        value
    }

    pub fn run<'a>(
        &self,
        name: &str,
        grid: impl Into<Grid>,
        arguments: impl IntoIterator<Item = Argument<'a>>,
    ) {
        let fault = self.try_run(name, grid, arguments).fault;
        assert_eq!(fault, None, "in {name}");
    }

    /// Launches a kernel that may fault. Errors count each buffer in elements of four bytes.
    pub fn try_run<'a>(
        &self,
        name: &str,
        grid: impl Into<Grid>,
        arguments: impl IntoIterator<Item = Argument<'a>>,
    ) -> Outcome {
        self.time(name, grid.into(), arguments, 1);
        self.outcome.take()
    }

    /// Why a kernel is missing from a checked module.
    pub fn refusal(&self, name: &str) -> Option<String> {
        let mut refused = self.checked.as_ref()?.refused.iter();
        refused
            .find(|(each, _)| each == name)
            .map(|(_, error)| error.to_string())
    }

    fn checked_kernel(&self, name: &str) -> Option<&CheckedKernel> {
        let checked = self.checked.as_ref()?;
        let found = checked
            .kernels
            .iter()
            .find(|kernel| kernel.signature.name == name);
        Some(found.unwrap_or_else(|| panic!("{name} is not checked: {:?}", checked.refused)))
    }

    /// The hidden arguments of a checked launch, but for its record.
    fn hidden(
        &self,
        kernel: &CheckedKernel,
        shape: &Shape,
        arguments: &[Argument<'_>],
    ) -> Vec<Argument<'static>> {
        let verdict = match self.settles.get() {
            true => kernel.settle(shape, |index| describe(&arguments[index])),
            false => kernel.unsettled(),
        };
        self.outcome.borrow_mut().could_fault = verdict.can_fault();
        let words = kernel
            .bounded()
            .iter()
            .map(|&index| match describe(&arguments[index]) {
                check::Argument::Memory(extent) => value(extent.word()),
                other => panic!("argument {index} is {other:?}"),
            });
        words.chain([value(verdict.mode(0))]).collect()
    }

    /// Launches a kernel `repeats` times, and returns the shortest.
    pub fn time<'a>(
        &self,
        name: &str,
        grid: Grid,
        arguments: impl IntoIterator<Item = Argument<'a>>,
        repeats: usize,
    ) -> Duration {
        let checked = self.checked_kernel(name);
        let (device, name) = (self.device, CString::new(name).unwrap());
        let description = ze_kernel_desc_t {
            pKernelName: name.as_ptr(),
            ..Default::default()
        };
        let kernel = made!(zeKernelCreate(self.handle, &description));
        let [width, height, depth] = grid.size;
        let [mut x, mut y, mut z] = grid.group.unwrap_or_default();
        if grid.group.is_none() {
            ze!(zeKernelSuggestGroupSize(
                kernel, width, height, depth, &mut x, &mut y, &mut z
            ));
        }
        ze!(zeKernelSetGroupSize(kernel, x, y, z));
        ze!(zeKernelSetGlobalOffsetExp(
            kernel,
            grid.offset[0],
            grid.offset[1],
            grid.offset[2]
        ));
        let groups = ze_group_count_t {
            groupCountX: width / x,
            groupCountY: height / y,
            groupCountZ: depth / z,
        };
        let mut record = [0; size_of::<FaultRecord>()];
        let mut arguments: Vec<Argument<'_>> = arguments.into_iter().collect();
        if let Some(checked) = checked {
            let shape = Shape {
                group: [x, y, z],
                groups: [width / x, height / y, depth / z],
                offset: grid.offset.map(u64::from),
                is_indirect: false,
            };
            arguments.extend(self.hidden(checked, &shape, &arguments));
            arguments.push(Argument::InOut(&mut record));
        }
        let objects: Vec<_> = (0..)
            .zip(arguments)
            .map(|(index, argument)| (device.set(kernel, index, &argument), argument))
            .collect();
        let launch = |_| {
            let start = Instant::now();
            ze!(zeCommandListAppendLaunchKernel(
                device.list,
                kernel,
                &groups,
                NO_EVENT,
                0,
                null_mut()
            ));
            device.wait();
            start.elapsed()
        };
        let shortest = (0..repeats).map(launch).min().unwrap_or_default();
        ze!(zeKernelDestroy(kernel));
        objects
            .into_iter()
            .for_each(|(object, argument)| device.collect(object, argument));
        // SAFETY: any bytes are a record.
        let record: FaultRecord = unsafe { std::mem::transmute(record) };
        let (fault, mut outcome) = (
            checked.filter(|_| record.is_set()),
            self.outcome.borrow_mut(),
        );
        outcome.fault = fault.map(|kernel| kernel.explain(&record, |_| 4));
        assert!(
            outcome.could_fault || outcome.fault.is_none(),
            "{outcome:?}"
        );
        shortest
    }
}

impl Drop for Module<'_> {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            ze!(zeModuleDestroy(self.handle));
        }
    }
}
