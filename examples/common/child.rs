//! Runs a test's body in a process of its own, for tests of what an example prints.

use std::io::{BufRead, BufReader, Read};
use std::process::{Command, Stdio};

const CHILD: &str = "ASYNC_ZE_TEST_CHILD";

/// The command that runs this test again. In that process, this runs `body` and exits instead.
fn child(body: impl FnOnce()) -> Command {
    if std::env::var_os(CHILD).is_some() {
        body();
        std::process::exit(0);
    }
    let test = std::thread::current().name().unwrap().to_owned();
    let mut command = Command::new(std::env::current_exe().unwrap());
    command
        .args(["--exact", &test, "--nocapture"])
        .env(CHILD, "1");
    command
}

/// Checks that `body` returns, and gives what it wrote to standard error.
#[allow(dead_code, reason = "only some examples look at their errors")]
pub fn errors_of(body: impl FnOnce()) -> String {
    let output = child(body).output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{}: {errors}", output.status);
    errors.into()
}

/// Checks that `body` returns when nobody reads standard output or standard error.
pub fn with_closed_pipes(body: impl FnOnce()) {
    // The test harness prints first, so the pipes are closed only once the child has got this far.
    let mut command = child(|| {
        println!("{CHILD}");
        std::io::stdin().read_to_end(&mut Vec::new()).unwrap();
        body();
    });
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().ends_with(CHILD)));
    drop((lines, child.stderr.take()));
    // This closes the child's input first.
    let status = child.wait().unwrap();
    assert!(status.success(), "{status}");
}
