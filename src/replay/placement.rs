//! Spreading a recording's steps over devices.
//!
//! Each step in turn goes where it would end first, by a rough model of time. Following a step of
//! another device costs a meeting on the host and the move of the data, which keeps a branch
//! together. Data that is elsewhere at the start moves once for many replays, so it only tips the
//! balance.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Placed;
use super::inference::{Inference, Vertex};
use super::script::Script;
use crate::command::prepare;
use crate::exec::{Site, Use};
use crate::info::{DeviceInfo, DeviceKind};
use crate::sched::hazards::Place;

/// The model's constants, in nanoseconds.
const STEP: f64 = 3_000.0;
const MEETING: f64 = 30_000.0;
const MOVE_PER_BYTE: f64 = 0.1;
/// The cycles that a lane spends on a work-item or a byte.
const CYCLES: f64 = 20.0;
/// What it costs at most to start away from the data, as a share of the step's own time.
const AWAY: f64 = 0.5;

/// The cycles that all of a device's lanes have in a nanosecond. A processor's count for a quarter,
/// since kernels keep fewer of them busy.
fn speed(device: &DeviceInfo) -> f64 {
    let compute = &device.compute;
    let lanes = f64::from(compute.units) * f64::from(compute.simd_width);
    let share = if device.kind == DeviceKind::Cpu {
        0.25
    } else {
        1.0
    };
    (share * lanes * f64::from(compute.clock_mhz) / 1e3).max(1.0)
}

/// The index among `sites` for each step.
pub(super) async fn place(sites: &[Arc<Site>], steps: &[Placed], script: &Script) -> Vec<usize> {
    let fastest = sites
        .iter()
        .map(|site| speed(site.info()))
        .fold(1.0, f64::max);
    let mut free_at = vec![0.0_f64; sites.len()];
    let mut placed = Vec::with_capacity(steps.len());
    // For each vertex and device, when what follows the vertex can start there.
    let mut ready = Vec::<f64>::new();
    // The device that last wrote each allocation within the recording.
    let mut written_on = FxHashMap::<u64, usize>::default();
    for Vertex { item, waits } in Inference::of_steps(steps, script) {
        let start_on = |device| {
            let times = waits.iter().map(|wait| ready[wait * sites.len() + device]);
            times.fold(0.0, f64::max)
        };
        let starts: Vec<_> = (0..sites.len()).map(start_on).collect();
        let Some(command) = item.map(|step| &**script.get(step)) else {
            ready.extend(starts);
            continue;
        };
        let mut refused = Vec::with_capacity(sites.len());
        for site in sites {
            let engines = site.compute_engines();
            refused.push(
                command.check_on(site, engines).is_err()
                    || prepare(command, site, engines).await.is_err(),
            );
        }
        let uses = command.uses();
        let place_now = |used: &Use<'_>| {
            used.allocation
                .with_hazards(|hazards| hazards.place_of(used.range.start))
        };
        let inputs: Vec<_> = uses
            .iter()
            .filter(|used| used.access.reads())
            .map(|used| (used, place_now(used)))
            .collect();
        let total = inputs
            .iter()
            .map(|(used, _)| used.range.len() as f64)
            .sum::<f64>()
            .max(1.0);
        let end_on = |device: usize| {
            let site = &sites[device];
            // What a work-item does is unknown, so a small step is slower on a slow device too.
            let own = (STEP * fastest + command.size() as f64 * CYCLES) / speed(site.info());
            let fetch = |(used, place): &(&Use<'_>, Place)| {
                let (bytes, here) = (used.range.len() as f64, used.allocation.place(site));
                match (written_on.get(&used.allocation.id), place) {
                    (Some(writer), _) if used.allocation.place(&sites[*writer]) != here => {
                        bytes * MOVE_PER_BYTE
                    }
                    (None, Place::Device(_)) if *place != here => own * AWAY * bytes / total,
                    _ => 0.0,
                }
            };
            let start = starts[device].max(free_at[device]);
            if refused[device] {
                f64::INFINITY
            } else {
                start + inputs.iter().map(fetch).sum::<f64>() + own
            }
        };
        let ends = (0..sites.len()).map(|device| (device, end_on(device)));
        let (device, end) = ends.min_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default();
        written_on.extend(
            uses.iter()
                .filter(|used| used.access.writes())
                .map(|used| (used.allocation.id, device)),
        );
        free_at[device] = end;
        placed.push(device);
        ready.extend(
            (0..sites.len()).map(|other| end + if other == device { 0.0 } else { MEETING }),
        );
    }
    placed
}
