//! The GPU's device file, and what the interfaces of `xe` and `i915` have in common.
//!
//! As in Linux's headers, an address of the program is a `u64`. The caller of [`ioctl`] vouches for
//! those in its argument, and so the functions that follow one are `unsafe`.

mod i915;
mod i915_abi;
mod xe;
mod xe_abi;

use std::collections::HashMap;
use std::ffi::{c_int, c_void};
use std::io;
use std::os::fd::{AsRawFd, IntoRawFd};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use self::i915::I915;
use self::xe::Xe;
use crate::controls::Counter;
use crate::memory::Storage;
use crate::settings::{self, Interface};

/// The type of all requests to a DRM device.
const DRM_IOCTL_BASE: u8 = b'd';
// The numbers of the requests that all DRM drivers share.
const VERSION: u8 = 0x00;
const GEM_CLOSE: u8 = 0x09;
const PRIME_HANDLE_TO_FD: u8 = 0x2d;
/// The number of the first request that is a driver's own.
const COMMAND_BASE: u8 = 0x40;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Errno(pub c_int);

const EINVAL: Errno = Errno(libc::EINVAL);
const EIO: Errno = Errno(libc::EIO);
const ENOENT: Errno = Errno(libc::ENOENT);
const ENOMEM: Errno = Errno(libc::ENOMEM);
const ETIME: Errno = Errno(libc::ETIME);

impl From<io::Error> for Errno {
    fn from(error: io::Error) -> Self {
        error.raw_os_error().map_or(EIO, Self)
    }
}

type Result<T = ()> = std::result::Result<T, Errno>;

/// `struct drm_version`. Each text is a length and an address.
#[repr(C)]
struct Version {
    version: [c_int; 3],
    name_len: usize,
    name: u64,
    date: [u64; 2],
    description: [u64; 2],
}

/// `struct drm_gem_close`.
#[repr(C)]
struct GemClose {
    handle: u32,
    pad: u32,
}

/// One GPU. All descriptors of it share their handles.
struct Device {
    /// Tells its descriptors from those of other files, however they were duplicated.
    identity: FileIdentity,
    storage: Arc<Storage>,
    driver: Driver,
}

enum Driver {
    Xe(Xe),
    I915(I915),
}

/// The numbers of a file's file system and of its inode.
type FileIdentity = (u64, u64);

static DEVICES: OnceLock<Result<Vec<Device>>> = OnceLock::new();

fn identity(fd: c_int) -> Option<FileIdentity> {
    // SAFETY: zeros are a valid `stat`, and the call writes only to that.
    unsafe {
        let mut status: libc::stat = std::mem::zeroed();
        (libc::fstat(fd, &mut status) == 0).then_some((status.st_dev, status.st_ino))
    }
}

/// Opens the GPU of that index.
pub fn open(index: usize) -> Result<c_int> {
    let settings = settings::get();
    let new_device = |_| {
        let storage = Storage::new(settings.gpu.vram)?;
        let driver = match settings.interface {
            Interface::Xe => Driver::Xe(Xe::new(settings.gpu, storage.clone())),
            Interface::I915 => Driver::I915(I915::new(settings.gpu, storage.clone())),
        };
        Ok(Device {
            identity: identity(storage.file.as_raw_fd()).ok_or(EIO)?,
            storage,
            driver,
        })
    };
    let devices = DEVICES.get_or_init(|| (0..settings.gpu_count).map(new_device).collect());
    let device = &devices.as_ref().map_err(|&error| error)?[index];
    Ok(device.storage.file.try_clone()?.into_raw_fd())
}

/// Answers a request, or returns `None` if it is not meant for one of our GPUs.
///
/// # Safety
///
/// `argument` is valid for the request, and so are the addresses in it.
pub unsafe fn ioctl(fd: c_int, request: u32, argument: *mut c_void) -> Option<Result> {
    let [number, kind, ..] = request.to_le_bytes();
    let devices = DEVICES
        .get()
        .filter(|_| kind == DRM_IOCTL_BASE)?
        .as_ref()
        .ok()?;
    let identity = identity(fd)?;
    let device = devices.iter().find(|device| device.identity == identity)?;
    Counter::Ioctls.increment();
    // The size of the argument is in bits 16 to 29.
    let argument = Argument {
        address: argument,
        size: (request >> 16 & 0x3fff) as usize,
    };
    // SAFETY: the caller promises it.
    let result = unsafe { device.answer(number, argument) };
    log!(Ioctls, "ioctl {number:#04x}: {result:?}");
    Some(result)
}

