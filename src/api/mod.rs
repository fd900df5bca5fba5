//! The public types. They give Rust types and names to the layers below, which have the mechanisms.

mod buffer;
mod command_buffer;
mod commands;
mod context;
mod device;
#[macro_use]
mod device_commands;
mod event;
mod gate;
mod image;
mod kernel;
mod mapping;
mod module;
mod platform;
mod queue;
mod queue_options;
pub mod raw;
mod recorder;
mod rect;
mod submission;

pub use buffer::Buffer;
pub use command_buffer::CommandBuffer;
pub use commands::Commands;
pub use context::Context;
pub use device::Device;
pub use event::{Event, Timing};
pub use gate::Gate;
pub use image::{Image, ImageRegion, Sampler};
pub use kernel::{Args, In, InOut, Kernel, Local, Out, Param};
pub use mapping::{Mapped, MappedMut};
pub use module::Module;
pub use platform::Platform;
pub use queue::Queue;
pub use queue_options::{Engine, Priority, QueueOptions};
pub use recorder::{Recorder, Step};
pub use rect::BufferRect;
pub use submission::Submission;
