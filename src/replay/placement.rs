//! Spreading a recording's steps over devices.
//!
//! Each step in turn goes where it would end first, by a rough model of time. Following a step of
//! another device costs a meeting on the host and the move of the data, which keeps a branch
//! together. Data that is elsewhere at the start moves once for many replays, so it only tips the
//! balance.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::inference::{Inference, Vertex};
use super::script::Script;
use super::step::Placed;
use crate::device::DeviceInner;
use crate::info::{DeviceInfo, DeviceKind};
use crate::memory::Use;
use crate::queue::prepare;
use crate::sched::Place;

/// The model's constants, in nanoseconds.
const STEP: f64 = 3_000.0;
const MEETING: f64 = 30_000.0;
const MOVE_PER_BYTE: f64 = 0.1;
/// The cycles that a SIMD lane spends on a work-item or a byte.
const CYCLES: f64 = 20.0;
/// What it costs at most to start away from the data, as a share of the step's own time.
const AWAY: f64 = 0.5;

/// The cycles that all of a device's SIMD lanes have in a nanosecond. A processor's lanes count for a
/// quarter, since kernels keep fewer of them busy.
fn speed(info: &DeviceInfo) -> f64 {
    let compute = &info.compute;
    let lanes = f64::from(compute.units) * f64::from(compute.simd_width);
    let share = if info.kind == DeviceKind::Cpu {
        0.25
    } else {
        1.0
    };
    (share * lanes * f64::from(compute.clock_mhz) / 1e3).max(1.0)
}

/// The index among `devices` for each step.
pub(super) async fn place(
    devices: &[Arc<DeviceInner>],
    steps: &[Placed],
    script: &Script,
) -> Vec<usize> {
    let fastest = devices
        .iter()
        .map(|device| speed(device.info()))
        .fold(1.0, f64::max);
    let mut free_at = vec![0.0_f64; devices.len()];
    let mut placed = Vec::with_capacity(steps.len());
    // For each vertex and device, when what follows the vertex can start there.
    let mut ready = Vec::<f64>::new();
    // The device that last wrote each allocation within the recording.
    let mut written_on = FxHashMap::<u64, usize>::default();
    for Vertex { item, waits } in Inference::of_steps(steps, script) {
        let start_on = |device_index| {
            let times = waits
                .iter()
                .map(|wait| ready[wait * devices.len() + device_index]);
            times.fold(0.0, f64::max)
        };
        let starts: Vec<_> = (0..devices.len()).map(start_on).collect();
        let Some(command) = item.map(|step| &**script.get(step)) else {
            ready.extend(starts);
            continue;
        };
        let mut refused = Vec::with_capacity(devices.len());
        for device in devices {
            let engines = device.compute_engines();
            refused.push(
                command.check_on(device, engines).is_err()
                    || prepare(command, device, engines).await.is_err(),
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
        let end_on = |device_index: usize| {
            let device = &devices[device_index];
            // What a work-item does is unknown, so a small step is slower on a slow device too.
            let own = (STEP * fastest + command.size() as f64 * CYCLES) / speed(device.info());
            let fetch = |(used, place): &(&Use<'_>, Place)| {
                let (bytes, here) = (used.range.len() as f64, used.allocation.place(device));
                match (written_on.get(&used.allocation.id), place) {
                    (Some(writer), _) if used.allocation.place(&devices[*writer]) != here => {
                        bytes * MOVE_PER_BYTE
                    }
                    (None, Place::Device(_)) if *place != here => own * AWAY * bytes / total,
                    _ => 0.0,
                }
            };
            let start = starts[device_index].max(free_at[device_index]);
            if refused[device_index] {
                f64::INFINITY
            } else {
                start + inputs.iter().map(fetch).sum::<f64>() + own
            }
        };
        let ends = (0..devices.len()).map(|device_index| (device_index, end_on(device_index)));
        let (device_index, end) = ends.min_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default();
        written_on.extend(
            uses.iter()
                .filter(|used| used.access.writes())
                .map(|used| (used.allocation.id, device_index)),
        );
        free_at[device_index] = end;
        placed.push(device_index);
        ready.extend(
            (0..devices.len()).map(|other| end + if other == device_index { 0.0 } else { MEETING }),
        );
    }
    placed
}
