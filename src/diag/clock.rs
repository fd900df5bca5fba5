//! Turning a device's timestamps into the host's time (C12: the timers have few bits, and wrap).

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::error::Result;
use crate::info::TimerInfo;
use crate::log::log;
use crate::sched::{InFlight, SyncPoint};
use crate::ze;

/// Reads both clocks, and returns a function that turns a pair of recent timestamps into the host's
/// time. Nothing is placed before `earliest`, which the clocks' disagreement could otherwise cause.
pub(crate) fn place_in_time(
    device: &ze::Device,
    earliest: Instant,
) -> Result<impl Fn([u64; 2]) -> [Instant; 2] + use<>> {
    let before = Instant::now();
    let ticks = device.ticks()?;
    let now = before + before.elapsed() / 2;
    let timer = device.info.timer;
    Ok(move |stamps| {
        let (ago, duration) = measure(timer, ticks, stamps);
        let start = (now.checked_sub(ago + duration).unwrap_or(earliest)).max(earliest);
        [start, start + duration]
    })
}

/// Notes that the command of `point` is being submitted, and has its timestamps read when it is
/// retired (C11: a reset clears an event's timestamps). `last` is the queue's previous command.
#[cold]
pub(crate) fn time_command(
    point: &SyncPoint,
    last: &mut Option<SyncPoint>,
    device: &Arc<ze::Device>,
    in_flight: &mut InFlight,
) {
    let (point, device) = (point.clone(), device.clone());
    let Some(profile) = point.profile() else {
        return;
    };
    let submitted = *profile.lock().submitted.get_or_insert_with(Instant::now);
    let previous = last.replace(point.clone()).filter(|last| *last != point);
    in_flight.on_retire(move |event| {
        let Some(profile) = point.profile() else {
            return;
        };
        let before = previous.and_then(|previous| previous.profile()?.lock().span());
        if let Some([_, end]) = before {
            profile.lock().previous_end = Some(end);
        }
        let earliest = profile.lock().earliest_start(submitted);
        // SAFETY: a retire hook runs between the signal of its event and the reset.
        let stamps = unsafe { event.timestamps() };
        match (place_in_time(&device, earliest), stamps) {
            (Ok(place), Ok(stamps)) => profile.lock().extend(place(stamps)),
            (Err(error), _) | (_, Err(error)) => {
                log!(warn, "a command's timing is unknown: {error}")
            }
        }
    });
}

/// How long ago the command ended when the device's clock read `now`, and how long it ran.
fn measure(timer: TimerInfo, now: u64, [start, end]: [u64; 2]) -> (Duration, Duration) {
    let mask = |bits: u32| u64::MAX >> (64 - bits.clamp(1, 64));
    let span = |ticks: u64| {
        let nanos = u128::from(ticks) * 1_000_000_000 / u128::from(timer.frequency);
        Duration::from_nanos(u64::try_from(nanos).unwrap_or(0))
    };
    let common = mask(timer.bits.min(timer.kernel_bits));
    let ago = now.wrapping_sub(end) & common;
    // A difference within the last sixteenth of the timer's range means that the reading lags the
    // timestamp.
    let ago = if ago > common - common / 16 { 0 } else { ago };
    let duration = end.wrapping_sub(start) & mask(timer.kernel_bits);
    (span(ago), span(duration))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrap_anywhere_changes_nothing() {
        for (bits, kernel_bits) in [(32, 32), (36, 32), (36, 36), (64, 64)] {
            let timer = TimerInfo {
                frequency: 20_000_000,
                bits,
                kernel_bits,
            };
            let cut = |ticks: u64, bits: u32| ticks & u64::MAX >> (64 - bits);
            for before_wrap in [0, 1, 19_999, 20_000, 20_001, 20_399, 1_000_000] {
                let start = 0u64.wrapping_sub(before_wrap);
                let stamps =
                    [start, start.wrapping_add(20_000)].map(|ticks| cut(ticks, kernel_bits));
                let measured = measure(timer, cut(start.wrapping_add(20_400), bits), stamps);
                assert_eq!(
                    measured,
                    (Duration::from_micros(20), Duration::from_millis(1))
                );
            }
        }
    }

    #[test]
    fn a_clock_that_lags_the_timestamp_means_just_now() {
        let timer = TimerInfo {
            frequency: 1_000_000_000,
            bits: 64,
            kernel_bits: 64,
        };
        assert_eq!(
            measure(timer, 990, [400, 1_000]),
            (Duration::ZERO, Duration::from_nanos(600))
        );
    }
}
