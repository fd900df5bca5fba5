//! Why a build failed.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;

use crate::interface::MOST_PARAMETERS;
use crate::toolchain::{CLANG, OLDEST, TRANSLATOR};

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// Why a file of kernels could not be built. The text names the file and the cause.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(Cause);

#[derive(Debug, thiserror::Error)]
pub(crate) enum Cause {
    #[error(
        "OUT_DIR is not set: `compile` is for a build script, and `write_to` for anywhere else"
    )]
    NoBuildScript,
    #[error("{0:?} is not the path of a file, in UTF-8 and without control characters")]
    Path(PathBuf),
    #[error("{0:?} can't name a build, since it is not the name of a file")]
    Name(String),
    #[error(
        "a build of {second:?} would overwrite {output:?}, which another build made of {first:?}; \
         give each a name of its own with `Kernels::name`"
    )]
    SameOutput {
        output: PathBuf,
        first: PathBuf,
        second: PathBuf,
    },
    #[error("{0:?} can't be read: {1}")]
    Read(PathBuf, io::Error),
    #[error("{0:?} can't be written: {1}")]
    Write(PathBuf, io::Error),
    #[error(
        "kernels need clang and llvm-spirv of one major version, {OLDEST} or later. Here {0}. Install \
         `clang-19 llvm-spirv-19` (Debian 13, conda-forge), `clang-18 llvm-spirv-18` (Ubuntu 24.04), \
         `clang-15 llvm-spirv-15` (Debian 12, Ubuntu 22.04) or `clang spirv-llvm-translator-tools` \
         (Fedora), or name the programs in {CLANG} and {TRANSLATOR}"
    )]
    NoToolchain(String),
    #[error("{0} names {1:?}, which {2}")]
    BadTool(&'static str, OsString, String),
    #[error("{file:?} does not compile: {program:?} {summary}")]
    ToolFailed {
        file: PathBuf,
        program: OsString,
        summary: String,
    },
    #[error("{0:?} can't be run: {1}")]
    Run(OsString, io::Error),
    #[error("{0:?} does not compile:\n{1}")]
    Compile(PathBuf, String),
    #[error("{0:?} is not a module of kernels: {1}")]
    Module(PathBuf, async_ze_spirv::Error),
    #[error(
        "{0:?}: kernel {1:?} has {2} parameters, and a binding takes {MOST_PARAMETERS}; gather some \
         in a struct"
    )]
    TooManyParameters(PathBuf, String, usize),
    #[error(
        "{0:?} has no kernel {1:?} with a writable global pointer {2:?}, which `overwrites` names"
    )]
    NotWritable(PathBuf, String, String),
}

impl From<Cause> for Error {
    fn from(cause: Cause) -> Self {
        Self(cause)
    }
}
