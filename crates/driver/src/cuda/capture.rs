//! Keeps the engine's calls apart from the graph captures of other libraries in the process.
//!
//! While any thread captures in the global mode, CUDA refuses queries, waits and allocations on
//! every thread that is in the default mode, and the refusal spoils the capture as well. The
//! engine's streams and events are never part of a capture, so the engine makes those calls in the
//! relaxed mode.

use super::library::call;
use super::sys::{CU_STREAM_CAPTURE_MODE_RELAXED, CUstreamCaptureMode};
use crate::engine::Result;

/// Keeps the calling thread in the relaxed mode, and holds the mode to go back to.
pub(super) struct Relaxed(CUstreamCaptureMode);

impl Relaxed {
    #[inline]
    pub fn new() -> Result<Self> {
        let mut mode = CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: the call only swaps the thread's mode with this one.
        unsafe { call!(cuThreadExchangeStreamCaptureMode(&mut mode)) }?;
        Ok(Self(mode))
    }
}

impl Drop for Relaxed {
    #[inline]
    fn drop(&mut self) {
        if self.0 != CU_STREAM_CAPTURE_MODE_RELAXED {
            // SAFETY: the call only swaps the thread's mode with the one that it had before.
            let _ = unsafe { call!(cuThreadExchangeStreamCaptureMode(&mut self.0)) };
        }
    }
}
