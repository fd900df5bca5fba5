//! `ASYNC_ZE_CHECK`: checked kernels in the place of those that are bound with `unsafe`.
//!
//! Such a module is built twice, and its native binary and raw handles are those of the plain build.
//! Each build has its own copy of the variables, so all kernels that use any come from one build.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::Write;

use crate::error::Result;
use crate::settings::Settings;
use crate::sync::Mutex;

/// The checked build `M` of a plain module.
pub(super) struct Substitute<M> {
    /// The build, or the reason why there is none.
    pub module: Result<Box<M>>,
    /// Whether the variables are those of the checked build.
    pub has_variables: bool,
    /// The kernels that the user has been told of.
    named: Mutex<BTreeSet<String>>,
}

/// Whether the setting asks for checked kernels.
pub(super) fn is_wanted() -> bool {
    Settings::get().is_ok_and(|settings| settings.check)
}

impl<M> Substitute<M> {
    /// Calls `build` if the setting asks for checked kernels.
    pub fn if_wanted(build: impl FnOnce() -> Result<M>) -> Option<Self> {
        is_wanted().then(|| Self {
            module: build().map(Box::new),
            has_variables: false,
            named: Mutex::default(),
        })
    }

    /// Says once that a kernel stays unchecked. Whoever has set the variable may have no subscriber,
    /// so this goes to standard error.
    pub fn leave_unchecked(&self, kernel: &str, reason: impl Display) {
        if self.named.lock().insert(kernel.into()) {
            let line = format!("async-ze: ASYNC_ZE_CHECK leaves {kernel:?} unchecked: {reason}\n");
            _ = std::io::stderr().write_all(line.as_bytes());
        }
    }
}
