//! Makes the GPU at hand pass for other hardware, by replacing some of the library's functions.

use std::cell::Cell;

use crate::cuda::library::{self, Library};

thread_local! {
    /// The real functions and those that this thread calls instead.
    static TABLES: Cell<Option<(&'static Library, &'static Library)>> = const { Cell::new(None) };
}

/// While it lives, the calls of this thread go to a changed table of functions.
pub(super) struct MockLibrary(());

impl MockLibrary {
    /// The library must be open.
    pub fn new(change: impl FnOnce(&mut Library)) -> Self {
        let real = library::get();
        let changed = Box::leak(Box::new(real.clone()));
        change(changed);
        TABLES.set(Some((real, changed)));
        Self(())
    }
}

impl Drop for MockLibrary {
    fn drop(&mut self) {
        TABLES.set(None);
    }
}

/// The table that this thread calls, if it has a mock.
pub(in crate::cuda) fn table() -> Option<&'static Library> {
    Some(TABLES.get()?.1)
}

/// NVIDIA's own functions, for a replacement to call.
pub(super) fn real() -> &'static Library {
    TABLES.get().expect("only a mock has replacements").0
}
