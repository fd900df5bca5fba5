//! Finding drivers and devices, choosing among them, and opening them in contexts.

mod context;
mod kind;
mod physical;
mod platforms;
pub(crate) mod select;

pub use kind::PlatformKind;

pub(crate) use context::{check_members, open_context};
pub(crate) use physical::Physical;
pub(crate) use platforms::{kind_of, platform_of, platforms, present};
