//! Noting when the steps of a replay or a batch ran, on a queue that profiles.

use std::ops::Range;
use std::time::Instant;

use crate::device::DeviceInner;
use crate::diag::{Trace, place_in_time};
use crate::error::Result;
use crate::log::log;
use crate::queue::{Command, SubmitGuard};
use crate::sched::SyncPoint;
use crate::ze;

/// The sync point in whose profile the steps of the recording with this id are to be noted, if there
/// is one. `names` is called only for a trace.
pub(super) fn timed(
    guard: &SubmitGuard<'_>,
    recording: u64,
    names: impl FnOnce() -> Vec<(Range<usize>, String)>,
) -> Option<SyncPoint> {
    let profile = guard.point().profile()?;
    let names = matches!(Trace::get(), Ok(Some(_))).then(names);
    let mut profile = profile.lock();
    (profile.recording, profile.names) = (Some(recording), names.unwrap_or_default());
    Some(guard.point().clone())
}

/// Returns a hook that reads the steps' signalled events, and notes their times in `timed`.
pub(super) fn timer(
    device: &DeviceInner,
    timed: &SyncPoint,
) -> impl FnOnce(&mut dyn Iterator<Item = (usize, &ze::Event)>) + Send + Sync + use<> {
    let (timed, device, submitted) = (timed.clone(), device.ze.clone(), Instant::now());
    move |steps| {
        let Some(profile) = timed.profile() else {
            return;
        };
        let earliest = profile.lock().earliest_start(submitted);
        let noted = place_in_time(&device, earliest).and_then(|place| {
            for (step, event) in steps {
                // SAFETY: this runs in a retire hook, so the events are signalled and not yet reset.
                let ran = place(unsafe { event.timestamps() }?);
                profile.lock().steps.insert(step, ran);
            }
            Ok(())
        });
        if let Err(error) = noted {
            log!(warn, "a step's timing is unknown: {error}");
        }
    }
}

/// Appends one step to a queue that has room for it. Its time goes to the profile of `timed`.
///
/// # Safety
///
/// The step is prepared, and has a fault record if it is checked. All that it uses is ordered before the guard's command, and outlives it.
pub(super) unsafe fn append_step(
    (step, command): (usize, &dyn Command),
    guard: &mut SubmitGuard<'_>,
    timed: Option<&SyncPoint>,
) -> Result<()> {
    let timer = timed.map(|timed| timer(guard.device, timed));
    guard.append(|encoder| {
        encoder.faults().tag = step as u32;
        if let Some(timer) = timer {
            (encoder.in_flight())
                .on_retire(move |event| timer(&mut std::iter::once((step, event))));
        }
        // SAFETY: the caller's promise.
        unsafe { command.encode(encoder) }
    })
}
