//! What the driver needs of a machine: memory, compiled programs, in-order streams and events.
//!
//! Everything else in Level Zero is written once, above this trait: handles and checks, resetting
//! an event and signalling it from the host, holding back a command whose events nothing signals
//! yet, images, sub-devices and strict mode. So an engine may rely on the following.
//!
//! - It is only given objects that it made itself, and arguments that were checked.
//! - It is never asked to query or wait for an [`EngineEvent`] that was not recorded.
//! - Its streams never depend on the host: all that was submitted ends without another call.
//! - An [`EngineMemory`] is dropped only when no stream uses it. Anything else may be dropped while
//!   work that names it is pending, and that work must still finish.
//!
//! # Safety
//!
//! An engine follows addresses and runs kernels, and can check neither. A command is *valid* if
//! both of these hold whenever it runs, which for a recorded one is at each run of its list:
//!
//! 1. Each address that it reads or writes, itself or through its kernel, is in live memory that
//!    the device can reach and that nothing else uses in a conflicting way.
//! 2. Its kernel, if it has one, is not destroyed, and has no undefined behaviour with these
//!    arguments and this grid.
//!
//! Level Zero asks the same of its callers. Each function between an entry point and a [`Stream`]
//! passes that promise on, and so is `unsafe`.

mod command;
mod device;
mod dry_run;
mod error;
mod kind;

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use async_ze_spirv::translate::{Dialect, Program};

pub use command::{
    Address, ArgumentBlock, KernelFunction, Launch, Node, NodeKind, Pattern, Pitched, Transfer,
};
pub use device::{DeviceIndex, DeviceInfo, DeviceKind, PciAddress};
pub use dry_run::DryRun;
pub use error::{Error, OpenError, Result};
pub use kind::EngineKind;

/// One kind of machine, opened once per process.
pub trait Engine: Send + Sync {
    /// The devices; never empty. A [`DeviceIndex`] is a position in this list.
    fn devices(&self) -> &[DeviceInfo];

    /// Fails once the device is lost. The call must not wait for the device.
    fn status(&self, device: DeviceIndex) -> Result<()>;

    /// The bytes of the device's memory that nobody has taken, or all if the engine cannot tell.
    fn free_memory(&self, device: DeviceIndex) -> Result<u64> {
        Ok(self.devices()[device.0].memory)
    }

    /// The device's clock in nanoseconds. [`EngineEvent::span`] uses the same clock.
    fn now(&self, device: DeviceIndex) -> Result<u64>;

    /// Whether kernels and copies on `device` can reach memory of `peer`, another device.
    fn can_access_peer(&self, device: DeviceIndex, peer: DeviceIndex) -> bool;

    /// Allocates `size` bytes, not zero, at a multiple of `align`, a power of two. Every stream can
    /// use them at once. Host memory is reachable from every device, whichever is named.
    fn allocate(
        &self,
        device: DeviceIndex,
        kind: MemoryKind,
        size: usize,
        align: usize,
    ) -> Result<Box<dyn EngineMemory>>;

    /// The language that [`build`](Self::build) compiles.
    fn dialect(&self) -> Dialect;

    /// Compiles and loads a program, and returns one function for each of its entries, in order.
    /// The code stays loaded while any of them lives.
    fn build(
        &self,
        device: DeviceIndex,
        program: &Program,
        options: &BuildOptions,
    ) -> Result<Vec<Arc<dyn KernelFunction>>>;

    /// Opens a stream. It runs concurrently with all others.
    fn stream(&self, device: DeviceIndex, priority: Priority) -> Result<Box<dyn Stream>>;

    /// Makes an event that streams of `device` can record and streams of any device can wait for.
    fn event(&self, device: DeviceIndex, timing: Timestamps) -> Result<Arc<dyn EngineEvent>>;

    /// Prepares commands to be replayed as one. There is at least one node.
    fn graph(&self, device: DeviceIndex, nodes: &[Node]) -> Result<Box<dyn Graph>>;
}

/// Runs commands in order. Calls come from any thread, one at a time, and may block while the
/// machine's own queue is full. A call copies its arguments, and borrows none after it returns.
pub trait Stream: Send {
    /// Appends a kernel launch.
    ///
    /// # Safety
    ///
    /// The launch is [valid](self#safety).
    unsafe fn launch(&mut self, launch: &Launch) -> Result<()>;

    /// Appends a copy or fill.
    ///
    /// # Safety
    ///
    /// The transfer is [valid](self#safety).
    unsafe fn transfer(&mut self, transfer: &Transfer) -> Result<()>;

    /// Appends one run of a graph, with its arguments as they are now.
    ///
    /// # Safety
    ///
    /// The graph's commands are [valid](self#safety), and no other thread is replaying it.
    unsafe fn replay(&mut self, graph: &dyn Graph) -> Result<()>;

    /// Makes later commands wait for the event's latest recording. Recording the event again does
    /// not change that wait.
    fn wait(&mut self, event: &dyn EngineEvent) -> Result<()>;

    /// Starts the span of a timed event. A [`record`](Self::record) of the event follows.
    fn begin(&mut self, event: &dyn EngineEvent) -> Result<()>;

    /// Moves the event to the present end of this stream.
    fn record(&mut self, event: &dyn EngineEvent) -> Result<()>;
}

/// A point in a stream, like a CUDA event. It can be recorded again, and every method is about its
/// latest recording. Level Zero's events, which can also be reset and signalled by the host, are
/// built on these.
pub trait EngineEvent: Any + Send + Sync {
    /// Whether the stream has passed the event. The host then sees all that was written before it.
    fn passed(&self) -> Result<bool>;

    /// Waits until the event is passed (`true`) or the timeout ends. `None` waits without limit.
    fn wait(&self, timeout: Option<Duration>) -> Result<bool>;

    /// When a timed event, which must have been passed, began and ended. The clock is that of
    /// [`Engine::now`].
    fn span(&self) -> Result<TimeSpan>;
}

/// Commands and their dependencies, ready to replay.
pub trait Graph: Any + Send + Sync {
    /// Replaces the launch at `node` for later replays. Runs already submitted are not affected.
    fn update(&mut self, node: usize, launch: &Launch) -> Result<()>;
}

/// A block of memory, freed when dropped.
pub trait EngineMemory: Send + Sync {
    /// The address of the first byte. The host and all devices share one address space.
    fn address(&self) -> Address;
}

/// Recovers an engine's own type from an [`EngineEvent`], a [`Graph`] or a [`KernelFunction`].
///
/// # Panics
///
/// If another engine made the object, which the layer above rules out.
pub fn downcast<T: Any>(object: &dyn Any) -> &T {
    object
        .downcast_ref()
        .expect("an engine is only given its own objects")
}

/// Where an allocation lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryKind {
    /// Pinned host memory that devices can reach.
    Host,
    /// Memory of one device, which the host cannot touch.
    Device,
    /// Memory that migrates between the host and devices.
    Shared,
}

/// Whether an event measures time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timestamps {
    /// The event only orders commands.
    Off,
    /// The event has a [`TimeSpan`].
    On,
}

/// Two readings of a device's clock, in nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TimeSpan {
    /// When the work began.
    pub start: u64,
    /// When the work ended.
    pub end: u64,
}

/// How urgent a stream's work is, relative to other streams'.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Priority {
    /// Yields to the others.
    Low,
    /// The default.
    Normal,
    /// Goes first.
    High,
}

/// The build flags that change generated code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BuildOptions {
    /// Compile without optimisation.
    pub unoptimised: bool,
    /// Keep debugging information.
    pub debug: bool,
}
