//! Commands that append to the raw list themselves.

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use bytemuck::Pod;
use level_zero_sys::*;

use crate::api::{Buffer, Device, Image, Queue, Recorder, Step, Submission};
use crate::command::Native;
use crate::error::{Error, ErrorKind, Result};
use crate::memory::{Backing, Region};
use crate::rt::UserData;
use crate::sched::Access;
use crate::sync::Mutex;

type Failure = Box<dyn std::error::Error + Send + Sync>;

/// A user's error inside one of ours. The runtime may drop ours under a lock, where no user code may run.
struct Kept(AssertUnwindSafe<UserData<Failure>>);

impl AsRef<dyn std::error::Error> for Kept {
    fn as_ref(&self) -> &(dyn std::error::Error + 'static) {
        &**self.0.get()
    }
}

/// Owns the latest error of a closure, which buffers and events refer to but do not keep alive.
type LastError = Arc<Mutex<Option<Error>>>;

/// A command of your own, such as a call of oneMKL. You declare the buffers and images that it touches,
/// and the runtime orders it like any other command.
///
/// ```
/// use async_ze::raw::{self, Access, sys};
///
/// # futures::executor::block_on(async {
/// let device = async_ze::Device::best()?;
/// let (queue, bytes) = (device.queue()?, device.alloc::<u8>(3).await?);
/// let command = raw::Command::new().buffer(&bytes, Access::Write);
/// // SAFETY: the fill overwrites the three bytes, and is all that is appended.
/// let filled = unsafe {
///     command.enqueue(&queue, |append| {
///         let fill = raw::api(&append.device().platform()).zeCommandListAppendMemoryFill.unwrap();
///         let (to, pattern, none) = (append.buffers()[0], [9_u8], Default::default());
///         match fill(append.list(), to, pattern.as_ptr().cast(), 1, 3, none, 0, std::ptr::null_mut()) {
///             sys::ZE_RESULT_SUCCESS => Ok(()),
///             code => Err(format!("{code:?}").into()),
///         }
///     })
/// };
/// filled.detach();
/// assert_eq!(queue.read(&bytes).await?, [9, 9, 9]);
/// # Ok::<(), async_ze::Error>(()) }).unwrap();
/// ```
#[doc(alias = "ext_codeplay_enqueue_native_command")]
#[derive(Clone, Default)]
#[must_use]
pub struct Command {
    regions: Vec<(Region, Access)>,
}

impl Command {
    /// A command that touches nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Declares a buffer that the command touches.
    pub fn buffer<T: Pod>(mut self, buffer: &Buffer<T>, access: Access) -> Self {
        self.regions.push((buffer.region.clone(), access));
        self
    }

    /// Declares an image that the command touches.
    pub fn image(mut self, image: &Image, access: Access) -> Self {
        self.regions.push((image.region.clone(), access));
        self
    }

    /// Enqueues the command. The runtime calls `append` on one of its own threads when the command
    /// reaches the head of its queue, and keeps `append` until the device has run what it appended.
    ///
    /// `append` should only append, and not wait. If it returns an error, the command fails with
    /// `Driver` and has that error as its [source](std::error::Error::source). If it panics, the
    /// command fails with `Panicked`.
    ///
    /// The source is kept by the submission, by the queue until `finish`, and by each error that you
    /// were given. Buffers do not keep it, so it may hold them. An error that is returned after all
    /// of those are gone has only its text.
    ///
    /// # Safety
    ///
    /// What `append` appends must be valid for the list, stay inside what was declared, and overwrite
    /// all that was declared [`Access::Write`]. It must wait for no event whose command has yet to
    /// reach the driver.
    pub unsafe fn enqueue(
        self,
        queue: &Queue,
        append: impl Fn(&Append) -> Result<(), Failure> + Send + Sync + 'static,
    ) -> Submission<()> {
        let last_error = LastError::default();
        let enqueued = queue.submit(self.with(last_error.clone(), append));
        Submission::yielding(enqueued, move || {
            drop(last_error);
            Ok(())
        })
    }

    /// Records the command. The runtime calls `append` once for each list that it makes of the
    /// recording, and such a list may be for another device.
    ///
    /// # Safety
    ///
    /// As for [`enqueue`](Self::enqueue). The list may be a regular one and out of order, so
    /// `append` must put barriers between appends that depend on each other.
    pub unsafe fn record(
        self,
        recorder: &mut Recorder,
        append: impl Fn(&Append) -> Result<(), Failure> + Send + Sync + 'static,
    ) -> Step {
        recorder.push(self.with(LastError::default(), append))
    }

    fn with(
        self,
        last_error: LastError,
        append: impl Fn(&Append) -> Result<(), Failure> + Send + Sync + 'static,
    ) -> Native {
        let is_image: Vec<_> = (self.regions.iter())
            .map(|(region, _)| matches!(region.allocation.backing, Backing::Image(_)))
            .collect();
        Native::new(self.regions, move |device, list, addresses| {
            let those = |images| {
                let all = addresses.iter().zip(&is_image);
                all.filter_map(move |(address, is_image)| {
                    (*is_image == images).then_some(address.0)
                })
            };
            append(&Append {
                device: Device::of(device),
                list,
                buffers: those(false).collect(),
                images: those(true).map(ze_image_handle_t).collect(),
            })
            .map_err(|cause| {
                Error::new(ErrorKind::Driver, &cause)
                    .with_source(Arc::new(Kept(AssertUnwindSafe(UserData::new(cause)))))
            })
            .inspect_err(|error| *last_error.lock() = Some(error.clone()))
        })
    }
}

impl fmt::Debug for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list()
            .entries(
                self.regions
                    .iter()
                    .map(|(region, access)| (access, region.len())),
            )
            .finish()
    }
}

/// The list that a [`Command`] is to append to, and the addresses of what the command has declared.
///
/// ```
/// # use async_ze::*;
/// # futures::executor::block_on(async {
/// # let device = async_ze::Device::best()?;
/// # let queue = device.queue()?;
/// # let (x, y) = (device.alloc::<f32>(2).await?, device.alloc::<f32>(2).await?);
/// let command = raw::Command::new().buffer(&x, raw::Access::Read);
/// let inspect = |append: &raw::Append| {
///     assert_eq!((append.buffers().len(), append.images().len()), (1, 0));
///     Ok(())
/// };
/// // SAFETY: the closure appends nothing.
/// unsafe { command.enqueue(&queue, inspect) }.await?;
/// # Ok::<(), async_ze::Error>(()) }).unwrap();
/// ```
#[derive(Debug)]
pub struct Append {
    device: Device,
    list: ze_command_list_handle_t,
    buffers: Vec<*mut c_void>,
    images: Vec<ze_image_handle_t>,
}

impl Append {
    /// The device that the list belongs to.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The list, which nobody else uses during the call.
    pub fn list(&self) -> ze_command_list_handle_t {
        self.list
    }

    /// The address of each buffer on that device, in the order in which they were declared.
    pub fn buffers(&self) -> &[*mut c_void] {
        &self.buffers
    }

    /// The handle of each image on that device, in the order in which they were declared.
    pub fn images(&self) -> &[ze_image_handle_t] {
        &self.images
    }
}
