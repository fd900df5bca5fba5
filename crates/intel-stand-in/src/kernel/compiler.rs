//! The system's C compiler, behind a cache in the stand-in's folder.

use std::error::Error;
use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use async_ze_spirv::translate::Dialect;
use sha2::{Digest, Sha256};

use crate::settings;

/// Returns the path of a shared library.
pub fn compile(source: &str) -> Result<PathBuf, Box<dyn Error>> {
    // Valgrind lacks AVX-512, so the code is not made for all that the processor has.
    let mut flags = Dialect::C.flags().to_vec();
    flags.retain(|&flag| flag != "-march=native");
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
        flags.extend(["-mavx2", "-mfma"]);
    }
    let hash = Sha256::new()
        .chain_update(flags.join(" "))
        .chain_update(source)
        .finalize();
    let folder = settings::get().folder.join("kernels");
    let path = folder.join(format!("{hash:x}.so"));
    if path.exists() {
        return Ok(path);
    }

    // The library appears by a rename, so that other processes never see a part of it.
    fs::create_dir_all(&folder)?;
    let work = tempfile::tempdir_in(&folder)?;
    fs::write(work.path().join("kernel.c"), source)?;
    let mut command = Command::new("cc");
    command
        .current_dir(&work)
        .args(["kernel.c", "-o", "kernel.so"])
        .args(flags);
    let output = command
        .stdin(Stdio::null())
        .output()
        .map_err(|error| format!("cc cannot be started: {error}"))?;
    if !output.status.success() {
        return Err(format!(
            "cc ended with {}:\n{}",
            output.status,
            String::from_utf8_lossy(&output.stderr)
        )
        .into());
    }
    fs::rename(work.path().join("kernel.so"), &path)?;
    Ok(path)
}
