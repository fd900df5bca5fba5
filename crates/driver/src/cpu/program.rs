//! Compiled code, loaded into this process.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use async_ze_spirv::translate::{CpuEntry, Entry, MAX_GROUP_SIZE, Program};
use libloading::Library;

use crate::engine::{Error, KernelFunction, Result};

pub struct CpuFunction {
    pub entry: Entry,
    pub code: CpuEntry,
    /// Whether the kernel's last launch was long enough for several threads.
    pub was_long: AtomicBool,
    _library: Arc<Library>,
}

impl KernelFunction for CpuFunction {
    fn max_group_size(&self) -> u32 {
        MAX_GROUP_SIZE
    }
}

/// Loads a program's kernels from a shared library.
///
/// # Safety
///
/// `library` was compiled from the program's source.
pub unsafe fn load(program: &Program, library: &[u8]) -> Result<Vec<Arc<dyn KernelFunction>>> {
    let failure = |cause: &dyn std::error::Error| {
        let cause = cause.source().unwrap_or(cause);
        Error::Build(format!(
            "the compiled kernels cannot be loaded from the temporary folder (TMPDIR): {cause}"
        ))
    };
    // The library is loaded from a private copy, so that the bytes which were checked are the ones
    // that run.
    let mut file = tempfile::NamedTempFile::with_prefix("async-ze-").map_err(|e| failure(&e))?;
    std::io::Write::write_all(&mut file, library).map_err(|e| failure(&e))?;
    let path = file.into_temp_path();
    // SAFETY: generated code has no initialisers.
    let library = Arc::new(unsafe { Library::new(path.as_os_str()) }.map_err(|e| failure(&e))?);
    let function = |entry: &Entry| {
        // SAFETY: every entry point has this type, and the function keeps the library loaded.
        let code = unsafe { library.get::<CpuEntry>(entry.symbol()) }.map_err(|e| failure(&e))?;
        Ok(Arc::new(CpuFunction {
            entry: entry.clone(),
            code: *code,
            was_long: AtomicBool::new(true),
            _library: library.clone(),
        }) as _)
    };
    program.entries().iter().map(function).collect()
}
