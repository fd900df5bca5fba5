//! The source's layers point one way, and no files use each other in a circle but for a type and
//! its own parts.

mod imports;

use std::collections::BTreeSet;
use std::path::Path;

use imports::{Crate, circles};

/// The rules of one crate's `src`.
struct Layout {
    folder: &'static str,
    /// Its modules, lowest first, such as `api` or `model/list`. A file is in the layer of the
    /// innermost one that holds it.
    layers: &'static [&'static str],
    /// The folders, such as `model/list/`, that hold one type and its parts. Their files may use each other.
    wholes: &'static [&'static str],
}

const RUNTIME: Layout = Layout {
    folder: "src",
    layers: &[
        "sync",
        "epoch",
        "error",
        "process",
        "panics",
        "log",
        "settings",
        "info",
        "pixels",
        "ze",
        "sched",
        "rt",
        "diag",
        "exit",
        "device",
        "program",
        "memory",
        "encode",
        "queue",
        "discovery",
        "command",
        "module",
        "replay",
        "api",
        "bindings",
        "testing",
    ],
    // The public types have to name each other, as `device.queue()` and `queue.device()` do.
    wholes: &[
        "api/",
        "command/launch/",
        "memory/allocation/",
        "sched/sync_point/",
        "sched/timeline/",
    ],
};

const DRIVER: Layout = Layout {
    folder: "crates/driver/src",
    layers: &[
        "clock",
        "engine",
        "exit",
        "cache",
        "build_limits",
        "cpu",
        "cuda",
        "model/error",
        "model/instance",
        "model/usage",
        "model/device",
        "model/memory",
        "model/printing",
        "model/stream",
        "model/driver",
        "model/context",
        "model/event",
        "model/image",
        "model/program",
        "model/submit",
        "model/list",
        "model/queue",
        "model",
        "lifetime",
        "settings",
        "open",
        "api/version",
        "api/call",
        "api/arguments",
        "api/functions",
        "api",
        "testing",
    ],
    wholes: &["model/list/"],
};

impl Layout {
    fn read(&self) -> Crate {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join(self.folder);
        Crate::read(&|file| std::fs::read_to_string(folder.join(file)).ok())
    }

    fn is_one_whole<'a>(&self, files: impl IntoIterator<Item = &'a str> + Clone) -> bool {
        (self.wholes.iter()).any(|whole| {
            files
                .clone()
                .into_iter()
                .all(|file| file.starts_with(whole))
        })
    }

    /// Every way in which `source` breaks the rules.
    fn faults(&self, source: &Crate) -> Vec<String> {
        let layer = |file: &str| {
            let holds = |layer: &str| {
                file.strip_prefix(layer)
                    .is_some_and(|rest| rest.starts_with(['/', '.']))
            };
            let holders = (0..self.layers.len()).filter(|&at| holds(self.layers[at]));
            let layer = holders.max_by_key(|&at| self.layers[at].len());
            layer.or((file == "lib.rs").then_some(self.layers.len()))
        };
        let (graph, mut faults) = (source.imports(), Vec::new());
        for (file, used) in &graph {
            faults.extend(
                layer(file)
                    .is_none()
                    .then(|| format!("{file} is in no layer")),
            );
            let above = used.iter().filter(|other| layer(other) > layer(file));
            faults.extend(above.map(|other| format!("{file} uses {other}, which is above it")));
        }
        let circles = circles(&graph).into_iter();
        let circles = circles.filter(|files| !self.is_one_whole(files.iter().copied()));
        faults.extend(circles.map(|files| format!("{files:?} form a circle")));
        for (file, homes) in source.extensions() {
            let foreign = homes
                .iter()
                .filter(|home| !self.is_one_whole([&*file, home]));
            faults.extend(foreign.map(|home| format!("{file} has methods of a type of {home}")));
        }
        faults
    }
}

#[test]
fn the_runtime_keeps_its_layout() {
    let faults = RUNTIME.faults(&RUNTIME.read());
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn the_driver_keeps_its_layout() {
    let faults = DRIVER.faults(&DRIVER.read());
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// The faults of a crate whose module `low` has this text, below a module `high` that uses it.
fn faults_with(low: &str) -> BTreeSet<String> {
    let layout = Layout {
        folder: "",
        layers: &["low", "high"],
        wholes: &[],
    };
    let source = Crate::read(&|file| match file {
        "lib.rs" => Some("mod high; mod low; pub use high::Queue;".into()),
        "high/mod.rs" => Some("mod queue; pub use queue::Queue;".into()),
        "high/queue.rs" => Some("pub struct Queue(crate::low::Low);".into()),
        "low.rs" => Some(format!("pub struct Low; {low}")),
        _ => None,
    });
    layout.faults(&source).into_iter().collect()
}

#[test]
fn every_form_of_import_is_seen() {
    for harmless in [
        "use std::fmt; // crate::high::Queue",
        "use super::*; fn function(high: Low) { high.Queue }",
        "#[cfg(test)] mod tests { use crate::Queue; }",
    ] {
        assert_eq!(faults_with(harmless), [].into(), "{harmless}");
    }
    for import in [
        "use crate::high::Queue;",
        "use crate::{high::{Queue as Other}};",
        "use crate::Queue;",
        "use super::high::*; type Other = Queue;",
        "use crate::high::{self as other}; type Other = other::Queue;",
        "fn function() { use crate::{high::Queue}; }",
        "fn function() { println!(\"{}\", size_of::<super::Queue>()); }",
        "mod inner { fn function(_: super::super::Queue) {} }",
        "fn function() { use crate::high; let _: high::Queue; }",
        "fn function() { use crate::high::*; let _: Queue; }",
        "fn function() { Other { ..crate::Queue::new() } }",
        "macro_rules! name { () => { use $crate::{Queue}; } }",
        "macro_rules! name { () => { $crate::Queue } }",
    ] {
        let expected = [
            "low.rs uses high/queue.rs, which is above it",
            "{\"high/queue.rs\", \"low.rs\"} form a circle",
        ];
        assert_eq!(
            faults_with(import),
            expected.map(String::from).into(),
            "{import}"
        );
    }
    let faults = faults_with("impl crate::Queue {}");
    assert!(faults.contains("low.rs has methods of a type of high/queue.rs"));
}
