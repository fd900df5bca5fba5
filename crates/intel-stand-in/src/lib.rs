//! Stands in for Linux and for the GPU under Intel's Level Zero driver, inside the process.
//!
//! `scripts/with-intel-driver` loads this library into a program, and `docs/intel-driver.md` is its
//! manual. A launch passes through the modules in this order:
//!
//! | Module | Its job |
//! | --- | --- |
//! | [`interpose`] | Catches the driver's calls to the C library, and notes each module that is built. |
//! | `drm` | Answers the ioctls of `xe` and `i915`. |
//! | `memory` | Buffer objects, and the address spaces that they are bound into. |
//! | `queue` | The batches that an engine has been given. |
//! | `scheduler` | One thread that advances all queues, in a seeded order. |
//! | `streamer` | Decodes and executes the commands of one queue. |
//! | `worker` | A thread for each queue, on which its kernels and blits take their time. |
//! | `kernel` | Finds the SPIR-V behind a kernel's machine code, and runs it on the processor. |
//!
//! [`controls`] is for tests and benchmarks, and `meter` keeps all of this out of a benchmark's figures.
//!
//! Nothing passes silently. What a GPU would refuse is a page fault, which bans the queue and fails
//! the process at its exit. What the stand-in does not understand aborts the process.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

#[macro_use]
mod report;

mod clock;
pub mod controls;
mod drm;
mod gpu;
pub mod interpose;
mod kernel;
mod memory;
mod meter;
mod queue;
mod scheduler;
mod settings;
mod signal;
mod streamer;
mod worker;
