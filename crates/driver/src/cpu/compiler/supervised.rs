//! One run of the compiler on Unix, which cannot outlast this process.
//!
//! A process that is killed cleans nothing up, so a shell does that for it. `supervisor.sh` ends
//! the compiler and removes the folder when its input closes, which happens however this process
//! ends. The shell starts before the folder is made, so the folder is never left behind. The shell
//! also reports the compiler's status, because `wait` cannot do so in a program that ignores
//! `SIGCHLD` or reaps every child.

use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{fs, mem, ptr};

use super::folder::unusable_folder;

const SHELL: &str = "/bin/sh";

/// A compiler and its private folder. Dropping this ends the compiler and removes the folder.
pub struct Invocation {
    folder: PathBuf,
    shell: Child,
    orders: UnixStream,
    reports: UnixStream,
    has_ended: bool,
}

impl Invocation {
    /// Makes the folder. The compiler does not start yet.
    pub fn new(program: &Path, arguments: &[&str]) -> io::Result<Self> {
        // The hasher's keys come from the system's randomness, so no other folder has this name.
        let keys = RandomState::new();
        let name = format!("async-ze-{:016x}", keys.hash_one(std::process::id()));
        let folder = std::path::absolute(std::env::temp_dir().join(name));
        let folder = folder.map_err(unusable_folder)?;

        let invocation = Self::supervise(folder, program, arguments).map_err(|cause| {
            io::Error::other(format!(
                "{SHELL}, which runs the C compiler, cannot be started: {cause}"
            ))
        })?;
        let made = fs::DirBuilder::new().mode(0o700).create(&invocation.folder);
        made.map_err(unusable_folder)?;
        Ok(invocation)
    }

    fn supervise(folder: PathBuf, program: &Path, arguments: &[&str]) -> io::Result<Self> {
        let ((orders, input), (reports, output)) = (UnixStream::pair()?, UnixStream::pair()?);
        let mut command = Command::new(SHELL);
        command
            .args(["-c", include_str!("supervisor.sh"), "async-ze"])
            .args([&folder, program])
            .args(arguments)
            // The compiler's own temporary files are then removed with the folder.
            .env("TMPDIR", &folder)
            .stdin(OwnedFd::from(input))
            .stdout(OwnedFd::from(output))
            .stderr(Stdio::null())
            .process_group(0);
        // A compiler that inherited an ignored `SIGCHLD` could not wait for its linker. The hook is
        // not set otherwise, as it makes `spawn` copy this process's page tables.
        if ignores_children() {
            // SAFETY: `signal` may be called between `fork` and `exec`.
            unsafe {
                command.pre_exec(|| {
                    libc::signal(libc::SIGCHLD, libc::SIG_DFL);
                    Ok(())
                })
            };
        }
        Ok(Self {
            folder,
            shell: command.spawn()?,
            orders,
            reports,
            has_ended: false,
        })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Runs the compiler in the folder, with its output in `log`. Returns `None` at the timeout.
    pub fn run(&mut self, timeout: Duration) -> io::Result<Option<ExitStatus>> {
        self.orders.write_all(b"start\n")?;
        let start = Instant::now();
        let mut report = String::new();
        while !report.ends_with('\n') {
            let left = timeout.saturating_sub(start.elapsed());
            if left.is_zero() {
                return Ok(None);
            }
            self.reports.set_read_timeout(Some(left))?;
            let mut byte = [0];
            match self.reports.read(&mut byte) {
                Ok(0) => return Err(io::Error::other("it was killed")),
                Ok(_) => report.push(byte[0].into()),
                Err(e) if matches!(e.kind(), ErrorKind::Interrupted | ErrorKind::WouldBlock) => {}
                Err(error) => return Err(error),
            }
        }
        let code: i32 = report.trim().parse().map_err(io::Error::other)?;
        // A shell reports a signal as 128 plus its number.
        let status = match code {
            129..=192 => code - 128,
            _ => code << 8,
        };
        self.has_ended = true;
        Ok(Some(ExitStatus::from_raw(status)))
    }
}

impl Drop for Invocation {
    fn drop(&mut self) {
        if self.has_ended {
            // This tells the shell to reap its child. A container without `init` would keep the
            // zombie for good.
            let _ = self.orders.write_all(b"ended\n");
        }
        // Closing would not be enough while a forked child has a copy of the socket.
        let _ = self.orders.shutdown(Shutdown::Write);
        // The wait fails where `SIGCHLD` is ignored, but even then only after the shell has ended.
        let _ = self.shell.wait();
        // The folder is still there only if something killed the shell.
        let _ = fs::remove_dir_all(&self.folder);
    }
}

fn ignores_children() -> bool {
    // SAFETY: zeros are a valid `sigaction`, and without a new action the call only reads.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(libc::SIGCHLD, ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}
