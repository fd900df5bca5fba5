//! Making the runtime's objects from somebody else's handles. These calls block briefly.
//!
//! Each checks all that it can before it takes a handle over, so an error leaves it the caller's.

use bytemuck::Pod;
use level_zero_sys::*;

use crate::api::buffer::bytes_of;
use crate::api::{
    Args, Buffer, Context, Device, Event, Image, Kernel, Module, Platform, Queue, QueueOptions,
};
use crate::device::watch_foreign;
use crate::discovery::{Physical, check_members, platform_of};
use crate::error::{Error, Result};
use crate::memory::{Allocation, Region, count_of};
use crate::module::ModuleInner;
use crate::pixels::{ImageDesc, ImageFormat, ImageShape};
use crate::process;
use crate::program::Program;
use crate::rt;
use crate::ze::{self, Address, Ownership};

fn check_handle(handle: *mut c_void, what: &str) -> Result<()> {
    process::check()?;
    if handle.is_null() {
        Err(Error::invalid(format_args!("the {what} to adopt is null")))
    } else {
        Ok(())
    }
}

/// Resolves once all that has been dropped on a platform is released, so that handles which were
/// adopted with [`Ownership::Keep`] can be destroyed. It also waits for commands that are held back.
/// For an object that another platform has used too, await that platform first.
pub fn released(platform: &Platform) -> impl Future<Output = ()> + Send + use<> {
    let platform = platform.inner;
    async move { _ = rt::unless_stopped(platform.tasks.emptied()).await }
}

/// The platform of a driver.
///
/// # Errors
///
/// If the driver fails.
///
/// # Safety
///
/// `driver` is an initialised driver of `api`, which is never unloaded.
pub unsafe fn adopt_platform(api: &'static Api, driver: ze_driver_handle_t) -> Result<Platform> {
    check_handle(driver.0, "driver")?;
    // SAFETY: the caller's promise.
    unsafe { platform_of(api, driver) }.map(|inner| Platform { inner })
}

/// A device or sub-device, in the runtime's own context for it. Devices are never destroyed, so
/// there is no ownership to state.
///
/// # Errors
///
/// If the driver fails.
///
/// # Safety
///
/// `device` is of the platform's driver.
pub unsafe fn adopt_device(platform: &Platform, device: ze_device_handle_t) -> Result<Device> {
    check_handle(device.0, "device")?;
    // SAFETY: the caller's promise.
    Device::open(unsafe { Physical::of(platform.inner, device) }?)
}

/// A context, with a [`Device`] in it for each of `devices`.
///
/// # Errors
///
/// As for [`Context::new`].
///
/// # Safety
///
/// `context` is a live context of the platform's driver that has `devices`.
pub unsafe fn adopt_context(
    platform: &Platform,
    context: ze_context_handle_t,
    devices: &[ze_device_handle_t],
    ownership: Ownership,
) -> Result<Context> {
    check_handle(context.0, "context")?;
    let member = |device: &ze_device_handle_t| {
        check_handle(device.0, "device")?;
        // SAFETY: the caller's promise.
        unsafe { Physical::of(platform.inner, *device) }.map(|physical| physical.device.clone())
    };
    let members = devices.iter().map(member).collect::<Result<Vec<_>>>()?;
    check_members(&members)?;
    // SAFETY: the caller's promise.
    let adopted = Context::open(platform.inner, unsafe {
        ze::Context::foreign(&platform.inner.driver, context, members)
    })?;
    if ownership == Ownership::Transfer {
        // SAFETY: the caller has given it up.
        unsafe { adopted.devices()[0].inner.context.ze.take_over() };
    }
    Ok(adopted)
}

/// A queue on an immediate, in-order list. Of `options`, the priority and index are not used, and
/// the engine only where the driver can't say which it is.
///
/// # Errors
///
/// `InvalidArgument` for a regular, out-of-order or synchronous list, or one of another device or
/// context, as far as the driver can tell: the order from API 1.17, the rest from 1.9.
///
/// # Safety
///
/// `list` is live, and is what the driver can't confirm. Others append to it only while the queue
/// has nothing to submit, and if it is transferred their commands end before the queue's last does.
pub unsafe fn adopt_queue(
    device: &Device,
    list: ze_command_list_handle_t,
    ownership: Ownership,
    options: QueueOptions,
) -> Result<Queue> {
    check_handle(list.0, "list")?;
    let (device, context) = (&device.inner, &device.inner.context.ze);
    // SAFETY: the caller's promise.
    let adopt = || unsafe {
        device.check()?;
        let ordinal = match ze::List::vet(context, &device.ze, list)? {
            Some(ordinal) => ordinal,
            None => options.place_on(device)?.0,
        };
        let queue = Queue::open(device, &options, ordinal, || {
            ze::List::of_immediate(context.adopt(list, ownership), &device.ze)
        })?;
        queue.inner().list().share();
        Ok::<_, Error>(queue)
    };
    adopt().map_err(|error| error.during("adopting a list"))
}

