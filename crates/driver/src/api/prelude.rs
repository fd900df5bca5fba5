//! What the bodies of all entry points are written in.

pub use level_zero_sys::*;

pub use super::argument::{Array, Count, Items, Out, Room, Text, Timeout, check_flags, fixed_text};
pub use super::handle::{Doomed, Exclusive, Handles, Live, Object, Shared, publish};
pub use super::tagged::{Chain, Desc, Properties};
pub use super::version::require_extension;
pub use crate::engine::Address;
pub use crate::model::Result;
pub use crate::model::context::Context;
pub use crate::model::device::{Device, Driver};
pub use crate::model::event::Event;
pub use crate::model::list::List;
pub use crate::model::profile::Extension;
pub(crate) use crate::model::{error, require};
