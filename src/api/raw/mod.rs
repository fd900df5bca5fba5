//! Working beside other Level Zero code: native handles out and in, and commands of your own.
//!
//! A handle that is taken out stays the runtime's, and is valid while its object lives. Calls on it
//! follow Level Zero's rules for threads, with the runtime as the other thread. Use the functions of
//! [`api`]: the embedded driver's handles mean nothing to the system's loader.
//!
//! The functions that adopt a handle ask the driver about it, and so block briefly.

mod adopt;
mod handles;
mod native;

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

pub use crate::sched::Access;
pub use crate::ze::Ownership;
