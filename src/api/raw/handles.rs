//! The native handles of the runtime's objects.

use std::fmt;

use bytemuck::Pod;
use futures_util::TryFutureExt;
use level_zero_sys::*;

use crate::api::{
    Args, Buffer, CommandBuffer, Device, Event, Image, Kernel, Module, Platform, Queue, Sampler,
};
use crate::device::OnPool;
use crate::error::Result;
use crate::memory::{HostAccess, Region};
use crate::process;
use crate::sched::Access;

/// A native handle, which may be used for as long as this value lives.
///
/// ```
/// # use async_ze::*;
/// # futures::executor::block_on(async {
/// # let device = async_ze::Device::best()?;
/// # let (x, y) = (device.alloc::<f32>(2).await?, device.alloc::<f32>(2).await?);
/// let loan = raw::pointer(&x).await?;
/// assert_eq!(loan.get().addr() as u64, x.device_address());
/// drop(loan); // Commands can use `x` again.
/// # Ok::<(), async_ze::Error>(()) }).unwrap();
/// ```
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

/// The table of Level Zero functions that take this platform's handles.
pub fn api(platform: &Platform) -> &'static Api {
    platform.inner.driver.api
}

/// The handle of a platform's driver.
#[doc(alias = "get_native")]
pub fn driver(platform: &Platform) -> ze_driver_handle_t {
    platform.inner.driver.raw
}

/// The handle of a device.
#[doc(alias = "get_native")]
pub fn device(device: &Device) -> ze_device_handle_t {
    device.inner.ze.raw
}

/// The handle of the context that a device works in.
#[doc(alias = "get_native")]
pub fn context(device: &Device) -> ze_context_handle_t {
    device.inner.context.ze.raw
}

/// The handle of a queue's immediate list. Append to the list only while the queue has nothing to
/// submit, as after `finish`. A [`Command`](super::Command) needs no such care.
#[doc(alias = "get_native")]
pub fn list(queue: &Queue) -> ze_command_list_handle_t {
    queue.inner().list().share()
}

/// The handles of a module on its own device. There is one, or one for each object if the objects were
/// linked dynamically.
#[doc(alias = "get_native")]
pub fn modules(module: &Module) -> Vec<ze_module_handle_t> {
    let build = module.inner.program.build(&module.inner.home);
    build
        .expect("a module is built on its own device")
        .handles()
        .collect()
}

/// A handle of a kernel on its module's own device. The runtime uses this handle only for
/// [`Kernel::suggested_group`], and launches with others. The kernel of a checked module takes hidden
/// arguments after its own, and only the runtime can launch it.
#[doc(alias = "get_native")]
pub fn kernel<A: Args>(kernel: &Kernel<A>) -> ze_kernel_handle_t {
    kernel.device_kernel().probe.lock().raw()
}

/// The handle of a sampler on its own device.
#[doc(alias = "get_native")]
pub fn sampler(sampler: &Sampler) -> ze_sampler_handle_t {
    let made = sampler.core.make(&sampler.home);
    made.expect("a sampler is made on its own device").raw
}

fn claim<H>(
    region: &Region,
    handle: fn(*mut c_void) -> H,
) -> impl Future<Output = Result<Lent<H>>> + Send + use<H> {
    let place = region.allocation.place(&region.allocation.home);
    HostAccess::new(region, Access::Update, place).map_ok(move |claim| Lent {
        handle: handle(claim.address.0),
        _loan: Box::new(claim),
    })
}

/// Lends a buffer's address on its own device, once the newest bytes are there and no command uses
/// them.
///
/// During the loan, the runtime's commands on the buffer fail with `Busy`. Afterwards they see what you
/// have written. Your own Level Zero commands on the buffer must end before the loan does.
///
/// # Errors
///
/// As for [`Buffer::map_mut`].
#[doc(alias = "get_native_mem")]
pub fn pointer<T: Pod>(
    buffer: &Buffer<T>,
) -> impl Future<Output = Result<Lent<*mut T>>> + Send + use<T> {
    claim(&buffer.region, <*mut c_void>::cast)
}

/// Lends an image's handle on its own device, as [`pointer()`] lends a buffer's address.
///
/// # Errors
///
/// As for [`Buffer::map_mut`].
pub fn image(
    image: &Image,
) -> impl Future<Output = Result<Lent<ze_image_handle_t>>> + Send + use<> {
    claim(&image.region, ze_image_handle_t)
}

/// Lends the event that a command signals, once the driver has the command. It resolves to `None` if
/// the command has ended by then, as a `host` closure always has.
///
/// The event is not reset during the loan. Your commands may wait for it, but only the runtime may
/// query it.
///
/// # Errors
///
/// The error of the command.
pub fn event(
    event: &Event,
) -> impl Future<Output = Result<Option<Lent<ze_event_handle_t>>>> + Send + use<> {
    let point = event.point().clone();
    async move {
        process::check()?;
        point.submitted().await;
        point.observe()?;
        let held = (point.timeline()).and_then(|timeline| timeline.event_ref(point.position()));
        Ok(held.map(|held| Lent {
            handle: held.event().raw(),
            _loan: Box::new(held),
        }))
    }
}

/// Lends a closed list of a command buffer's steps, which only you run.
///
/// The runtime neither orders your runs nor moves data for them, and reports no fault of theirs. The
/// last run must end before the loan does.
///
/// # Errors
///
/// `Unsupported` unless the command buffer has steps, all on one device.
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
