//! Level Zero's objects and rules, for any engine.
//!
//! A command is checked by its [`list`], then either recorded or handed to a [`lane`], which holds
//! it back until its events have signallers and then gives it to the engine's stream.

pub mod binary;
pub mod context;
pub mod controls;
pub mod device;
mod error;
pub mod event;
mod health;
pub mod image;
pub mod instance;
pub mod kernel;
mod lane;
pub mod list;
pub mod memory;
pub mod module;
mod plan;
pub mod printing;
pub mod profile;
pub mod queue;
mod quirks;
pub mod recording;
mod signal;
pub mod transfer;
mod usage;
mod work;

pub use error::{Error, Result, Rule, code};
pub(crate) use error::{error, require};
