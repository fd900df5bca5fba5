//! Compiles OpenCL C to SPIR-V in a build script, and generates a typed binding for each kernel.
//!
//! ```no_run
//! // In `main` of build.rs:
//! async_ze_build::compile("kernels/saxpy.cl");
//! ```
//!
//! In the crate, `mod kernels { async_ze::include_kernels!("saxpy"); }` then has:
//!
//! | Item | What it is |
//! | --- | --- |
//! | `SPIRV` | The module's bytes. |
//! | `saxpy::bind(&module)` | The kernel, typed. It is `unsafe`, as `Module::kernel` is. |
//! | `saxpy::Kernel`, `saxpy::Args` | Its type, and that of its parameters. |
//! | `saxpy::args(a, x, y)` | A launch's arguments, by name. |
//! | `saxpy::index::x` | A parameter's position, for `only_if`. |
//! | A struct for each of the kernels' | It is `Pod`, with fields for its padding and a `Default` of zeros. |
//!
//! A `const` or `constant` pointer is an `In`, a `local` one a `Local`, and any other an `InOut`,
//! or an `Out` if [`Kernels::overwrites`] names it. A vector is an array, `half` is `u16`, and a union
//! or `void` is bytes. A name that Rust reserves is a raw identifier, or gets an `_` where it can't be.
//!
//! A file that ends in `.spv` is taken as it is, with no need for clang. SPIR-V says less: its integers
//! are unsigned, its structs are bytes, and a pointer is an `In` only if it was optimised. Clang also
//! declares some pointers as pointers to bytes, such as one that is only read at `[0]`; pass those a
//! `Buffer::cast`. For exact types without clang, commit what [`Kernels::write_to`] makes of the source.

mod compiler;
mod debug_info;
mod error;
mod generate;
mod interface;
mod names;
mod toolchain;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

pub use error::Error;

use crate::error::{Cause, Result};
use crate::toolchain::Toolchain;

/// Builds one file of kernels for a build script, as [`Kernels::compile`] does.
pub fn compile(source: impl AsRef<Path>) {
    Kernels::new(source).compile();
}

/// One file of kernels, with options for its compiler.
#[derive(Clone, Debug)]
#[must_use]
pub struct Kernels {
    source: PathBuf,
    flags: Vec<OsString>,
    /// Kernels, each with one of its parameters.
    overwritten: Vec<(String, String)>,
}

/// What a build has read and has to say.
#[derive(Default)]
struct Report {
    inputs: Vec<PathBuf>,
    warnings: String,
}

impl Kernels {
    /// OpenCL C 3.0, or SPIR-V if the name ends in `.spv`.
    pub fn new(source: impl AsRef<Path>) -> Self {
        Self {
            source: source.as_ref().to_owned(),
            flags: Vec::new(),
            overwritten: Vec::new(),
        }
    }

    /// Adds one argument for clang, such as `-DTILE=16` or `-Iinclude`. One like
    /// `--spirv-ext=+SPV_KHR_bit_instructions` goes to `llvm-spirv`, and allows one more extension.
    pub fn flag(mut self, flag: impl Into<OsString>) -> Self {
        self.flags.push(flag.into());
        self
    }

    /// Makes a parameter an `Out` in place of an `InOut`, which OpenCL C has no word for. Whoever
    /// binds the kernel then promises that it writes all of that buffer. The build fails if the kernel
    /// has no such pointer.
    ///
    /// ```no_run
    /// async_ze_build::Kernels::new("filters.cl")
    ///     .overwrites("blur", "out")
    ///     .compile();
    /// ```
    pub fn overwrites(mut self, kernel: &str, parameter: &str) -> Self {
        self.overwritten.push((kernel.into(), parameter.into()));
        self
    }

