//! Tests that need Intel's own driver, which `scripts/with-intel-driver` provides.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

#[macro_use]
#[path = "../runtime/common.rs"]
#[allow(
    dead_code,
    unused_imports,
    unused_macros,
    reason = "the runtime's tests use the rest"
)]
mod common;
#[path = "../runtime/child.rs"]
mod child;
#[path = "../runtime/pairs.rs"]
mod pairs;
#[path = "../runtime/scenarios.rs"]
mod scenarios;

mod completion;
mod costs;
mod faults;
mod modules;
mod ownership;
mod stand_in;
