//! The attempts to build one program for one device: how many run at a time, and what has failed.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, Weak};
use std::time::{Duration, Instant};

use async_lock::{Semaphore, SemaphoreGuardArc};

use crate::device::DeviceInner;
use crate::error::{Error, ErrorKind, Result};
use crate::sync::Mutex;

/// The most builds for one device at a time. Each holds a thread of the pool, even while it waits
/// for a compiler.
const MOST_BUILDS: usize = 32;
/// A lasting failure is kept for this long, and for this many times as long as the attempt took.
/// It is not kept for good, since a compiler also fails for a full disk or a timeout.
const KEPT_AT_LEAST: Duration = Duration::from_secs(10);
const KEPT_TIMES: u32 = 100;

/// Waits, without holding a thread, until the device has room for another build.
pub(crate) async fn room_to_build(device: &DeviceInner) -> SemaphoreGuardArc {
    static ROOMS: LazyLock<Mutex<BTreeMap<usize, Weak<Semaphore>>>> = LazyLock::new(Mutex::default);
    let room = {
        let (mut rooms, device) = (ROOMS.lock(), device.ze.raw.0.addr());
        rooms.retain(|_, room| room.strong_count() > 0);
        let known = rooms.get(&device).and_then(Weak::upgrade);
        let room = known.unwrap_or_else(|| Arc::new(Semaphore::new(MOST_BUILDS)));
        rooms.insert(device, Arc::downgrade(&room));
        room
    };
    room.acquire_arc().await
}

struct FailedAttempt {
    error: Error,
    /// A request that was made before this time gets the error, and makes no new attempt.
    until: Instant,
}

#[derive(Default)]
pub(crate) struct Attempts {
    last: Option<FailedAttempt>,
}

impl Attempts {
    /// Fails with the last attempt's error, if that still holds for a request that was made at
    /// `asked`.
    pub fn check(&self, asked: Instant) -> Result<()> {
        match &self.last {
            Some(FailedAttempt { error, until }) if asked < *until => Err(error.clone()),
            _ => Ok(()),
        }
    }

    /// Notes a failure, which those who waited for the attempt get too. Later requests get it only
    /// if it blames the program, and the previous attempt failed in the same way.
    pub fn fail(&mut self, error: &Error, [began, ended]: [Instant; 2]) {
        use ErrorKind::{Build, InvalidArgument, Unsupported};
        let is_lasting = matches!(error.kind(), Build | InvalidArgument | Unsupported)
            && (self.last.as_ref()).is_some_and(|last| last.error.kind() == error.kind());
        let kept = match is_lasting {
            true => KEPT_AT_LEAST.max((ended - began) * KEPT_TIMES),
            false => Duration::ZERO,
        };
        self.last = Some(FailedAttempt {
            error: error.clone(),
            until: ended + kept,
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_repeated_fault_of_the_program_is_kept_and_not_for_good() {
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        for (kind, is_kept) in [
            (ErrorKind::Build, true),
            (ErrorKind::OutOfMemory, false),
            (ErrorKind::Driver, false),
        ] {
            let (mut attempts, error) = (Attempts::default(), Error::new(kind, "it failed"));
            attempts.fail(&error, [at(0), at(2)]);
            assert!(attempts.check(at(1)).is_err() && attempts.check(at(2)).is_ok());
            attempts.fail(&error, [at(2), at(4)]);
            assert_eq!(attempts.check(at(100)).is_err(), is_kept);
            assert!(attempts.check(at(204)).is_ok());
        }
    }
}
