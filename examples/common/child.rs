//! Runs a test's body in a process of its own, for tests of what an example prints.

use std::os::fd::AsRawFd;
use std::process::Command;

const CHILD: &str = "ASYNC_ZE_TEST_CHILD";

/// Checks that `body` returns, and gives what it wrote to standard error.
pub fn errors_of(body: impl FnOnce()) -> String {
    if std::env::var_os(CHILD).is_some() {
        body();
        std::process::exit(0);
    }
    let test = std::thread::current().name().unwrap().to_owned();
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", &test, "--nocapture"]);
    let output = command.env(CHILD, "1").output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{}: {errors}", output.status);
    errors.into()
}

/// Checks that `body` returns when nobody reads standard output or standard error.
pub fn with_closed_pipes(body: impl FnOnce()) {
    errors_of(|| {
        let (_, pipe) = std::io::pipe().unwrap();
        for stream in [libc::STDOUT_FILENO, libc::STDERR_FILENO] {
            // SAFETY: both descriptors are open, and the standard one stays open.
            assert_eq!(unsafe { libc::dup2(pipe.as_raw_fd(), stream) }, stream);
        }
        body();
    });
}
