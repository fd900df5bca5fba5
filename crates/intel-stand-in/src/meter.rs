//! Keeps the stand-in's own work out of what a benchmark measures.
//!
//! That work is all that the stand-in's threads do, and what it does on the program's threads to
//! answer a request. It is left out of [`program_time`], and out of callgrind's count of instructions.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};

use parking_lot::Mutex;

use crate::clock;

/// Whether the program has asked for its time. Until then, answering a request reads no clock.
static IS_TIMING: AtomicBool = AtomicBool::new(false);
/// The nanoseconds that the program's threads have spent in the stand-in.
static EXCLUDED: AtomicU64 = AtomicU64::new(0);
/// The nanoseconds of each thread at the last look, by its id, or `None` for one of the stand-in's.
static THREADS: Mutex<BTreeMap<i32, Option<u64>>> = Mutex::new(BTreeMap::new());

thread_local! {
    static IS_EXCLUDED: Cell<bool> = const { Cell::new(false) };
}

/// Whether this thread is doing the stand-in's own work.
pub fn is_excluded() -> bool {
    IS_EXCLUDED.get()
}

/// Leaves out all that this thread is going to do.
pub fn exclude_thread() {
    toggle_callgrind();
    IS_EXCLUDED.set(true);
    // SAFETY: the call takes no argument.
    THREADS.lock().insert(unsafe { libc::gettid() }, None);
}

/// Leaves out `work`.
pub fn exclude<R>(work: impl FnOnce() -> R) -> R {
    if IS_EXCLUDED.replace(true) {
        return work();
    }
    toggle_callgrind();
    let start = IS_TIMING.load(SeqCst).then(thread_time);
    let result = work();
    if let Some(start) = start {
        EXCLUDED.fetch_add(thread_time() - start, SeqCst);
    }
    toggle_callgrind();
    IS_EXCLUDED.set(false);
    result
}

/// The nanoseconds of processor time that the program's threads have used, the driver's included.
/// A thread that has ended counts as far as an earlier call has seen it.
pub fn program_time() -> u64 {
    IS_TIMING.store(true, SeqCst);
    let own_time = thread_time();
    exclude(|| {
        // SAFETY: the call takes no argument.
        let (own, mut threads) = (unsafe { libc::gettid() }, THREADS.lock());
        let tasks = std::fs::read_dir("/proc/self/task")
            .unwrap_or_else(|error| give_up!("the threads cannot be listed: {error}"));
        let ids = tasks.filter_map(|task| task.ok()?.file_name().to_str()?.parse().ok());
        for id in ids {
            if let Some(time) = threads.entry(id).or_insert(Some(0)) {
                // This is how Linux names the clock of a thread. That of one which has ended reads zero.
                let read = || clock::nanoseconds(!id << 3 | 6);
                *time = (*time).max(if id == own { own_time } else { read() });
            }
        }
        let all: u64 = threads.values().flatten().sum();
        all.saturating_sub(EXCLUDED.load(SeqCst))
    })
}

fn thread_time() -> u64 {
    clock::nanoseconds(libc::CLOCK_THREAD_CPUTIME_ID)
}

/// Has callgrind stop or resume counting this thread's instructions. Elsewhere this does nothing.
fn toggle_callgrind() {
    let request: [u64; 6] = [0x4354_0002, 0, 0, 0, 0, 0];
    // SAFETY: the rotations add up to two whole turns. Valgrind takes them as a request, which it reads.
    unsafe {
        std::arch::asm!(
            "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
            in("rax") &request, inout("rdx") 0_u64 => _, options(nostack),
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Uses a millisecond of processor time.
    fn work() {
        let start = thread_time();
        while thread_time() - start < 1_000_000 {}
    }

    #[test]
    fn only_work_that_is_excluded_adds_to_the_excluded_time_and_it_adds_once() {
        program_time();
        let (before, start) = (EXCLUDED.load(SeqCst), thread_time());
        work();
        assert_eq!(EXCLUDED.load(SeqCst), before);
        exclude(|| exclude(work));
        let excluded = EXCLUDED.load(SeqCst) - before;
        assert!((1_000_000..=thread_time() - start - 1_000_000).contains(&excluded));
    }
}
