//! The controls of the stand-in for the GPU, which is loaded into this process.

use std::ffi::{CStr, c_char};

use libloading::os::unix::Library;

/// The fields are the functions that `docs/intel-driver.md` describes.
pub struct StandIn {
    pub set_duration: extern "C" fn(i64),
    pub settle: extern "C" fn(),
    pub settle_at_yield: extern "C" fn(bool),
    pub program_time: extern "C" fn() -> u64,
    count: unsafe extern "C" fn(*const c_char) -> u64,
}

impl StandIn {
    pub fn find() -> Self {
        let process = Library::this();
        // SAFETY: those are the functions' types, and the stand-in is never unloaded.
        unsafe {
            Self {
                set_duration: *process.get("intel_stand_in_set_duration").unwrap(),
                settle: *process.get("intel_stand_in_settle").unwrap(),
                settle_at_yield: *process.get("intel_stand_in_settle_at_yield").unwrap(),
                program_time: *process.get("intel_stand_in_program_time").unwrap(),
                count: *process.get("intel_stand_in_count").unwrap(),
            }
        }
    }

    pub fn count(&self, name: &CStr) -> u64 {
        // SAFETY: the name is a C string.
        unsafe { (self.count)(name.as_ptr()) }
    }
}
