//! Tests that need Intel's own driver, which `scripts/with-intel-driver` provides.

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

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod faults;
mod modules;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod stand_in;
