//! The GPU's memory: buffer objects, and the address spaces in which it finds them.

mod object;
mod space;

pub use object::{Object, Placement, SYSTEM_BYTES, Storage};
pub use space::{AddressSpace, PageFault, Span, Width};

pub const PAGE: u64 = 4096;
