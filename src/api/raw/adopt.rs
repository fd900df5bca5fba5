//! Making the runtime's objects from somebody else's handles. These calls block briefly.
//!
//! Each makes all its checks before it takes a handle over, so after an error the caller still owns it.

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

/// Resolves once the runtime has released all that has been dropped on a platform. Handles that were
/// adopted with [`Ownership::Keep`] can then be destroyed.
///
/// This also waits for commands that are held back. If another platform has used the object too, await
/// that platform first.
///
/// ```
/// # use async_ze::*;
/// # futures::executor::block_on(async {
/// # let device = async_ze::Device::best()?;
/// let platform = device.platform();
/// drop(device.alloc::<u8>(1).await?);
/// raw::released(&platform).await;
/// # Ok::<(), async_ze::Error>(()) }).unwrap();
/// ```
pub fn released(platform: &Platform) -> impl Future<Output = ()> + Send + use<> {
    let platform = platform.inner;
    async move { _ = rt::unless_stopped(platform.tasks.emptied()).await }
}

/// Adopts a driver as a platform.
///
/// # Errors
///
/// If the driver fails.
///
/// # Safety
///
/// `driver` is an initialised driver of `api`, which is never unloaded.
#[doc(alias = "make_platform")]
pub unsafe fn adopt_platform(api: &'static Api, driver: ze_driver_handle_t) -> Result<Platform> {
    check_handle(driver.0, "driver")?;
    // SAFETY: the caller's promise.
    unsafe { platform_of(api, driver) }.map(|inner| Platform { inner })
}

/// Adopts a device or sub-device, in the runtime's own context for it. It takes no [`Ownership`],
/// because devices are never destroyed.
///
/// # Errors
///
/// If the driver fails.
///
/// # Safety
///
/// `device` is of the platform's driver.
#[doc(alias = "make_device")]
pub unsafe fn adopt_device(platform: &Platform, device: ze_device_handle_t) -> Result<Device> {
    check_handle(device.0, "device")?;
    // SAFETY: the caller's promise.
    Device::open(unsafe { Physical::of(platform.inner, device) }?)
}

/// Adopts a context, with a [`Device`] in it for each of `devices`.
///
/// # Errors
///
/// As for [`Context::new`].
///
/// # Safety
///
/// `context` is a live context of the platform's driver that has `devices`.
#[doc(alias = "make_context")]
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

/// Adopts an immediate, in-order list as a queue. The priority and index of `options` are ignored.
/// Their engine is used only if the driver can't tell which engine the list is on.
///
/// # Errors
///
/// `InvalidArgument` for a regular, out-of-order or synchronous list, or one of another device or
/// context. A driver can report a list's order from API 1.17, and the rest from 1.9.
///
/// # Safety
///
/// - `list` is a live, immediate, in-order and asynchronous list of the device and its context. An
///   older driver can't confirm that.
/// - Others append to the list only while the queue has nothing to submit.
/// - If the list is transferred, their commands end before the queue's last command does.
#[doc(alias = "make_queue")]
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

/// Adopts an event. The result completes when `event` is signalled, and commands of any device can run
/// after it. The runtime polls `event` until then, and never resets it.
///
/// # Errors
///
/// If the device is lost.
///
/// # Safety
///
/// - `event` is a live, host-visible event of the device's context.
/// - Until the result is complete, nobody resets, queries or destroys `event`, or destroys the
///   immediate list that signals it.
/// - If `event` is transferred, no other command waits for it.
#[doc(alias = "make_event")]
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

/// Adopts `len` elements of device, host or shared memory as a buffer. They keep their values.
///
/// # Errors
///
/// `InvalidArgument` unless the elements are aligned and within one allocation of the device's
/// context. If the allocation is transferred, they must also be at its start.
///
/// # Safety
///
/// The elements are initialised. While the runtime has them, others touch them only through
/// [`pointer`](super::pointer()) or a [`Command`](super::Command).
#[doc(alias = "make_buffer")]
pub unsafe fn adopt_buffer<T: Pod>(
    device: &Device,
    pointer: *mut T,
    len: usize,
    ownership: Ownership,
) -> Result<Buffer<T>> {
    check_handle(pointer.cast(), "address")?;
    let adopt = || {
        let (device, bytes) = (&device.inner, bytes_of::<T>(len)?);
        let (context, address) = (&device.context.ze, Address(pointer.cast()));
        device.check()?;
        count_of::<T>(bytes)?;
        if !pointer.is_aligned() {
            return Err(Error::invalid(
                "the address is not aligned for the elements",
            ));
        }
        // SAFETY: the caller's promise.
        let block = unsafe { ze::Block::adopt(context, &device.ze, address, bytes, ownership) }?;
        Buffer::over(Region::whole(Allocation::adopt(device, bytes, block)))
    };
    adopt().map_err(|error| error.during("adopting memory"))
}

/// Adopts an image. Its pixels keep their values.
///
/// # Errors
///
/// As for [`Device::image`].
///
/// # Safety
///
/// `image` is live, of the device and its context, and has this shape and format. While the runtime
/// has it, others touch it only through [`image`](super::image()) or a [`Command`](super::Command).
#[doc(alias = "make_image")]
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
    let allocation = Allocation::adopt_image(device, bytes, desc, image);
    Ok(Image::over(&allocation, desc))
}

/// Adopts a module, whose kernels run only on `device`. As with a native binary, only the number of a
/// kernel's arguments is checked.
///
/// # Errors
///
/// If the driver fails.
///
/// # Safety
///
/// - `module` is live, linked, and of the device and its context.
/// - If its kernels are given a buffer above 4 GiB, the module was built for such buffers.
/// - Nobody else creates a kernel of the module while the runtime has it.
#[doc(alias = "make_kernel_bundle")]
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
    let inner = ModuleInner::new(device, program, names, String::new()).into();
    Ok(Module { inner })
}

/// Adopts a kernel of `module`. Each queue launches the kernel with a handle of its own, so nothing
/// that you have set on `kernel` has any effect.
///
/// # Errors
///
/// As for [`Module::kernel`].
///
/// # Safety
///
/// As for [`Module::kernel`], and `kernel` is a live kernel of that module which nobody else uses
/// while the runtime has it.
#[doc(alias = "make_kernel")]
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
        *bound.device_kernel().probe.lock() =
            ze::Kernel::adopted(build, device.context.ze.adopt(kernel, ownership));
        Ok(bound)
    }
}
