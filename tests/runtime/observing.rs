//! Labels, snapshots, graphs and the timeline.

use async_ze::{QueueSnapshot, Snapshot, WaitsFor};
use serde_json::Value;

use crate::child::in_child;
use crate::common::*;

/// What would end a string in JSON or Graphviz.
pub const AWKWARD: &str = "a \"b\"\\ &lt;\n}é";

fn labelled(device: &Device, label: &str) -> Queue {
    device.queue_with(QueueOptions::new().label(label)).unwrap()
}

#[test]
fn errors_name_the_labels_of_queues_buffers_and_recordings() {
    let bench = Bench::new();
    let (queue, x, y) = (
        labelled(&bench.device, "main"),
        bench.zeros::<u32>(2).labelled("x"),
        bench.zeros(2).labelled("y"),
    );
    queue
        .launch(&bench.mix, 3, (1, &x.slice(..1).unwrap(), &y))
        .detach();
    let origin = r#"failed launch of "mix" with "x", "y" on queue "main": "#;
    assert_invalid(wait(y.map()), &[r#"mapping of 8 bytes with "y""#, origin]);

    let mut recorder = bench.device.record();
    recorder.label("step one").copy(&y, &x);
    assert_invalid(
        queue.replay(&wait(recorder).unwrap()).wait(),
        &[
            r#"replay of "step one" with "y" on queue "main": step 0, copy of 8 bytes: the source"#,
            origin,
        ],
    );
    let mut recorder = bench.device.record();
    recorder.label("bad").write(&x, [1]);
    assert_invalid(
        wait(recorder),
        &[r#"recording "bad": step 0, write of 4 bytes with "x""#],
    );
}

/// The first snapshot of a queue in which it waits for `cause`. Its feeder may be yet to start.
fn once_waiting(label: &str, cause: Option<WaitsFor>) -> QueueSnapshot {
    once(label, |found| found == cause.as_ref())
}

fn once(label: &str, is_cause: impl Fn(Option<&WaitsFor>) -> bool) -> QueueSnapshot {
    let find = || {
        Snapshot::take()
            .queues()
            .iter()
            .find(|queue| queue.label() == Some(label))
            .unwrap()
            .clone()
    };
    std::iter::repeat_with(find)
        .inspect(|_| std::thread::yield_now())
        .find(|queue| is_cause(queue.waits_for()))
        .unwrap()
}

#[test]
fn a_snapshot_says_what_each_queue_waits_for() {
    let rig = Rig::with(|driver| driver.devices(2));
    let (bench, far, (gate, opened)) = (rig.bench(), rig.devices()[1].clone(), Gate::new());
    let [gated, behind, running, closure] =
        ["gated", "behind", "running", "closure"].map(|label| labelled(&bench.device, label));
    let (x, y, abroad) = (
        bench.holding(&[0_u32; 3]).labelled("x"),
        bench.holding(&[0_u32]),
        labelled(&far, "abroad"),
    );
    gated.after(&opened).write(&x, [1; 3]).detach();
    gated.fill(&x, 2).detach();
    behind.read(&x).detach();
    let blocker = opened.clone();
    closure.host(move || blocker.wait()).detach();
    rig.hold(0);
    (0..2).for_each(|_| running.launch(&bench.nothing, 1, ()).detach());
    abroad.read(&y).detach();

    let first = once_waiting("gated", Some(WaitsFor::Gate));
    assert_eq!(
        (first.in_flight(), first.backlog(), first.backlog_bytes()),
        (0, 2, 12)
    );
    assert!(first.to_string().ends_with(
        r#"0 in flight, 2 in the backlog; write of 12 bytes with "x" waits for a gate"#
    ));
    let second = once(
        "behind",
        |cause| matches!(cause, Some(WaitsFor::Queue { id, .. }) if *id == first.id()),
    );
    assert!(
        second
            .to_string()
            .ends_with(r#"read of 12 bytes with "x" waits for queue "gated""#)
    );
    let third = once_waiting("running", Some(WaitsFor::Device));
    assert_eq!(
        (
            third.in_flight(),
            third.backlog(),
            third.events(),
            third.device_name()
        ),
        (2, 0, 16, bench.device.info().name())
    );
    once_waiting("closure", Some(WaitsFor::Host));
    once_waiting("abroad", Some(WaitsFor::Transfer));

    gate.open();
    rig.release(0);
    assert_eq!(once_waiting("behind", None).backlog(), 0);
    drop(behind);
    rig.settle();
    assert!(
        Snapshot::take()
            .queues()
            .iter()
            .all(|queue| queue.label() != Some("behind"))
    );
}

#[test]
fn a_snapshot_counts_memory_by_kind_and_the_reactors_wake_ups() {
    in_child(&[], || {
        let (rig, kinds) = (Rig::new(), [Memory::Device, Memory::Host, Memory::Shared]);
        let bench = rig.bench();
        let counts = || {
            (
                kinds.map(|memory| Snapshot::take().memory_bytes(memory) >> 20),
                Snapshot::take().cached_bytes() >> 20,
            )
        };
        let [device, host, shared] = [0, 1, 2]
            .map(|kind| wait(bench.device.alloc_in::<u8>(kinds[kind], 1 << (20 + kind))).unwrap());
        drop((device, host));
        assert_eq!(counts(), ([1, 2, 4], 3));
        wait(bench.device.trim());
        assert_eq!((counts(), shared.len()), (([0, 0, 4], 0), 4 << 20));

        let before = Snapshot::take().reactor_wakeups();
        rig.hold(0);
        bench.queue.launch(&bench.nothing, 1, ()).detach();
        (0..3).for_each(|_| {
            rig.pause_next(async_ze::testing::Function::zeEventHostSynchronize)
                .wait()
        });
        rig.release(0);
        assert!(Snapshot::take().reactor_wakeups() >= before + 2);
    });
}

#[test]
fn a_recording_prints_as_a_graph() {
    let bench = Bench::new();
    let (x, y, mut recorder) = (
        bench.zeros::<u32>(1).labelled(AWKWARD),
        bench.zeros(1),
        bench.device.record(),
    );
    recorder.label("two ways").fill(&x, 1);
    recorder.fill(&y, 2);
    let both = recorder.launch(&bench.mix, 1, (1, &x, &y));
    recorder.after(&both).launch(&bench.nothing, 1, ());
    let dot = wait(recorder).unwrap().to_dot();
    let lines: Vec<_> = dot.lines().map(str::trim).collect();
    assert_eq!(lines[..2], ["digraph {", r#"label="\"two ways\"";"#]);
    assert_eq!(
        lines[5],
        r#"0 [label="0: fill of 4 bytes with \"a \\\"b\\\"\\\\ &amp;lt;\\n}é\""];"#
    );
    assert_eq!(lines[9..], ["}", "0 -> 2;", "1 -> 2;", "2 -> 3;", "}"]);
}

#[test]
fn the_timeline_has_tracks_times_arrows_holds_and_added_copies() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("My trace, é.json");
    let ran = in_child(
        &[("ASYNC_ZE_TRACE", &format!("timeline={}", path.display()))],
        || {
            let (bench, (gate, opened)) = (Bench::new(), Gate::new());
            let (first, second, x) = (
                labelled(&bench.device, AWKWARD),
                labelled(&bench.device, "second"),
                bench.zeros(1 << 16).labelled("x"),
            );
            first
                .after(&opened)
                .launch(&bench.add, 1 << 16, (1, &x))
                .detach();
            let read = second.read(&x);
            second.write(&x, [1]).detach();
            gate.open();
            read.wait().unwrap();
            (0..1_000).for_each(|_| bench.queue.launch(&bench.nothing, 1, ()).detach());
            bench.queue.finish().wait().unwrap();
        },
    );
    if ran.is_none() {
        return;
    }
    let events: Vec<Value> = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let all = |phase: &'static str, name: &'static str| {
        events.iter().filter(move |event| {
            event["ph"] == phase && event["name"].as_str().unwrap().starts_with(name)
        })
    };
    let track = |label: &str| {
        &all("M", "thread_name")
            .find(|event| event["args"]["name"] == label)
            .unwrap()["tid"]
    };
    let (launch, read) = (
        all("X", r#"launch of "add" with "x""#).next().unwrap(),
        all("X", "read of").next().unwrap(),
    );
    assert_eq!(
        [&launch["tid"], &read["tid"]],
        [track(AWKWARD), track("second")]
    );
    assert!(launch["dur"].as_f64() > Some(0.0) && launch["ts"].as_f64() < read["ts"].as_f64());

    let arrow = all("f", "dependency")
        .find(|end| end["tid"] == read["tid"] && end["ts"] == read["ts"])
        .unwrap();
    assert_eq!(
        all("s", "dependency")
            .find(|start| start["id"] == arrow["id"])
            .unwrap()["tid"],
        launch["tid"]
    );
    assert_eq!(
        all("b", "backlog, for a gate").count() + all("b", "backlog, for a transfer").count(),
        1
    );
    assert_eq!(all("b", "backlog, for queue").count(), 1);
    assert_eq!(
        all("b", r#"initialisation of 262144 bytes with "x""#).count(),
        1
    );
    assert_eq!(
        &all("X", "copy").next().unwrap()["tid"],
        track("the runtime's own")
    );
    assert!(
        all("i", "write of 4 bytes").next().unwrap()["args"]["error"]
            .as_str()
            .unwrap()
            .contains("lengths differ")
    );
    assert_eq!(all("X", r#"launch of "nothing""#).count(), 1_000);
}

#[test]
fn the_timeline_has_what_ended_unawaited_just_before_the_exit() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("trace.json");
    let setting = format!("timeline={}", path.display());
    let ran = in_child(&[("ASYNC_ZE_TRACE", &setting)], || {
        let (bench, (gate, opened)) = (Bench::new(), Gate::new());
        let (first, x) = (labelled(&bench.device, "first"), bench.zeros(1));
        first.after(&opened).launch(&bench.add, 1, (1, &x)).detach();
        let second = bench.queue.launch(&bench.add, 1, (1, &x));
        gate.open();
        second.wait().unwrap();
        // Nothing is dropped, for a release would wait for the first launch.
        std::process::exit(0);
    });
    if ran.is_none() {
        return;
    }
    let events: Vec<Value> = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let is_launch = |event: &&Value| event["name"].as_str().unwrap().starts_with("launch");
    let launches = events.iter().filter(is_launch);
    let phases: Vec<_> = launches.map(|event| &event["ph"]).collect();
    assert_eq!(phases, ["X", "X"]);
}
