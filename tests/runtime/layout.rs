//! The source keeps to its layers.

use std::path::Path;

/// The modules of `src/`, lowest first.
const LAYERS: [&str; 18] = [
    "epoch",
    "error",
    "log",
    "panics",
    "sync",
    "settings",
    "info",
    "pixels",
    "ze",
    "sched",
    "snapshot",
    "exec",
    "command",
    "replay",
    "api",
    "testing",
    "budget",
    "panic_sweep",
];

fn check(path: &Path, layer: usize) {
    if path.is_dir() {
        let mut entries = path.read_dir().unwrap();
        return entries
            .try_for_each(|entry| entry.map(|entry| check(&entry.path(), layer)))
            .unwrap();
    }
    let source = std::fs::read_to_string(path).unwrap();
    for line in source.lines().filter(|line| !line.trim().starts_with("//")) {
        for above in &LAYERS[layer + 1..] {
            assert!(
                !line.contains(&format!("crate::{above}")),
                "{path:?}: {line}"
            );
        }
    }
}

#[test]
fn no_module_imports_one_above_it() {
    for entry in Path::new("src").read_dir().unwrap() {
        let path = entry.unwrap().path();
        match LAYERS
            .iter()
            .position(|layer| path.file_stem().unwrap() == *layer)
        {
            Some(layer) => check(&path, layer),
            None => assert!(path.ends_with("lib.rs"), "{path:?} is in no layer"),
        }
    }
}
