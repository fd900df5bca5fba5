//! A driver that checks how it is used, and a device that runs commands at once or on demand.
//!
//! What is only there to be checked is kept in the standard library's types. Loom does not see
//! those, so they add no order between threads.

mod device;
mod event;
mod list;

pub use device::Device;
use device::Run;
pub use event::{Event, forget_events};
pub use list::{List, Memory, Order};

use crate::error::Error;

pub struct Context;

pub fn is_from_append(_: &Error) -> bool {
    true
}

pub struct Address;
