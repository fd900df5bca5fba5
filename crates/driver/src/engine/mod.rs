//! What the driver needs of a machine: memory, compiled programs, in-order streams and marks.
//!
//! Everything else in Level Zero is written once, above this trait: handles and checks, events
//! with their reset and host signal, holding back a command until its events have a signaller,
//! images, sub-devices and strict mode. So an engine may rely on the following.
//!
//! - It is only given objects that it made itself, and arguments that were checked.
//! - It is never asked to query or wait for a [`Mark`] that was not recorded.
//! - Its streams never depend on the host: all that was submitted ends without another call.
//! - An [`Allocation`] is dropped only when no stream uses it. Anything else may be dropped while
//!   work that names it is pending, and that work must still finish.

mod command;
mod device;
mod dry_run;
mod error;
mod kind;

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use async_ze_spirv::translate::{Dialect, Program};

pub use command::{Address, Block, Command, Launch, Node, Pattern, Pitched, Transfer};
pub use device::{DeviceIndex, DeviceInfo, DeviceKind, PciAddress};
pub use dry_run::DryRun;
pub use error::{Error, OpenError, Result};
pub use kind::EngineKind;

/// One kind of machine, opened once per process.
pub trait Engine: Send + Sync {
    /// The devices; never empty. A [`DeviceIndex`] is a position in this list.
    fn devices(&self) -> &[DeviceInfo];

    /// Fails once the device is lost. It must not wait for the device.
    fn status(&self, device: DeviceIndex) -> Result<()>;

    /// The bytes of the device's memory that nobody has taken, or all if the engine cannot tell.
    fn free_memory(&self, device: DeviceIndex) -> Result<u64> {
        Ok(self.devices()[device.0].memory)
    }

    /// The device's clock in nanoseconds: the one that [`Mark::span`] is on.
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
    ) -> Result<Box<dyn Allocation>>;

    /// The language that [`build`](Self::build) compiles.
    fn dialect(&self) -> Dialect;

    /// Compiles and loads a program, and returns one function for each of its entries, in order.
    /// The code stays loaded while any of them lives.
    fn build(
        &self,
        device: DeviceIndex,
        program: &Program,
        options: &BuildOptions,
    ) -> Result<Vec<Arc<dyn Function>>>;

    /// Opens a stream. It runs concurrently with all others.
    fn stream(&self, device: DeviceIndex, priority: Priority) -> Result<Box<dyn Stream>>;

    /// Makes a mark that streams of `device` can record and streams of any device can wait for.
    fn mark(&self, device: DeviceIndex, timing: Timing) -> Result<Arc<dyn Mark>>;

    /// Prepares commands to be replayed as one. There is at least one node.
    fn graph(&self, device: DeviceIndex, nodes: &[Node]) -> Result<Box<dyn Graph>>;
}

/// Runs what it is given in order. Calls come from any thread, one at a time, and may block while
/// the machine's own queue is full. Arguments are copied: none is borrowed past the call.
pub trait Stream: Send {
    /// Appends a kernel launch.
    fn launch(&mut self, launch: &Launch) -> Result<()>;

    /// Appends a copy or fill.
    fn transfer(&mut self, transfer: &Transfer) -> Result<()>;

    /// Appends one run of a graph, with its arguments as they are now.
    fn replay(&mut self, graph: &dyn Graph) -> Result<()>;

    /// Makes what follows wait for the mark's latest recording. Later recordings don't matter.
    fn wait(&mut self, mark: &dyn Mark) -> Result<()>;

    /// Starts the span of a [`Timing::On`] mark. A [`record`](Self::record) of it follows.
    fn begin(&mut self, mark: &dyn Mark) -> Result<()>;

    /// Moves the mark to the present end of this stream.
    fn record(&mut self, mark: &dyn Mark) -> Result<()>;
}

/// A reusable point in a stream. Every method speaks of its latest recording.
pub trait Mark: Any + Send + Sync {
    /// Whether the stream has passed it, so that the host sees all that was written before.
    fn passed(&self) -> Result<bool>;

    /// Waits until it is passed (`true`) or the timeout ends. `None` waits without limit.
    fn wait(&self, timeout: Option<Duration>) -> Result<bool>;

    /// When a passed [`Timing::On`] mark was begun and recorded, on the clock of [`Engine::now`].
    fn span(&self) -> Result<Span>;
}

/// Commands and their dependencies, ready to replay.
pub trait Graph: Any + Send + Sync {
    /// Replaces the launch at `node` for later replays. Runs already submitted are not affected.
    fn update(&mut self, node: usize, launch: &Launch) -> Result<()>;
}

/// A block of memory, freed when dropped.
pub trait Allocation: Send + Sync {
    /// Its first byte. The host and all devices share one address space.
    fn address(&self) -> Address;
}

/// One kernel of a [`Program`].
pub trait Function: Any + Send + Sync {
    /// The most work-items in a group, which may be fewer than the device allows.
    fn max_group_size(&self) -> u32;
}

/// Recovers an engine's own type from a [`Mark`], [`Graph`] or [`Function`].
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

/// Whether a mark measures time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timing {
    /// It only orders.
    Off,
    /// It has a [`Span`].
    On,
}

/// Two readings of a device's clock, in nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    /// When the work began.
    pub start: u64,
    /// When it ended.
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
