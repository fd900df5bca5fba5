//! Containing the runtime's own panics.
//!
//! After a panic in the middle of a queue's work, nothing proves what its device has been given. So
//! whoever contains a panic loses the context, which fails its waiters and leaks what is in flight.

use futures_util::FutureExt;

use crate::error::Result;

/// Runs the runtime's own code, turning its panic into an error.
#[inline(always)]
pub(crate) fn contain<T>(code: impl FnOnce() -> T) -> Result<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(code)).map_err(describe)
}

#[cold]
fn describe(payload: Box<dyn std::any::Any + Send>) -> crate::error::Error {
    #[cfg(loom)]
    let payload = crate::fakes::panics::resume_unless_injected(payload);
    crate::error::Error::from_panic(payload).during("a bug in async-ze")
}

/// Like [`contain`], for every poll of a future.
pub(crate) async fn contain_async<T>(future: impl Future<Output = T>) -> Result<T> {
    let caught = std::panic::AssertUnwindSafe(future).catch_unwind();
    caught.await.map_err(describe)
}

/// Places where this crate's unit tests make the runtime panic. Any other build has no such code.
#[derive(Default)]
pub(crate) struct Failpoints {
    /// The name of the armed failpoint, and how often it is yet to be passed before it panics.
    #[cfg(test)]
    armed: std::sync::Mutex<Option<(&'static str, u32)>>,
}

impl Failpoints {
    #[cfg(not(test))]
    #[inline(always)]
    pub fn pass(&self, _name: &'static str) {}
}

#[cfg(test)]
impl Failpoints {
    pub fn pass(&self, name: &'static str) {
        let mut armed = self.armed.lock().unwrap();
        match &mut *armed {
            Some((wanted, 0)) if *wanted == name => {
                *armed = None;
                drop(armed);
                // This skips the panic hook, which would print.
                std::panic::resume_unwind(Box::new(name));
            }
            Some((wanted, passes)) if *wanted == name => *passes -= 1,
            _ => {}
        }
    }

    pub fn arm(&self, name: &'static str, passes: u32) {
        *self.armed.lock().unwrap() = Some((name, passes));
    }

    /// Returns whether the armed failpoint has panicked.
    pub fn disarm(&self) -> bool {
        self.armed.lock().unwrap().take().is_none()
    }
}
