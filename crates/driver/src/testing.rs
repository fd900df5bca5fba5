//! Private driver instances for tests, with faults and quirks on demand.
//!
//! ```
//! use async_ze_driver::testing::{Function, TestDriver};
//! use level_zero_sys::*;
//!
//! let driver = TestDriver::builder().devices(2).build()?;
//! driver.fail_next(Function::zeDeviceGet, ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY);
//!
//! let (get, mut count) = (async_ze_driver::api().zeDeviceGet.unwrap(), 0);
//! // SAFETY: the handle is this table's, and the array is optional.
//! let mut call = || unsafe { get(driver.handle(), &mut count, std::ptr::null_mut()) };
//! assert_eq!([call(), call()], [ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY, ZE_RESULT_SUCCESS]);
//! assert_eq!((count, driver.calls(Function::zeDeviceGet)), (2, 2));
//! # Ok::<(), async_ze_driver::OpenError>(())
//! ```

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use level_zero_sys::{
    ZE_MAKE_VERSION, ze_api_version_t, ze_driver_handle_t, ze_mutable_command_exp_flags_t,
    ze_result_t,
};
use parking_lot::{Mutex, MutexGuard};

use crate::api::Object;
pub use crate::model::Rule;
use crate::model::context::{Context, lose};
use crate::model::driver::Driver;
use crate::model::instance::controls::{CallLog, Controls, Fault, Hold, Loss, Pause, Trigger};
use crate::model::instance::{DriverProfile, Instance};
pub use crate::model::instance::{Extension, Function, Kind, Personality, Strictness, Violation};
use crate::{EngineKind, OpenError, open};

/// Makes the process-wide drivers that are opened from now on abort at a broken rule.
pub fn enforce_strict() {
    open::ENFORCE_STRICT.store(true, Relaxed);
}

/// Describes a [`TestDriver`]. Unless told otherwise it has one device on the CPU engine, with
/// separate memory, every feature, and strict mode on.
#[derive(Clone, Debug)]
#[must_use]
pub struct Builder {
    engine: EngineKind,
    strictness: Strictness,
    dry_run: bool,
    profile: DriverProfile,
}

impl Builder {
    fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    /// The engine to run on. Its first device runs all of this driver's devices.
    pub fn engine(self, engine: EngineKind) -> Self {
        self.with(|b| b.engine = engine)
    }

    /// What happens at a broken rule. With [`Strictness::On`] the violation is kept for
    /// [`TestDriver::take_violations`] instead of being printed.
    pub fn strictness(self, strictness: Strictness) -> Self {
        self.with(|b| b.strictness = strictness)
    }

    /// Takes on an Intel GPU's limits and quirks in place of all that were set so far.
    pub fn personality(self, personality: Personality) -> Self {
        let devices = self.profile.devices;
        self.with(|b| {
            b.profile = DriverProfile {
                devices,
                ..DriverProfile::of(personality)
            }
        })
    }

    /// Commands finish at once and do nothing.
    pub fn dry_run(self) -> Self {
        self.with(|b| b.dry_run = true)
    }

    /// How many root devices there are, at least one.
    pub fn devices(self, count: usize) -> Self {
        self.with(|b| b.profile.devices = Some(count.max(1)))
    }

    /// How many sub-devices each root device has.
    pub fn sub_devices(self, count: u32) -> Self {
        self.with(|b| b.profile.sub_devices = count)
    }

    /// Whether each device has memory of its own. Otherwise all devices reach each other's memory,
    /// and those of the CPU engine report that they are integrated.
    pub fn separate_memory(self, separate: bool) -> Self {
        self.with(|b| b.profile.separate_memory = separate)
    }

    /// Whether devices with separate memory can reach each other's. By default they cannot.
    pub fn peer_access(self, access: bool) -> Self {
        self.with(|b| b.profile.peer_access = access)
    }

    /// The size of each device's memory. Device allocations, shared allocations and images count
    /// against it.
    pub fn memory(self, bytes: u64) -> Self {
        self.with(|b| b.profile.memory = Some(bytes))
    }

    /// The largest allocation that needs no relaxed limits. By default it is 4 GiB.
    pub fn max_allocation(self, bytes: u64) -> Self {
        self.with(|b| b.profile.max_allocation = bytes)
    }

    /// Doesn't list an extension, and refuses its functions and descriptors.
    pub fn hide(self, extension: Extension) -> Self {
        self.with(|b| b.profile.hidden.push(extension))
    }

    /// What a mutable list can change.
    pub fn mutable_flags(self, flags: ze_mutable_command_exp_flags_t) -> Self {
        self.with(|b| b.profile.mutable = flags)
    }

    /// Reports this version, and refuses later functions.
    pub fn api_version(self, version: ze_api_version_t) -> Self {
        self.with(|b| b.profile.api_version = version)
    }

