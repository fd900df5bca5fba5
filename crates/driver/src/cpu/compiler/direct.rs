//! One run of the compiler as a plain child, on systems that have no shell to supervise it.

use std::fs::File;
use std::io;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use super::folder::unusable_folder;

/// A compiler and its private folder, which is removed when this is dropped.
pub struct Invocation {
    /// The command holds the log open, so it must be dropped before the folder.
    command: Command,
    folder: tempfile::TempDir,
}

impl Invocation {
    /// Makes the folder. The compiler does not start yet.
    pub fn new(program: &Path, arguments: &[&str]) -> io::Result<Self> {
        let folder = tempfile::TempDir::with_prefix("async-ze-").map_err(unusable_folder)?;
        let mut command = Command::new(program);
        command.args(arguments).current_dir(&folder);
        command.env("TMPDIR", folder.path()).stdin(Stdio::null());
        Ok(Self { command, folder })
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Runs the compiler in the folder, with its output in `log`. Returns `None` at the timeout.
    pub fn run(&mut self, timeout: Duration) -> io::Result<Option<ExitStatus>> {
        let log = File::create(self.folder().join("log"))?;
        let mut child = self.command.stdout(log.try_clone()?).stderr(log).spawn()?;
        let start = Instant::now();
        while start.elapsed() < timeout {
            if let Some(status) = child.try_wait()? {
                return Ok(Some(status));
            }
            std::thread::sleep((start.elapsed() / 32).max(Duration::from_millis(1)));
        }
        child.kill()?;
        child.wait()?;
        Ok(None)
    }
}
