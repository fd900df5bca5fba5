//! The processes of the C compiler: how many start, when they end, and what they leave behind.

use std::ffi::OsStr;
use std::fs;
use std::io::{Read, Write};
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::Barrier;

use crate::process::{add_one, children, end, entries, succeeds};
use crate::rig::*;

/// A compiler with a child, both deaf to polite signals. They would end by themselves in the end,
/// so that a test fails and does not hang.
const STUBBORN: &str = "trap '' HUP INT TERM
(sleep 30; echo the child survived >&9) &
echo started >&9
wait
echo the compiler survived >&9";

/// A script in the place of the compiler, with an empty cache and an empty `TMPDIR`.
struct StandIn(tempfile::TempDir);

impl StandIn {
    fn new(script: &str) -> Self {
        let this = Self(tempfile::TempDir::with_prefix("it's $(a) * ").unwrap());
        fs::create_dir(this.path("tmp")).unwrap();
        // A child writes the script: were it open here, another test's fork would make it "busy".
        let write = r#"printf '#!/bin/sh\n%s\n' "$1" > "$0" && chmod +x "$0""#;
        let mut shell = Command::new("sh");
        shell.args(["-c", write]).arg(this.path("cc")).arg(script);
        assert!(shell.status().unwrap().success());
        this
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn start(&self, start: impl Fn(&[(&str, &OsStr)]) -> Child, timeout: &str) -> Child {
        start(&[
            ("ASYNC_ZE_CC", self.path("cc").as_os_str()),
            ("ASYNC_ZE_CC_TIMEOUT", timeout.as_ref()),
            ("ASYNC_ZE_CACHE", self.path("cache").as_os_str()),
            ("TMPDIR", self.path("tmp").as_os_str()),
        ])
    }

    #[track_caller]
    fn assert_nothing_is_left(&self) {
        assert_eq!(entries(&self.path("tmp")), [] as [PathBuf; 0]);
    }
}

/// Gives all descendants this process's standard error as descriptor 9. Whoever reads that to its
/// end has then waited for every one of them.
fn share_standard_error() {
    // SAFETY: the process is new, so nothing in it owns that descriptor.
    assert_eq!(unsafe { libc::dup2(2, 9) }, 9);
}

fn print_a_failed_build() {
    let (result, _, log) = Rig::new().try_module(source(spirv!("double")));
    assert_eq!(result, ZE_RESULT_ERROR_MODULE_BUILD_FAILURE);
    eprint!("{log}");
}

/// Builds each module on a driver and a thread of its own.
fn build_together(modules: &[&[u8]]) {
    let gate = Barrier::new(modules.len());
    std::thread::scope(|scope| {
        for module in modules {
            scope.spawn(|| {
                let rig = Rig::new();
                gate.wait();
                rig.module(module);
            });
        }
    });
}

#[test]
fn a_process_that_ignores_its_children_can_build() {
    let start = children(|| {
        // SAFETY: ignoring a signal runs no code.
        unsafe { libc::signal(libc::SIGCHLD, libc::SIG_IGN) };
        add_one();
    });
    let compiler = StandIn::new(r#"exec cc "$@""#);
    succeeds(compiler.start(&start, ""));
    compiler.assert_nothing_is_left();
    let (_, errors) = end(StandIn::new("exit 3").start(&start, ""));
    assert!(errors.contains("exit status: 3"), "{errors}");
}

#[test]
fn requests_for_one_module_share_a_compiler() {
    let start = children(|| build_together(&[&spirv!("double")[..]; 8]));
    let compiler = StandIn::new(r#"echo run >> "$0.runs"; exec cc "$@""#);
    succeeds(compiler.start(start, ""));
    let runs = fs::read_to_string(compiler.path("cc.runs")).unwrap();
    assert_eq!(runs, "run\n");
}

#[test]
#[cfg(target_os = "linux")]
fn one_core_runs_one_compiler_at_a_time() {
    let start = children(|| {
        // SAFETY: zeros are an empty set, and the size is the set's own.
        unsafe {
            let mut cores = std::mem::zeroed();
            libc::CPU_SET(libc::sched_getcpu() as usize, &mut cores);
            assert_eq!(libc::sched_setaffinity(0, size_of_val(&cores), &cores), 0);
        }
        build_together(&[spirv!("double"), spirv!("constants"), spirv!("exporter")]);
    });
    let compiler = StandIn::new(r#"mkdir "$0.running" && cc "$@" && rmdir "$0.running""#);
    succeeds(compiler.start(start, ""));
}

#[test]
fn a_compiler_and_its_children_end_with_the_process() {
    let start = children(|| {
        share_standard_error();
        // SAFETY: the default action runs no code. A shell's background job inherits another.
        unsafe { libc::signal(libc::SIGINT, libc::SIG_DFL) };
        std::thread::spawn(add_one);
        std::io::stdin().read_exact(&mut [0]).unwrap();
    });
    for signal in [None, Some(libc::SIGINT), Some(libc::SIGKILL)] {
        let compiler = StandIn::new(STUBBORN);
        let mut child = compiler.start(&start, "");
        let mut line = [0; 8];
        let errors = child.stderr.as_mut().unwrap();
        errors.read_exact(&mut line).unwrap();
        assert_eq!(&line, b"started\n");
        let mut gate = child.stdin.take().unwrap();
        match signal {
            // SAFETY: the child has not been waited for, so the id is still its own.
            Some(signal) => assert_eq!(unsafe { libc::kill(child.id() as _, signal) }, 0),
            None => gate.write_all(b"\n").unwrap(),
        }
        assert_eq!(end(child).1, "", "{signal:?}");
        compiler.assert_nothing_is_left();
    }
}

#[test]
fn a_compiler_and_its_children_end_at_the_timeout() {
    let start = children(|| {
        share_standard_error();
        print_a_failed_build();
    });
    let compiler = StandIn::new(STUBBORN);
    let report = succeeds(compiler.start(start, "0.2"));
    assert!(
        report.contains("did not end within 200ms") && !report.contains("survived"),
        "{report}"
    );
    compiler.assert_nothing_is_left();
}

#[test]
fn a_missing_temporary_folder_is_named_as_the_cause() {
    let start = children(print_a_failed_build);
    let compiler = StandIn::new(r#"exec cc "$@""#);
    fs::remove_dir(compiler.path("tmp")).unwrap();
    let log = succeeds(compiler.start(start, ""));
    let cause = format!("temporary folder {:?} (TMPDIR)", compiler.path("tmp"));
    assert!(log.contains(&cause) && !log.contains("C compiler"), "{log}");
}
