//! The controls of the stand-in for the GPU, which is loaded into this process.

use std::ffi::{CStr, c_char, c_void};
use std::sync::{Mutex, MutexGuard, PoisonError};

use async_ze::PlatformKind;

use crate::common::Bench;
use crate::scenarios::Hold;

/// The right to control the GPU, of which the process has one. Dropping it lets the GPU go on.
pub struct StandIn {
    _alone: MutexGuard<'static, ()>,
}

fn control(name: &CStr) -> *mut c_void {
    // SAFETY: the name is a C string.
    let address = unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) };
    assert!(
        !address.is_null(),
        "run this under scripts/with-intel-driver"
    );
    address
}

impl StandIn {
    /// Waits until no other test has it.
    pub fn take() -> Self {
        static ALONE: Mutex<()> = Mutex::new(());
        control(c"intel_stand_in_hold");
        Self {
            _alone: ALONE.lock().unwrap_or_else(PoisonError::into_inner),
        }
    }

    /// While the GPU is held, no kernel or blit ends.
    pub fn hold(&self, held: bool) {
        let address = control(c"intel_stand_in_hold");
        // SAFETY: that is the function's type.
        let hold = unsafe { std::mem::transmute::<*mut c_void, extern "C" fn(bool)>(address) };
        hold(held);
    }

    /// Waits until the GPU has done all that it can.
    pub fn settle(&self) {
        let address = control(c"intel_stand_in_settle");
        // SAFETY: that is the function's type.
        let settle = unsafe { std::mem::transmute::<*mut c_void, extern "C" fn()>(address) };
        settle();
    }

    /// Makes the next kernel hang the GPU.
    pub fn hang(&self) {
        let address = control(c"intel_stand_in_hang");
        // SAFETY: that is the function's type.
        let hang = unsafe { std::mem::transmute::<*mut c_void, extern "C" fn()>(address) };
        hang();
    }

    pub fn count(&self, name: &CStr) -> u64 {
        type Count = unsafe extern "C" fn(*const c_char) -> u64;
        let address = control(c"intel_stand_in_count");
        // SAFETY: that is the function's type, and the name is a C string.
        unsafe { std::mem::transmute::<*mut c_void, Count>(address)(name.as_ptr()) }
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        self.hold(false);
    }
}

/// Runs a test that may hold the GPU, and checks that the GPU touched only memory that is bound.
pub fn on_intel(test: impl FnOnce(&Bench, Hold<'_>)) {
    let gpu = StandIn::take();
    let bench = Bench::new();
    assert_eq!(bench.device.platform().kind(), PlatformKind::LevelZero);
    test(&bench, &|held| gpu.hold(held));
    assert_eq!(gpu.count(c"page_faults"), 0);
}
