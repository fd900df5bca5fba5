//! The error for a temporary folder in which the compiler cannot work.

use std::io;

pub fn unusable_folder(cause: io::Error) -> io::Error {
    let folder = std::env::temp_dir();
    io::Error::other(format!(
        "kernels cannot be compiled in the temporary folder {folder:?} (TMPDIR): {cause}"
    ))
}
