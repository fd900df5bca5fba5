//! The driver through its C functions. A test that starts with a rule's number breaks that rule of
//! `docs/level-zero.md` and sees the violation, or sees Intel's behaviour mimicked.
//!
//! `ASYNC_ZE_ENGINE=cuda` runs them on an NVIDIA GPU.

#[macro_use]
mod rig;

mod calls;
#[cfg(unix)]
mod compilers;
mod controls;
mod events;
mod images;
mod kernels;
mod lists;
mod memory;
mod modules;
mod mutable;
#[cfg(unix)]
mod process;
mod quirks;
mod scheduling;
mod tolerance;