impl Device {
    /// # Safety
    ///
    /// As for [`ioctl`].
    unsafe fn answer(&self, number: u8, argument: Argument) -> Result {
        // SAFETY: each request is given the structure that Linux defines for it.
        unsafe {
            match (number, &self.driver) {
                (VERSION, Driver::Xe(_)) => argument.get::<Version>()?.set_name("xe"),
                (VERSION, Driver::I915(_)) => argument.get::<Version>()?.set_name("i915"),
                (GEM_CLOSE, Driver::Xe(xe)) => xe.close(argument.get::<GemClose>()?.handle),
                (GEM_CLOSE, Driver::I915(i915)) => i915.close(argument.get::<GemClose>()?.handle),
                // The driver tries this to learn whether two GPUs reach each other's memory.
                (PRIME_HANDLE_TO_FD, _) => Err(Errno(libc::EOPNOTSUPP)),
                (COMMAND_BASE.., Driver::Xe(xe)) => xe.answer(number - COMMAND_BASE, argument),
                (COMMAND_BASE.., Driver::I915(i915)) => {
                    i915.answer(number - COMMAND_BASE, argument)
                }
                _ => unknown("DRM", number),
            }
        }
    }
}

impl Version {
    /// # Safety
    ///
    /// `name` has room for `name_len` bytes.
    unsafe fn set_name(&mut self, name: &str) -> Result {
        // SAFETY: the caller promises it.
        self.name_len = unsafe { Reply(name.into()).copy_to(self.name, self.name_len) };
        Ok(())
    }
}

/// Refuses a request as an older Linux would, and says so.
fn unknown(driver: &str, number: u8) -> Result {
    say!("the {driver} ioctl {number:#04x} is not implemented, and fails with EINVAL");
    Err(EINVAL)
}

/// The structure that came with a request.
struct Argument {
    address: *mut c_void,
    size: usize,
}

impl Argument {
    /// # Safety
    ///
    /// The request takes a `T`, and the result is not used after it has been answered.
    unsafe fn get<'a, T>(self) -> Result<&'a mut T> {
        if self.size < size_of::<T>() {
            return Err(EINVAL);
        }
        // SAFETY: the caller promises it.
        unsafe { self.address.cast::<T>().as_mut() }.ok_or(Errno(libc::EFAULT))
    }
}

/// # Safety
///
/// `count` values are at `address`, and the result is not used after the request has been answered.
unsafe fn array<'a, T>(address: u64, count: u32) -> &'a [T] {
    match count {
        0 => &[],
        // SAFETY: the caller promises it.
        _ => unsafe { std::slice::from_raw_parts(address as *const T, count as usize) },
    }
}

/// A negative timeout is an endless one.
fn timeout(nanoseconds: i64) -> Option<Duration> {
    nanoseconds.try_into().ok().map(Duration::from_nanos)
}

/// The answer to a query.
#[derive(Default)]
struct Reply(Vec<u8>);

impl Reply {
    fn push<T: bytemuck::NoUninit>(&mut self, value: T) {
        self.0.extend(bytemuck::bytes_of(&value));
    }

    /// Copies as much as fits, and returns the whole length. So a caller with no room learns that.
    ///
    /// # Safety
    ///
    /// `room` bytes can be written at `address`.
    unsafe fn copy_to(&self, address: u64, room: usize) -> usize {
        if room > 0 {
            // SAFETY: the caller promises it.
            unsafe { (address as *mut u8).copy_from(self.0.as_ptr(), room.min(self.0.len())) };
        }
        self.0.len()
    }
}

/// Things that the driver names by a number, which is never zero and never reused.
struct Handles<T> {
    last: u32,
    items: HashMap<u32, T>,
}

impl<T> Default for Handles<T> {
    fn default() -> Self {
        Self {
            last: 0,
            items: HashMap::new(),
        }
    }
}

impl<T> Handles<T> {
    fn insert(&mut self, item: T) -> u32 {
        self.last += 1;
        self.items.insert(self.last, item);
        self.last
    }

    fn get(&mut self, handle: u32) -> Result<&mut T> {
        self.items.get_mut(&handle).ok_or(ENOENT)
    }

    fn remove(&mut self, handle: u32) -> Result<T> {
        self.items.remove(&handle).ok_or(ENOENT)
    }
}