    /// Reports itself as this build of Intel's driver, such as 24595 for release 22.43, with that
    /// build's API version and extensions. Call this after [`personality`](Self::personality).
    pub fn intel_build(self, build: u16) -> Self {
        let minor = match build {
            ..31294 => 3,
            31294..35563 => 6,
            35563.. => 13,
        };
        self.api_version(ze_api_version_t(ZE_MAKE_VERSION(1, minor)))
            .with(|b| b.profile.intel_build = Some(build))
    }

    /// The width of both timers, from 1 to 64 bits, and their reading when the driver is built.
    pub fn timer(self, bits: u32, first_tick: u64) -> Self {
        self.with(|b| {
            let timer = &mut b.profile.timer;
            timer.device_bits = bits.clamp(1, 64);
            timer.kernel_bits = timer.device_bits;
            timer.first_tick = first_tick;
        })
    }

    /// The devices have no images or samplers.
    pub fn without_images(self) -> Self {
        self.with(|b| b.profile.images = false)
    }

    /// The devices have no double precision.
    pub fn without_fp64(self) -> Self {
        self.with(|b| b.profile.fp64 = false)
    }

    /// The devices have no half precision.
    pub fn without_fp16(self) -> Self {
        self.with(|b| b.profile.fp16 = false)
    }

    /// The devices have no atomics on 64-bit integers.
    pub fn without_int64_atomics(self) -> Self {
        self.with(|b| b.profile.int64_atomics = false)
    }

    /// The devices report this version of SPIR-V, and refuse a module of a later one (C29: a device
    /// takes only some versions).
    pub fn spirv_version(self, major: u8, minor: u8) -> Self {
        self.with(|b| b.profile.spirv_version = (major, minor))
    }

    /// No append waits for the device. By default a small copy does (C24: Intel's driver makes it
    /// on the calling thread).
    pub fn without_blocking_copies(self) -> Self {
        self.with(|b| b.profile.blocking_copies = None)
    }

    /// Makes the driver.
    ///
    /// # Errors
    ///
    /// If the engine does not start.
    pub fn build(self) -> Result<TestDriver, OpenError> {
        // Handles may outlive the test, so no driver is ever freed.
        static ALL: Mutex<Vec<Arc<Driver>>> = Mutex::new(Vec::new());
        let engine = open::engine(self.engine)?;
        let engine = if self.dry_run {
            open::dry_run_of(engine)
        } else {
            engine
        };
        let controls = Some(Controls::default());
        let instance = Instance::new(engine, self.profile, self.strictness, controls);
        let driver = open::new_driver(self.engine, instance)?;
        ALL.lock().push(driver.clone());
        Ok(TestDriver(driver))
    }
}

/// A driver of one test's own, for use with [`api`](crate::api()). Devices are named by their
/// position in `zeDeviceGet`'s answer, and a position past the end panics.
///
/// Dropping it releases its devices, and panics if there is a violation that nobody took.
pub struct TestDriver(Arc<Driver>);

impl TestDriver {
    /// Starts describing a test driver.
    pub fn builder() -> Builder {
        Builder {
            engine: EngineKind::Cpu,
            strictness: Strictness::On,
            dry_run: false,
            profile: DriverProfile {
                devices: Some(1),
                separate_memory: true,
                ..DriverProfile::intel_like()
            },
        }
    }

    /// The driver's handle, which is valid until the process ends.
    pub fn handle(&self) -> ze_driver_handle_t {
        Driver::handle(&self.0)
    }

