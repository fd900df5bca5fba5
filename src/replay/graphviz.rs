//! A recording as a graph in Graphviz's language.

use std::fmt::Write;
use std::sync::Arc;

use super::inference::Inference;
use super::labels::{self, Groups};
use super::script::Script;
use super::step::Placed;
use crate::device::DeviceInner;

/// Text as a quoted string that Graphviz shows as it is.
fn quoted(text: &str) -> String {
    format!(
        "\"{}\"",
        text.replace('\\', "\\\\")
            .replace('"', "\\\"")
            .replace('&', "&amp;")
    )
}

pub(super) fn to_dot(
    (label, groups): (Option<&str>, &Groups),
    devices: &[Arc<DeviceInner>],
    steps: &[Placed],
    script: &Script,
) -> String {
    let title = label.map_or(String::new(), |label| format!("{label:?}"));
    let mut dot = format!(
        "digraph {{\n  label={};\n  node [shape=box];\n",
        quoted(&title)
    );
    for (device_index, device) in devices.iter().enumerate() {
        _ = writeln!(
            dot,
            "  subgraph cluster_{device_index} {{\n    label={};",
            quoted(device.info().name())
        );
        // Each group is a cluster, which is opened at its first step on this device.
        let (mut pending, mut open) = (groups.0.iter().enumerate().peekable(), Vec::new());
        let is_here = |(step, _): &(usize, _)| steps[*step].device_index == device_index;
        for (step, command) in script.iter().enumerate().filter(is_here) {
            while open.pop_if(|end| *end <= step).is_some() {
                dot += "    }\n";
            }
            while let Some((index, group)) = pending.next_if(|(_, each)| each.steps.start <= step) {
                if group.steps.contains(&step) {
                    let label = quoted(&group.label.escape_debug().to_string());
                    _ = writeln!(
                        dot,
                        "    subgraph cluster_{device_index}_{index} {{ label={label};"
                    );
                    open.push(group.steps.end);
                }
            }
            let name = quoted(&format!("{step}: {}", labels::name(&**command)));
            _ = writeln!(dot, "    {step} [label={name}];");
        }
        dot += &"    }\n".repeat(open.len());
        dot += "  }\n";
    }
    let vertices = Inference::of_steps(steps, script);
    let name = |index: usize| match vertices[index].item {
        Some(step) => step.to_string(),
        None => format!("join{index}"),
    };
    for (index, vertex) in vertices.iter().enumerate() {
        if vertex.item.is_none() {
            _ = writeln!(dot, "  {} [shape=point];", name(index));
        }
        for earlier in &vertex.waits {
            _ = writeln!(dot, "  {} -> {};", name(*earlier), name(index));
        }
    }
    dot + "}\n"
}
