//! A parallel loop. The thread that runs a long job shares it with the cores that are free.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::pool::{Task, ThreadPool};

type Body<'a> = dyn Fn(Range<u64>) + Sync + 'a;

struct ParallelFor {
    /// The closure is borrowed from [`run`], which returns only when every unit is done. So a
    /// thread may call it while that thread has units that it has not counted as done.
    body: *const Body<'static>,
    next: AtomicU64,
    end: u64,
    grain: u64,
    /// Each range is the remaining units divided by this. Ranges shrink that way, and all threads
    /// end together.
    shares: u64,
    /// The units that are not done.
    left: AtomicU64,
    ended: (Mutex<()>, Condvar),
}

// SAFETY: the only field that is not shareable points at a `Sync` closure.
unsafe impl Send for ParallelFor {}
// SAFETY: as for `Send`.
unsafe impl Sync for ParallelFor {}

/// Calls `body` on ranges that cover `units`, each but the last a multiple of `grain`. Returns how
/// long the calling thread worked.
pub fn run(pool: &'static ThreadPool, units: Range<u64>, grain: u64, body: &Body<'_>) -> Duration {
    let count = units.end - units.start;
    let job = Arc::new(ParallelFor {
        // SAFETY: only the lifetime changes; see the field.
        body: unsafe { std::mem::transmute::<&Body<'_>, *const Body<'static>>(body) },
        next: AtomicU64::new(units.start),
        end: units.end,
        grain,
        shares: 4 * pool.cores as u64,
        left: AtomicU64::new(count),
        ended: Default::default(),
    });
    let helpers = usize::try_from(count.div_ceil(grain) - 1).unwrap_or(usize::MAX);
    pool.schedule_helpers(&(job.clone() as _), helpers);
    let start = Instant::now();
    job.work();
    let own_time = start.elapsed();
    let ended = || job.left.load(Acquire) == 0;
    if !pool.spin_until(None, ended) {
        let (lock, changed) = &job.ended;
        changed.wait_while(&mut lock.lock(), |()| !ended());
    }
    own_time
}

impl ParallelFor {
    fn take(&self) -> Option<Range<u64>> {
        let end_of = |start: u64| {
            let share = ((self.end - start) / self.shares).max(1);
            (start + share.next_multiple_of(self.grain)).min(self.end)
        };
        let advance = |start| (start < self.end).then(|| end_of(start));
        let start = self.next.fetch_update(Relaxed, Relaxed, advance).ok()?;
        Some(start..end_of(start))
    }

    /// Runs ranges until none is left, and says whether this thread finished the last one.
    fn work(&self) -> bool {
        let mut done = 0;
        while let Some(units) = self.take() {
            done += units.end - units.start;
            // SAFETY: these units are not counted as done yet.
            unsafe { (*self.body)(units) };
        }
        done > 0 && self.left.fetch_sub(done, AcqRel) == done
    }
}

impl Task for ParallelFor {
    fn run(self: Arc<Self>) {
        if self.work() {
            let _lock = self.ended.0.lock();
            self.ended.1.notify_one();
        }
    }
}
