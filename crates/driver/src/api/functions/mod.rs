//! The bodies of the entry points, under the specification's names. There is one file for each kind
//! of object.

mod append;
mod context;
mod device;
mod driver;
mod event;
mod image;
mod kernel;
mod list;
mod memory;
mod module;
mod mutable;
pub mod prelude;
mod queue;

pub use self::{
    append::*, context::*, device::*, driver::*, event::*, image::*, kernel::*, list::*, memory::*,
    module::*, mutable::*, queue::*,
};
