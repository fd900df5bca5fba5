//! A Level Zero driver for CPUs and NVIDIA GPUs.
//!
//! **This crate is internal to async-ze, and any release may change it.** Only what
//! `async_ze::testing` re-exports is stable, and only under that name.
//!
//! The driver is called like any other, through a table of C functions: [`api`]. [`open`] starts
//! one engine and returns its driver. `zeInitDrivers` and `zeDriverGet` list one driver for each
//! engine that starts.
//!
//! | Module | Its job |
//! | --- | --- |
//! | `api` | The C entry points: arguments, handles and results. |
//! | `model` | Level Zero's objects and rules, and strict mode, for any engine. |
//! | `engine` | What a machine has to offer: memory, programs, in-order streams and events. |
//! | `cpu`, `cuda` | The two engines. |
//!
//! `docs/driver.md` describes its settings and its source, and `docs/level-zero.md` the rules C1 to
//! C48.

#![cfg_attr(
    not(all(feature = "cpu", feature = "cuda")),
    allow(dead_code, unused_imports)
)]

mod api;
mod build_limits;
mod cache;
mod clock;
#[cfg(feature = "cpu")]
mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
mod engine;
mod exit;
mod lifetime;
mod model;
mod open;
mod settings;
#[cfg(feature = "testing")]
pub mod testing;

use level_zero_sys::{Api, ze_api_version_t, ze_driver_handle_t};

pub use engine::{EngineKind, OpenError};

/// The driver's functions. All are present, and serve every driver of this crate.
pub fn api() -> &'static Api {
    &api::API
}

/// Starts one engine, if it has not started yet, and returns its driver. This counts as `zeInit`.
///
/// # Errors
///
/// If the hardware or its compiler is missing, or a setting has a value that it does not accept.
pub fn open(engine: EngineKind) -> Result<ze_driver_handle_t, OpenError> {
    open::driver(engine).map(|driver| api::Object::handle(&driver))
}

/// The functions to offer to a loader of this version. Its tables have no room for later ones.
///
/// Drivers that are opened after this call say that every device is a GPU, since the loader's
/// clients ignore other devices. They report no later version than the loader's, since its
/// validation layer refuses later flags.
pub fn api_for_loader(version: ze_api_version_t) -> Api {
    open::LOADER.get_or_init(|| version);
    api::up_to(version)
}
