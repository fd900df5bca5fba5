//! Working beside other Level Zero code: native handles out and in, and commands of your own.
//!
//! A handle that you take out still belongs to the runtime, and is valid while its object lives. The
//! runtime may use it at any time, so Level Zero's rules for threads apply. Make your calls through
//! [`api`], because the system's loader does not know the embedded driver's handles.
//!
//! The functions that adopt a handle ask the driver about it, and so block briefly. If one fails,
//! the handle is still yours.
//!
//! ```
//! use async_ze::{Device, raw};
//!
//! let device = Device::best()?;
//! let status = raw::api(&device.platform()).zeDeviceGetStatus.unwrap();
//! // SAFETY: the handle is of this table's driver, and `device` is alive.
//! assert_eq!(unsafe { status(raw::device(&device)) }, raw::sys::ZE_RESULT_SUCCESS);
//! # Ok::<(), async_ze::Error>(())
//! ```

mod adopt;
mod handles;
mod native;
mod untyped;

pub use adopt::{
    adopt_buffer, adopt_context, adopt_device, adopt_event, adopt_image, adopt_kernel,
    adopt_module, adopt_platform, adopt_queue, released,
};
pub use handles::{
    Lent, api, closed_list, context, device, driver, event, image, kernel, list, modules, pointer,
    sampler,
};
/// The Level Zero C ABI.
pub use level_zero_sys as sys;
pub use native::{Append, Command};
pub use untyped::{Untyped, UntypedArgument, UntypedParameter, untyped_kernel};

pub use crate::sched::Access;
pub use crate::ze::Ownership;
