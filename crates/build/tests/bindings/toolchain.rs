//! Which tools are chosen, and what is said when they are missing or crash.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;

use async_ze_build::Kernels;

use crate::assert_has;

const FOLDER: &str = "BINDINGS_TEST_FOLDER";

fn build_if_child() {
    if let Some(folder) = std::env::var_os(FOLDER) {
        let built = Kernels::new(Path::new(&folder).join("mine.cl")).write_to(&folder);
        eprint!("{}", built.unwrap_err());
        std::process::exit(0);
    }
}

/// The error from building a source with these variables set. The calling test runs again in a
/// child process, where [`build_if_child`] does the build.
fn error_with(variables: &[(&str, &OsStr)], source: &str) -> String {
    build_if_child();
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("mine.cl"), source).unwrap();
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "--include-ignored", "--nocapture"])
        .arg(std::thread::current().name().unwrap())
        .env_remove("ASYNC_ZE_CLANG")
        .env_remove("ASYNC_ZE_LLVM_SPIRV")
        .env(FOLDER, folder.path())
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{said}");
    said
}

/// The same, with only these programs on the path. Each reports the version given. A clang then
/// succeeds, and a translator is killed, so that the error names it.
fn error_among(programs: &[(&str, u32)], variables: &[(&str, &str)]) -> String {
    build_if_child();
    let folder = tempfile::tempdir().unwrap();
    for (name, version) in programs {
        let (product, work) = if name.contains("clang") {
            ("clang", "exit 0")
        } else {
            ("LLVM", "kill -9 $$")
        };
        let script =
            format!("#!/bin/sh\n[ $1 = --version ] || {work}\necho {product} version {version}.1");
        // A file that this process had open for writing could be busy in another test's child.
        let written = Command::new("sh")
            .args(["-c", r#"printf %s "$1" >"$0" && chmod +x "$0""#])
            .arg(folder.path().join(name))
            .arg(script)
            .status();
        assert!(written.unwrap().success());
    }
    let mut all = vec![("PATH", folder.path().as_os_str())];
    all.extend(
        variables
            .iter()
            .map(|&(name, value)| (name, value.as_ref())),
    );
    error_with(&all, "")
}

const SEVERAL: &[(&str, u32)] = &[
    ("clang-22", 22),
    ("clang", 19),
    ("clang-15", 15),
    ("llvm-spirv-19", 19),
    ("llvm-spirv", 15),
    ("my-translator", 22),
];

#[test]
fn the_newest_matching_pair_is_taken() {
    assert_has(
        &error_among(SEVERAL, &[]),
        &["mine.cl", "\"llvm-spirv-19\" crashed (signal: 9"],
    );
}

#[test]
fn a_variable_names_one_tool_and_the_other_matches_it() {
    let error = error_among(SEVERAL, &[("ASYNC_ZE_CLANG", "clang-15")]);
    assert_has(&error, &["\"llvm-spirv\" crashed"]);
    let error = error_among(SEVERAL, &[("ASYNC_ZE_LLVM_SPIRV", "my-translator")]);
    assert_has(&error, &["\"my-translator\" crashed"]);
    let error = error_among(SEVERAL, &[("ASYNC_ZE_LLVM_SPIRV", "absent")]);
    assert_has(
        &error,
        &["ASYNC_ZE_LLVM_SPIRV names \"absent\", which can't be run"],
    );
}

#[test]
fn without_a_pair_the_error_names_what_there_is_and_the_packages() {
    let packages = "clang-15 llvm-spirv-15";
    assert_has(
        &error_among(&[], &[]),
        &["no clang", "no llvm-spirv", packages],
    );
    let error = error_among(&[("clang-22", 22), ("llvm-spirv-15", 15)], &[]);
    assert_has(&error, &["has clang 22", "has llvm-spirv 15", packages]);
    let error = error_among(&[("clang", 14), ("llvm-spirv", 14)], &[]);
    assert_has(&error, &["15 or later", "has clang 14", packages]);
    let error = error_among(SEVERAL, &[("ASYNC_ZE_CLANG", "clang-22")]);
    assert_has(&error, &["ASYNC_ZE_CLANG names clang 22", packages]);
}

#[test]
#[ignore = "needs clang-15 and llvm-spirv-15"]
fn a_crash_is_one_line_that_names_the_file() {
    let exchange = "kernel void k(global atomic_float *f) {
        float old = 0;
        atomic_compare_exchange_strong(f, &old, 1.0f);
    }";
    for (source, parts) in [
        (
            "#pragma clang __debug crash",
            ["mine.cl", "clang-15\" crashed"],
        ),
        (exchange, ["mine.cl", "llvm-spirv-19"]),
    ] {
        let error = error_with(&[("ASYNC_ZE_CLANG", "clang-15".as_ref())], source);
        assert_has(&error, &parts);
        assert!(error.lines().count() == 1 && error.len() < 600, "{error}");
    }
}
