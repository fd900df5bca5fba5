//! Which streams may have work in flight.
//!
//! Only those that were given work since they were last seen idle are queried. A query takes CUDA's
//! lock, and under a tool such as `compute-sanitizer` holds it for long, so querying every stream
//! would hold up all other threads.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::context::RawStream;

/// Every live [`WatchedStream`], of all devices, and some that have been dropped.
static STREAMS: Mutex<Vec<Weak<WatchedStream>>> = Mutex::new(Vec::new());

/// A stream that [`all_idle`] knows of.
pub(super) struct WatchedStream {
    pub inner: RawStream,
    may_be_busy: AtomicBool,
}

impl WatchedStream {
    pub fn new(inner: RawStream) -> Arc<Self> {
        let may_be_busy = AtomicBool::new(false);
        let stream = Arc::new(Self { inner, may_be_busy });
        let mut streams = STREAMS.lock();
        streams.retain(|stream| stream.strong_count() > 0);
        streams.push(Arc::downgrade(&stream));
        stream
    }

    /// Called after CUDA has been given work for the stream, so that the next query sees that work.
    #[inline]
    pub fn note_work(&self) {
        self.may_be_busy.store(true, Ordering::Release);
    }

    /// A stream of a GPU that has faulted counts as idle.
    fn is_idle(&self) -> bool {
        let is_busy = self.may_be_busy.swap(false, Ordering::Acquire)
            && !self.inner.is_idle().unwrap_or(true);
        if is_busy {
            self.note_work();
        }
        !is_busy
    }
}

/// Whether no queue of the engine has work in flight just now.
pub(super) fn all_idle() -> bool {
    // The lock also keeps a second caller from seeing a flag that is cleared only for a query.
    let streams = STREAMS.lock();
    (streams.iter().filter_map(Weak::upgrade)).all(|stream| stream.is_idle())
}
