//! Compiled code, loaded into this process.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use async_ze_spirv::translate::{CpuEntry, Entry, MAX_GROUP_SIZE, Program};
use libloading::Library;

use crate::engine::{Error, Function, Result};

pub struct CpuFunction {
    pub entry: Entry,
    pub code: CpuEntry,
    /// Whether its last launch was worth several threads.
    pub was_long: AtomicBool,
    _library: Arc<Library>,
}

impl Function for CpuFunction {
    fn max_group_size(&self) -> u32 {
        MAX_GROUP_SIZE
    }
}

/// Loads a library that was compiled from the program's source.
pub fn load(program: &Program, library: &[u8]) -> Result<Vec<Arc<dyn Function>>> {
    let failure = |cause: &dyn std::error::Error| {
        let cause = cause.source().unwrap_or(cause);
        Error::Build(format!(
            "the compiled kernels cannot be loaded from the temporary folder (TMPDIR): {cause}"
        ))
    };
    // A private copy: the bytes that were checked are the ones that run.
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
