//! The commands.
//!
//! An [`Op`] runs on a device, and is encoded the same way for a queue and for a recording. To add
//! one, implement that trait and give it a method in `api::device_commands`. Staged transfers and host
//! closures have stages on the host, so they are queue [`Work`] of their own.

mod copy;
mod fill;
mod grid;
mod hint;
mod host;
mod image;
mod launch;
mod native;
mod rows;
mod staged;

use std::fmt;
use std::sync::Arc;

pub use grid::{Extent, Grid};
pub use hint::Advice;
pub use launch::{Argument, LaunchView};

pub(crate) use copy::{Copy, CopyRect, Pitched};
pub(crate) use fill::Fill;
pub(crate) use hint::{Barrier, Hint};
pub(crate) use host::{Host, is_held_up_by_this_thread};
pub(crate) use image::{CopyImage, Direction, FillImage, Pixels, TransferImage};
pub(crate) use launch::{
    BoundKernel, KeptLaunch, Launch, LaunchSettings, Parameter, Passed, SamplerCore, Slot,
};
pub(crate) use native::Native;
pub(crate) use staged::{Download, Upload};

use crate::device::DeviceInner;
use crate::encode::Encoder;
use crate::error::{Error, Result};
use crate::info::QueueGroup;
use crate::memory::{Use, Uses};
use crate::queue::{BoxFuture, Cost, Deferred, QueueInner, SubmitGuard, Work, duration_key};

/// A device command. It displays as its name.
pub(crate) trait Op: fmt::Display + Send + Sync {
    /// See [`Work::uses`].
    fn uses(&self) -> Uses<'_>;

    /// See [`Work::exact_uses`].
    fn exact_uses(&self) -> Uses<'_> {
        self.uses()
    }

    /// See [`Work::role_of`].
    fn role_of(&self, _used: &Use<'_>) -> Option<String> {
        None
    }

    /// Its work-items or bytes.
    fn size(&self) -> u64;

    fn cost(&self) -> Cost {
        let host_bytes = self
            .uses()
            .iter()
            .map(|used| used.allocation.initial_bytes())
            .sum();
        Cost {
            host_bytes,
            ..Cost::of(duration_key((std::any::type_name::<Self>(), self.size())))
        }
    }

    /// Whether its arguments agree with each other. This may run a user's predicate.
    fn check(&self) -> Result<()> {
        Ok(())
    }

    /// Whether these engines can run it, as far as is known before it is prepared.
    fn check_on(&self, _device: &Arc<DeviceInner>, _engines: &QueueGroup) -> Result<()> {
        Ok(())
    }

    /// Whether it is prepared for `device`, and takes so few appends that an enqueue may make them.
    fn is_quick(&self, _device: &DeviceInner) -> bool {
        true
    }

    /// Makes what it needs on `device`, beside its memory and its program's build. This may block.
    fn prepare(&self, _device: &DeviceInner) -> Result<()> {
        Ok(())
    }

    /// Appends it. It is checked and prepared, and what it uses is resident and outlives its runs.
    fn encode(&self, encoder: &mut Encoder<'_>) -> Result<()>;

    fn as_launch(&self) -> Option<&KeptLaunch> {
        None
    }
}

/// A command that owns its arguments.
pub(crate) type Command = Arc<dyn Op>;

/// Prepares `op` and repeats the check that depends on that.
pub(crate) async fn prepare(
    op: &(impl Op + ?Sized),
    device: &Arc<DeviceInner>,
    engines: &QueueGroup,
) -> Result<()> {
    let built = match op.as_launch().map(|launch| &launch.kernel.function) {
        Some(function) if function.binding(device).is_none() => {
            function.program.built(device).await.map(drop)
        }
        _ => Ok(()),
    };
    built
        .and_then(|()| op.prepare(device))
        .inspect_err(|error| device.context.health.notice(error))?;
    op.check_on(device, engines)
}

fn check_lengths(what: &str, from: usize, to: usize) -> Result<()> {
    if from == to {
        return Ok(());
    }
    Err(Error::invalid(format_args!(
        "lengths differ: the {what} has {from} bytes and the destination {to}"
    )))
}

/// An op as a queue's work. Its being [reported](Work::is_reported) is in the type, to take no room.
pub(crate) struct Reported<O, const IS_REPORTED: bool>(O);

impl<O> Reported<O, true> {
    pub fn reported(op: O) -> Self {
        Self(op)
    }
}

impl<O> Reported<O, false> {
    pub fn unreported(op: O) -> Self {
        Self(op)
    }
}

impl<O: Op, const IS_REPORTED: bool> fmt::Display for Reported<O, IS_REPORTED> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl<O: Op + 'static, const IS_REPORTED: bool> Work for Reported<O, IS_REPORTED> {
    fn uses(&self) -> Uses<'_> {
        self.0.uses()
    }

    fn exact_uses(&self) -> Uses<'_> {
        self.0.exact_uses()
    }

    fn role_of(&self, used: &Use<'_>) -> Option<String> {
        self.0.role_of(used)
    }

    fn cost(&self) -> Cost {
        self.0.cost()
    }

    fn is_reported(&self) -> bool {
        IS_REPORTED
    }

    fn check(&self, queue: &QueueInner, device: &Arc<DeviceInner>) -> Result<()> {
        self.0.check()?;
        self.0.check_on(device, &queue.options.engines)
    }

    fn attempt(&mut self, guard: &mut SubmitGuard<'_>) -> Result<bool> {
        if !self.0.is_quick(guard.device) {
            return Ok(false);
        }
        guard
            .append(|encoder| self.0.encode(encoder))
            .map(|()| true)
    }

    fn defer(self) -> Box<dyn Deferred> {
        Box::new(self)
    }
}

impl<O: Op + 'static, const IS_REPORTED: bool> Deferred for Reported<O, IS_REPORTED> {
    fn run<'a>(&'a mut self, guard: &'a mut SubmitGuard<'_>) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            prepare(&self.0, guard.device, &guard.queue.options.engines).await?;
            guard.room().await?;
            guard.append(|encoder| self.0.encode(encoder))
        })
    }
}
