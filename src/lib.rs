//! An async runtime for oneAPI Level Zero. Every enqueue returns a future, on any executor.
//!
//! ```
//! use async_ze::{Device, In, InOut, Kernel};
//!
//! # futures::executor::block_on(async {
//! # const SAXPY: &[u8] = include_bytes!(concat!(env!("CARGO_MANIFEST_DIR"), "/kernels/saxpy.spv"));
//! let device = Device::best()?;
//! let queue = device.queue()?;
//! let module = device.checked_module(SAXPY).await?;
//! let saxpy: Kernel<(f32, In<f32>, InOut<f32>)> = module.kernel("saxpy")?;
//!
//! let x = device.alloc::<f32>(3).await?;
//! let y = device.alloc::<f32>(3).await?;
//! queue.write(&x, [1.0, 2.0, 3.0]).detach();
//! queue.launch(&saxpy, 3, (2.0, &x, &y)).detach();
//! assert_eq!(queue.read(&y).await?, [2.0, 4.0, 6.0]);
//! # Ok::<(), async_ze::Error>(()) }).unwrap();
//! ```
//!
//! # The model
//!
//! A [`Device`] makes [`Queue`]s, [`Buffer`]s and [`CheckedModule`]s. Enqueueing a command starts it and
//! returns a [`Submission`], which you await, `select!` on, or [`detach`](Submission::detach).
//!
//! - **Nothing holds the executor.** Only `wait`, `wait_timeout` and the set-up calls that say so block.
//! - **Work starts at the enqueue**, and finishes whether or not anyone polls.
//! - **Dropping or forgetting anything is safe.** A command owns what it touches.
//! - **Results are those of the order of the enqueues**, on whichever queues and devices. The
//!   runtime orders commands by the bytes that they touch, and moves those bytes between devices.
//! - **Every submission resolves, and no error is lost.** A failure reaches whatever reads what
//!   the failed command should have written, and otherwise [`Queue::finish`].
//! - **Waiting is cheap.** Short work is noticed as fast as by spinning; long work costs no core.
//! - **No `unsafe` is needed.** A kernel that leaves its arguments fails with [`ErrorKind::Fault`].
//!
//! A [`Recorder`] turns many commands into one [`CommandBuffer`] to replay. A [`Gate`] holds
//! commands back until the host opens it. [`raw`] shares handles with other Level Zero code.
//!
//! The [guide] takes you from a kernel's source to a running program. If you know CUDA or SYCL, search
//! these docs for the name that you know, such as `cudaMemcpyAsync` or `parallel_for`.

mod api;
mod bindings;
#[cfg(test)]
mod budget;
mod command;
mod device;
mod diag;
mod discovery;
mod encode;
mod epoch;
mod error;
mod exit;
mod info;
mod log;
mod memory;
mod module;
#[cfg(test)]
mod panic_sweep;
mod panics;
mod pixels;
mod process;
mod program;
mod queue;
mod replay;
mod rt;
mod sched;
mod settings;
mod sync;
#[cfg(feature = "testing")]
pub mod testing;
mod ze;

pub use bytemuck::{Pod, Zeroable};

pub use api::{
    After, Launchable, LazyKernel, LazyModule, Operand, Operands, Parameter, ParameterType,
    Receipt, Update,
};
pub use api::{
    Args, Buffer, BufferRect, CheckedModule, CommandBuffer, Commands, Context, Device, Engine,
    Event, Gate, Image, ImageRegion, In, InOut, Kernel, Local, Mapped, MappedMut, Module, Out,
    Param, Platform, Priority, Queue, QueueOptions, Recorder, Sampler, Step, Submission, Timing,
    raw,
};
#[doc(hidden)]
pub use bindings::size_of_field;
pub use command::{Advice, Extent, Grid, LaunchView};
pub use diag::{QueueSnapshot, Snapshot, WaitsFor};
pub use discovery::PlatformKind;
pub use error::{Error, ErrorKind, Result};
pub use info::{
    ComputeInfo, DeviceInfo, DeviceKind, Extension, Feature, FloatInfo, ImageLimits, KernelInfo,
    MemoryInfo, PciAddress, QueueGroup, TimerInfo,
};
pub use module::{ModuleOptions, Object};
pub use pixels::{
    Addressing, ChannelType, Channels, Filter, ImageFormat, ImageShape, SamplerOptions,
};
pub use ze::Memory;

// The first definition of a link wins, so those given here replace the pages' own, which name files.
/// [command buffers]: guide::command_buffers
/// [functions out of commands]: guide::composition
/// [Kernels in Rust]: #other-pages
/// [your system's packages]: #other-pages
///
#[doc = include_str!("../docs/guide.md")]
///
/// ## Other pages
///
/// The folder `docs` of the crate's source has the rest of the manual. `kernels.md` has the packages
/// for each system, `cubecl.md` the kernels in Rust, `reference.md` the settings and limits, and
/// `performance.md` the measurements.
#[cfg(doc)]
pub mod guide {
    /// [Functions out of commands]: crate::guide::composition
    /// [Performance]: crate::guide#other-pages
    ///
    #[doc = include_str!("../docs/command-buffers.md")]
    pub mod command_buffers {}

    /// [command buffers]: crate::guide::command_buffers#parameters
    ///
    #[doc = include_str!("../docs/composition.md")]
    pub mod composition {}
}

/// The README's code runs with the doctests.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
