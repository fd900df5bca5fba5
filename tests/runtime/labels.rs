//! The labels of steps and groups, in errors, graphs and the timeline.

use async_ze::{CommandBuffer, Step};
use serde_json::Value;

use crate::child::in_child;
use crate::common::*;
use crate::observing::AWKWARD;

/// A fill, then a nested recording of two launches, within a group. Also returns the last step.
fn layered(bench: &Bench, x: &Buffer<u32>) -> (CommandBuffer, Step<(u32, InOut<u32>)>) {
    let (mut inner, mut outer) = (bench.device.record(), bench.device.record());
    inner.label("block").launch(&bench.add, 1, (1, x));
    let step = inner.launch(&bench.mix, 1, (1, x, x));
    inner.label_step(&step, AWKWARD);
    let inner = wait(inner).unwrap();
    outer.fill(x, 0);
    let mut last = None;
    outer.group("layer", |steps| {
        steps.replay(&inner);
        last = Some(steps.launch(&bench.add, 1, (1, x)));
        Ok(())
    });
    (wait(outer).unwrap(), last.unwrap())
}

#[test]
fn an_error_has_the_labels_around_its_step() {
    let bench = Bench::new();
    let (commands, last) = layered(&bench, &bench.zeros(1));
    let refused = bench.queue.replay(&commands.with_grid(&last, 2)).wait();
    assert_invalid(refused, &[r#"in "layer": step 3, launch of "add""#]);

    let (x, mut recorder) = (bench.zeros::<u32>(1), bench.device.record());
    recorder.group("outer", |steps| {
        let step = steps.write(&x, [1, 2]);
        steps.label_step(&step, "inner");
        Ok(())
    });
    assert_invalid(wait(recorder), &[r#"in "outer" > "inner": step 0, write"#]);
    let mut recorder = bench.device.record();
    recorder.label_step(&last, "stray");
    assert_invalid(wait(recorder), &["of another recording"]);
}

#[test]
fn the_graph_has_a_cluster_for_each_label() {
    let bench = Bench::new();
    let dot = layered(&bench, &bench.zeros(1)).0.to_dot();
    let expected = [
        r#"0 [label="0: fill of 4 bytes"];"#,
        r#"subgraph cluster_0_0 { label="layer";"#,
        r#"subgraph cluster_0_1 { label="block";"#,
        r#"1 [label="1: launch of \"add\""];"#,
        r#"subgraph cluster_0_2 { label="a \\\"b\\\"\\\\ &amp;lt;\\n}é";"#,
        r#"2 [label="2: launch of \"mix\""];"#,
        "}",
        "}",
        r#"3 [label="3: launch of \"add\""];"#,
        "}",
        "}",
    ];
    let lines = dot.lines().map(str::trim).skip(5).take(expected.len());
    assert_eq!(lines.collect::<Vec<_>>(), expected);
}

#[test]
fn the_timeline_has_the_kernels_and_labels_of_replays_and_groups() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("trace.json");
    let variable = format!("timeline={}", path.display());
    let ran = in_child(&[("ASYNC_ZE_TRACE", &variable)], || {
        let bench = Bench::new();
        let (commands, _) = layered(&bench, &bench.zeros(1));
        bench.queue.replay(&commands).detach();
        let group = bench
            .queue
            .group("direct", |steps| Ok(_ = steps.replay(&commands)));
        group.wait().unwrap();
    });
    if ran.is_none() {
        return;
    }
    let events: Vec<Value> = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let of = |category: &str, argument: &str| -> Vec<_> {
        let starts = (events.iter()).filter(|each| each["ph"] == "b" && each["cat"] == category);
        let fields = starts.map(|each| (each["name"].as_str(), each["args"][argument].as_u64()));
        (fields.map(|(name, value)| (name.unwrap(), value.unwrap()))).collect()
    };
    let (add, mix) = (r#"launch of "add""#, r#"launch of "mix""#);
    let steps = [("fill of 4 bytes", 0), (add, 1), (mix, 2), (add, 3)];
    assert_eq!(of("step", "step"), steps.repeat(2));
    let labels = [("layer", 3), ("block", 2), (AWKWARD, 1)];
    assert_eq!(of("label", "steps"), labels.repeat(2));
    assert!(
        events
            .iter()
            .any(|each| each["name"] == r#"group "direct""#)
    );
}
