//! Compiled kernels on disk, per user, named by a hash of all that went into them.
//!
//! The cache only saves time: whatever goes wrong with it, the caller gets freshly built bytes. An
//! entry is renamed into place, so processes can share the folder. It ends with a checksum, so a
//! damaged entry is rebuilt. An entry is read only if it and its folder belong to this user and
//! nobody else can write to either. That is checked on the open file, so that the file cannot be
//! swapped after the check.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use parking_lot::Mutex;
use sha2::{Digest, Sha256};

/// Past this many bytes the entries that were used longest ago are removed.
const CAPACITY: u64 = 512 << 20;

/// The name of an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CacheKey([u8; 32]);

impl CacheKey {
    /// Hashes everything that decides the output: source, compiler, flags and processor.
    pub fn of(parts: &[&[u8]]) -> Self {
        let mut hash = Sha256::new();
        for part in parts {
            hash.update((part.len() as u64).to_le_bytes());
            hash.update(part);
        }
        Self(hash.finalize().into())
    }

    /// The hash itself.
    pub fn bytes(&self) -> [u8; 32] {
        self.0
    }

    fn file_name(&self) -> String {
        let hex: String = self.0.iter().map(|byte| format!("{byte:02x}")).collect();
        hex + ".bin"
    }

    /// The checksum covers the key too, so that an entry under the wrong name is refused.
    fn checksum(&self, payload: &[u8]) -> [u8; 32] {
        Self::of(&[&self.0, payload]).0
    }
}

/// A folder of entries, or no cache at all.
#[derive(Clone, Debug)]
pub struct Cache {
    folder: Option<PathBuf>,
    capacity: u64,
}

impl Cache {
    /// The folder that `ASYNC_ZE_CACHE` names, or no cache if that is `off`. The default is
    /// `async-ze` in the user's cache folder.
    pub fn from_env() -> Self {
        let set = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        let folder = match set("ASYNC_ZE_CACHE") {
            Some(value) if value.to_string_lossy().trim().eq_ignore_ascii_case("off") => None,
            Some(value) => Some(value.into()),
            None => set("XDG_CACHE_HOME")
                .or_else(|| set("LOCALAPPDATA"))
                .map(PathBuf::from)
                .or_else(|| Some(std::env::home_dir()?.join(".cache")))
                .map(|base| base.join("async-ze")),
        };
        Self {
            folder,
            capacity: CAPACITY,
        }
    }

    /// Returns the entry for `key`, building and storing it first if need be.
    ///
    /// # Errors
    ///
    /// The errors of `build`. They are not cached.
    pub fn get_or_build<E>(
        &self,
        key: CacheKey,
        build: impl FnOnce() -> Result<Vec<u8>, E>,
    ) -> Result<Vec<u8>, E> {
        let Some(folder) = self.folder.as_deref().filter(|path| is_usable(path)) else {
            return build();
        };
        if let Ok(Some(payload)) = read(folder, key) {
            return Ok(payload);
        }
        let payload = build()?;
        // A full or read-only disk only costs the next process a compile.
        let _ = write(folder, key, &payload).and_then(|()| trim(folder, self.capacity));
        Ok(payload)
    }
}

fn is_usable(folder: &Path) -> bool {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    let made = builder.recursive(true).create(folder);
    let Ok(metadata) = made.and_then(|()| fs::metadata(folder)) else {
        return false;
    };
    let objection = objection(&metadata);
    // Only Unix reports this. On other systems no folder is trusted, and the user could do nothing
    // about it.
    if let Some(objection) = objection.as_ref().filter(|_| cfg!(unix)) {
        report_once(folder, objection);
    }
    objection.is_none()
}

/// Tells the user once why every run compiles again. Nothing else would show the reason.
fn report_once(folder: &Path, objection: &str) {
    static REPORTED: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
    if REPORTED.lock().insert(folder.into()) {
        let line = format!(
            "async-ze: the kernel cache {folder:?} is not used: {objection}. Make it yours alone, \
             or set ASYNC_ZE_CACHE to another folder or to `off`.\n"
        );
        let _ = io::stderr().write_all(line.as_bytes());
    }
}

/// Why code from this file or folder must not be loaded, if there is a reason.
#[cfg(unix)]
fn objection(metadata: &fs::Metadata) -> Option<String> {
    use std::os::unix::fs::MetadataExt;
    // SAFETY: `geteuid` has no preconditions.
    if metadata.uid() != unsafe { libc::geteuid() } {
        return Some("it belongs to another user".into());
    }
    let mode = metadata.mode() & 0o7777;
    (mode & 0o022 != 0).then(|| format!("others can write to it (mode {mode:o})"))
}

/// Without a way to tell who can write a file, none is trusted.
#[cfg(not(unix))]
fn objection(_: &fs::Metadata) -> Option<String> {
    Some("there is no telling who can write to it".into())
}

fn read(folder: &Path, key: CacheKey) -> io::Result<Option<Vec<u8>>> {
    let mut file = File::open(folder.join(key.file_name()))?;
    if objection(&file.metadata()?).is_some() {
        return Ok(None);
    }
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    match bytes.split_last_chunk() {
        Some((payload, checksum)) if *checksum == key.checksum(payload) => {
            // The time only decides what `trim` removes first.
            let _ = file.set_modified(SystemTime::now());
            bytes.truncate(payload.len());
            Ok(Some(bytes))
        }
        _ => Ok(None),
    }
}

fn write(folder: &Path, key: CacheKey, payload: &[u8]) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(payload)?;
    file.write_all(&key.checksum(payload))?;
    file.persist(folder.join(key.file_name()))?;
    Ok(())
}

/// Removes the entries that were used longest ago until the rest fit. Other files are left alone,
/// because the user may keep their own in the folder.
fn trim(folder: &Path, capacity: u64) -> io::Result<()> {
    let is_entry = |name: &str| {
        name.strip_suffix(".bin")
            .is_some_and(|hex| hex.len() == 64 && hex.bytes().all(|c| c.is_ascii_hexdigit()))
    };
    let mut entries: Vec<_> = fs::read_dir(folder)?
        .flatten()
        .filter(|entry| entry.file_name().to_str().is_some_and(is_entry))
        .filter_map(|entry| {
            let metadata = entry.metadata().ok()?;
            Some((metadata.modified().ok()?, metadata.len(), entry.path()))
        })
        .collect();
    entries.sort();
    let mut kept = 0;
    for (_, len, path) in entries.into_iter().rev() {
        kept += len;
        if kept > capacity {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}

#[cfg(all(test, unix))]
mod tests;
