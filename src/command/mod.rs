//! The commands.
//!
//! To add one, implement [`Command`](crate::queue::Command) and [`Rebind`], and give it a method in
//! `api::device_commands`. It then works on queues and in recordings.

mod copy;
mod fill;
mod grid;
mod hint;
mod host;
mod image;
mod launch;
mod native;
mod rebind;
mod rows;
mod staged;

pub use grid::{Extent, Grid};
pub use hint::Advice;
pub use launch::{Argument, LaunchView};

pub(crate) use copy::{Copy, CopyRect, Pitched};
pub(crate) use fill::Fill;
pub(crate) use hint::Hint;
pub(crate) use host::returning;
pub(crate) use image::{CopyImage, Direction, FillImage, Pixels, TransferImage};
pub(crate) use launch::{
    BoundKernel, Check, KeptLaunch, Launch, LaunchSettings, Parameter, Passed, SMALL_BUFFER,
    SamplerCore, Slot, hidden_count,
};
pub(crate) use native::Native;
pub(crate) use rebind::Rebind;
pub(crate) use staged::{Download, RefusedRead, Upload};

use crate::error::{Error, Result};

fn check_lengths(what: &str, from: usize, to: usize) -> Result<()> {
    if from == to {
        return Ok(());
    }
    Err(Error::invalid(format_args!(
        "lengths differ: the {what} has {from} bytes and the destination {to}"
    )))
}
