//! The native handles of the runtime's objects.

use std::fmt;

use bytemuck::Pod;
use level_zero_sys::*;

use crate::api::{
    Args, Buffer, CommandBuffer, Device, Event, Image, Kernel, Module, Platform, Queue, Sampler,
};
use crate::device::OnPool;
use crate::error::Result;
use crate::memory::{HostAccess, Region};
use crate::process;
use crate::sched::Access;

/// A handle that may be used for as long as this lives.
#[must_use]
pub struct Lent<H> {
    handle: H,
    _loan: Box<dyn Send + Sync>,
}

// SAFETY: `H` is only ever a handle or an address, which is a number until `unsafe` code uses it.
unsafe impl<H> Send for Lent<H> {}
// SAFETY: as for `Send`.
unsafe impl<H> Sync for Lent<H> {}

impl<H: Copy> Lent<H> {
    /// The handle.
    pub fn get(&self) -> H {
        self.handle
    }
}

impl<H: fmt::Debug> fmt::Debug for Lent<H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Lent").field(&self.handle).finish()
    }
}

/// The functions that take a platform's handles.
pub fn api(platform: &Platform) -> &'static Api {
    platform.inner.driver.api
}

/// A platform's driver.
pub fn driver(platform: &Platform) -> ze_driver_handle_t {
    platform.inner.driver.raw
}

/// A device's own handle.
pub fn device(device: &Device) -> ze_device_handle_t {
    device.inner.ze.raw
}

/// The context that a device works in.
pub fn context(device: &Device) -> ze_context_handle_t {
    device.inner.context.ze.raw
}

/// A queue's immediate list. Append to it only while the queue has nothing to submit, as after its
/// `finish`; a [`Command`](super::Command) needs no such care.
pub fn list(queue: &Queue) -> ze_command_list_handle_t {
    queue.inner().list().share()
}

/// A module on its own device: one handle, or one for each object that was linked dynamically.
pub fn modules(module: &Module) -> Vec<ze_module_handle_t> {
    let build = module.inner.program.build(&module.inner.home);
    build
        .expect("a module is built on its own device")
        .handles()
        .collect()
}

/// A kernel on its module's own device. The runtime launches with other handles, and uses this one
/// only for [`Kernel::suggested_group`].
pub fn kernel<A: Args>(kernel: &Kernel<A>) -> ze_kernel_handle_t {
    kernel.binding().probe.lock().raw()
}

/// A sampler on its own device.
pub fn sampler(sampler: &Sampler) -> ze_sampler_handle_t {
    sampler
        .core
        .make(&sampler.home)
        .expect("a sampler is made on its own device")
        .raw
}

fn claim<H>(
    region: &Region,
    handle: fn(*mut c_void) -> H,
) -> impl Future<Output = Result<Lent<H>>> + Send + use<H> {
    let claim = HostAccess::new(
        region,
        Access::Update,
        region.allocation.place(&region.allocation.home),
    );
    async move {
        claim.await.map(|claim| Lent {
            handle: handle(claim.address.0),
            _loan: Box::new(claim),
        })
    }
}

/// A buffer's address on its own device, once its newest bytes are there and no command uses them.
/// Commands on it fail with `Busy` meanwhile, and afterwards see what you have written. Your own
/// commands on it must have ended before the loan does.
///
/// # Errors
///
/// As for [`Buffer::map_mut`].
pub fn pointer<T: Pod>(
    buffer: &Buffer<T>,
) -> impl Future<Output = Result<Lent<*mut T>>> + Send + use<T> {
    claim(&buffer.region, <*mut c_void>::cast)
}

/// An image on its own device, lent like a buffer's [`pointer()`].
///
/// # Errors
///
/// As for [`Buffer::map_mut`].
pub fn image(
    image: &Image,
) -> impl Future<Output = Result<Lent<ze_image_handle_t>>> + Send + use<> {
    claim(&image.region, ze_image_handle_t)
}

/// The event that a command signals, once the driver has that command; `None` if it has ended by
/// then, as one that runs on the host has. The event is not reset while it is lent. Let commands
/// wait for it, but leave querying it to the runtime.
///
/// # Errors
///
/// Those of the command.
pub fn event(
    event: &Event,
) -> impl Future<Output = Result<Option<Lent<ze_event_handle_t>>>> + Send + use<> {
    let point = event.point().clone();
    async move {
        process::check()?;
        point.submitted().await;
        point.observe()?;
        let pin = point
            .timeline()
            .and_then(|timeline| timeline.event_ref(point.position()));
        Ok(pin.map(|pin| Lent {
            handle: pin.event().raw(),
            _loan: Box::new(pin),
        }))
    }
}

/// A closed list of a command buffer's steps that is yours alone to run. The runtime neither orders
/// those runs nor moves data for them, and the last must have ended before the loan does.
///
/// # Errors
///
/// `Unsupported` unless it has steps, all on one device.
pub fn closed_list(
    command_buffer: &CommandBuffer,
) -> impl Future<Output = Result<Lent<ze_command_list_handle_t>>> + Send + use<> {
    let recording = command_buffer.recording.clone();
    let platform = recording.devices[0].platform();
    platform.run(async move {
        let closed = recording.export().await?;
        Ok(Lent {
            handle: closed.writer.list.raw(),
            _loan: Box::new(OnPool::new(platform, closed)),
        })
    })
}
