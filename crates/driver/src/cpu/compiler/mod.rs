//! The system's C compiler, run on generated source behind the kernel cache.

#[cfg(not(unix))]
mod direct;
mod folder;
#[cfg(unix)]
mod supervised;

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use async_ze_spirv::translate::Dialect;

use crate::build_limits::{BUILDS, COMPILERS};
use crate::cache::{Cache, CacheKey};
use crate::engine::{BuildOptions, Error, OpenError, Result};
#[cfg(not(unix))]
use direct::Invocation;
use folder::unusable_folder;
#[cfg(unix)]
use supervised::Invocation;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);
/// How much of the compiler's output a build log keeps.
const LOG_BYTES: u64 = 64 << 10;

pub struct Compiler {
    /// A path, or a name to look for in `PATH`.
    program: OsString,
    timeout: Duration,
    processor: String,
    /// How many compilers may run at once.
    cores: usize,
    cache: Cache,
}

impl Compiler {
    pub fn from_env(processor: String, cores: usize) -> Result<Self, OpenError> {
        let set = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        let seconds = |text: OsString| {
            let seconds = text.to_string_lossy().trim().parse().ok();
            let timeout = seconds.and_then(|s| Duration::try_from_secs_f64(s).ok());
            timeout.filter(|timeout| !timeout.is_zero()).ok_or_else(|| {
                let text = format!(
                    "ASYNC_ZE_CC_TIMEOUT is {text:?}, but accepts only a positive number of seconds"
                );
                OpenError::BadSetting(text)
            })
        };
        Ok(Self {
            program: set("ASYNC_ZE_CC").unwrap_or("cc".into()),
            timeout: set("ASYNC_ZE_CC_TIMEOUT").map_or(Ok(DEFAULT_TIMEOUT), seconds)?,
            processor,
            cores,
            cache: Cache::from_env(),
        })
    }

    /// Returns the bytes of a shared library.
    pub fn compile(&self, source: &str, options: &BuildOptions) -> Result<Vec<u8>> {
        let path = which::which(&self.program).and_then(|path| {
            std::path::absolute(path).map_err(|_| which::Error::CannotCanonicalize)
        });
        let path = path.map_err(|_| {
            Error::Build(format!(
                "the C compiler {:?} was not found: install GCC or Clang, or name one in ASYNC_ZE_CC",
                self.program
            ))
        })?;
        let mut flags = Dialect::C.flags().to_vec();
        flags.extend(options.unoptimised.then_some("-O0"));
        flags.extend(options.debug.then_some("-g"));
        let setup = format!("{} {:?} {flags:?}", self.processor, identity(&path));
        let key = CacheKey::of(&[setup.as_bytes(), source.as_bytes()]);
        let build = || self.build(&path, source, &flags).map_err(Error::Build);
        BUILDS.share(key, || self.cache.get_or_build(key, build))
    }

    fn build(&self, path: &Path, source: &str, flags: &[&str]) -> Result<Vec<u8>, String> {
        let _permit = COMPILERS.acquire(self.cores);
        let arguments = [&["kernels.c", "-o", "kernels.so"], flags].concat();
        let prepared = Invocation::new(path, &arguments).and_then(|invocation| {
            fs::write(invocation.folder().join("kernels.c"), source).map_err(unusable_folder)?;
            Ok(invocation)
        });
        self.run(prepared.map_err(|cause| cause.to_string())?)
            .map_err(|cause| format!("the C compiler {} failed: {cause}", path.display()))
    }

    fn run(&self, mut invocation: Invocation) -> io::Result<Vec<u8>> {
        let outcome = match invocation.run(self.timeout)? {
            Some(status) if status.success() => {
                return fs::read(invocation.folder().join("kernels.so"));
            }
            Some(status) => format!("it ended with {status}"),
            None => format!(
                "it did not end within {:?} (ASYNC_ZE_CC_TIMEOUT)",
                self.timeout
            ),
        };
        let mut log = Vec::new();
        // There is no log if the timeout came before the compiler had started.
        if let Ok(file) = File::open(invocation.folder().join("log")) {
            file.take(LOG_BYTES).read_to_end(&mut log)?;
        }
        let log = String::from_utf8_lossy(&log);
        Err(io::Error::other(format!("{outcome}\n{log}")))
    }
}

/// A value that changes when the compiler is replaced. Asking the compiler for its version would
/// take milliseconds.
fn identity(path: &Path) -> Option<(PathBuf, u64, std::time::SystemTime)> {
    let metadata = fs::metadata(path).ok()?;
    let (size, modified) = (metadata.len(), metadata.modified().ok()?);
    Some((fs::canonicalize(path).ok()?, size, modified))
}

#[cfg(all(test, unix))]
mod tests {
    use std::process::Command;

    use super::*;

    fn log_of(program: impl Into<OsString>, source: &str, timeout: Duration) -> String {
        let compiler = Compiler {
            program: program.into(),
            timeout,
            processor: String::new(),
            cores: 2,
            cache: Cache::from_env(),
        };
        match compiler.compile(source, &BuildOptions::default()) {
            Err(Error::Build(log)) => log,
            other => panic!("{other:?}"),
        }
    }

    /// A child process writes the script. If this process had it open, another test's fork would
    /// make it "busy".
    fn log_of_script(body: &str, timeout: Duration) -> String {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("my cc");
        let write = r#"printf '#!/bin/sh\n%s\n' "$1" > "$0" && chmod +x "$0""#;
        let mut shell = Command::new("sh");
        assert!(
            shell
                .args(["-c", write])
                .arg(&path)
                .arg(body)
                .status()
                .unwrap()
                .success()
        );
        log_of(path, "", timeout)
    }

    #[test]
    fn a_missing_compiler_is_named_with_the_remedy() {
        let log = log_of("no-such-compiler", "", DEFAULT_TIMEOUT);
        assert!(
            log.contains("\"no-such-compiler\" was not found: install"),
            "{log}"
        );
    }

    #[test]
    fn a_compilers_errors_are_in_the_log() {
        let log = log_of("cc", "#error a telling message", DEFAULT_TIMEOUT);
        assert!(log.contains("a telling message"), "{log}");
    }

    #[test]
    fn a_compiler_that_crashes_is_reported_with_its_signal() {
        let log = log_of_script("echo last words; kill -KILL $$", DEFAULT_TIMEOUT);
        assert!(
            log.contains("SIGKILL") && log.contains("last words"),
            "{log}"
        );
    }

    #[test]
    fn a_compiler_that_never_ends_is_stopped() {
        let log = log_of_script("sleep 600", Duration::from_millis(50));
        assert!(log.contains("did not end within 50ms"), "{log}");
    }

    #[test]
    fn a_compiler_that_makes_nothing_fails_the_build() {
        let log = log_of_script("true", DEFAULT_TIMEOUT);
        assert!(log.contains("No such file"), "{log}");
    }
}
