//! Running a test in a process of its own.

use std::cell::Cell;
use std::process::{Command, Output};

const CHILD: &str = "ASYNC_ZE_TEST_CHILD";

/// Runs `body` in another process, by running the calling test there. That process gets `None`.
pub fn in_child(variables: &[(&str, &str)], body: impl FnOnce()) -> Option<String> {
    let name = std::thread::current().name().unwrap().to_owned();
    // A test may start several children, which it tells apart by their order.
    thread_local!(static CASES: Cell<u32> = const { Cell::new(0) });
    let case = CASES.replace(CASES.get() + 1).to_string();
    if let Some(wanted) = std::env::var_os(CHILD) {
        if wanted == *case {
            body();
        }
        return None;
    }
    let mut command = Command::new(std::env::current_exe().unwrap());
    command
        .args([&name, "--exact", "--include-ignored", "--nocapture"])
        .env(CHILD, case)
        .envs(variables.iter().copied());
    let Output {
        status,
        stdout,
        stderr,
    } = command.output().unwrap();
    let printed = String::from_utf8([stdout, stderr].concat()).unwrap();
    assert!(
        status.success() && printed.contains("running 1 test"),
        "{status}: {printed}"
    );
    Some(printed)
}