    /// Writes the module and its bindings to `OUT_DIR`, and has cargo do so again when the source or
    /// one of its headers changes. An error, with the compiler's file and line, fails the build.
    ///
    /// It takes the newest clang and `llvm-spirv` on the path that have one major version, 15 or
    /// later. `ASYNC_ZE_CLANG` and `ASYNC_ZE_LLVM_SPIRV` name others.
    pub fn compile(self) {
        let built = std::env::var_os("OUT_DIR")
            .ok_or_else(|| Cause::NoBuildScript.into())
            .and_then(|out| self.build(out.as_ref()));
        for variable in [toolchain::CLANG, toolchain::TRANSLATOR] {
            println!("cargo::rerun-if-env-changed={variable}");
        }
        match built {
            Ok(Report { inputs, warnings }) => {
                inputs
                    .iter()
                    .for_each(|input| println!("cargo::rerun-if-changed={}", input.display()));
                warnings
                    .lines()
                    .for_each(|line| println!("cargo::warning={line}"));
            }
            Err(error) => error
                .to_string()
                .lines()
                .for_each(|line| println!("cargo::error={line}")),
        }
    }

    /// Writes `<stem>.spv` and `<stem>.rs` into a folder, for a project that commits them and has no
    /// build script: `mod kernels { include!("../kernels/saxpy.rs"); }`.
    ///
    /// # Errors
    ///
    /// If a file can't be read or written, a compiler is missing or fails, or the module is not one of
    /// kernels.
    pub fn write_to(self, folder: impl AsRef<Path>) -> std::result::Result<(), Error> {
        self.build(folder.as_ref()).map(drop)
    }

    fn build(&self, folder: &Path) -> Result<Report> {
        let source = &self.source;
        // Cargo takes a path as one line of text.
        let is_text = source
            .to_str()
            .is_some_and(|path| !path.contains(char::is_control));
        let stem = source
            .file_stem()
            .and_then(|stem| stem.to_str())
            .filter(|_| is_text)
            .ok_or_else(|| Cause::Path(source.clone()))?;
        let (spirv, rust) = (format!("{stem}.spv"), folder.join(format!("{stem}.rs")));
        claim(&rust, source)?;

        let mut report = Report {
            inputs: vec![source.clone()],
            ..Report::default()
        };
        let mut bytes =
            std::fs::read(source).map_err(|cause| Cause::Read(source.clone(), cause))?;
        let mut types = None;
        if !source
            .extension()
            .is_some_and(|extension| extension.eq_ignore_ascii_case("spv"))
        {
            let compiled = compiler::compile(&Toolchain::find()?, source, &self.flags)?;
            report.inputs.extend(compiled.headers);
            (bytes, types, report.warnings) =
                (compiled.spirv, Some(compiled.debug_info), compiled.warnings);
        }
        let module = async_ze_spirv::Module::parse(&bytes)
            .map_err(|cause| Cause::Module(source.clone(), cause))?;
        let mut interface = interface::describe(
            &module,
            types.as_deref().map(debug_info::DebugInfo::parse).as_ref(),
        )?;
        for (kernel, parameter) in &self.overwritten {
            interface.overwrite(kernel, parameter).ok_or_else(|| {
                Cause::NotWritable(source.clone(), kernel.clone(), parameter.clone())
            })?;
        }
        std::fs::create_dir_all(folder).map_err(|cause| Cause::Write(folder.to_owned(), cause))?;
        write(&folder.join(&spirv), &bytes)?;
        write(&rust, generate::bindings(&interface, &spirv).as_bytes())?;
        Ok(report)
    }
}

/// Keeps two sources with one stem from overwriting each other's output.
fn claim(output: &Path, source: &Path) -> Result<()> {
    static CLAIMED: Mutex<BTreeMap<PathBuf, PathBuf>> = Mutex::new(BTreeMap::new());
    let mut claimed = CLAIMED.lock().unwrap_or_else(PoisonError::into_inner);
    let first = claimed
        .entry(output.to_owned())
        .or_insert_with(|| source.to_owned());
    if first == source {
        Ok(())
    } else {
        Err(Cause::SameStem(first.clone(), source.to_owned()).into())
    }
}

/// Leaves a file alone that has these bytes, which may be the source itself.
fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    if std::fs::read(path).is_ok_and(|old| old == bytes) {
        return Ok(());
    }
    std::fs::write(path, bytes).map_err(|cause| Cause::Write(path.to_owned(), cause).into())
}