/// An event that completes when `event` is signalled. Commands of any device can run after it. The
/// runtime polls it until then, and never resets it.
///
/// # Errors
///
/// If the device is lost.
///
/// # Safety
///
/// `event` is a live, host-visible event of the device's context. Until the result is complete,
/// nobody resets, queries or destroys it, or destroys the immediate list that signals it. If it is transferred, no other command waits for it.
pub unsafe fn adopt_event(
    device: &Device,
    event: ze_event_handle_t,
    ownership: Ownership,
) -> Result<Event> {
    check_handle(event.0, "event")?;
    device.inner.check()?;
    let context = &device.inner.context;
    watch_foreign(context, || {
        // SAFETY: the caller's promise.
        unsafe { context.ze.adopt(event, ownership) }.into()
    })
    .map(Event::of)
}

/// A buffer over `len` elements of device, host or shared memory, with what they hold now.
///
/// # Errors
///
/// `InvalidArgument` unless they are aligned and within one allocation of the device's context, and
/// at its start if it is transferred.
///
/// # Safety
///
/// The elements are initialised. While the runtime has them, others touch them only through
/// [`pointer`](super::pointer()) or a [`Command`](super::Command).
pub unsafe fn adopt_buffer<T: Pod>(
    device: &Device,
    pointer: *mut T,
    len: usize,
    ownership: Ownership,
) -> Result<Buffer<T>> {
    check_handle(pointer.cast(), "address")?;
    let adopt = || {
        let (device, bytes) = (&device.inner, bytes_of::<T>(len)?);
        device.check()?;
        count_of::<T>(bytes)?;
        if !pointer.is_aligned() {
            return Err(Error::invalid(
                "the address is not aligned for the elements",
            ));
        }
        // SAFETY: the caller's promise.
        let block = unsafe {
            ze::Block::adopt(
                &device.context.ze,
                &device.ze,
                Address(pointer.cast()),
                bytes,
                ownership,
            )
        }?;
        Buffer::over(Region::whole(Allocation::adopt(device, bytes, block)))
    };
    adopt().map_err(|error| error.during("adopting memory"))
}

/// An image, with what it holds now.
///
/// # Errors
///
/// As for [`Device::image`].
///
/// # Safety
///
/// `image` is live, of the device and its context, and has this shape and format. While the runtime
/// has it, others touch it only through [`image`](super::image()) or a [`Command`](super::Command).
pub unsafe fn adopt_image(
    device: &Device,
    image: ze_image_handle_t,
    shape: ImageShape,
    format: ImageFormat,
    ownership: Ownership,
) -> Result<Image> {
    check_handle(image.0, "image")?;
    let (device, desc) = (&device.inner, ImageDesc { shape, format });
    let bytes = device.check().and_then(|()| desc.check(device.info()))?;
    // SAFETY: the caller's promise.
    let image = unsafe { device.context.ze.adopt(image, ownership) };
    Ok(Image::over(
        &Allocation::adopt_image(device, bytes, desc, image),
        desc,
    ))
}

/// A module, whose kernels run only on `device`. As with a native binary, only the number of their
/// arguments is checked.
///
/// # Errors
///
/// If the driver fails.
///
/// # Safety
///
/// `module` is live, linked, and of the device and its context. It was built for buffers above
/// 4 GiB if it is given any. Nobody else creates a kernel of it while the runtime has it.
pub unsafe fn adopt_module(
    device: &Device,
    module: ze_module_handle_t,
    ownership: Ownership,
) -> Result<Module> {
    check_handle(module.0, "module")?;
    let device = &device.inner;
    device.check()?;
    // SAFETY: the caller's promise, and the first wrapper destroys nothing.
    let wrap =
        |ownership| ze::Module::adopted(unsafe { device.context.ze.adopt(module, ownership) });
    let names = wrap(Ownership::Keep).kernel_names()?;
    let program = Program::adopt(device, wrap(ownership));
    let inner = ModuleInner::opaque(device, program, names, String::new()).into();
    Ok(Module { inner })
}

/// A kernel of `module`. Each queue launches it with a handle of its own, so nothing that was set
/// on `kernel` has any effect.
///
/// # Errors
///
/// As for [`Module::kernel`].
///
/// # Safety
///
/// As for [`Module::kernel`], and `kernel` is a live kernel of that module which nobody else uses
/// while the runtime has it.
pub unsafe fn adopt_kernel<A: Args>(
    module: &Module,
    kernel: ze_kernel_handle_t,
    ownership: Ownership,
) -> Result<Kernel<A>> {
    check_handle(kernel.0, "kernel")?;
    let device = &module.inner.home;
    // SAFETY: the caller's promise.
    unsafe {
        let bound: Kernel<A> =
            module.kernel(&ze::Kernel::name_of(&device.platform().driver, kernel)?)?;
        let build = module.inner.program.build(device)?;
        *bound.binding().probe.lock() =
            ze::Kernel::adopted(build, device.context.ze.adopt(kernel, ownership));
        Ok(bound)
    }
}
