//! A recording as a graph in Graphviz's language.

use std::fmt::Write;
use std::sync::Arc;

use super::inference::Inference;
use super::script::Script;
use super::step::Placed;
use crate::device::DeviceInner;
use crate::memory::Labels;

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
    label: Option<&str>,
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
        for (step, command) in script
            .iter()
            .enumerate()
            .filter(|(step, _)| steps[*step].device_index == device_index)
        {
            _ = writeln!(
                dot,
                "    {step} [label={}];",
                quoted(&format!("{step}: {command}{}", Labels(&command.uses())))
            );
        }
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
