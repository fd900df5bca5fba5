//! Timings lie on the host's clock, in order. Only order is asserted, never a duration.

use std::time::{Duration, Instant};

use async_ze::Timing;

use crate::common::*;

/// How far the two clocks may disagree, for a test on a busy machine.
const SLACK: Duration = Duration::from_millis(250);

fn profiling(device: &Device) -> Queue {
    device
        .queue_with(QueueOptions::new().profiling(true))
        .unwrap()
}

#[track_caller]
fn assert_between(before: Instant, timing: Timing) {
    let times = [
        before,
        timing.queued(),
        timing.submitted(),
        timing.start(),
        timing.end(),
        Instant::now() + SLACK,
    ];
    assert!(times.is_sorted(), "{times:?}");
}

#[test]
fn every_command_has_its_four_times() {
    let bench = Bench::new();
    let (queue, x, (gate, opened)) = (
        profiling(&bench.device),
        bench.zeros::<u32>(3 << 20),
        Gate::new(),
    );
    let before = Instant::now();
    let events = [
        queue
            .after(&opened)
            .launch(&bench.add, 3 << 20, (1, &x))
            .event(),
        queue.write(&x, vec![0; 3 << 20]).event(),
        queue.host(|| ()).event(),
        queue.fill(&x, 1).event(),
        queue.read(&x).event(),
        queue.replay(&wait(bench.device.record()).unwrap()).event(),
    ];
    assert_error(events[0].timing(), ErrorKind::Busy, &["await"]);
    let opening = Instant::now();
    gate.open();
    queue.finish().wait().unwrap();
    for timing in events.each_ref().map(|event| event.timing().unwrap()) {
        assert_between(before, timing);
        assert!(timing.queued() <= opening && opening <= timing.submitted());
    }
    assert!(events[0].timing().unwrap().duration() > Duration::ZERO);
    assert_invalid(bench.queue.fill(&x, 1).event().timing(), &["profiling"]);
    assert_invalid(queue.write(&x, [1]).event().timing(), &["lengths differ"]);
}

#[test]
fn the_commands_of_a_queue_never_overlap() {
    let bench = Bench::new();
    let (queue, mut recorder) = (profiling(&bench.device), bench.device.record());
    recorder.launch(&bench.nothing, 1, ());
    let recording = wait(recorder).unwrap();
    let enqueue = |index| match index % 8 {
        0 => queue.replay(&recording).event(),
        _ => queue.launch(&bench.nothing, 1, ()).event(),
    };
    let (gate, opened) = Gate::new();
    queue.after(&opened).launch(&bench.nothing, 1, ()).detach();
    let events: Vec<_> = (0..4_000).map(enqueue).collect();
    gate.open();
    queue.finish().wait().unwrap();
    let timings = events.iter().map(|event| event.timing().unwrap());
    assert!(
        timings
            .flat_map(|timing| [timing.start(), timing.end()])
            .is_sorted()
    );
}

#[test]
fn a_timer_of_any_width_may_wrap_while_a_command_runs() {
    for bits in [32, 36, 64] {
        // The timer counts nanoseconds and wraps this long after the driver is made. Where building
        // takes longer than that, a later round has the wrap among its launches.
        let wrapped_within = |ahead: Duration| {
            let made = Instant::now();
            let rig =
                Rig::with(|driver| driver.timer(bits, (ahead.as_nanos() as u64).wrapping_neg()));
            let (ready, bench) = (Instant::now(), rig.bench());
            let (queue, x) = (
                profiling(&bench.device),
                bench.holding(&vec![0_u32; 1 << 20]),
            );
            let was_ahead = made.elapsed() < ahead;
            while ready.elapsed() < ahead + Duration::from_millis(10) {
                let before = Instant::now();
                let events = [(); 8].map(|()| queue.launch(&bench.add, 1 << 20, (1, &x)).event());
                queue.finish().wait().unwrap();
                events
                    .iter()
                    .for_each(|event| assert_between(before, event.timing().unwrap()));
            }
            was_ahead
        };
        assert!((0..8).any(|round| wrapped_within(Duration::from_millis(100 << round))));
    }
}

#[test]
fn a_replay_has_a_timing_and_so_has_each_step() {
    let (two, old) = (
        Rig::with(|driver| driver.devices(2)),
        Rig::with(without_list_replay),
    );
    let two_old = Rig::with(|driver| without_list_replay(driver.devices(2)));
    for devices in [
        vec![device()],
        two.devices(),
        old.devices(),
        two_old.devices(),
    ] {
        let (bench, queue) = (Bench::on(&devices[0]), profiling(&devices[0]));
        let (x, mut recorder) = (bench.zeros::<u32>(1 << 20), devices[0].record());
        let steps = [0, 1, 2].map(|index| {
            recorder
                .on(&devices[index % devices.len()])
                .launch(&bench.add, 1 << 20, (1, &x))
        });
        let recorded = wait(recorder).unwrap();
        for _ in 0..2 {
            let (before, event) = (Instant::now(), queue.replay(&recorded).event());
            event.wait().unwrap();
            let (whole, parts) = (
                event.timing().unwrap(),
                steps.map(|step| event.step_timing(&step).unwrap()),
            );
            assert_between(before, whole);
            assert!(parts.iter().all(|part| whole.start() <= part.start()
                && part.start() < part.end()
                && part.end() <= whole.end()));
            assert_invalid(
                event.step_timing(&devices[0].record().fill(&x, 0)),
                &["has this step"],
            );
        }
    }
}