    fn instance(&self) -> &'static Instance {
        self.0.header.instance
    }

    fn controls(&self) -> &'static Controls {
        (self.instance().controls.as_ref()).expect("a test driver is built with controls")
    }

    fn log(&self) -> MutexGuard<'static, CallLog> {
        self.controls().log.lock()
    }

    fn set_hold(&self, device: usize, change: impl FnOnce(Hold) -> Hold) {
        let mut hold = self.0.devices[device].family.hold.lock();
        *hold = change(*hold);
        drop(hold);
        for context in Context::all(self.instance()).members() {
            (context.streams.members().into_iter()).for_each(|stream| stream.flush());
        }
    }

    /// Keeps the device from starting any further command. Appends still succeed.
    pub fn hold(&self, device: usize) {
        self.set_hold(device, |_| Hold::After(0));
    }

    /// Lets a held device start this many more commands. A replay that is a graph counts as one.
    pub fn step(&self, device: usize, commands: usize) {
        self.set_hold(device, |hold| match hold {
            Hold::After(left) => Hold::After(left.saturating_add(commands)),
            Hold::Open => Hold::Open,
        });
    }

    /// Lets the device run all that it has.
    pub fn release(&self, device: usize) {
        self.set_hold(device, |_| Hold::Open);
    }

    /// Loses every context that has the device. Commands that had started end first, and no other
    /// starts. The device stays lost, also for a new context (C14: Intel's engines stay banned
    /// after a hang).
    pub fn lose(&self, device: usize) {
        lose(self.instance(), Some(&self.0.devices[device]), Loss::Loud);
    }

    /// Like [`lose`](Self::lose), but no call fails until one has found the hang (C13: only
    /// `zeDeviceGetStatus` or a single wait of 500 ms does).
    pub fn hang(&self, device: usize) {
        lose(self.instance(), Some(&self.0.devices[device]), Loss::Silent);
    }

    /// Like [`hang`](Self::hang), but only the status of the device's sub-devices shows the hang
    /// (C13: the status of a device with tiles leaves out its copy engines).
    pub fn hang_copy_engine(&self, device: usize) {
        lose(self.instance(), Some(&self.0.devices[device]), Loss::OnTile);
    }

    fn inject_at_call(&self, n: u64, fault: Fault) {
        let mut log = self.log();
        let trigger = Trigger::Number(log.total + n);
        log.faults.push((trigger, fault));
    }

    /// Makes the `n`th call from now, counted from one, do nothing and answer `code`.
    /// `ZE_RESULT_ERROR_DEVICE_LOST` also loses every device, here and in the other `fail` methods.
    pub fn fail_call(&self, n: u64, code: ze_result_t) {
        self.inject_at_call(n, Fault::Fail(code));
    }

    /// Makes every device [`hang`](Self::hang) at the `n`th call from now, counted from one.
    pub fn hang_at_call(&self, n: u64) {
        self.inject_at_call(n, Fault::Hang);
    }

    /// Makes the next call of a function do nothing and answer `code`.
    pub fn fail_next(&self, function: Function, code: ze_result_t) {
        (self.log().faults).push((Trigger::Next(function), Fault::Fail(code)));
    }

    /// Makes all calls of a function fail, until [`clear_faults`](Self::clear_faults).
    pub fn fail_every(&self, function: Function, code: ze_result_t) {
        (self.log().faults).push((Trigger::Every(function), Fault::Fail(code)));
    }

    /// Forgets the failures, hangs and pauses that are still to come.
    pub fn clear_faults(&self) {
        self.log().faults.clear();
    }

    /// The functions that were made to fail or hang, in order, without immediate repeats.
    pub fn faulted(&self) -> Vec<Function> {
        self.log().faulted.clone()
    }

    /// Blocks the next call of a function inside the driver, until the result is dropped.
    pub fn pause_next(&self, function: Function) -> Paused {
        let pause = Arc::<Pause>::default();
        (self.log().faults).push((Trigger::Next(function), Fault::Pause(pause.clone())));
        Paused(pause)
    }

    /// How often a function was called.
    pub fn calls(&self, function: Function) -> u64 {
        self.log().calls[function as usize]
    }

    /// How many calls there were in all.
    pub fn total_calls(&self) -> u64 {
        self.log().total
    }

    /// The bytes of all copies that have started. Fills don't count.
    pub fn bytes_copied(&self) -> u64 {
        self.controls().bytes_copied.load(Relaxed)
    }

    /// How many objects of a kind were created and not destroyed.
    pub fn live(&self, kind: Kind) -> usize {
        self.instance().live(kind)
    }

    /// Every kind that has live objects, with their number.
    pub fn live_handles(&self) -> Vec<(Kind, usize)> {
        let counts = Kind::ALL.iter().map(|&kind| (kind, self.live(kind)));
        counts.filter(|&(_, count)| count > 0).collect()
    }

    /// The rules that were broken since the last call of this method.
    pub fn take_violations(&self) -> Vec<Violation> {
        std::mem::take(&mut self.log().violations)
    }

    /// What kernels have printed since the last call of this method. A test driver writes nothing
    /// to standard output.
    pub fn take_printed(&self) -> String {
        String::from_utf8_lossy(&std::mem::take(&mut self.log().printed)).into_owned()
    }
}

impl Drop for TestDriver {
    fn drop(&mut self) {
        self.clear_faults();
        (0..self.0.devices.len()).for_each(|device| self.release(device));
        self.0.memory.shrink_quarantine(0);
        let violations = self.take_violations();
        let violations: Vec<_> = violations.iter().map(Violation::to_string).collect();
        if !std::thread::panicking() {
            assert!(violations.is_empty(), "{}", violations.join("\n"));
        }
    }
}

impl fmt::Debug for TestDriver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TestDriver")
            .field(&self.instance().profile)
            .finish()
    }
}

/// A call that [`TestDriver::pause_next`] keeps inside the driver. Dropping this lets it go on.
#[must_use]
pub struct Paused(Arc<Pause>);

impl Paused {
    /// Blocks until a thread has made the call.
    pub fn wait(&self) {
        let mut state = self.0.state.lock();
        self.0
            .changed
            .wait_while(&mut state, |state| !state.entered);
    }
}

impl Drop for Paused {
    fn drop(&mut self) {
        self.0.state.lock().resumed = true;
        self.0.changed.notify_all();
    }
}

impl fmt::Debug for Paused {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Paused").finish_non_exhaustive()
    }
}
