//! Tests that need Intel's own driver, which `scripts/with-intel-driver` provides.

mod modules;
