//! Getting a command's memory ready on its device, before the feeder submits it.

use std::sync::Arc;

use super::command::Command;
use super::guard::SubmitGuard;
use crate::device::DeviceInner;
use crate::error::Result;
use crate::memory::{Overwritten, Use, Uses, count_as_scratch, repair};
use crate::sched::SyncPoint;

/// Makes the replicas that the command lacks, brings the misplaced bytes that it reads, and removes
/// the damage from what it writes. It leaves the poison unless it `takes_poison`.
pub(super) async fn ready_memory(
    command: &dyn Command,
    guard: &SubmitGuard<'_>,
    takes_poison: bool,
    overwritten: &mut Overwritten,
) -> Result<()> {
    let uses = command.uses();
    for used in &uses {
        let device = device_of(used, guard);
        (used.allocation.make_resident(device).await)?;
    }
    if !uses.iter().any(|used| used.allocation.is_damaged()) {
        return Ok(());
    }
    for used in uses.iter().filter(|used| used.access.reads()) {
        let (allocation, device) = (used.allocation, device_of(used, guard));
        let place = allocation.place(device);
        if !(allocation.missing_at(&used.range, place, &[place])).is_empty() {
            // The bytes are moved on another queue, so their writers must have left the devices.
            guard.drain().await;
            // SAFETY: the earlier writers have just passed, later ones wait for this command, and a feeder
            // is never cancelled.
            let repaired = unsafe { repair(allocation, device, used.range.clone(), place) }.await;
            repaired.map_err(|error| error.inherited())?;
        }
    }
    for used in uses.iter().filter(|used| used.access.writes()) {
        overwritten.take_corrections(used.allocation, &used.range);
    }
    if !takes_poison {
        return Ok(());
    }
    for used in (command.exact_uses().iter()).filter(|used| used.access.writes()) {
        overwritten.take_poison(used.allocation, &used.range, guard.admission.epoch);
    }
    Ok(())
}

/// Notes that the command has drawn its shared memory back from the host.
pub(super) fn note_device_use(command: &dyn Command, guard: &SubmitGuard<'_>) {
    for used in command.uses() {
        let allocation = used.allocation;
        if allocation.place(device_of(&used, guard)) == allocation.place(&allocation.home) {
            allocation.set_on_host(false);
        }
    }
}

/// Counts as scratch the memory that was made to carry a command's data to the device.
pub(super) fn count_temporaries(mut uses: Uses<'_>, point: &SyncPoint) {
    uses.retain(|used| used.allocation.is_given());
    uses.dedup_by_key(|used| used.allocation.id);
    for used in uses {
        count_as_scratch(used.allocation, std::slice::from_ref(point));
    }
}

fn device_of<'a>(used: &Use<'a>, guard: &SubmitGuard<'a>) -> &'a Arc<DeviceInner> {
    used.device.unwrap_or(guard.device)
}
