//! What a test or a benchmark can do to the GPU and ask of it. It finds these functions with
//! `dlsym(RTLD_DEFAULT)`.

use std::ffi::{CStr, c_char};
use std::fs::File;
use std::io::Write;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64};
use std::time::Duration;

use crate::signal::Signal;
use crate::{meter, scheduler, settings};

/// The status of a process that ends after a page fault which it has not asked about.
const PAGE_FAULT_STATUS: i32 = 70;

static IS_HELD: AtomicBool = AtomicBool::new(false);
static RELEASED: Signal = Signal::new();
static SHALL_HANG: AtomicBool = AtomicBool::new(false);
/// The nanoseconds that each kernel and blit takes, or a negative number for random times.
static DURATION: AtomicI64 = AtomicI64::new(-1);
static SETTLES_AT_YIELD: AtomicBool = AtomicBool::new(false);
static COUNTS: [AtomicU64; NAMES.len()] = [const { AtomicU64::new(0) }; _];
/// The number of page faults that the program has been told of.
static KNOWN_FAULTS: AtomicU64 = AtomicU64::new(0);

/// What is counted, in the order of `NAMES`.
#[derive(Clone, Copy)]
pub(crate) enum Counter {
    Ioctls,
    Submissions,
    Kernels,
    SkippedKernels,
    Stalls,
    Semaphores,
    PageFaults,
    Throttled,
}

const NAMES: [&str; 8] = [
    "ioctls",
    "submissions",
    "kernels",
    "skipped_kernels",
    "stalls",
    "semaphores",
    "page_faults",
    "throttled",
];

impl Counter {
    pub(crate) fn increment(self) {
        COUNTS[self as usize].fetch_add(1, SeqCst);
    }
}

/// While `held`, no kernel or blit ends. Each queue goes on up to its next one.
#[cfg_attr(not(test), unsafe(no_mangle))]
pub extern "C" fn intel_stand_in_hold(held: bool) {
    IS_HELD.store(held, SeqCst);
    RELEASED.notify();
}

/// Makes the next kernel that starts hang the GPU, for which its queue is banned.
#[cfg_attr(not(test), unsafe(no_mangle))]
pub extern "C" fn intel_stand_in_hang() {
    SHALL_HANG.store(true, SeqCst);
}

/// Makes each kernel and blit take this long beside its real work. A negative number brings back the
/// random times.
#[cfg_attr(not(test), unsafe(no_mangle))]
pub extern "C" fn intel_stand_in_set_duration(nanoseconds: i64) {
    DURATION.store(nanoseconds, SeqCst);
}

/// Waits until the GPU has done all that it can without the host. It must not be held.
#[cfg_attr(not(test), unsafe(no_mangle))]
pub extern "C" fn intel_stand_in_settle() {
    meter::exclude(scheduler::settle);
}

/// While this is `on`, `sched_yield` [settles](intel_stand_in_settle). The driver yields between two
/// looks at the GPU, so it then spins for one round at most, however slow the stand-in is.
#[cfg_attr(not(test), unsafe(no_mangle))]
pub extern "C" fn intel_stand_in_settle_at_yield(on: bool) {
    SETTLES_AT_YIELD.store(on, SeqCst);
}

/// Returns the nanoseconds of processor time that the process has used outside the stand-in. Only
/// the difference between two results means anything.
#[cfg_attr(not(test), unsafe(no_mangle))]
pub extern "C" fn intel_stand_in_program_time() -> u64 {
    meter::program_time()
}

/// Returns one of the counts that `docs/intel-driver.md` lists, and aborts for any other name.
///
/// # Safety
///
/// `name` is a C string.
#[cfg_attr(not(test), unsafe(no_mangle))]
pub unsafe extern "C" fn intel_stand_in_count(name: *const c_char) -> u64 {
    // SAFETY: the caller promises it.
    let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
    let Some(index) = NAMES.iter().position(|&known| known == name) else {
        give_up!("there is no count {name:?}, only {}", NAMES.join(", "));
    };
    let count = COUNTS[index].load(SeqCst);
    if index == Counter::PageFaults as usize {
        KNOWN_FAULTS.fetch_max(count, SeqCst);
    }
    count
}

pub(crate) fn wait_while_held() {
    loop {
        let seen = RELEASED.count();
        if !IS_HELD.load(SeqCst) {
            return;
        }
        RELEASED.sleep(seen, None);
    }
}

/// The time that each kernel and blit takes, unless that is random.
pub(crate) fn fixed_duration() -> Option<Duration> {
    (DURATION.load(SeqCst).try_into().ok()).map(Duration::from_nanos)
}

pub(crate) fn settles_at_yield() -> bool {
    SETTLES_AT_YIELD.load(SeqCst)
}

/// Whether the kernel that is starting is the one that hangs.
pub(crate) fn take_hang() -> bool {
    SHALL_HANG.swap(false, SeqCst)
}

#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = at_exit;

extern "C" fn at_exit() {
    let counts = COUNTS.each_ref().map(|count| count.load(SeqCst));
    if let Some(path) = &settings::get().counts_file {
        let pairs: Vec<_> = NAMES
            .iter()
            .zip(counts)
            .map(|(name, count)| format!("{name} {count}"))
            .collect();
        let file = File::options().append(true).create(true).open(path);
        if let Err(error) =
            file.and_then(|mut file| file.write_all((pairs.join(" ") + "\n").as_bytes()))
        {
            say!(
                "the counts cannot be written to {}: {error}",
                path.display()
            );
        }
    }
    // Nobody need have waited for the work that faulted, so its error may have gone unseen.
    let faults = counts[Counter::PageFaults as usize];
    if faults > KNOWN_FAULTS.load(SeqCst) {
        say!("the process fails because of {faults} page fault(s) of the GPU");
        // SAFETY: a null stream stands for all streams, and the process is ending anyway.
        unsafe {
            libc::fflush(std::ptr::null_mut());
            libc::_exit(PAGE_FAULT_STATUS);
        }
    }
}
