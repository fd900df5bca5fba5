//! Writes the files of a build, and keeps two builds from overwriting each other's.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use crate::Kernels;
use crate::error::{Cause, Result};

/// The build of this process that wrote each file, by the file's canonical path.
static WRITERS: Mutex<BTreeMap<PathBuf, Kernels>> = Mutex::new(BTreeMap::new());

/// Writes each of the named files into the folder. A build may replace its own earlier output.
pub(crate) fn write(build: &Kernels, folder: &Path, files: &[(String, Vec<u8>)]) -> Result<()> {
    let mut writers = WRITERS.lock().unwrap_or_else(PoisonError::into_inner);
    for (name, _) in files {
        let output = folder.join(name);
        let writer = (output.canonicalize().ok()).and_then(|path| writers.get(&path));
        if let Some(other) = writer.filter(|other| *other != build) {
            return Err(Cause::SameOutput {
                output,
                first: other.source.clone(),
                second: build.source.clone(),
            }
            .into());
        }
    }
    fs::create_dir_all(folder).map_err(|cause| Cause::Write(folder.to_owned(), cause))?;
    for (name, bytes) in files {
        let path = folder.join(name);
        let failed = |cause| Cause::Write(path.clone(), cause);
        // A file that has these bytes may be the source itself.
        if !fs::read(&path).is_ok_and(|old| old == *bytes) {
            fs::write(&path, bytes).map_err(failed)?;
        }
        writers.insert(path.canonicalize().map_err(failed)?, build.clone());
    }
    Ok(())
}
