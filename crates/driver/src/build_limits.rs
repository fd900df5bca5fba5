//! Limits on compiling: requests for the same code share one build, and only so many compilers run
//! at once.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use parking_lot::{Condvar, Mutex};

use crate::cache::CacheKey;
use crate::engine::Result;

/// Compiled code, or why there is none.
type BuildResult = Result<Vec<u8>>;

// Both limits are for the whole process, because all of its drivers and engines compile on the same
// cores.
pub static BUILDS: Builds = Builds::new();
pub static COMPILERS: Semaphore = Semaphore::new();

/// The builds that are under way.
pub struct Builds(Mutex<BTreeMap<[u8; 32], Arc<OnceLock<BuildResult>>>>);

impl Builds {
    const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    /// Calls `build`, or waits for the outcome of a call that is under way for the same key.
    /// Nothing is kept afterwards, so a later request tries a failed build again.
    pub fn share(&self, key: CacheKey, build: impl FnOnce() -> BuildResult) -> BuildResult {
        let shared = self.0.lock().entry(key.bytes()).or_default().clone();
        let outcome = shared.get_or_init(|| {
            let outcome = build();
            self.0.lock().remove(&key.bytes());
            outcome
        });
        outcome.clone()
    }
}

/// Counts the compilers that are running.
pub struct Semaphore {
    taken: Mutex<usize>,
    freed: Condvar,
}

/// Holding this permits running one compiler.
pub struct Permit<'a>(&'a Semaphore);

impl Semaphore {
    const fn new() -> Self {
        Self {
            taken: Mutex::new(0),
            freed: Condvar::new(),
        }
    }

    /// Waits until fewer than `limit` permits are out, and takes one.
    pub fn acquire(&self, limit: usize) -> Permit<'_> {
        let mut taken = self.taken.lock();
        self.freed.wait_while(&mut taken, |taken| *taken >= limit);
        *taken += 1;
        Permit(self)
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        *self.0.taken.lock() -= 1;
        // Waiters may have different limits, so the first might not be the one that can go on.
        self.0.freed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::Error;

    #[test]
    fn a_failure_reaches_those_who_waited_for_it_and_nobody_later() {
        let (builds, key) = (Builds::new(), CacheKey::of(&[]));
        let request = || {
            builds.share(key, || {
                // The map and the three requests each hold the build.
                while Arc::strong_count(&builds.0.lock()[&key.bytes()]) < 4 {
                    std::thread::yield_now();
                }
                Err(Error::Build(format!("{:?}", std::thread::current().id())))
            })
        };
        let [a, b, c] = std::thread::scope(|scope| {
            let threads = [(); 3].map(|()| scope.spawn(request));
            threads.map(|thread| thread.join().unwrap().unwrap_err().to_string())
        });
        assert!(a == b && a == c);
        assert_eq!(builds.share(key, || Ok(vec![1])).unwrap(), [1]);
    }
}
