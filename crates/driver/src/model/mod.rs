//! Level Zero's objects and rules, for any engine.
//!
//! A launch passes through three of these modules. Its [`list`] checks it, and records it if the
//! list is regular. Otherwise [`submit`] turns its events into signals, and a [`stream`] gives it
//! to the engine as soon as something is going to signal each of its waits.
//!
//! Strict mode's part in that is in `list/strict.rs`, `event/strict.rs` and [`usage`]. The test
//! controls are in [`instance::controls`].

pub mod context;
pub mod device;
pub mod driver;
mod error;
pub mod event;
pub mod image;
pub mod instance;
pub mod list;
pub mod memory;
pub mod printing;
pub mod program;
pub mod queue;
mod stream;
pub mod submit;
mod usage;

pub use error::{Error, Result, Rule, code};
pub(crate) use error::{error, require};
