//! Each algorithm against the standard library, on the device that `ASYNC_ZE_DEVICE` selects.

#![forbid(unsafe_code)]

#[macro_use]
mod cases;

mod indexed;
mod large;
mod matmul;
mod numbers;
mod reduce;
mod refusals;
mod select;
mod sort;
