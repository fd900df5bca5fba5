//! Every module of the project, as it is and checked, fitted to each target, before Khronos's validator.

use std::path::{Path, PathBuf};
use std::process::Command;

use async_ze_spirv::Module;
use async_ze_spirv::check::check;
use async_ze_spirv::rewrite::Target;

use crate::fitted;

fn modules(folder: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in folder.read_dir().unwrap().map(Result::unwrap) {
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.ends_with(".spv") {
            found.push(entry.path());
        } else if entry.file_type().unwrap().is_dir()
            && !name.starts_with('.')
            && !["target", "corpus"].contains(&name.as_str())
        {
            found.extend(modules(&entry.path()));
        }
    }
    found
}

/// `SPIRV_VAL` names the program. Releases as old as Debian 12's refuse most modules that print.
#[test]
#[ignore = "needs spirv-val"]
fn every_module_is_valid_in_every_version_with_and_without_features() {
    let program = std::env::var_os("SPIRV_VAL").unwrap_or("spirv-val".into());
    let scratch = tempfile::NamedTempFile::new().unwrap();
    let (mut validated, mut failures) = (0, Vec::new());
    let forms = |path: PathBuf| {
        let bytes = std::fs::read(&path).unwrap();
        let checked = check(&[(&Module::parse(&bytes).unwrap()).into()]).unwrap();
        [
            (path.with_extension("spv, checked"), checked.code),
            (path, bytes),
        ]
    };
    let paths = modules(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../.."));
    for (path, bytes) in paths.into_iter().flat_map(forms) {
        for (minor, has_features) in (0..=6).flat_map(|minor| [(minor, true), (minor, false)]) {
            let target = Target {
                version: (1, minor),
                fp16: has_features,
                fp64: has_features,
                int64_atomics: has_features,
                images: has_features,
                sub_group_sizes: if has_features { u32::MAX } else { 16 | 32 },
            };
            // A module that needs no change is checked once, for the target that takes the most.
            let unchanged = (minor == 6 && has_features).then(|| bytes.clone());
            let Some(code) = fitted(&bytes, &[], &target).code.or(unchanged) else {
                continue;
            };
            std::fs::write(&scratch, code).unwrap();
            let output = Command::new(&program)
                .args(["--target-env", &format!("spv1.{minor}")])
                .arg(scratch.path())
                .output()
                .expect("spirv-val should be installed");
            validated += 1;
            if !output.status.success() {
                let log = String::from_utf8_lossy(&output.stderr);
                failures.push(format!(
                    "{} for 1.{minor}, features {has_features}: {log}",
                    path.display()
                ));
            }
        }
    }
    println!("{validated} modules validated");
    assert!(failures.is_empty(), "{}", failures.concat());
    assert!(validated > 300);
}
