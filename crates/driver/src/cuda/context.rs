//! A GPU's primary context, and the streams and events in it.
//!
//! The primary context is the one that other CUDA libraries in the process use too. It is never
//! released.

use std::ffi::c_int;

use super::capture::Relaxed;
use super::device::Device;
use super::library::{self, Handle, ask, call};
use super::sys::*;
use crate::engine::{Address, Priority, Result, Timestamps};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Context(Handle<CUcontext>);

impl Context {
    pub fn retain(device: Device) -> Result<Self> {
        let _relaxed = Relaxed::new()?;
        // SAFETY: the call only writes its answer.
        unsafe { ask!(cuDevicePrimaryCtxRetain(_, device.0)) }.map(|raw| Self(Handle(raw)))
    }

    pub fn raw(self) -> CUcontext {
        self.0.0
    }

    /// Readies the calling thread for any call in this context, until the guards are dropped.
    #[inline]
    pub fn enter(self) -> Result<(Entered, Relaxed)> {
        Ok((self.enter_to_submit()?, Relaxed::new()?))
    }

    /// Makes this the calling thread's context. If the thread had another, the guard restores it.
    ///
    /// That is enough to launch, and to record or wait for an event on a stream, since CUDA allows
    /// those during another library's capture.
    #[inline]
    pub fn enter_to_submit(self) -> Result<Entered> {
        // SAFETY: the call only writes its answer.
        let former = unsafe { ask!(cuCtxGetCurrent(_)) }?;
        if former == self.0.0 {
            return Ok(Entered(std::ptr::null_mut()));
        }
        // SAFETY: the context lives for ever.
        unsafe { call!(cuCtxSetCurrent(self.0.0)) }?;
        Ok(Entered(former))
    }

    /// Calls `release` in this context, and ignores its failure. A release fails only once CUDA is
    /// lost or shut down, and then the object is gone anyway.
    pub fn release(self, release: impl FnOnce() -> Result<()>) {
        let _ = self.enter().and_then(|_entered| release());
    }
}

/// Holds the context to go back to, or null.
pub(super) struct Entered(CUcontext);

impl Drop for Entered {
    #[inline]
    fn drop(&mut self) {
        if !self.0.is_null() {
            // SAFETY: the context was this thread's a moment ago.
            let _ = unsafe { call!(cuCtxSetCurrent(self.0)) };
        }
    }
}

/// An owned stream that never synchronises with CUDA's default one.
pub(super) struct RawStream {
    context: Context,
    handle: Handle<CUstream>,
}

impl RawStream {
    pub fn new(context: Context, priority: Priority) -> Result<Self> {
        let _entered = context.enter()?;
        let (mut least, mut greatest): (c_int, c_int) = (0, 0);
        // SAFETY: the call only writes its answers.
        unsafe { call!(cuCtxGetStreamPriorityRange(&mut least, &mut greatest)) }?;
        // CUDA's default priority is its lowest, so `Low` is the same. Raising `Normal` above it
        // would slow every kernel of a graph by a quarter.
        let priority = match priority {
            Priority::Low | Priority::Normal => least,
            Priority::High => greatest,
        };
        let flags = CU_STREAM_NON_BLOCKING.0;
        // SAFETY: the call only writes its answer.
        let handle = Handle(unsafe { ask!(cuStreamCreateWithPriority(_, flags, priority)) }?);
        Ok(Self { context, handle })
    }

    pub fn raw(&self) -> CUstream {
        self.handle.0
    }

    /// Appends the write of a word, which the host sees only after all that the stream wrote before.
    ///
    /// # Safety
    ///
    /// `to` is an aligned word of pinned memory, which stays allocated until the write.
    pub unsafe fn write(&self, to: Address, value: u64) -> Result<()> {
        let _entered = self.context.enter()?;
        // SAFETY: the stream is live, and the rest is the caller's promise.
        unsafe { call!(cuStreamWriteValue64_v2(self.raw(), to.0 as u64, value, 0)) }
    }

    /// Whether all of the stream's work has ended. The query fails once the GPU has faulted.
    pub fn is_idle(&self) -> Result<bool> {
        let _entered = self.context.enter()?;
        // SAFETY: the stream is live.
        library::ready(
            unsafe { (library::get().cuStreamQuery)(self.raw()) },
            "cuStreamQuery",
        )
    }
}

impl Drop for RawStream {
    fn drop(&mut self) {
        // SAFETY: nothing else has the handle now, and CUDA lets pending work finish.
        let destroy = || unsafe { call!(cuStreamDestroy_v2(self.raw())) };
        self.context.release(destroy);
    }
}

/// An owned event. Its methods work whichever context is current.
pub(super) struct RawEvent {
    context: Context,
    handle: Handle<CUevent>,
}

impl RawEvent {
    pub fn new(context: Context, timing: Timestamps) -> Result<Self> {
        let flags = match timing {
            Timestamps::Off => CU_EVENT_DISABLE_TIMING,
            Timestamps::On => CU_EVENT_DEFAULT,
        };
        let _entered = context.enter()?;
        // SAFETY: the call only writes its answer.
        let handle = Handle(unsafe { ask!(cuEventCreate(_, flags.0)) }?);
        Ok(Self { context, handle })
    }

    pub fn raw(&self) -> CUevent {
        self.handle.0
    }

    /// Moves the event to the end of `stream`, which is of the same context.
    #[inline]
    pub fn record(&self, stream: &RawStream) -> Result<()> {
        let _entered = self.context.enter_to_submit()?;
        // SAFETY: both handles are live.
        unsafe { call!(cuEventRecord(self.raw(), stream.raw())) }
    }

    #[inline]
    pub fn query(&self) -> Result<bool> {
        let _entered = self.context.enter()?;
        // SAFETY: the event is live.
        library::ready(
            unsafe { (library::get().cuEventQuery)(self.raw()) },
            "cuEventQuery",
        )
    }

    pub fn synchronize(&self) -> Result<()> {
        let _entered = self.context.enter()?;
        // SAFETY: the event is live.
        unsafe { call!(cuEventSynchronize(self.raw())) }
    }

    /// Nanoseconds since `earlier`, or a negative number if that came later. Both events must be
    /// timed and passed.
    pub fn since(&self, earlier: &Self) -> Result<i64> {
        let _entered = self.context.enter()?;
        // SAFETY: both handles are live.
        let milliseconds = unsafe { ask!(cuEventElapsedTime(_, earlier.raw(), self.raw())) }?;
        Ok((f64::from(milliseconds) * 1e6).round() as i64)
    }
}

impl Drop for RawEvent {
    fn drop(&mut self) {
        // SAFETY: nothing else has the handle, and CUDA keeps a pending event until it is passed.
        let destroy = || unsafe { call!(cuEventDestroy_v2(self.raw())) };
        self.context.release(destroy);
    }
}
