//! The names that the bodies of all entry points use.

pub use level_zero_sys::*;

pub use crate::api::arguments::handle::{
    Destroying, Exclusive, Handles, Live, Object, Reading, Shared, publish,
};
pub use crate::api::arguments::items::{Capacity, Items};
pub use crate::api::arguments::tagged::{Chain, Desc, Properties};
pub use crate::api::arguments::{Array, Count, Out, Text, Timeout, check_flags, fixed_text};
pub use crate::api::version::require_extension;
pub use crate::engine::Address;
pub use crate::model::Result;
pub use crate::model::context::Context;
pub use crate::model::device::Device;
pub use crate::model::driver::Driver;
pub use crate::model::event::Event;
pub use crate::model::instance::Extension;
pub use crate::model::list::List;
pub(crate) use crate::model::{error, require};
