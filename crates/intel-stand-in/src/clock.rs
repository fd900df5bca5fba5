//! The GPU's timestamp counter, which is derived from the host's clock.

/// The frequency of the counter.
pub const HERTZ: u32 = 19_200_000;

/// Reads one of the host's clocks.
pub fn nanoseconds(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `time` is a valid place for the result.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Reads the counter.
pub fn ticks() -> u64 {
    let now = u128::from(nanoseconds(libc::CLOCK_MONOTONIC_RAW));
    (now * u128::from(HERTZ) / 1_000_000_000) as u64
}
