//! The tests run on the device that `ASYNC_ZE_DEVICE` selects.

mod program;
mod reference;
mod sessions;
mod tiny;
