//! Private instances of the embedded driver, with faults and quirks on demand.
//!
//! ```
//! use async_ze::testing::{self, TestDriver};
//!
//! let driver = TestDriver::builder().devices(2).build()?;
//! let devices = testing::platform(&driver)?.devices()?;
//! let queue = devices[0].queue()?;
//! driver.lose(0);
//! let words = futures::executor::block_on(devices[1].alloc::<u32>(4))?;
//! let error = queue.fill(&words, 7).wait().unwrap_err();
//! assert_eq!(error.kind(), async_ze::ErrorKind::DeviceLost);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub use async_ze_driver::testing::{
    Builder, Extension as DriverExtension, Function, Kind as HandleKind, Paused, Personality, Rule,
    Strictness, TestDriver, Violation, enforce_strict,
};
pub use async_ze_driver::{EngineKind, OpenError};

use crate::Platform;
use crate::Result;
use crate::raw;

/// The platform of a test's own driver. [`Platform::all`] doesn't list it.
///
/// # Errors
///
/// If the driver is set to fail.
pub fn platform(driver: &TestDriver) -> Result<Platform> {
    // SAFETY: the handle is this table's, and valid until the process ends.
    unsafe { raw::adopt_platform(async_ze_driver::api(), driver.handle()) }
}
